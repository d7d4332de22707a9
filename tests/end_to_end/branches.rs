//! Histories as they are: release branches, reverts, and versions as people spell them.

mod merges;

use serde_json::json;

use crate::world::{Repo, SUMMING_BENCH, World, assert_mentions};

/// Tags a release on a branch of its own, after `extra` and one more commit, and returns to `main`.
fn release<T>(repo: &Repo<'_>, tag: &str, extra: impl FnOnce() -> T) -> T {
    repo.git(&format!("switch --quiet --create release-{tag}"));
    let result = extra();
    repo.harmless(&format!("notes-{tag}"), 2);
    repo.git(&format!("tag {tag}"));
    repo.git("switch --quiet main");
    result
}

#[test]
fn a_culprit_on_main_is_found_between_two_release_branches() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 2);
    release(&repo, "v0.19.0", || ());
    release(&repo, "v0.19.1", || ());
    repo.harmless("b", 3);
    let culprit = repo.slowdown("Slow down");
    repo.harmless("c", 3);
    release(&repo, "v0.20.0", || ());
    let report = repo
        .run("--good v0.19 --bad 0.20")
        .json()
        .blames(&[culprit]);
    assert_eq!(
        report["good"],
        json!({"given": "v0.19", "version": repo.git("rev-parse v0.19.0")})
    );
    assert_mentions(
        &report["warnings"],
        &["v0.19 is v0.19.0", "later patch releases: v0.19.1"],
    );
}

#[test]
fn a_culprit_on_the_bad_release_s_own_branch_is_found() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 2);
    release(&repo, "v1.0", || ());
    repo.harmless("b", 4);
    let culprit = release(&repo, "v2.0", || repo.slowdown("Pick a late fix"));
    repo.harmless("c", 2);
    repo.run("--good v1.0 --bad v2.0").json().blames(&[culprit]);
}

#[test]
fn a_revert_on_the_good_branch_leads_to_the_commit_that_it_undid() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 2);
    let culprit = repo.slowdown("Slow down (#7)");
    repo.harmless("b", 2);
    let revert = release(&repo, "v1.0", || {
        (
            repo.git(&format!("revert --no-edit {culprit}")),
            repo.head(),
        )
            .1
    });
    repo.harmless("c", 4);
    let report = repo
        .run("--good v1.0 --bad main")
        .json()
        .blames(&[&culprit]);
    assert_eq!(report["good_only"][0]["suspects"], json!([revert]));
    assert_mentions(
        &report["reason"],
        &[
            "v1.0 is fast only through a commit on its own branch",
            "Revert",
        ],
    );
}

#[test]
fn a_fix_that_only_the_good_branch_has_blames_nobody() {
    let world = World::new();
    let repo = world.repo();
    repo.harmless("a", 2);
    let fix = release(&repo, "v1.0", || {
        repo.commit("Speed up", &[("cost-fix", "-20 ")])
    });
    repo.harmless("c", 4);
    let report = repo
        .run("--good v1.0 --bad main")
        .json()
        .concludes("inconclusive");
    assert_eq!(
        (&report["culprits"], &report["good_only"][0]["suspects"]),
        (&json!([]), &json!([fix]))
    );
}

