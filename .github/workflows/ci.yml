name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/onnxmill/actions
          key: actions-${{ github.sha }}
          restore-keys: actions-
      - run: .ci/run

  # The wheel of Python 3.12 serves every later one too.
  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip wheel --no-deps --wheel-dir out .
      - run: python -m tools.package out
        if: matrix.python == '3.12'
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.python }}
          path: out/
