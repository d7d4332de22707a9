//! `verify`: how much of a gap a fix recovers, for every kind of fix.

use serde_json::Value;

use crate::world::{Call, Repo, SERVE, SMALL_LOAD, SUMMING_BENCH, World, assert_mentions};

/// On one line, so that a suggested command can be split without a shell.
const SCRIPTED: &str = r#"echo "$PB_VERSION" >>"$WORLD/benched"; . "$WORLD/script/$PB_VERSION""#;
const REPORTED: [(&str, f64); 3] = [("good", 17096.80), ("bad", 10865.38), ("fix", 11986.50)];

/// The report, which has this verdict and the exit code that goes with it.
#[track_caller]
fn verdict(call: &Call<'_>, verdict: &str) -> Value {
    let outcome = call.json();
    let report = outcome.document();
    assert_eq!(report["verdict"], verdict, "{outcome}");
    let is_answered = ["fixed", "partial", "not_fixed"].contains(&verdict);
    outcome.exits(if is_answered { 0 } else { 3 });
    report
}

fn percent(report: &Value) -> f64 {
    (report["recovered"]["estimate"].as_f64().unwrap() * 100.0).round()
}

fn on_the_list<'w>(world: &'w World, scripts: [&str; 3]) -> Call<'w> {
    for (version, script) in ["good", "bad", "fix"].into_iter().zip(scripts) {
        world.script(version, script);
    }
    world
        .perfbisect("verify --versions good,bad,fix --bad bad --fix fix")
        .flag("--bench", SCRIPTED)
}

fn on_the_repository<'w>(world: &'w World, fix: &str) -> Call<'w> {
    let verify = world.perfbisect("verify --repo engine --good good --bad bad");
    verify.flag("--fix", fix).flag("--bench", SUMMING_BENCH)
}

/// From 100 to 130. Returns the repository, and the commit that did it.
fn regressed(world: &World) -> (Repo<'_>, String) {
    let repo = world.repo();
    repo.harmless("early", 2);
    repo.git("tag good");
    repo.harmless("before", 2);
    let culprit = repo.slowdown("Do more work");
    repo.harmless("after", 2);
    repo.git("tag bad");
    (repo, culprit)
}

fn run_the_next_command(world: &World, report: &Value) -> Value {
    let line = report["next"]
        .as_str()
        .unwrap()
        .strip_prefix("perfbisect ")
        .unwrap();
    world.perfbisect(line).json().exits(0).document()
}

#[test]
fn a_fix_that_recovers_18_percent_is_not_fixed_whether_measured_or_read() {
    let world = World::new();
    let scripts = REPORTED
        .map(|(_, value)| format!("echo throughput={value}; echo tpot={}", 464_000.0 / value));
    let measured = on_the_list(&world, scripts.each_ref().map(String::as_str));
    for (name, value) in REPORTED {
        world.write(
            &format!("{name}.txt"),
            format!("throughput={value}\ntpot={}\n", 464_000.0 / value),
        );
    }
    let read = world.perfbisect("verify --good good.txt --bad bad.txt --fix fix.txt");
    for call in [&measured, &read] {
        let report = verdict(call, "partial");
        assert_eq!(
            (percent(&report), &report["metric"]),
            (18.0, &"throughput".into())
        );
        assert_eq!(report["values"]["fix"], 11986.50);
        call.text()
            .prints(&["Not fixed:", "recovers 18% of the gap", "a partial fix"]);
    }
    let report = verdict(&read, "partial");
    assert!(report["recovered"]["low"].is_null() && report["recovered"]["high"].is_null());
    assert_mentions(&report["reason"], &["noise is unknown"]);
    assert_eq!(
        percent(&verdict(&read.args("--metric tpot"), "partial")),
        26.0
    );
    assert_eq!(
        world.lines("benched").join(" "),
        "good bad fix bad fix good fix good bad"
    );
}

