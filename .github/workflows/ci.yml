name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  # Pinned, as each new clippy brings new warnings.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The compat stage takes the release from the history.
          fetch-depth: 0
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      # Actions sets CI=true, so a stage whose tools are missing fails.
      - run: scripts/test

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      matrix:
        include:
          - { architecture: x86_64, target: x86_64-unknown-linux-gnu, flags: "" }
          - { architecture: arm64, target: aarch64-unknown-linux-gnu, flags: --arm64 }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target ${{ matrix.target }}
      - run: scripts/release ${{ matrix.flags }}
      - uses: actions/upload-artifact@v4
        with:
          name: ballast-${{ matrix.architecture }}
          path: target/dist/${{ matrix.architecture }}
          if-no-files-found: error
