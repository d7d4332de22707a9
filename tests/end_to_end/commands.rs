//! What the user's commands are given: a folder, variables and arguments.

use std::collections::{BTreeMap, BTreeSet};

use crate::world::{BENCH, SERVE, World, step};

fn variables(world: &World, file: &str) -> BTreeMap<String, String> {
    let pair = |line: &String| {
        line.split_once('=')
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    world.lines(file).iter().filter_map(pair).collect()
}

fn noting(file: &str) -> String {
    format!(
        r#"{{ env | grep -e ^PB_ -e ^MODE= -e ^EMPTY=; echo "cwd=$(pwd -P)"; }} >"$WORLD/{file}""#
    )
}

#[test]
fn every_command_runs_in_the_checkout_with_the_pb_variables() {
    let world = World::new();
    let hashes = world.repository(&step(3, 1), &[]);
    world
        .perfbisect("bench v2.0 --repo engine --model org/tiny --env 'MODE=a b=c' --env EMPTY=")
        .args("--concurrency 3 --input-len 20 --output-len 7 --request-rate 2.5")
        .flag("--build", &format!("{} && touch artefact", noting("build")))
        .flag("--serve", &format!("{}; {SERVE}", noting("serve")))
        .flag("--ready", &noting("ready"))
        .flag("--bench", &format!(r#"{}; until [ -s "$WORLD/servers" ]; do sleep 0.01; done; test -e artefact && {BENCH}"#, noting("bench")))
        .flag("--teardown", &noting("teardown"))
        .json()
        .exits(0);

    let port = &variables(&world, "serve")["PB_PORT"];
    assert!(port.parse::<u16>().is_ok());
    for command in ["build", "serve", "ready", "bench", "teardown"] {
        let given = variables(&world, command);
        assert_eq!(
            [&given["PB_VERSION"], &given["PB_MODEL"]],
            [&hashes[2], "org/tiny"],
            "{command}"
        );
        assert_eq!(given["PB_DIR"], given["cwd"], "{command}");
        assert_eq!(
            std::path::Path::new(&given["PB_ROOT"]),
            world.path(""),
            "{command}"
        );
        assert!(
            std::path::Path::new(&given["PB_DIR"])
                .join("engine.toml")
                .exists()
        );
        if command == "build" {
            assert!(
                !given.contains_key("MODE"),
                "--env is for trials, so builds are shared across it"
            );
            continue;
        }
        let names = [
            "PB_PORT",
            "PB_URL",
            "PB_CONCURRENCY",
            "PB_INPUT_LEN",
            "PB_OUTPUT_LEN",
            "PB_REQUEST_RATE",
            "MODE",
            "EMPTY",
        ];
        let expected = [
            port,
            &format!("http://127.0.0.1:{port}"),
            "3",
            "20",
            "7",
            "2.5",
            "a b=c",
            "",
        ];
        assert_eq!(
            names.map(|name| given[name].as_str()),
            expected,
            "{command}"
        );
    }
}

#[test]
fn each_trial_has_its_own_port() {
    let world = World::new();
    let run = world.run_on_list(&step(2, 1)).flag(
        "--serve",
        &format!(r#"echo "$PB_PORT" >>"$WORLD/ports"; {SERVE}"#),
    );
    run.json().blames(&["v1"]);
    let ports: BTreeSet<String> = world.lines("ports").into_iter().collect();
    assert!(ports.len() >= world.lines("benched").len(), "{ports:?}");
}

#[test]
fn server_arguments_arrive_word_for_word() {
    let world = World::new();
    world.write(
        "note.sh",
        r#"printf '%s\n' "$@" >"$WORLD/arguments"; echo tpot=1"#,
    );
    let bench = world
        .perfbisect("bench --versions only")
        .flag("--server-args", r#"--config '{"a": 1}'"#)
        .flag("--server-args", "-n '$HOME' '*'");
    for command in [
        r#"sh "$PB_ROOT/note.sh""#,
        r#"true && sh "$PB_ROOT/note.sh" "$@" | cat"#,
    ] {
        bench.flag("--bench", command).json().exits(0);
        assert_eq!(
            world.lines("arguments"),
            ["--config", r#"{"a": 1}"#, "-n", "$HOME", "*"]
        );
        world.remove("arguments");
    }
}

#[test]
fn with_a_server_the_arguments_go_to_it_and_not_to_the_bench() {
    let world = World::new();
    let bench = world.perfbisect("bench --versions only --server-args '--set tpot_ms=3'");
    let serve = format!(r#"printf '%s\n' "$@" >"$WORLD/arguments"; {SERVE}"#);
    let document = bench
        .flag("--serve", &serve)
        .flag("--bench", r#"echo "tpot=1$#""#)
        .json()
        .exits(0)
        .document();
    assert_eq!(world.lines("arguments"), ["--set", "tpot_ms=3"]);
    assert_eq!(document["results"][0]["metrics"]["tpot.median"], 10.0);
}

#[test]
fn a_pipeline_that_would_lose_the_arguments_is_refused() {
    let world = World::new();
    let run = world
        .perfbisect("run --versions a,b --server-args --fast")
        .flag("--serve", "perfbisect sim serve | cat");
    run.json().fails(2, "usage", &["--serve"], &["\"$@\""]);
}

#[test]
fn a_version_s_name_stays_text() {
    let world = World::new();
    let name = "it's $(echo new) ../v2; *";
    let bench = world.perfbisect("bench").flag("--versions", name);
    bench
        .flag(
            "--bench",
            r#"printf '%s\n' "$PB_VERSION" "$(ls -A)" >"$WORLD/seen"; echo tpot=1"#,
        )
        .json()
        .exits(0);
    assert_eq!(
        world.lines("seen"),
        [name, ""],
        "an item of a list gets an empty folder"
    );
}
