name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    # The script is for Debian, and the tests make namespaces and cgroups.
    container:
      image: golang:1.26-bookworm
      options: --privileged --init --volume /tmp
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - run: git config --global safe.directory "$PWD"
      - name: make test test-clients lint cross
        run: .ci/run

  dist:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04, platforms: linux/amd64 darwin/arm64 darwin/amd64 windows/amd64}
          - {arch: arm64, runner: ubuntu-24.04-arm, platforms: linux/arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      DIST_PLATFORMS: ${{ matrix.platforms }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false, fetch-depth: 0} # The version comes from the tags.
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - run: sudo apt-get update && sudo apt-get install -y libseccomp-dev mmdebstrap debian-archive-keyring
      - run: make dist
      - run: sudo env "PATH=$PATH" "GOCACHE=$(go env GOCACHE)" "GOMODCACHE=$(go env GOMODCACHE)" make test-dist
      - uses: actions/upload-artifact@v6
        with:
          name: dist-${{ matrix.arch }}
          path: dist/
          if-no-files-found: error

  start-elsewhere:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: macos-15, unpack: tar -xf *_darwin_arm64.tar.gz}
          - {runner: windows-2025, unpack: unzip -q *_windows_amd64.zip}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/download-artifact@v7
        with: {name: dist-amd64}
      - run: ${{ matrix.unpack }}
      - run: |
          cd pinnace_*/
          ./pinnace up --detach --runtime none --sim-nodes 1
          ./pinnace status
          ./pinnace reset
