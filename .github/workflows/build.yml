name: Test and build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: rustup update stable
      # The real data is not part of the project. Without CI, the tests that read it are skipped.
      - run: env -u CI .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Run the installed wheel
        shell: bash
        env:
          AMLFAST_BACKEND: rust
        run: |
          python -m pip install dist/*.whl
          python -m amlfast demo
          AMLFAST_BACKEND=python python -m amlfast verify amlfast-demo/synthetic_sample.json
          python -m amlfast verify tests/sampling/format_1/sample.json
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  pure-wheel-and-sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install build && python -m build
        env:
          AMLFAST_BUILD: pure
      - uses: actions/upload-artifact@v7
        with:
          name: pure-wheel-and-sdist
          path: dist
