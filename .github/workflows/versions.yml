# Adapters lean on private interfaces, so a runner's new release can break one with no change here.
name: Versions

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  versions:
    strategy:
      fail-fast: false
      matrix:
        end: [oldest, newest]
    runs-on: ubuntu-24.04
    # PHPUnit's releases come from Debian. The tests need seccomp and namespaces, which a container would withhold.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: scripts/versions --end ${{ matrix.end }} >>"$GITHUB_STEP_SUMMARY"
