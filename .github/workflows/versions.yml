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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Let the tests make user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the tools that the tests drive
        run: sudo env "PATH=$PATH" scripts/setup --apt pytest tests
      - run: scripts/versions --end ${{ matrix.end }} >>"$GITHUB_STEP_SUMMARY"
