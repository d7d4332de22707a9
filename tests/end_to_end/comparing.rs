//! `compare`: two versions, or two ways to run one.

use serde_json::Value;

use crate::world::{BENCH, Call, SERVE, SMALL_LOAD, World, assert_mentions};

#[track_caller]
fn verdict(call: &Call<'_>, verdict: &str, code: i32) -> Value {
    let report = call.json().exits(code).document();
    assert_eq!(report["verdict"], verdict, "{report:#}");
    report
}

#[test]
fn each_verdict_has_its_exit_code() {
    let world = World::new();
    for (version, tpot) in [("old", 10), ("same", 10), ("slow", 12), ("fast", 8)] {
        world.script(version, &format!("echo tpot={tpot}"));
    }
    let compare = world
        .perfbisect("compare --versions old,same,slow,fast")
        .flag("--bench", BENCH);
    let row = &verdict(&compare.args("old slow"), "regressed", 1)["rows"][0];
    assert_eq!(
        (&row["metric"], &row["verdict"]),
        (&"tpot.median".into(), &"regressed".into())
    );
    let bound = |name: &str| row["change"][name].as_f64().unwrap();
    assert!(
        bound("low") <= 0.2001 && 0.1999 <= bound("high") && bound("low") > 0.1,
        "{row:#}"
    );
    verdict(&compare.args("old same"), "unchanged", 0);
    verdict(&compare.args("old fast"), "improved", 0);
    verdict(&compare.args("same slow --max-trials 2"), "inconclusive", 3);
    verdict(&compare.args("same slow"), "regressed", 1);
}

#[test]
fn one_version_is_compared_under_other_arguments_or_variables() {
    let world = World::new();
    let compare = world.perfbisect("compare").flag(
        "--bench",
        r#"set -- "$@" 10; echo tpot=$(($1 + ${DELAY:-0}))"#,
    );
    verdict(&compare.args("--bad-args 20"), "regressed", 1);
    verdict(&compare.args("--good-env DELAY=5"), "improved", 0);
    verdict(&compare.args("args:7 args:9"), "regressed", 1);
    compare
        .json()
        .fails(2, "usage", &["only one side"], &["--bad-args"]);
}

#[test]
fn a_loss_in_one_metric_is_not_hidden_by_a_gain_in_another() {
    let world = World::new();
    world.script("a", "echo tpot=10; echo ttft=100");
    world.script("b", "echo tpot=5; echo ttft=120");
    verdict(
        &world
            .perfbisect("compare --versions a,b")
            .flag("--bench", BENCH),
        "regressed",
        1,
    );
}

#[test]
fn a_side_that_is_faster_because_it_fails_is_not_improved() {
    for (fault, cause) in [("end_early", "early"), ("error_event", "failed")] {
        let world = World::new();
        let compare = world
            .perfbisect("compare")
            .flag("--serve", SERVE)
            .args(SMALL_LOAD)
            .flag("--bad-args", &format!("--set fault={fault}"));
        assert_mentions(&verdict(&compare, "not_comparable", 3)["reason"], &[cause]);
    }
}
