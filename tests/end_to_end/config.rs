//! `perfbisect.toml`, the environment, `init` and `doctor`.

use serde_json::Value;

use crate::world::{BENCH, BUILD, Call, World, assert_mentions, step};

#[track_caller]
fn tpot(call: &Call<'_>) -> Value {
    call.json().exits(0).document()["results"][0]["metrics"]["tpot.median"].clone()
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let world = World::new();
    world.write(
        "perfbisect.toml",
        "bench = 'echo tpot=$PB_INPUT_LEN'\ninput_len = 1\n",
    );
    let bench = world.perfbisect("bench");
    assert_eq!(tpot(&bench), 1.0);
    assert_eq!(tpot(&bench.env("PERFBISECT_INPUT_LEN", "")), 1.0);
    let bench = bench.env("PERFBISECT_INPUT_LEN", "2");
    assert_eq!(tpot(&bench), 2.0);
    assert_eq!(tpot(&bench.args("--input-len 3")), 3.0);
}

#[test]
fn a_flag_s_history_beats_another_kind_in_the_environment_or_the_file() {
    let world = World::new();
    world.write("perfbisect.toml", "repo = 'elsewhere'\n");
    let run = world.run_on_list(&step(4, 2));
    run.json().blames(&["v2"]);
    run.env("PERFBISECT_REPO", "elsewhere")
        .json()
        .blames(&["v2"]);
    let from_variables = world
        .perfbisect("run")
        .flag("--bench", BENCH)
        .env("PERFBISECT_VERSIONS", "v0,v3");
    from_variables.json().blames(&["v3"]);
}

#[test]
fn env_overrules_one_variable_of_the_file() {
    let world = World::new();
    world.write(
        "perfbisect.toml",
        "bench = 'echo tpot=$TENS$ONES'\n[env]\nTENS = 1\nONES = 2\n",
    );
    assert_eq!(tpot(&world.perfbisect("bench")), 12.0);
    assert_eq!(tpot(&world.perfbisect("bench --env ONES=7")), 17.0);
}

#[test]
fn a_whole_run_fits_in_a_file_whose_paths_start_beside_it() {
    let world = World::new();
    let hashes = world.repository(&step(6, 4), &[]);
    let config = format!(
        "repo = '../engine'\ngood = 'v1.0'\nbad = 'v2.0'\nbuild = '{BUILD}'\nbench = '''{BENCH}'''\n"
    );
    world.write(
        "settings/nightly.toml",
        format!("\u{feff}{}", config.replace('\n', "\r\n")),
    );
    world
        .perfbisect("--config settings/nightly.toml run")
        .json()
        .blames(&[&hashes[4]]);
}

#[test]
fn the_general_flags_stand_before_or_after_the_command() {
    let world = World::new();
    let id = world
        .run_on_list(&step(2, 1))
        .args("--home other")
        .json()
        .blames(&["v1"])["id"]
        .clone();
    assert!(!world.path("home").exists());
    assert_eq!(
        world
            .perfbisect("--home other --format json status")
            .text()
            .document()["id"],
        id
    );
}

#[test]
fn a_misspelt_key_is_named_with_its_line() {
    let world = World::new();
    world.write("perfbisect.toml", "seed = 1\nmin_efect = '5%'\n");
    for call in [world.run_on_list(&step(4, 2)), world.perfbisect("doctor")] {
        call.json().fails(
            2,
            "config",
            &["perfbisect.toml, line 2", "min_efect"],
            &["did you mean `min_effect`"],
        );
    }
    assert!(world.lines("benched").is_empty());
}

#[test]
fn a_bad_value_and_a_missing_file_are_config_errors() {
    let world = World::new();
    world
        .perfbisect("doctor --config absent.toml")
        .json()
        .fails(2, "config", &["absent.toml"], &["path"]);
    world.write("perfbisect.toml", "find = 'bugs'\n");
    world
        .perfbisect("doctor")
        .json()
        .fails(2, "config", &["line 1", "bugs"], &["regression"]);
}

#[test]
fn init_writes_a_file_that_loads_and_keeps_one_that_is_there() {
    let world = World::new();
    world
        .perfbisect("init")
        .text()
        .exits(0)
        .prints(&["perfbisect.toml", "perfbisect doctor"]);
    world
        .perfbisect("doctor")
        .text()
        .exits(0)
        .prints(&["perfbisect.toml"]);
    world.run_on_list(&step(4, 2)).json().blames(&["v2"]);

    world.write("perfbisect.toml", "not even TOML");
    world
        .perfbisect("init")
        .json()
        .fails(2, "usage", &["there already"], &["--force"]);
    assert_eq!(world.lines("perfbisect.toml"), ["not even TOML"]);
    world.perfbisect("init --force").text().exits(0);
    world.perfbisect("doctor").text().exits(0);
}

#[test]
fn doctor_passes_a_sound_run_and_starts_nothing() {
    let world = World::new();
    world.repository(&step(6, 4), &[]);
    let doctor = world
        .perfbisect("doctor --repo engine --good v1.0 --bad v2.0")
        .flag("--build", BUILD)
        .flag("--bench", BENCH);
    doctor
        .text()
        .exits(0)
        .prints(&["Ready to run", "5 candidates"]);
    assert!(world.lines("built").is_empty() && world.lines("benched").is_empty());
}

#[test]
fn doctor_finds_several_mistakes_at_once() {
    let world = World::new();
    world.repository(&step(6, 4), &[]);
    let doctor = world
        .perfbisect("doctor --repo engine --good v2.0 --bad v1.0")
        .flag("--serve", "if true; then serve");
    let document = doctor.json().exits(2).document();
    let failed: Vec<&Value> = document["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["status"] == "failed")
        .collect();
    assert_eq!(failed.len(), 2, "{document:#}");
    assert_mentions(&failed[0]["detail"], &["swapped"]);
    assert_mentions(&failed[1]["detail"], &["--serve"]);
    assert_eq!(document["error"]["kind"], "usage");
}
