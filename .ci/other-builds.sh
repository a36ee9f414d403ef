#!/usr/bin/env bash
# The builds of .ci/run that share no directory with the tests, and so can run beside them.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$1

# A check links nothing, so `true` can stand in for the C compiler that we do not have.
PATH=$tools/rust/bin:$PATH CC_x86_64_apple_darwin=true AR_x86_64_apple_darwin=true \
    cargo check --locked -p tenure-cli --target-dir target/oldest --target x86_64-apple-darwin

# This shows that the oldest Rust builds it for Linux, and packaging/release finds it done.
PATH=$tools/rust/bin:$PATH CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    cargo static-for --locked --target aarch64-unknown-linux-gnu --target-dir target/arm64
