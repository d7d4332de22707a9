//! `compare`: two versions, or two ways to run one.

use crate::world::{BENCH, SERVE, SMALL_LOAD, World, assert_mentions};

#[test]
fn each_verdict_has_its_exit_code() {
    let world = World::new();
    for (version, tpot) in [("old", 10), ("same", 10), ("slow", 12), ("fast", 8)] {
        world.script(version, &format!("echo tpot={tpot}"));
    }
    let compare = world
        .perfbisect("compare --versions old,same,slow,fast")
        .flag("--bench", BENCH);
    let row = &compare.args("old slow").json().judges("regressed")["rows"][0];
    assert_eq!(
        (&row["metric"], &row["verdict"]),
        (&"tpot.median".into(), &"regressed".into())
    );
    let bound = |name: &str| row["change"][name].as_f64().unwrap();
    assert!(
        bound("low") <= 0.2001 && 0.1999 <= bound("high") && bound("low") > 0.1,
        "{row:#}"
    );
    compare.args("old same").json().judges("unchanged");
    compare.args("old fast").json().judges("improved");
    compare
        .args("same slow --max-trials 2")
        .json()
        .judges("inconclusive");
    compare.args("same slow").json().judges("regressed");
}

#[test]
fn one_version_is_compared_under_other_arguments_or_variables() {
    let world = World::new();
    let compare = world.perfbisect("compare").flag(
        "--bench",
        r#"set -- "$@" 10; echo tpot=$(($1 + ${DELAY:-0}))"#,
    );
    compare.args("--bad-args 20").json().judges("regressed");
    compare.args("--good-env DELAY=5").json().judges("improved");
    compare.args("args:7 args:9").json().judges("regressed");
    compare
        .json()
        .fails(2, "usage", &["only one side"], &["--bad-args"]);
}

#[test]
fn a_loss_in_one_metric_is_not_hidden_by_a_gain_in_another() {
    let world = World::new();
    world.script("a", "echo tpot=10; echo ttft=100");
    world.script("b", "echo tpot=5; echo ttft=120");
    world
        .perfbisect("compare --versions a,b")
        .flag("--bench", BENCH)
        .json()
        .judges("regressed");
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
        assert_mentions(&compare.json().judges("not_comparable")["reason"], &[cause]);
    }
}

#[test]
fn a_named_metric_must_be_given_in_every_workload() {
    let world = World::new();
    let call = world.perfbisect("compare a b --versions a,b --concurrency 1,8 --metric ttft");
    let bench = r#"echo tpot=10; [ "$PB_CONCURRENCY" = 8 ] || echo ttft=100"#;
    let report = call.flag("--bench", bench).json().judges("not_comparable");
    assert_mentions(&report["reason"], &["ttft.median in c8"]);
}