#[test]
fn folders_of_repeats_give_an_interval_and_mixed_sides_are_refused() {
    let world = World::new();
    for (side, tpot) in [("a", 10.0), ("b", 20.0), ("c", 10.1)] {
        for (run, luck) in [0.0, 0.05, -0.05].into_iter().enumerate() {
            world.write(
                &format!("{side}/{run}.txt"),
                format!("tpot={}\n", tpot + luck),
            );
        }
    }
    let report = verdict(
        &world.perfbisect("verify --good a --bad b --fix c"),
        "fixed",
    );
    assert!((0.95..0.99).contains(&report["recovered"]["low"].as_f64().unwrap()));
    verdict(
        &world.perfbisect("verify --good b --bad a --fix c"),
        "no_gap",
    );
    world.write("other.txt", "ttft=5\n");
    verdict(
        &world.perfbisect("verify --good a --bad b --fix other.txt"),
        "not_comparable",
    );
    world.write(
        "fix.txt",
        "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-tpot=1\n+tpot=2\n",
    );
    let mixed = world.perfbisect("verify --good a --bad b --fix fix.txt");
    mixed
        .json()
        .fails(2, "usage", &["some sides are result files"], &["--fix"]);
}

#[test]
fn each_verdict_has_its_exit_code() {
    for (tpots, expected) in [
        ([10, 20, 10], "fixed"),
        ([10, 20, 20], "not_fixed"),
        ([10, 20, 25], "not_fixed"),
        ([10, 10, 5], "no_gap"),
    ] {
        let (world, scripts) = (World::new(), tpots.map(|tpot| format!("echo tpot={tpot}")));
        let report = verdict(
            &on_the_list(&world, scripts.each_ref().map(String::as_str)),
            expected,
        );
        assert_eq!(report["recovered"].is_null(), expected == "no_gap");
        assert_eq!(report["worsened"], serde_json::json!([]));
        run_the_next_command(&world, &report);
    }
}

#[test]
fn it_resumes_and_the_other_commands_know_its_runs() {
    let world = World::new();
    let verify = on_the_list(&world, ["echo tpot=10", "echo tpot=20", "echo tpot=15"]);
    verdict(&verify.args("--max-trials 4"), "inconclusive");
    assert_eq!(
        world.perfbisect("status").json().document()["state"],
        "unfinished"
    );
    let report = verdict(&verify, "partial");
    assert_eq!(world.lines("benched").len(), 9);
    assert_eq!(verdict(&world.perfbisect("report"), "partial"), report);
    assert_mentions(
        &verdict(&verify, "partial")["warnings"],
        &["Nothing was measured"],
    );
    let history = world.perfbisect("history").json().document();
    assert_eq!(
        history["series"][0]["points"].as_array().unwrap().len(),
        2,
        "{history:#}"
    );
    world
        .perfbisect("clean")
        .flag("--run", report["id"].as_str().unwrap())
        .json()
        .exits(0);
    world.perfbisect("report").json().exits(2);
}

