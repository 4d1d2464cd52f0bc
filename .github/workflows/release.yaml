name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: release/notes "$GITHUB_REF_NAME"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yaml

  cli:
    needs: ci
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {os: linux, architecture: amd64, runner: ubuntu-24.04, compiler: musl-tools}
          - {os: linux, architecture: arm64, runner: ubuntu-24.04-arm, compiler: musl-tools}
          - {os: darwin, architecture: amd64, runner: macos-latest}
          - {os: darwin, architecture: arm64, runner: macos-latest}
          - {os: windows, architecture: amd64, runner: ubuntu-24.04, compiler: gcc-mingw-w64-x86-64 nasm}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - if: matrix.compiler
        run: sudo apt-get update && sudo apt-get install --yes ${{ matrix.compiler }}
      - run: rustup toolchain install
      - run: release/cli ${{ matrix.os }} ${{ matrix.architecture }}
      - uses: actions/upload-artifact@v4
        with:
          name: cli-${{ matrix.os }}-${{ matrix.architecture }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  images:
    needs: ci
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - run: release/images ${{ matrix.architecture }}

  publish:
    needs: [cli, images]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      # For cosign, which signs as this workflow and so needs no key.
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: ./.github/actions/set-up
      - uses: actions/download-artifact@v5
        with: {pattern: cli-*, path: target/dist, merge-multiple: true}
      # crane, syft, cosign and helm all read docker's login.
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - run: PATH=$(scripts/tools --release) release/publish
      - run: release/notes "$GITHUB_REF_NAME" | gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file - target/dist/*
        shell: bash
        env:
          GH_TOKEN: ${{ github.token }}
