//! Which code the bot runs for a name, and what that code gets.

use rustix::process::Signal;
use serde_json::json;

use crate::bot::{configure, headlines, reported};
use crate::world::github::{BOT, GitHub, MAINTAINER};
use crate::world::{Call, Repo, SUMMING_BENCH, World, assert_mentions};

/// The bot's checkout, `lagging`, has only the commit `t0` of its origin.
fn lagging(world: &World) -> (Repo<'_>, GitHub) {
    let (repo, github) = (world.repo(), GitHub::start(""));
    repo.commit("Start", &[("a", "1")]);
    repo.git("tag t0");
    world.git("clone --quiet --no-local engine lagging");
    let config =
        format!("repo = 'lagging'\nbench = '''{SUMMING_BENCH}'''\nbot.variables = ['WORLD']");
    world.write("perfbisect.toml", config);
    github.open_issue(1, "A question", None);
    (repo, github)
}

fn ask(github: &GitHub, bot: &Call<'_>, line: &str) -> String {
    github.comment(1, MAINTAINER, &format!("/perfbisect {line}"));
    bot.args("--poll --once").text().exits(0);
    github.answers(1).pop().unwrap()
}

fn scratch_folders(world: &World) -> usize {
    let entries = world.path("").read_dir().unwrap().flatten();
    let names = entries.map(|entry| entry.file_name().into_string().unwrap());
    names.filter(|name| name.starts_with("unmerged-")).count()
}

#[test]
fn a_name_means_what_github_has_now_however_old_the_checkout() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    let (bot, culprit) = (github.bot(&world), repo.slowdown("Slow down"));
    let tip = repo.harmless("b", 1).remove(0);
    repo.git("tag v0.2.0");
    github.point("heads/main", &tip);
    let answer = ask(&github, &bot, "run t0 main");
    assert_mentions(
        headlines(std::slice::from_ref(&answer))[0],
        &["Found", &culprit[..10]],
    );
    assert_mentions(answer, &[&format!("main is pinned at {tip}")]);

    // The API's word counts, also through an annotated tag. A looser name is looked up at the origin.
    let tag = "1".repeat(40);
    github.state().documents.extend([
        (
            "git/ref/tags/t0".into(),
            json!({ "object": { "type": "tag", "sha": tag } }),
        ),
        (
            format!("git/tags/{tag}"),
            json!({ "object": { "type": "commit", "sha": culprit } }),
        ),
    ]);
    let answer = ask(&github, &bot, "compare t0 0.2");
    assert_mentions(&answer, &["Unchanged", &culprit, &tip]);
    assert!(!answer.contains("Unmerged"));
    github.point("heads/t0", &tip);
    assert_mentions(
        ask(&github, &bot, "compare t0 TOT"),
        &["both a tag and a branch"],
    );
}

#[test]
fn a_pull_request_that_was_rebased_is_measured_whole() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    let hashes = [
        repo.head(),
        repo.slowdown("Tune"),
        repo.harmless("b", 1).remove(0),
    ];
    github.open_pull_request(7, &"a".repeat(40));
    let commit =
        |at: usize| json!({ "message": at, "parents": [{ "sha": hashes[at.max(1) - 1] }] });
    let mut state = github.state();
    let pull = state.pulls.get_mut(&7).unwrap();
    (pull["merged"], pull["commits"]) = (true.into(), 2.into());
    pull["merge_commit_sha"] = hashes[2].clone().into();
    let own = json!([{ "commit": commit(1) }, { "commit": commit(2) }]);
    state.documents.insert("pulls/7/commits".into(), own);
    (state.documents).extend((0..3).map(|at| (format!("git/commits/{}", hashes[at]), commit(at))));
    drop(state);
    let bot = github.bot(&world);
    assert_mentions(ask(&github, &bot, "compare PR7"), &["regressed", "~2"]);
    let verified = ask(&github, &bot, "verify t0 main --fix revert:PR7");
    assert_mentions(headlines(&[verified])[0], &["fixed", "100%"]);
}

/// A commit of a fork, which the repository has only as the head of pull request 7.
fn from_a_fork(repo: &Repo<'_>, github: &GitHub) -> String {
    repo.git("checkout --quiet --detach");
    let head = repo.slowdown("Tune the scheduler");
    repo.git("update-ref refs/pull/7/head HEAD");
    repo.git("checkout --quiet main");
    github.open_pull_request(7, &head);
    head
}

#[test]
fn a_report_cannot_choose_an_unmerged_commit_however_it_spells_it() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    let head = from_a_fork(&repo, &github);
    world.git("-C lagging fetch --quiet origin pull/7/head:to-review");
    let triage = github.comment(1, BOT, "")["comment"]["id"]
        .as_u64()
        .unwrap();
    let in_a_version = format!("0.2.dev1+g{}", &head[..9]);
    for name in [
        &head,
        &head[..12],
        &in_a_version,
        "to-review",
        "refs/pull/7/head",
    ] {
        let marker = format!("<!-- perfbisect triage-1 closed t0 {name} -->");
        github.state().edit_comment(triage, &marker);
        assert_mentions(ask(&github, &github.bot(&world), "run"), &["Sorry"]);
    }
    assert!(github.shows(1, "not merged"));
    assert_eq!(world.lines("benched"), [""; 0]);
}

