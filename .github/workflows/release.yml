name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" && rustup default stable
      - run: pip install uv pipx
      - if: runner.os == 'Linux'
        run: |
          pip install ziglang cargo-zigbuild
          cargo zigbuild --release --locked --target "$TARGET"
      - if: runner.os == 'macOS'
        run: cargo build --release --locked --target "$TARGET"
      - name: Check that the tag names this version
        run: test "$("target/$TARGET/release/teamtree" --version)" = "teamtree ${GITHUB_REF_NAME#v}"
      - run: packaging/pack "$TARGET" "target/$TARGET/release/teamtree" dist
      - run: packaging/check.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Every platform has made the npm launcher, and one copy is enough.
          mkdir dist
          for folder in *-*-*/; do cp "$folder"* dist/; done
          cd dist
          sha256sum -- teamtree-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *

  # This runs once the repository variable PUBLISH is "true". Both registries must first be told to
  # trust this workflow, for teamtree and on npm for its four binary packages too.
  publish:
    needs: release
    if: vars.PUBLISH == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release download "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY"
      - run: pipx run uv publish ./*.whl
      - name: Publish the binaries before the launcher that needs them
        run: |
          for package in teamtree-{darwin,linux}-*.tgz "teamtree-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "./$package"
          done
