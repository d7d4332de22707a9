# Fails a pull request that makes the engine slower than the branch that it targets. Copy it to
# .github/workflows/, and put the engine, the model and the workloads in perfbisect.toml.
name: Performance gate

on:
  pull_request:
    # A pull request is `edited` when it gets another target.
    types: [opened, reopened, synchronize, edited]

permissions:
  contents: read

concurrency:
  group: performance-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    # The job has no condition, because GitHub counts a skipped job as a success.
    # A quiet machine with a GPU, on which perfbisect is installed. Its home keeps the builds between jobs.
    runs-on: self-hosted
    timeout-minutes: 180
    steps:
      - name: Fail a fork, whose code must not run on this machine unread
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::A fork is not measured. A maintainer can read it, and push it to a branch of this repository."
          exit 1
      # This checks out the pull request merged into its target, whose tip is then the first parent.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Compare the merge with its target
        # With exec, a cancel reaches perfbisect, which stops its server and runs the teardown.
        run: exec perfbisect compare HEAD^1 HEAD --budget 2h --format markdown >>"$GITHUB_STEP_SUMMARY"