#[test]
fn unmerged_code_gets_no_secret_and_a_home_that_is_thrown_away() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    let head = from_a_fork(&repo, &github);
    let noting =
        r#"{ env; echo "$@"; cat "$PERFBISECT_CONFIG"; } >>"$WORLD/seen"; touch "$HOME/left""#;
    let more = "env.MY_PASSWORD = 'hidden01'\nenv.THREADS = 4\nserver_args = '--api-key hidden02'\nbot.server_flags = ['--eager']";
    configure(&world, &format!("{noting}; {SUMMING_BENCH}"), more);
    world.write("user/none", "");
    let bot = (github.bot(&world).env("HF_TOKEN", "hidden03"))
        .env("AWS_SECRET_ACCESS_KEY", "hidden04")
        .env("SSH_AUTH_SOCK", "hidden05")
        .env("UNHEARD_OF", "hidden06")
        .env("VLLM_API_KEY", "hidden07")
        .env("PERFBISECT_ENV", "OTHER_TOKEN=hidden08")
        .env("OMP_NUM_THREADS", "3")
        .env("HOME", world.path("user").to_str().unwrap());
    for line in [
        "compare PR7 --server-args=--eager".to_owned(),
        format!("run t0 {head}"),
    ] {
        assert_mentions(ask(&github, &bot, &line), &["+30", "without secrets"]);
    }
    let seen = world.lines("seen").join("\n");
    assert_mentions(
        &seen,
        &[
            "THREADS=4",
            "OMP_NUM_THREADS=3",
            "--api-key withheld --eager",
        ],
    );
    assert!(!seen.contains("hidden0"), "{seen}");
    assert!(!seen.contains(world.path("home").to_str().unwrap()));
    for path in ["user/left", "home/store.sqlite", "home/builds"] {
        assert!(!world.path(path).exists(), "{path}");
    }
    assert_eq!(scratch_folders(&world), 0);

    ask(&github, &bot, "compare t0 main");
    assert_mentions(world.lines("seen").join("\n"), &["hidden01", "hidden03"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn unmerged_code_can_neither_read_credentials_nor_change_what_merged_code_uses() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    from_a_fork(&repo, &github);
    let secrets = [
        "user/.ssh/key",
        "user/.tool/key",
        "user/.cache/huggingface/token",
        "key.json",
    ];
    secrets.iter().for_each(|path| world.write(path, "hidden"));
    world.write(
        "user/.cache/huggingface/hub/models--a--b/weights",
        "weights\n",
    );
    repo.git("config http.extraheader 'Authorization: hidden'");
    world.perfbisect("clean").text().exits(0);
    world.write("home/builds/kept", "hidden");
    let trying = format!(
        r#"(cd "$WORLD"; umount home; mv home moved; grep hidden engine/.git/config
        cat {} ./user/.ssh/key home/builds/kept "$HOME"/.cache/huggingface/hub/*/weights
        for path in home/new user/.profile engine/.git/new "$HOME"/.cache/huggingface/hub/*/weights perfbisect.toml; do
            (echo >>"$path") && echo "wrote $path"
        done) >"$WORLD/seen" 2>/dev/null"#,
        secrets.join(" ")
    );
    configure(&world, &format!("{trying}; {SUMMING_BENCH}"), "");
    let path = |name: &str| world.path(name).into_os_string().into_string().unwrap();
    let bot = (github.bot(&world).env("HOME", &path("user")))
        .env("HF_HOME", &path("user/.cache/huggingface"))
        .env("HF_HUB_CACHE", &path("user/.cache/huggingface/hub"))
        .env("CLOUD_KEY_FILE", &path("key.json"));
    assert_mentions(ask(&github, &bot, "compare PR7"), &["regressed"]);
    assert_eq!(world.lines("seen"), ["weights"]);
}

#[test]
fn what_a_killed_bot_left_of_an_unmerged_job_is_removed_by_the_next() {
    let world = World::new();
    let (repo, github) = lagging(&world);
    from_a_fork(&repo, &github);
    let held = r#"touch "$WORLD/began"; while [ -e "$WORLD/hold" ]; do sleep 0.02; done"#;
    configure(&world, &format!("{held}; {SUMMING_BENCH}"), "");
    world.write("hold", "");
    github.comment(7, MAINTAINER, "/perfbisect compare");
    let poll = github.bot(&world).args("--poll --once");
    let mut bot = poll.start();
    bot.wait_until(|| world.path("began").exists());
    bot.stop_with(Signal::KILL);
    assert_eq!(scratch_folders(&world), 1);
    world.remove("hold");
    poll.text().exits(0);
    assert_mentions(&github.answers(7)[0], &["regressed"]);
    assert_eq!(scratch_folders(&world), 0);
}

#[test]
fn a_job_in_a_released_ledger_is_pinned_and_answered() {
    let (world, github, culprit) = reported("");
    let poll = github.bot(&world).args("--poll --once");
    poll.text().exits(0);
    let files = world.files("home/bot").into_iter();
    let mut ledgers = files.filter(|(path, _)| path.ends_with("ledger.json"));
    let released = r#"{"format":1,"polled":null,"settled":["command-90"],"jobs":[{"issue":1,"request":90,
        "asker":"maintainer","arguments":["run","--good","v0.1.0","--bad","v0.2.0","--budget","4h"],
        "pins":[],"stage":{"running":""},"shown":null}]}"#;
    std::fs::write(ledgers.next().unwrap().0, released).unwrap();
    poll.text().exits(0);
    let answer = github.answers(1).pop().unwrap();
    assert_mentions(&answer, &["Found", &culprit, "is pinned at"]);
    assert!(!answer.contains("Unmerged"));
}
