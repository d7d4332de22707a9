//! The keys that hash serialised values. If one changes, users' runs start again and their trials go unused.
//!
//! Most depend on the hardware, so no digest of theirs can be written down. The text that is hashed
//! is written down instead, and the key in the store must be its digest.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::Transcript;

const HOME_KEY: &str = "a fixed key";
const ENGINE: &str =
    "--versions v0,v1,v2 --build true --bench measure --env A=1 --server-args=--fast";
/// The recipe of `--build true`, as the released store has it too.
const RECIPE: &str = "602131592d011b767689";
const HARDWARE: [&str; 4] = ["arch", "cores", "cpu", "memory"];
const CONDITIONS: [(&str, &str); 15] = [
    ("bench", "measure"),
    ("build", "true"),
    ("build recipe", RECIPE),
    ("devices", "none"),
    ("driver", "none"),
    ("env.A", "1"),
    ("env.CUDA_VISIBLE_DEVICES", "''"),
    ("history", "list"),
    ("metric definitions", "1"),
    ("seed", "0"),
    ("server_args", "--fast"),
    ("workload.concurrency", "8"),
    ("workload.input_len", "128"),
    ("workload.output_len", "64"),
    ("workload.version", "1"),
];
const WORKLOADS: &str =
    r#"[[{"version":1,"concurrency":8,"input_len":128,"output_len":64}],false,null,false]"#;

fn digest(text: &str) -> String {
    let bytes = Sha256::digest(text);
    bytes[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn with_a_fixed_key() -> Transcript {
    let transcript = Transcript::measuring("");
    // A folder that has only a key in it would not be taken for a home.
    transcript.quietly("status").exits(0);
    transcript.world.write("home/digest.key", HOME_KEY);
    transcript
}

#[track_caller]
fn stored(transcript: &Transcript, select: &str) -> String {
    (transcript.store().query_row(select, [], |row| row.get(0))).unwrap()
}

/// The stored conditions of the first trial.
fn conditions(transcript: &Transcript) -> BTreeMap<String, String> {
    let select = "SELECT fields FROM readings JOIN conditions ON conditions = key ORDER BY trial";
    serde_json::from_str(&stored(transcript, select)).unwrap()
}

fn key_of(conditions: &BTreeMap<String, String>) -> String {
    let parts = conditions.iter().flat_map(|(field, value)| [field, value]);
    digest(
        &parts
            .map(|part| format!("{}:{part}", part.len()))
            .collect::<String>(),
    )
}

#[test]
fn a_trial_s_conditions_and_their_key() {
    let transcript = with_a_fixed_key();
    transcript
        .quietly(&format!("run {ENGINE} --max-trials 1"))
        .exits(3);
    let mut conditions = conditions(&transcript);
    assert_eq!(
        stored(&transcript, "SELECT conditions FROM readings"),
        key_of(&conditions)
    );
    assert_eq!(
        stored(&transcript, "SELECT recipe FROM inputs"),
        digest(&format!("list\n{RECIPE}"))
    );
    for field in HARDWARE {
        assert!(conditions.remove(field).is_some(), "{field}");
    }
    let expected = CONDITIONS.map(|(field, value)| (field.to_owned(), value.to_owned()));
    assert_eq!(conditions, expected.into());
}

#[test]
fn a_recipe_s_key_with_a_script_a_variable_and_a_patch() {
    let transcript = with_a_fixed_key();
    let world = &transcript.world;
    world.repository(&[10.0, 15.0], &[]);
    world.write("build.sh", "true\n");
    world.write(
        "fix.patch",
        "--- /dev/null\n+++ b/added\n@@ -0,0 +1 @@\n+a line\n",
    );
    let run = "run --repo engine --good v1.0 --bad v2.0 --bench measure --max-trials 1";
    let recipe = r#"--build 'sh "$PB_ROOT/build.sh" "$PB_MODEL"' --model small --apply fix.patch"#;
    transcript.quietly(&format!("{run} {recipe}")).exits(3);
    // The other key holds the folder that `$PB_ROOT` stands for.
    assert_eq!(
        conditions(&transcript)["portable recipe"],
        "cecc76987cad4d867336"
    );
}

#[test]
fn the_key_of_each_kind_of_run() {
    let transcript = with_a_fixed_key();
    let assert_key = |command: &str, subject: &str| {
        let decision = "--metric tpot --min-effect 5% --max-trials 3";
        let outcome = transcript.quietly(&format!("{command} {ENGINE} {decision}"));
        let trials = key_of(&conditions(&transcript));
        let asked = format!(r#"[{subject},{WORKLOADS},["{trials}"],["tpot.median"],0.05,0.99]"#);
        assert_eq!(
            stored(&transcript, "SELECT key FROM runs ORDER BY number DESC"),
            digest(&format!("{HOME_KEY}{asked}"))[..16],
            "{command}: {outcome}"
        );
    };
    let [v0, v1, v2] = ["v0", "v1", "v2"].map(|id| format!(r#"["{id}",{{"args":[],"env":[]}}]"#));
    assert_key("run", r#"["run",["v0","v1","v2"],"regression",null]"#);
    assert_key("compare v0 v1", &format!(r#"["compare",[{v0},{v1}]]"#));
    assert_key(
        "compare v0 v1 --threshold ttft=10% --bad-args=--eager --bad-env B=2",
        &format!(
            r#"["compare",[{v0},["v1",{{"args":["--eager"],"env":[["B","2"]]}}]],[["ttft.median",0.1]]]"#
        ),
    );
    assert_key("explain v0 v1", &format!(r#"["explain",[{v0},{v1}]]"#));
    assert_key(
        "verify --bad v1 --fix v2",
        &format!(r#"["verify",[{v0},{v1},{v2}]]"#),
    );
    assert_key(
        "baseline save main v0 --trials 3",
        r#"["baseline","main","v0"]"#,
    );
    let baseline = digest(&transcript.quietly("baseline export main").exits(0).stdout);
    assert_key(
        "check v1 --baseline main",
        &format!(r#"["check","{baseline}","v1",[]]"#),
    );
}
