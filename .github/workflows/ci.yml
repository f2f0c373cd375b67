name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target:
          - test
          - lint
          - matrix VERSIONS=14
          - matrix VERSIONS=15
          - matrix VERSIONS=16
          - matrix VERSIONS=17
          - matrix VERSIONS=18
          - pg-upgrade
          - check-packages
          - sanitize
          - fuzz
          - stress CRASHES=20
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make -j2 ${{ matrix.target }}
