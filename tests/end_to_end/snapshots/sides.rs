//! The commands that measure two or three sides.

use super::Transcript;

const ENGINE: &str = "--versions v0,v1,v2 --bench measure";
const SLOWER_THEN_MENDED: &str = "case $PB_VERSION in v1) t=130 ;; v2) t=112 ;; esac";

#[test]
fn compare() {
    Transcript::measuring(SLOWER_THEN_MENDED)
        .with_its_report(&format!("compare v0 v1 {ENGINE}"))
        .matches("compare_versions");
}

#[test]
fn compare_on_a_machine_that_drifts() {
    Transcript::measuring("[ $turn -le 3 ] || t=120")
        .show(&format!("compare v0 v1 {ENGINE} --max-trials 6"))
        .matches("compare_drifting");
}

#[test]
fn each_names_a_larger_limit_once_it_has_reached_one() {
    Transcript::measuring(SLOWER_THEN_MENDED)
        .show(&format!("verify --bad v1 --fix v2 {ENGINE} --max-trials 2"))
        .show("explain --bench measure --good-args=--graphs --bad-args=--eager --max-trials=2")
        .matches("sides_stopped");
}

#[test]
fn a_baseline_and_its_check() {
    Transcript::measuring(SLOWER_THEN_MENDED)
        .show(&format!("baseline save main v0 --trials 3 {ENGINE}"))
        .with_its_report(&format!("check v1 --baseline main {ENGINE}"))
        .matches("check");
}

#[test]
fn verify() {
    Transcript::measuring(SLOWER_THEN_MENDED)
        .with_its_report(&format!("verify --bad v1 --fix v2 {ENGINE}"))
        .matches("verify");
}

#[test]
fn explain() {
    Transcript::measuring(r#"case "$*" in *--eager*) t=130 ;; esac"#)
        .with_its_report(
            r#"explain --bench 'measure "$@"' --good-args '--block 16' --bad-args '--block 32 --eager'"#,
        )
        .matches("explain");
}
