#!/usr/bin/env bash
# Lints, type-checks, builds and tests the package. It needs biome and tsc on the PATH, and the
# command in target/debug. The system tests try the package on the servers.
set -euo pipefail
cd "$(dirname "$0")"

# Debian's own Node carries @types/node, also where another Node is installed.
types=$PWD/../../target/tools/node-types
if [ ! -d "$types/usr" ]; then
    mkdir -p "$types"
    # shellcheck disable=SC1091
    debian=$(. /etc/os-release && echo "$VERSION_CODENAME")
    (cd "$types" && apt-get -qq -o APT::Sandbox::User=root download "nodejs/$debian" && dpkg-deb --extract nodejs_*.deb .)
fi

biome check --error-on-warnings --indent-style=space --line-width=120
# Those types are older than the compiler, which finds fault with them.
tsc --typeRoots "$types/usr/share/nodejs/@types" --skipLibCheck
tsc --strict --noEmit --target es2022 --lib es2022,dom index.d.ts

TENURE_PROFILE=dev npm run --silent build
npm test