#[test]
fn arguments_follow_the_bad_side_s_and_harm_to_another_workload_is_named() {
    let world = World::new();
    let bench = r#"case "$PB_CONCURRENCY:$*" in 1:--slow) echo tpot=20;; "8:--slow --cure") echo tpot=12;; *) echo tpot=10;; esac"#;
    let verify = world
        .perfbisect("verify --bad-args --slow --concurrency 1,8")
        .flag("--bench", &format!(r#": "$@"; {bench}"#));
    let report = verdict(&verify.args("--fix --cure"), "fixed");
    let worsened = report["worsened"].as_array().unwrap();
    assert!(
        worsened.len() == 1 && worsened[0]["workload"]["concurrency"] == 8,
        "{report:#}"
    );
    assert_eq!(report["workload"]["concurrency"], 1);
    let again = verify.args("--fix args:--cure").text();
    again.prints(&["at a price", "worse: tpot.median +20.0% at concurrency 8"]);
    assert_eq!(run_the_next_command(&world, &report)["id"], report["id"]);
    let same = world.perfbisect("verify --fix --cure --bench true");
    same.json()
        .fails(2, "usage", &["are the same"], &["--bad-args"]);
}

#[test]
fn a_fix_that_is_faster_because_it_fails_is_no_fix() {
    let world = World::new();
    let served =
        world.perfbisect("verify --bad-args '--set tpot_ms=40' --fix '--set fault=end_early'");
    let report = verdict(
        &served.flag("--serve", SERVE).args(SMALL_LOAD),
        "not_comparable",
    );
    assert_mentions(&report["reason"], &["the fix", "early"]);
    assert!(report["recovered"].is_null());

    let verify = on_the_list(
        &world,
        ["echo tpot=10", "echo tpot=20", "echo tpot=1; exit 1"],
    );
    verdict(&verify, "not_comparable");
    world.script("fix", "echo ttft=1");
    assert_mentions(
        &verdict(&verify, "not_comparable")["reason"],
        &["no such result"],
    );
    world.script("fix", "echo tpot=10");
    verdict(&verify.args("--fresh"), "fixed");
}

#[test]
fn side_effects_are_judged_on_all_metrics_whatever_metric_names() {
    let world = World::new();
    let scripts = [(10, 100), (14, 100), (10, 130)].map(|(tpot, level)| {
        let ttft = crate::gate::noisy("ttft", level);
        format!("echo tpot={tpot}; echo e2el.p90={level}; {ttft}")
    });
    let measured = on_the_list(&world, scripts.each_ref().map(String::as_str));
    for (side, tpot, level) in [("good", 10, 100), ("bad", 14, 100), ("fix", 10, 400)] {
        let text = format!("tpot={tpot}\nttft={level}\ne2el.p90={level}\n");
        world.write(&format!("{side}.txt"), text);
    }
    let read = world.perfbisect("verify --good good.txt --bad bad.txt --fix fix.txt");
    for call in [measured, read] {
        let report = verdict(&call.args("--metric tpot"), "fixed");
        let worsened = report["worsened"].as_array().unwrap().iter();
        let metrics: Vec<&Value> = worsened.map(|row| &row["metric"]).collect();
        assert_eq!(metrics, ["ttft.median", "e2el.p90"], "{report:#}");
        assert_mentions(&report["reason"], &["worse: ttft.median"]);
    }
}

#[test]
fn a_fix_that_crashes_now_and_then_is_no_fix() {
    let world = World::new();
    let flaky = r#"[ $(($(grep -cx fix "$WORLD/benched") % 3)) != 2 ] && echo tpot=10"#;
    let verify = on_the_list(&world, ["echo tpot=10", "echo tpot=20", flaky]);
    let report = verdict(&verify, "not_comparable");
    assert_mentions(&report["reason"], &["more often than either end"]);
    world.script("fix", "echo tpot=10");
    verdict(&verify, "fixed");
}

#[test]
fn a_fix_that_does_not_build_costs_no_trial() {
    let world = World::new();
    let verify = on_the_list(&world, ["echo tpot=10", "echo tpot=20", "echo tpot=10"]);
    let verify = verify.flag(
        "--build",
        r#"[ "$PB_VERSION" != fix ] || [ -e "$WORLD/mended" ]"#,
    );
    assert_mentions(
        &verdict(&verify, "inconclusive")["reason"],
        &["fix does not build"],
    );
    assert!(world.lines("benched").is_empty());
    world.write("mended", "");
    verdict(&verify, "fixed");
}

#[test]
fn a_patch_is_applied_however_it_was_saved_and_the_checkout_is_left_alone() {
    let world = World::new();
    let repo = world.repo();
    repo.commit("Start", &[("cost-a", "+0\n")]);
    repo.git("tag good");
    repo.commit("Slow down", &[("cost-a", "+0\n+20\n+20\n")]);
    repo.git("tag bad");
    let before = world.files("engine");
    let patch = "--- a/cost-a\n+++ b/cost-a\n@@ -1,3 +1,3 @@\n +0\n-+20\n++10\n +20\n";
    let forms = [
        patch.to_owned(),
        format!("\u{feff}{}", patch.replace('\n', "\r\n")),
        format!("A title\n\n{}", patch.trim_end()),
        patch.replace(" a/", " ").replace(" b/", " "),
    ];
    for form in forms {
        world.write("cure", form);
        assert_eq!(
            percent(&verdict(&on_the_repository(&world, "cure"), "partial")),
            25.0
        );
    }
    assert_eq!(world.lines("benched").len(), 9, "all forms are one commit");
    assert_eq!(world.files("engine"), before);

    world.write("cure", patch.replace("+20", "+21"));
    let misfit = on_the_repository(&world, "cure").json();
    let rest = misfit.document();
    assert!(rest["good"]["version"].is_string() && rest["leads"].is_array());
    misfit.fails(2, "usage", &["does not apply", "cost-a"], &["git diff"]);
    on_the_repository(&world, "cure")
        .text()
        .exits(2)
        .prints(&["Not measured", "perfbisect compare"]);
    world.write("cure", "tpot=10\n");
    on_the_repository(&world, "cure")
        .json()
        .fails(2, "usage", &["no patch"], &["result files"]);
    on_the_repository(&world, "lost.patch").json().fails(
        2,
        "usage",
        &["could not read lost.patch"],
        &[],
    );
}

#[test]
fn a_patch_whose_context_has_moved_on_is_merged() {
    let world = World::new();
    let repo = world.repo();
    repo.commit("Start", &[]);
    repo.git("tag good");
    repo.commit("Slow down", &[("cost-a", "+0\n+1\n+2\n+30\n")]);
    repo.git("branch cure");
    repo.commit("Go on", &[("cost-a", "-0\n+1\n+2\n+30\n")]);
    repo.git("tag bad");
    repo.git("switch --quiet cure");
    repo.commit("Cure", &[("cost-a", "+0\n+1\n+2\n")]);
    world.write("cure.patch", repo.git("format-patch --stdout -1"));
    assert_eq!(
        percent(&verdict(&on_the_repository(&world, "cure.patch"), "fixed")),
        91.0
    );
}

#[test]
fn the_culprit_is_reverted_by_name_or_from_the_run_that_found_it() {
    let world = World::new();
    let (repo, culprit) = regressed(&world);
    let revert = on_the_repository(&world, "revert");
    revert
        .json()
        .fails(2, "usage", &["no stored run"], &["revert:VERSION"]);
    let named = verdict(
        &on_the_repository(&world, &format!("revert:{culprit}")),
        "fixed",
    );
    repo.run("--good good --bad bad").json().blames(&[&culprit]);
    assert_eq!(
        verdict(&revert, "fixed")["fix"]["version"],
        named["fix"]["version"]
    );
    run_the_next_command(&world, &named);

    repo.commit("Build on it", &[("cost-planted", "+31 ")]);
    let conflict = on_the_repository(&world, &format!("revert:{culprit}")).args("--bad HEAD");
    conflict
        .json()
        .fails(2, "usage", &["conflicts", "cost-planted"], &["Resolve"]);
}

#[test]
fn a_pull_request_is_applied_without_what_else_its_head_carries() {
    let world = World::new();
    let (repo, _) = regressed(&world);
    repo.commit("Slow down elsewhere", &[("cost-other", "+50 ")]);
    repo.git("switch --quiet --detach");
    repo.commit("Cure a little", &[("cost-planted", "+20 ")]);
    repo.commit("Cure more", &[("cost-planted", "+15 ")]);
    repo.git("update-ref refs/pull/7/head HEAD");
    repo.git("switch --quiet main");
    repo.commit("Cure it all (#8)", &[("cost-planted", "")]);
    assert_eq!(
        percent(&verdict(&on_the_repository(&world, "PR7"), "partial")),
        50.0
    );
    verdict(&on_the_repository(&world, "#8"), "fixed");
    verdict(&on_the_repository(&world, "rev:#8"), "not_fixed");
    let has_it = on_the_repository(&world, "#8").args("--bad main");
    has_it
        .json()
        .fails(2, "usage", &["changes nothing"], &["--bad"]);
}
