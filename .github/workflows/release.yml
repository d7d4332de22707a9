# A tag such as v0.1.0 makes a draft release with a wheel and a binary for each processor. It uploads nothing to PyPI or crates.io.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

jobs:
  build:
    strategy:
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out wheels
          target: ${{ matrix.arch }}
          manylinux: 2_28
          container: quay.io/pypa/manylinux_2_28_${{ matrix.arch }}
          rust-toolchain: "1.95"
      - name: Install the wheel, check its version and run the demo
        run: |
          python3 -m venv venv
          venv/bin/pip install --no-index wheels/*.whl
          test "$(venv/bin/perfbisect --version)" = "perfbisect ${GITHUB_REF_NAME#v}"
          venv/bin/perfbisect demo
      - name: Pack the wheel's binary with its man page and completions
        env:
          NAME: perfbisect-${{ github.ref_name }}-${{ matrix.arch }}-linux
        run: |
          mkdir dist "$NAME"
          cp venv/bin/perfbisect LICENSE "$NAME"
          "$NAME/perfbisect" man >"$NAME/perfbisect.1"
          for shell in bash zsh fish; do
            "$NAME/perfbisect" completions "$shell" >"$NAME/perfbisect.$shell"
          done
          tar -czf "dist/$NAME.tar.gz" "$NAME"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist
          if-no-files-found: error

  # The only job that may write, and it runs none of the project's code.
  release:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.whl *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
