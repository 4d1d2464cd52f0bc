name: ci

on:
  push:
    branches: [main]
  pull_request:
  # A new advisory needs no commit.
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:

permissions:
  contents: read

jobs:
  # The newest Kubernetes that is tested gets every check, and the oldest the tests.
  test:
    name: test, Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {kubernetes: "1.34", helm: "4", command: .ci/run}
          - {kubernetes: "1.30", helm: "3", command: scripts/test}
    env:
      KUBERNETES_VERSION: ${{ matrix.kubernetes }}
      HELM_VERSION: ${{ matrix.helm }}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - uses: Swatinem/rust-cache@v2
      - name: Allow the user namespaces in which the tests run Argo CD
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.command }}

  e2e:
    name: e2e, Kubernetes ${{ matrix.node }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [v1.30.13, v1.34.3]
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: helm/kind-action@v1
        with: {install_only: true}
      - run: scripts/e2e-kind kindest/node:${{ matrix.node }}

  other-systems:
    name: clippy, ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      matrix:
        os: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: rustup toolchain install
      - uses: Swatinem/rust-cache@v2
      - run: cargo clippy --locked -- -D warnings

  # .ci/run leaves the advisories out, as they change without a commit and need GitHub.
  deny:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - run: PATH=$(scripts/tools --linters) cargo deny --locked check