#[test]
fn a_patch_carries_a_build_fix_across_a_broken_stretch() {
    let world = World::new();
    let repo = world.repo();
    let good = repo.commit("Start", &[("build.sh", "true\n")]);
    repo.commit("Break the build", &[("build.sh", "false\n")]);
    let culprit = repo.slowdown("Slow down");
    repo.harmless("a", 1);
    repo.commit("Mend the build", &[("build.sh", "true\n")]);
    world.write(
        "fix.patch",
        format!("{}\n", repo.git("format-patch -1 --stdout")).replace('\n', "\r\n"),
    );
    let run = repo.run(&format!("--good {good} --bad main --build '. ./build.sh'"));
    assert_eq!(
        run.json().concludes("found")["culprits"][0]["suspects"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    let report = run.args("--apply fix.patch").json().blames(&[culprit]);
    assert!(
        report["versions"]
            .as_array()
            .unwrap()
            .iter()
            .any(|version| version["how"] == "source with fix.patch")
    );
}

#[test]
fn a_commit_to_the_docs_is_unlikely_and_not_impossible() {
    let world = World::new();
    let repo = world.repo();
    let good = repo.harmless("a", 6).remove(0);
    let culprit = repo.commit("Edit the docs", &[("docs/cost", "+30 ")]);
    repo.harmless("b", 6);
    repo.run(&format!("--good {good} --bad main"))
        .flag("--bench", "echo tpot=$((100 $(cat docs/cost 2>/dev/null)))")
        .json()
        .blames(&[culprit]);
}

#[test]
fn versions_are_understood_as_people_spell_them() {
    let world = World::new();
    let hashes = world.repository(&[10.0; 12], &[]);
    world.git(&format!("-C engine tag b9460 {}", hashes[3]));
    world.git(&format!("-C engine switch --quiet --detach {}", hashes[1]));
    let dev = format!("0.16.1rc1.dev12+g{}.d20260226", &hashes[5][..9]);
    let nightly = format!("nightly-dev-20251124-{}", &hashes[6][..8]);
    let run = world.run_on_repository().args("--dry-run");
    for (name, at) in [
        (" V2 ", 11),
        ("2.0.0^", 10),
        ("B9460", 3),
        ("b9460^", 2),
        ("PR104", 4),
        ("#104^", 3),
        (&dev, 5),
        (&nightly, 6),
        ("2026-01-06", 7),
        ("MAIN", 11),
        ("tot^", 10),
    ] {
        let listed = run.flag("--bad", name).json().exits(0).document();
        assert_eq!(
            listed["versions"].as_array().unwrap().last().unwrap()["version"],
            hashes[at],
            "{name}"
        );
    }
    let said = run.flag("--bad", "PR104^").json().exits(0).to_string();
    let meaning = "PR104^ is the parent of the commit that merged it (";
    assert!(said.contains(meaning), "{said}");
    world.git(&format!("-C engine tag 2.0.0 {}", hashes[9]));
    run.args("--bad 2")
        .json()
        .fails(2, "usage", &["ambiguous", "v2.0", "2.0.0"], &["in full"]);
    run.args("--bad PR999")
        .json()
        .fails(2, "usage", &["(#999)", "cannot be fetched"], &["number"]);
    assert!(world.lines("built").is_empty());
}

#[test]
fn an_open_pull_request_is_measured_against_its_merge_base() {
    let world = World::new();
    let repo = world.repo();
    let base = repo.harmless("a", 2).remove(1);
    repo.git("switch --quiet --detach");
    repo.slowdown("Slow down");
    let head = repo.harmless("b", 1).remove(0);
    repo.git("update-ref refs/pull/30647/head HEAD");
    repo.git("switch --quiet main");
    repo.commit("Slow main down more", &[("cost-later", "+90 ")]);
    let report = world
        .perfbisect("compare PR30647 --repo engine")
        .flag("--bench", SUMMING_BENCH)
        .json()
        .exits(1)
        .document();
    assert_eq!(
        (&report["good"]["version"], &report["bad"]["version"]),
        (&json!(base), &json!(head))
    );
}

#[test]
fn a_cherry_pick_that_both_ends_have_is_never_the_answer() {
    for (picked, culprit_first) in [("-30 ", true), ("-30 ", false), ("+50 ", true)] {
        let world = World::new();
        let repo = world.repo();
        repo.harmless("a", 2);
        repo.git("branch release");
        let early = culprit_first.then(|| repo.slowdown("Slow down"));
        repo.harmless("b", 2);
        let shared = repo.commit("Change the speed", &[("cost-shared", picked)]);
        repo.harmless("c", 2);
        let culprit = early.unwrap_or_else(|| repo.slowdown("Slow down"));
        repo.harmless("d", 2);
        repo.git("switch --quiet release");
        repo.git(&format!("cherry-pick {shared}"));
        let report = repo
            .run("--good release --bad main")
            .json()
            .blames(&[culprit]);
        assert_eq!(report["good_only"], json!([]));
    }
}
