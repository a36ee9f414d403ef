#!/usr/bin/env bash
# The builds of .ci/run that share no directory with the tests, and so can run beside them.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$1

# A check links nothing, so `true` can stand in for the C compiler that we do not have.
PATH=$tools/apple/bin:$PATH TARGET_CC=true TARGET_CXX=true TARGET_AR=true \
    cargo check --locked --workspace --all-targets --all-features --ignore-rust-version \
    --target-dir target/apple --target x86_64-apple-darwin --target aarch64-apple-darwin

# That framework can crash a forked process.
if cargo tree --locked --workspace --all-features --target aarch64-apple-darwin -e normal | grep security-framework; then
    exit 1
fi

# This shows that the oldest Rust builds it for Linux, and packaging/release finds it done.
PATH=$tools/rust/bin:$PATH CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    cargo static-for --locked --target aarch64-unknown-linux-gnu --target-dir target/arm64
