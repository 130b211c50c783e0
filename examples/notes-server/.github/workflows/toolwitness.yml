name: toolwitness

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  # For code scanning. Without these two, set upload-sarif to false.
  security-events: write
  actions: read

jobs:
  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install mcp
      # Name the repository that you have toolwitness from, and one of its commits.
      - uses: OWNER/toolwitness@COMMIT
        with:
          command: python server.py
          policy: toolwitness.yaml
