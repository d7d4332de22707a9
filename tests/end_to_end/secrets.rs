//! Keys and tokens reach the engine, and no store, log or report.

use rustix::process::Signal;

use crate::world::{BENCH, Outcome, SERVE, SMALL_LOAD, World, step};

/// Every secret of these tests starts with it.
const MARK: &str = "opensesame";

#[track_caller]
fn assert_no_secret(world: &World, outcomes: &[Outcome]) {
    for outcome in outcomes {
        assert!(!outcome.to_string().contains(MARK), "{outcome}");
    }
    for (path, bytes) in world.files("home") {
        assert!(
            !String::from_utf8_lossy(&bytes).contains(MARK),
            "{} holds a secret",
            path.display()
        );
    }
}

#[test]
fn secrets_reach_the_commands_and_nothing_that_is_kept() {
    let world = World::new();
    world.write(
        "perfbisect.toml",
        "env = { REGISTRY_PASSWORD = 'opensesame-file' }",
    );
    let all = r#"echo "got $HF_TOKEN $REGISTRY_PASSWORD $INHERITED_SECRET" "$@""#;
    let run = world
        .run_on_list(&step(6, 3))
        .env("INHERITED_SECRET", "opensesame-inherited")
        .args("--env HF_TOKEN=opensesame-flag --server-args '--api-key opensesame-argument'")
        .flag("--build", r#"PIP_TOKEN=opensesame-inline; echo "$PIP_TOKEN $INHERITED_SECRET"; [ "$PB_VERSION" != v2 ]"#)
        .flag("--bench", &format!(r#"{all} >"$WORLD/given"; {all} >&2; {BENCH}"#));
    let outcomes = [
        run.args("--verbose").json().exits(0),
        run.text(),
        world.perfbisect("report").text(),
        world.perfbisect("status").json(),
    ];
    assert_eq!(
        world.lines("given"),
        ["got opensesame-flag opensesame-file opensesame-inherited --api-key opensesame-argument"]
    );
    assert_no_secret(&world, &outcomes);
}

#[test]
fn a_log_that_is_quoted_in_an_error_holds_no_secret() {
    for command in ["--build", "--bench", "--serve"] {
        let world = World::new();
        let run = world.run_on_list(&step(2, 1)).env("HF_TOKEN", "opensesame");
        let outcome = run
            .flag(command, r#"echo "refused $HF_TOKEN" >&2; exit 1"#)
            .text()
            .exits(3)
            .prints(&["refused ***"]);
        assert_no_secret(&world, &[outcome]);
    }
}

#[test]
fn a_stopped_run_leaves_no_secret_in_a_log() {
    let world = World::new();
    let leak = r#"echo "using $HF_TOKEN" >&2"#;
    let run = world.run_on_list(&step(2, 1)).env("HF_TOKEN", "opensesame");
    let in_a_trial = world
        .hold_trial(1, &run.flag("--bench", &format!("{leak}; {BENCH}")))
        .stop_with(Signal::INT);
    let mut building = run
        .flag(
            "--build",
            &format!(r#"{leak}; touch "$WORLD/building"; sleep 120"#),
        )
        .start();
    building.wait_until(|| world.path("building").exists());
    assert_no_secret(&world, &[in_a_trial, building.stop_with(Signal::INT)]);
}

#[test]
fn a_secret_written_in_pieces_is_masked_even_if_the_run_is_killed() {
    let world = World::new();
    let run = world.run_on_list(&step(2, 1)).env("HF_TOKEN", "opensesame");
    let leaking = run.flag(
        "--bench",
        &format!(r#"printf 'using %.4s' "$HF_TOKEN" >&2; sleep 0.1; echo "${{HF_TOKEN#????}}" >&2; {BENCH}"#),
    );
    let mut running = world.hold_trial(1, &leaking);
    running.wait_until(|| {
        world
            .files("home/runs")
            .iter()
            .any(|(_, log)| log.starts_with(b"using"))
    });
    assert_no_secret(&world, &[running.stop_with(Signal::KILL)]);
    world.perfbisect("clean").text().exits(0);
}

#[test]
fn the_api_key_reaches_the_server() {
    let world = World::new();
    let serve = format!(r#"echo "key is $REAL_API_KEY"; {SERVE} --set "api_key=$REAL_API_KEY""#);
    let bench = world
        .perfbisect("bench --versions only")
        .args(SMALL_LOAD)
        .flag("--serve", &serve)
        .env("REAL_API_KEY", "opensesame");
    let accepted = bench.args("--api-key-env REAL_API_KEY").json().exits(0);
    assert_eq!(accepted.document()["results"][0]["completed"], 2);
    let refused = bench.env("OPENAI_API_KEY", "opensesame-wrong").json();
    assert!(
        refused.code != Some(0) && refused.stdout.contains("401"),
        "{refused}"
    );
    assert_no_secret(&world, &[accepted, refused]);
}

#[test]
fn secrets_under_everyday_names_reach_no_report_and_no_written_file() {
    let world = World::new();
    let echo = r#"env >&2; echo "$@" "$DB_PASS" "$CLOUD_KEY" >&2; echo "$CLOUD_KEY" | sed 's,/,%2F,g' >&2"#;
    world.script("a", "echo tpot=10");
    let call = |line: &str| {
        (world.perfbisect(line).env("CLOUD_KEY", "opensesame/1"))
            .args("--versions a --env 'DB_PASS=x;y opensesame2' --env HF_TOKEN_READ=opensesame3")
            .args("--env 'PROXY=http://me:$/opensesame4@127.0.0.1:9' --env KEY_CACHE_TYPE=q8_0")
            .flag(
                "--server-args",
                "--api-key opensesame5 opensesame6 --long-prefill-token-threshold 2048",
            )
            .flag("--bench", &format!("{echo}; {BENCH}"))
    };
    let outcomes = [
        call("bench a --dry-run").text().exits(0),
        call("bench a --format html").text().exits(0),
        call("baseline save main a --verbose").json().exits(0),
        call("check a --baseline main --junit home/junit.xml --summary home/summary.md")
            .text()
            .exits(0),
        call("run --no-such-flag=opensesame5").json().exits(2),
        call("run --env 'A_KEY opensesame7'").text().exits(2),
        call("run --env HF_TOKEN opensesame").text().exits(2),
        call("run --concurrency opensesame6").text().exits(2),
        world
            .perfbisect("baseline export main home/main.json")
            .text()
            .exits(0),
        world
            .perfbisect("baseline export main")
            .text()
            .prints(&["q8_0", "threshold 2048"]),
        world.perfbisect("status").json(),
    ];
    assert_no_secret(&world, &outcomes);
}

#[test]
fn a_version_whose_name_holds_a_secret_is_found_and_not_measured_again() {
    let world = World::new();
    let versions: Vec<String> = (0..4)
        .map(|at| format!("https://me:{MARK}@example.com/{at}"))
        .collect();
    let bench = r#"echo >>"$WORLD/benched"; case $PB_VERSION in */[01]) echo tpot=10;; *) echo tpot=15;; esac"#;
    let run = (world
        .perfbisect("run")
        .flag("--versions", &versions.join(",")))
    .flag("--bench", bench);
    run.json().blames(&["https://***@example.com/2"]);
    let trials = world.lines("benched").len();
    let again = run.text().exits(0);
    assert_eq!(world.lines("benched").len(), trials);
    assert_no_secret(&world, &[again]);
}

#[test]
fn a_password_that_is_one_of_our_own_words_leaves_the_run_readable() {
    let world = World::new();
    let run = world.run_on_list(&step(4, 2)).env("DB_PASS", "search");
    let run = run.env("POSTGRES_PASSWORD", "perfbisect");
    let report = run.env("APP_SECRET", "reproduce").json().blames(&["v2"]);
    assert!(!report.to_string().contains("***"), "{report:#}");
    world.perfbisect("report").json().blames(&["v2"]);
}

#[test]
fn nothing_in_the_help_or_the_man_page_is_taken_for_a_secret() {
    let world = World::new();
    // The list of commands leaves `sim` out.
    let mut pending = vec![String::new(), "sim".to_owned()];
    let mut pages = vec![world.perfbisect("man").text().exits(0).stdout];
    while let Some(command) = pending.pop() {
        let help = world.perfbisect(&format!("{command} --help")).text();
        let help = help.exits(0).stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        pending.extend(names.map(|name| format!("{command} {name}")));
        pages.push(help);
    }
    assert!(pages.iter().any(|page| page.contains("--set <")));
    assert_eq!(pages.iter().find(|page| page.contains("***")), None);
}

#[test]
fn a_printed_command_says_that_it_lacks_its_secret_and_is_refused_without_it() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 3)).args("--max-trials 2");
    let stopped = run.args("--env HF_TOKEN=opensesame").text().exits(3);
    stopped.prints(&["with your secret in place of ***", "HF_TOKEN=***"]);
    let copied = run.args("--env HF_TOKEN=***").json();
    copied.fails(2, "usage", &["HF_TOKEN=***"], &["put it back"]);
}
