use std::fs;

use git2::Repository;
use sim::{Commit, Demo, Profile, write_demo_history, write_history};

#[test]
fn the_same_commits_give_the_same_checked_out_history() {
    let commits = [
        Commit::new("One", "tpot_ms = 1").tag("v1"),
        Commit::new("Two", "tpot_ms = 2"),
    ];
    let (first, second) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let hashes = write_history(first.path(), &commits).unwrap();
    assert_eq!(hashes, write_history(second.path(), &commits).unwrap());
    assert_eq!(
        fs::read_to_string(first.path().join("engine.toml")).unwrap(),
        "tpot_ms = 2"
    );

    let repository = Repository::open(first.path()).unwrap();
    assert_eq!(
        repository.revparse_single("v1").unwrap().id().to_string(),
        hashes[0]
    );
    assert_eq!(
        repository.revparse_single("main").unwrap().id().to_string(),
        hashes[1]
    );
    assert!(repository.statuses(None).unwrap().is_empty());
    assert!(
        write_history(first.path(), &commits).is_err(),
        "an existing repository is left alone"
    );
}

#[test]
fn the_demo_has_one_step_with_a_parent_that_builds() {
    let folder = tempfile::tempdir().unwrap();
    let demo = write_demo_history(folder.path()).unwrap();
    let repository = Repository::open(folder.path()).unwrap();
    let profile = |revision: &str| {
        let blob = repository
            .revparse_single(&format!("{revision}:engine.toml"))
            .unwrap()
            .peel_to_blob()
            .unwrap();
        Profile::parse(str::from_utf8(blob.content()).unwrap(), &[]).unwrap()
    };
    let (good, bad) = (profile(Demo::GOOD), profile(Demo::BAD));
    assert_eq!(profile(&format!("{}^", demo.planted)), good);
    assert_eq!(profile(&demo.planted), bad);
    assert!(!good.broken && !bad.broken);
    assert!((bad.tpot_ms / good.tpot_ms - 1.35).abs() < 1e-9);
    assert_eq!(
        demo.broken
            .iter()
            .filter(|version| profile(version).broken)
            .count(),
        4
    );
}
