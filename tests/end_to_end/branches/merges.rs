//! A change that arrives with a merge.

use serde_json::{Value, json};

use crate::world::{Repo, World, assert_mentions};

/// Makes `commits` on a new branch from here, and returns to the branch before.
fn branch<T>(repo: &Repo<'_>, name: &str, commits: impl FnOnce() -> T) -> T {
    let before = repo.git("branch --show-current");
    repo.git(&format!("switch --quiet --create {name}"));
    let result = commits();
    repo.git(&format!("switch --quiet {before}"));
    result
}

fn merge(repo: &Repo<'_>, branches: &str) -> String {
    repo.git(&format!("merge --quiet --no-ff --no-edit {branches}"));
    repo.head()
}

/// Three commits, of which the second adds 30. Returns them.
fn slow_commits(repo: &Repo<'_>) -> [String; 3] {
    [
        repo.harmless("before", 1).remove(0),
        repo.slowdown("Slow down"),
        repo.harmless("after", 1).remove(0),
    ]
}

/// Tags `good` on main after a commit with `files`, and then merges `topic`, which forked before. Returns its commits and the merge.
fn merged_after(repo: &Repo<'_>, files: &[(&str, &str)]) -> ([String; 3], String) {
    repo.harmless("a", 1);
    let commits = branch(repo, "topic", || slow_commits(repo));
    repo.commit("Change main's speed", files);
    repo.git("tag good");
    repo.harmless("b", 1);
    let merge = merge(repo, "topic");
    repo.harmless("c", 1);
    (commits, merge)
}

const ENDS: &str = "--good good --bad main";

fn cause(report: &Value) -> &Value {
    &report["culprits"][0]["merge"]["cause"]
}

#[test]
fn a_merge_is_searched_from_inside() {
    let world = World::new();
    let repo = world.repo();
    let good = repo.harmless("a", 2).remove(0);
    repo.git("switch --quiet --create topic");
    repo.harmless("b", 3);
    let culprit = repo.slowdown("Slow down");
    repo.harmless("c", 2);
    repo.git("switch --quiet main");
    repo.harmless("d", 2);
    repo.git("merge --quiet --no-edit topic");
    repo.harmless("e", 2);
    let run = repo.run(&format!("--good {good} --bad main"));
    let report = run.json().blames(&[&culprit]);
    assert_eq!(report["cost"]["trials"], world.lines("benched").len());
    run.text()
        .exits(0)
        .prints(&["\"Slow down\"", "is a merge", "Nothing was measured"]);
    world.perfbisect("report").json().blames(&[&culprit]);
}

#[test]
fn a_merge_whose_branch_is_innocent_stays_the_culprit() {
    let world = World::new();
    let repo = world.repo();
    let good = repo.harmless("a", 2).remove(0);
    repo.git("switch --quiet --create topic");
    repo.harmless("b", 3);
    repo.git("switch --quiet main");
    repo.git("merge --quiet --no-ff --no-commit topic");
    let merge = repo.slowdown("Merge topic");
    let report = repo
        .run(&format!("--good {good} --bad main"))
        .json()
        .blames(&[merge]);
    assert_mentions(&report["warnings"], &["the merge's own edits"]);
}

#[test]
fn a_small_cause_inside_a_merge_does_not_excuse_the_merge() {
    let world = World::new();
    let repo = world.repo();
    let good = repo.harmless("a", 2).remove(0);
    repo.git("switch --quiet --create topic");
    let small = repo.commit("Slow down a little", &[("cost-small", "+5 ")]);
    repo.harmless("b", 2);
    repo.git("switch --quiet main");
    repo.git("merge --quiet --no-ff --no-commit topic");
    let merge = repo.slowdown("Merge topic");
    let report = repo
        .run(&format!("--good {good} --bad main"))
        .json()
        .concludes("found");
    let culprits = &report["culprits"];
    assert_eq!(
        (&culprits[0]["suspects"], &culprits[1]["suspects"]),
        (&json!([merge]), &json!([small]))
    );
    assert!(
        culprits[0]["share"].as_f64() > Some(0.75) && culprits[1]["share"].as_f64() < Some(0.25),
        "{report:#}"
    );
}

#[test]
fn a_branch_s_cost_counts_whatever_main_s_speed_has_become() {
    let (main, added) = ("$(cat main 2>/dev/null)", "$(cat cost-* 2>/dev/null)");
    for (change, bench) in [
        ("-60", format!("tpot=$((100 {main} {added}))")),
        ("+400", format!("tpot=$((100 {main} {added}))")),
        ("*5", format!("tpot=$(((100 {added}) {main}))")),
        (
            "-80",
            format!("throughput=$((1000000 / (100 {main} {added})))"),
        ),
        // On its branch this is below the minimum effect.
        ("-4900", format!("tpot=$((5000 {main} {added}))")),
    ] {
        let world = World::new();
        let repo = world.repo();
        let ([parent, culprit, _], merge) = merged_after(&repo, &[("main", change)]);
        let run = repo.run(ENDS).flag("--bench", &format!("echo {bench}"));
        let report = run.json().blames(&[&culprit]);
        let found = &report["culprits"][0];
        assert_eq!(
            [&found["merge"]["version"], cause(&report)],
            [&merge, "branch"]
        );
        let share = found["share"].as_f64().unwrap();
        assert!((0.95..1.05).contains(&share), "{bench}: {share}");
        assert_mentions(&report["next"], &[&format!("explain {parent} {culprit}")]);
        for format in ["text", "markdown"] {
            let page = world.perfbisect("report").flag("--format", format).text();
            assert_mentions(page.stdout.lines().next().unwrap(), &["Slow down"]);
        }
    }
}

