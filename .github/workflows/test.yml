name: test
on: [push, pull_request]
permissions:
  contents: read
jobs:
  linux:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker pull debian:bookworm-slim
      - run: make lint test
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install --require-hashes --requirement workflow/envs/dev.txt
      - run: python -m pip install --no-deps --editable .
      - run: python -m pytest tests/test_events.py tests/test_import.py tests/test_report.py tests/test_publish.py -k "not browser"
