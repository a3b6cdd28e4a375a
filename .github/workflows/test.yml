name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - name: Let the tests make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the tools that the tests drive
        run: sudo env "PATH=$PATH" scripts/setup --apt lint pytest tests
      - run: scripts/lint
      - run: scripts/test --no-fail-fast
      - run: .ci/steps/floods

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install pytest
        run: |
          python -m venv target/tools/venv
          target/tools/venv/bin/pip install --requirement tests/needs/pytest.pip
      - run: brew install redis
      - run: cargo test --locked --package testfence-policy
      - run: cargo test --locked --package testfence --test portable

  cross:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install the toolchains
        run: |
          rustup target add aarch64-apple-darwin x86_64-apple-darwin aarch64-unknown-linux-gnu
          sudo env "PATH=$PATH" scripts/setup --apt vm zig
      - run: .ci/steps/macos
      - run: .ci/steps/aarch64

  workflows:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/steps/workflows
