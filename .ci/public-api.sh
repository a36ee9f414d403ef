#!/usr/bin/env bash
# Fails if a program that was written against the last release's libraries may no longer compile.
# It needs cargo-semver-checks on the path.
set -euo pipefail
cd "$(dirname "$0")/.."

crates=(tenure tenure-etcd tenure-kubernetes)
target=${CARGO_TARGET_DIR:-$PWD/target}

# Left to itself, the tool would build every dependency again for each crate and each side.
export RUSTDOC=$PWD/.ci/rustdoc-json.sh
export RUSTDOCFLAGS="-Zunstable-options --output-format=json --document-private-items --document-hidden-items --cap-lints=allow"
describe=(doc --quiet --no-deps --lib "${crates[@]/#/--package=}")
.ci/last-release.sh "${describe[@]}"
CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$target/public-api cargo "${describe[@]}" --locked

for crate in "${crates[@]}"; do
    # The release type is given, so that no version number can excuse a break.
    cargo semver-checks --release-type minor \
        --baseline-rustdoc "$target/last-release/doc/${crate//-/_}.json" \
        --current-rustdoc "$target/public-api/doc/${crate//-/_}.json"
done
