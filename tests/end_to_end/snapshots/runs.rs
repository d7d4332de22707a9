//! `run`, to each of its ends.

use super::Transcript;

const RUN: &str = "run --versions v0,v1,v2,v3,v4 --bench measure";
const SLOWER_FROM_V3: &str = "case $PB_VERSION in v[34]) t=130 ;; esac";

/// A merge of two commits, of which the first is slow. Its dates and so its hashes are fixed.
const MERGED_HISTORY: &str = r#"set -e
export GIT_AUTHOR_NAME=Test GIT_AUTHOR_EMAIL=test@example.invalid GIT_AUTHOR_DATE='2025-03-01 12:00 +0000'
export GIT_COMMITTER_NAME=Test GIT_COMMITTER_EMAIL=test@example.invalid GIT_COMMITTER_DATE="$GIT_AUTHOR_DATE"
commit() { echo "$2" >"$1"; git add "$1"; git commit --quiet --message "$2"; }
git init --quiet --initial-branch main engine; cd engine
commit readme 'Begin'; git tag v1
git switch --quiet --create sampler
commit slow 'Sort the logits twice'; commit docs 'Describe the sampler'
git switch --quiet main
commit readme 'Mend a typo'
git merge --quiet --no-ff --message 'Merge the new sampler (#12)' sampler; git tag v2"#;

#[test]
fn a_culprit() {
    Transcript::measuring(SLOWER_FROM_V3)
        .with_its_report(RUN)
        .matches("run_found");
}

#[test]
fn a_range_of_suspects() {
    let rules = format!("{SLOWER_FROM_V3}; [ $PB_VERSION != v2 ] || exit 125");
    Transcript::measuring(&rules)
        .with_its_report(RUN)
        .matches("run_suspects");
}

#[test]
fn no_regression() {
    Transcript::measuring("")
        .with_its_report(RUN)
        .matches("run_no_regression");
}

#[test]
fn an_improvement() {
    Transcript::measuring("case $PB_VERSION in v[34]) t=70 ;; esac")
        .with_its_report(&format!("{RUN} --find improvement"))
        .matches("run_improvement");
}

#[test]
fn a_limit_and_the_status_after_it() {
    Transcript::measuring(SLOWER_FROM_V3)
        .with_its_report(&format!("{RUN} --max-trials 7"))
        .in_every_format("status")
        .show("mark skip v1")
        .matches("run_stopped");
}

#[test]
fn an_end_that_fails() {
    Transcript::measuring(
        "[ $PB_VERSION != v4 ] || { echo 'no kernel for this shape' >&2; exit 1; }",
    )
    .with_its_report(RUN)
    .matches("run_failing_end");
}

#[test]
fn a_merge() {
    let mut transcript = Transcript::measuring("[ ! -e slow ] || t=130");
    transcript.world.shell(MERGED_HISTORY).text().exits(0);
    transcript
        .with_its_report("run --repo engine --good v1 --bad v2 --bench measure")
        .matches("run_merge");
}

#[test]
fn dry_runs() {
    let serve = "--serve 'sleep 1' --concurrency 1,8";
    Transcript::measuring("")
        .in_every_format(&format!("run --versions v0,v1,v2 {serve} --dry-run"))
        .show("run --versions v0,v1,v2 --serve 'sleep 1' --dry-run")
        .show(&format!("compare v0 v1 --versions v0,v1 {serve} --dry-run"))
        .show(&format!(
            "verify --versions v0,v1,v2 --bad v1 --fix v2 {serve} --dry-run"
        ))
        .in_every_format(
            "explain --bench measure --good-args=--graphs --bad-args=--eager --dry-run",
        )
        .matches("dry_runs");
}

#[test]
fn errors() {
    Transcript::measuring("")
        .in_every_format(&format!("{RUN} --good v9"))
        .show(&format!("{RUN} --min-efect 5%"))
        .show("report")
        .matches("errors");
}
