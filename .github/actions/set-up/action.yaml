name: Set up
description: Installs the Rust of rust-toolchain.toml, and micromamba for scripts/tools
runs:
  using: composite
  steps:
    - run: rustup toolchain install
      shell: bash
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
