name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: lint
          create-args: --channel conda-forge actionlint
      - run: scripts/check
        shell: bash -el {0}
      - run: scripts/wheels

  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, python: "3.11" }
          - { os: macos-15, python: "3.13" }
          - { os: macos-15-intel, python: "3.11" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests install earlier releases from the history
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Keep the pinned agent CLIs between runs
        if: runner.os == 'Linux'
        uses: actions/cache@v4
        with:
          path: |
            .cache/agents
            .cache/axe
            .cache/copilot
            .cache/gemini
            .cache/hermes
            .cache/pi
          # Hermes's virtual environment points at one exact Python.
          key: agents-${{ matrix.os }}-${{ env.pythonLocation }}-${{ hashFiles('scripts/programs') }}
      - name: Test as root, since network namespaces need that
        if: runner.os == 'Linux'
        run: |
          sudo git config --system --add safe.directory '*'
          sudo env "PATH=$PATH" CI=true scripts/test
          sudo chown -R "$USER" .cache
      - name: Test
        if: runner.os == 'macOS'
        run: |
          # The runner has Chrome, which the tests look for under Chromium's name.
          mkdir "$RUNNER_TEMP/bin"
          chrome="/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
          printf '#!/bin/sh\nexec "%s" "$@"\n' "$chrome" >"$RUNNER_TEMP/bin/chromium"
          chmod +x "$RUNNER_TEMP/bin/chromium"
          PATH="$PATH:$RUNNER_TEMP/bin" scripts/test