#[test]
fn two_changes_that_are_slow_only_together_are_their_merge_s_doing() {
    let world = World::new();
    let repo = world.repo();
    let (_, merge) = merged_after(&repo, &[("main", "")]);
    let bench = "[ -e main ] && [ -e cost-planted ] && echo tpot=130 || echo tpot=100";
    let report = repo
        .run(ENDS)
        .flag("--bench", bench)
        .json()
        .blames(&[merge]);
    assert_eq!(cause(&report), "combination");
    assert_mentions(&report["reason"], &["only its two sides together"]);
}

#[test]
fn a_branch_that_does_not_build_stays_suspect() {
    let world = World::new();
    let repo = world.repo();
    let (commits, merge) = merged_after(&repo, &[("main", "")]);
    let run = repo
        .run(ENDS)
        .flag("--build", "[ -e main ] || [ ! -e before ]");
    let report = run.json().blames(&[&commits[..], &[merge]].concat());
    assert_eq!(cause(&report), "unknown");
    assert_eq!(report["untestable"][0]["version"], commits[2]);
    run.text().prints(&["one of the 4 versions", "Slow down"]);
}

#[test]
fn a_gain_that_both_sides_made_does_not_clear_the_branch() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 1);
    let gain = [("cost-gain", "-60 ")];
    let [slow, fast] = branch(&repo, "topic", || {
        [repo.slowdown("Slow down"), repo.commit("Speed up", &gain)]
    });
    repo.commit("Speed up in the same way", &gain);
    repo.git("tag good");
    let merge = merge(&repo, "topic");
    repo.run(ENDS).json().blames(&[slow, fast, merge]);
}

#[test]
fn no_limit_leaves_the_merge_as_the_culprit() {
    let world = World::new();
    let repo = world.repo();
    let (commits, merge) = merged_after(&repo, &[("cost-main", "-60 ")]);
    let mut answers = Vec::new();
    for limit in (6..40).step_by(2) {
        let run = repo.run(&format!("{ENDS} --max-trials {limit}"));
        let report = run.json().document();
        let culprits = report["culprits"].as_array().unwrap();
        answers.extend(culprits.iter().map(|culprit| culprit["suspects"].clone()));
        if report["finished"] == true {
            break;
        }
        // A follow-up has only what is left of the limit, yet the report speaks of the whole.
        let raised = format!("--max-trials {}", 2 * limit);
        assert_mentions(&report["next"], &["perfbisect run", &raised]);
        assert_mentions(&report, &[&format!("limit of {limit} trials is reached")]);
    }
    answers.dedup();
    let all = [&commits[..], &[merge]].concat();
    assert_eq!(answers, [json!(all), json!(commits), json!([commits[1]])]);
}

#[test]
fn each_branch_of_an_octopus_is_searched() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 1);
    repo.git("tag good");
    branch(&repo, "one", || repo.harmless("b", 2));
    let [_, culprit, _] = branch(&repo, "two", || slow_commits(&repo));
    branch(&repo, "three", || repo.harmless("c", 1));
    repo.harmless("d", 1);
    merge(&repo, "one two three");
    repo.run(ENDS).json().blames(&[culprit]);
}

#[test]
fn merges_within_merges_are_followed_to_the_commit() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 1);
    let [_, culprit, _] = branch(&repo, "level-0", || slow_commits(&repo));
    for level in 1..7 {
        repo.commit("Speed up", &[(&format!("cost-{level}"), "-12 ")]);
        branch(&repo, &format!("level-{level}"), || {
            merge(&repo, &format!("level-{}", level - 1))
        });
    }
    repo.git("tag good");
    merge(&repo, "level-6");
    repo.run(ENDS).json().blames(&[culprit]);
}

#[test]
fn what_a_branch_took_from_main_neither_hides_its_cost_nor_is_blamed() {
    for (change, take) in ["-60 ", "+60 "]
        .into_iter()
        .flat_map(|change| ["merge --no-edit", "cherry-pick"].map(|take| (change, take)))
    {
        let world = World::new();
        let repo = world.repo();
        repo.harmless("a", 1);
        let [_, culprit, _] = branch(&repo, "topic", || slow_commits(&repo));
        repo.commit("Change main's speed", &[("cost-main", change)]);
        repo.git("tag good");
        repo.git("switch --quiet topic");
        repo.git(&format!("{take} main"));
        repo.harmless("b", 1);
        repo.git("switch --quiet main");
        repo.harmless("c", 1);
        merge(&repo, "topic");
        repo.run(ENDS).json().blames(&[culprit]);
    }
}

#[test]
fn a_merge_beside_an_untestable_commit_is_searched_too() {
    let world = World::new();
    let repo = world.repo();
    let ([_, culprit, _], _) = merged_after(&repo, &[]);
    let run = repo
        .run(ENDS)
        .flag("--build", "[ ! -e b ] || [ -e before ]");
    run.json().blames(&[culprit]);
}

#[test]
fn a_good_end_that_was_merged_in_has_its_commits_at_both_ends() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 1);
    branch(&repo, "good", || {
        repo.commit("Cost more", &[("cost-old", "+50 ")])
    });
    let [_, culprit, _] = slow_commits(&repo);
    merge(&repo, "good");
    repo.harmless("b", 1);
    repo.run(ENDS).json().blames(&[culprit]);
}
