name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint-and-fast-tests:
    runs-on: ubuntu-24.04
    # Each release of clang-format and clang-tidy has other opinions, and the code follows these.
    container: debian:12
    timeout-minutes: 30
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: make lint
      - run: make test-fast

  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make test
      - run: FUZZ_SECONDS=3 make fuzz

  # No end-to-end tests: an engine needs a virtual machine, which these runners cannot start.
  macos:
    runs-on: macos-26
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          # The tap pulls from this clone, and git refuses to pull from a shallow one.
          fetch-depth: 0
          persist-credentials: false
      - name: Install the libraries
        run: |
          brew update
          brew install pkgconf zig cjson nettle lua@5.4 libarchive libedit curl cmocka
      - name: Build and install with install.sh, under Apple's bash
        run: |
          /bin/bash install.sh
          ~/.local/bin/d --check
          ~/.local/share/dbox/uninstall
      - name: Run the unit tests
        run: |
          for keg in lua@5.4 libarchive libedit curl; do
              PKG_CONFIG_PATH="$(brew --prefix)/opt/$keg/lib/pkgconfig:$PKG_CONFIG_PATH"
          done
          export PKG_CONFIG_PATH
          make -j3 build/sanitized/unit
          build/sanitized/unit
      - name: Install and test the formula
        run: |
          tap=$(brew --repository local/dbox)
          git init -b main "$tap"
          git -C "$tap" pull "$PWD"
          brew install --HEAD local/dbox/dbox
          brew test local/dbox/dbox
