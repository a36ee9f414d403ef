#!/usr/bin/env bash
# Runs cargo with these arguments on the source of the last release, which comes from git's history.
# What it makes goes to target/last-release, and dependencies are shared with the checkout's builds.
set -euo pipefail
cd "$(dirname "$0")/.."

release=13975cc
target=${CARGO_TARGET_DIR:-$PWD/target}
source=$target/last-release/$release

if [ ! -d "$source" ]; then
    mkdir -p "$target/last-release"
    unpacked=$(mktemp -d "$source.XXXXXX")
    git archive "$release" | tar -x -C "$unpacked"
    # With the same version as ours, cargo would take its crates for ours in the shared directory.
    sed -i -E '/^(version|tenure.*path) = /s/(version = "[^"]+)"/\1-released"/' "$unpacked/Cargo.toml"
    mv -T "$unpacked" "$source"
fi
cd "$source"
CARGO_BUILD_BUILD_DIR=$target CARGO_TARGET_DIR=$target/last-release exec "${CARGO:-cargo}" "$@"
