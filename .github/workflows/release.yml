# Builds and checks a release for a tag. The files stay with the run: nothing is published.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    # The packages need the glibc that they were linked with, so this is the oldest runner.
    runs-on: ubuntu-22.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install a recent qemu-aarch64
        uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: qemu
          create-args: qemu-execve-aarch64=10
      - name: Install the compilers
        run: |
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          rustup toolchain install 1.95 --profile minimal --target aarch64-unknown-linux-gnu
          rustup default 1.95
      - name: Build
        run: packaging/release
        env:
          TENURE_TAG: ${{ github.ref_name }}
      - name: Install and try each file
        run: sudo env "PATH=$PATH:/usr/sbin:$MAMBA_ROOT_PREFIX/envs/qemu/bin" packaging/check
      - uses: actions/upload-artifact@v4
        with:
          name: tenure-${{ github.ref_name }}
          path: target/dist
          if-no-files-found: error
