# Fails a pull request that makes the engine slower. Copy it to .github/workflows/, and put the
# engine, the model and the workloads in perfbisect.toml. Make the baseline on the same kind of runner:
#
#     perfbisect baseline save main main && perfbisect baseline export main .perfbisect/main.json
name: Performance gate

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    # A pull request's code runs on this machine, so forks are left out.
    if: github.event.pull_request.head.repo.full_name == github.repository
    # A quiet machine with a GPU, on which perfbisect is installed. Its home keeps the builds between jobs.
    runs-on: self-hosted
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
        with:
          # The baseline's version is built and measured again, so its commit must be here.
          fetch-depth: 0
          persist-credentials: false
      - name: Check against the baseline
        run: >-
          perfbisect check HEAD --baseline .perfbisect/main.json --budget 2h
          --summary "$GITHUB_STEP_SUMMARY" --junit perfbisect.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: perfbisect
          path: perfbisect.xml
          if-no-files-found: ignore
