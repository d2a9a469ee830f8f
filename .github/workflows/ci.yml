# The steps of .ci/run, side by side. The checks install Debian's packages, so they run in its image.
name: CI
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
  check:
    name: make ${{ matrix.target }}
    # `make test` needs about 30 GB of disk. Set the variable RUNNER if the default has less.
    runs-on: ${{ vars.RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 60
    container:
      image: debian:12
      # --init reaps the jobs that tests orphan. The install tests make mount namespaces.
      options: --init --privileged
    strategy:
      fail-fast: false
      matrix:
        target: [lint, fuzz, sanitize, demo, test, test-install, test-aarch64, dist]
    env:
      WERROR: -Werror
    steps:
      - run: apt-get update -qq && apt-get install -y -qq ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: scripts/packages install build demo
      - run: make ${{ matrix.target }}
      - if: matrix.target == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: build/dist
