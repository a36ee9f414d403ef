#!/usr/bin/env bash
# Builds the command of the release with this commit, from git's history, and prints its path.
# What it makes goes to target/releases, and dependencies are shared with the checkout's builds.
set -euo pipefail
cd "$(dirname "$0")/.."

release=$1
target=${CARGO_TARGET_DIR:-$PWD/target}
source=$target/releases/$release

if [ ! -d "$source" ]; then
    mkdir -p "$target/releases"
    unpacked=$(mktemp -d "$source.XXXXXX")
    git archive "$release" | tar -x -C "$unpacked"
    # With the same version as ours, cargo would take its crates for ours in the shared directory.
    sed -i -E '/^(version|tenure.*path) = /s/(version = "[^"]+)"/\1-released-'"$release"'"/' "$unpacked/Cargo.toml"
    mv -T "$unpacked" "$source"
fi
cd "$source"
built=$source/target/debug/tenure
[ -e "$built" ] || CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$source/target \
    "${CARGO:-cargo}" build --package tenure-cli --features kubernetes
echo "$built"
