#!/bin/sh
# A rustdoc that may write JSON. Set for all of cargo, this variable would rebuild the dependencies.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
