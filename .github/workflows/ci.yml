name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: WHOLE_SWEEPS=1 .ci/run

  # The library and the widgets' Python side, installed as a user would.
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-24.04-arm, ubuntu-latest]
        python: ["3.11", "3.15"] # the oldest and the newest
        exclude:
          - { os: ubuntu-latest, python: "3.11" } # the job above
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable ".[test]"
      # Without CI, what needs NVRTC, PyTorch or JAX is skipped instead of failing.
      - run: env -u CI python -m pytest --numprocesses auto --dist loadfile @tests/library.args
