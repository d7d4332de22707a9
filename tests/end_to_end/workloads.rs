//! Named workloads, sweeps and what reaches the user's scripts.

use serde_json::{Value, json};
use sim::{Profile, Server};

use crate::world::{SERVE, World, assert_mentions};

const SWEEP: &str = "\
big-model:
  model: org/big
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - { tp: 8, conc-start: 4, conc-end: 12 }
      - { tp: 4, ep: 4, dp-attn: true, conc-list: [256], spec-decoding: mtp }
";

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["workload"]["name"].as_str().unwrap())
        .collect()
}

#[test]
fn a_printed_workload_can_be_changed_and_used() {
    let world = World::new();
    world.perfbisect("workloads").text().exits(0).prints(&[
        "quick",
        "c2048",
        "8k1k",
        "poisson",
        "shared-prefix",
    ]);
    let printed = world.perfbisect("workloads 8k1k").text().exits(0).stdout;
    world.write(
        "perfbisect.toml",
        printed.replace("concurrency = 64", "concurrency = 3"),
    );
    let cells = &world
        .perfbisect("bench --serve true --dry-run")
        .json()
        .exits(0)
        .document()["cells"];
    assert_eq!(
        cells[0]["workload"],
        json!({"name": "8k1k", "concurrency": 3, "input_len": 8192, "output_len": 1024, "spec": false})
    );
    assert_eq!(names(cells), ["8k1k"]);
}

#[test]
fn mistakes_in_workloads_are_found_before_any_build() {
    let world = World::new();
    let run = world.perfbisect("run --versions a,b --build 'touch $WORLD/built' --serve true");
    run.args("--workload c2084")
        .json()
        .fails(2, "usage", &["no workload `c2084`"], &["c2048"]);
    world.write("perfbisect.toml", "[workloads.mine]\nconcurency = 2");
    run.json().fails(
        2,
        "config",
        &["mine", "concurency"],
        &["perfbisect workloads"],
    );
    assert!(!world.path("built").exists());
}

#[test]
fn workloads_share_a_start_only_where_their_settings_allow() {
    let world = World::new();
    let small = "input_len = 8\noutput_len = 4\nrequests = 2";
    world.write("perfbisect.toml", format!("[workloads.a]\n{small}\n[workloads.b]\nbase = 'a'\n[workloads.c]\nbase = 'a'\ngpus = 8\nenv = {{ TP = 8 }}\nserver_args = '--set tpot_ms=1'"));
    let serve = format!(r#"echo "${{TP:-none}} ${{PB_GPUS:-none}} $*" >>"$WORLD/starts"; {SERVE}"#);
    let report = world
        .perfbisect("bench")
        .flag("--serve", &serve)
        .json()
        .exits(0)
        .document();
    assert_eq!(names(&report["results"]), ["a", "b", "c"]);
    assert_eq!(world.lines("starts"), ["none none ", "8 8 --set tpot_ms=1"]);
}

#[test]
fn a_sweep_runs_exactly_what_its_dry_run_lists() {
    let world = World::new();
    world.write("master.yaml", SWEEP);
    let script =
        r#"echo "$TP $EP_SIZE $DP_ATTENTION $CONC $ISL $OSL $MODEL" >>"$WORLD/cells"; echo tpot=1"#;
    let bench = world
        .perfbisect("bench --inferencex master.yaml --workload big-model")
        .flag("--bench", script);
    let listed = bench.args("--dry-run").json().exits(0).document();
    assert!(world.lines("cells").is_empty());
    let measured = bench.json().exits(0).document();
    assert_eq!(names(&listed["cells"]), names(&measured["results"]));
    let expected = ["8 1 false 4", "8 1 false 8", "8 1 false 12", "4 4 true 256"];
    assert_eq!(
        world.lines("cells"),
        expected.map(|cell| format!("{cell} 1024 1024 org/big"))
    );
    assert_eq!(measured["results"][3]["workload"]["spec"], true);
    let chosen = bench.args("--dry-run --concurrency 8").json().document();
    assert_eq!(names(&chosen["cells"]), ["big-model/1k1k/tp8/c8"]);
}

#[test]
fn the_quick_suite_fits_a_small_context_and_says_what_it_lacks() {
    let world = World::new();
    let server = Server::start(Profile {
        max_model_len: 200,
        tpot_ms: 1.0,
        ..Profile::default()
    })
    .unwrap();
    let report = world
        .perfbisect("bench")
        .flag("--url", &server.url())
        .json()
        .exits(0)
        .document();
    assert_eq!(names(&report["results"])[..2], ["quick-c1", "quick-c8"]);
    assert!(
        report["results"]
            .as_array()
            .unwrap()
            .iter()
            .all(|result| result["failed"] == 0)
    );
    assert_mentions(&report["notes"], &["no prompt beyond"]);
}

#[test]
fn a_concurrency_sweep_is_saved_as_vllm_saves_it() {
    let world = World::new();
    let server = Server::start(Profile::default()).unwrap();
    let bench = world.perfbisect(
        "bench --concurrency 1,4 --input-len 8 --output-len 4 --requests 4 --save out.json",
    );
    let report = bench
        .flag("--url", &server.url())
        .json()
        .exits(0)
        .document();
    let saved: Vec<Value> = world
        .lines("out.json")
        .iter()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (
            saved.len(),
            &saved[1]["max_concurrency"],
            &saved[1]["total_output_tokens"]
        ),
        (2, &json!(4), &json!(16))
    );
    assert_eq!(
        saved[1]["median_tpot_ms"],
        report["results"][1]["metrics"]["tpot.median"]
    );
    assert_eq!(saved[0]["model_id"], "simulated");
}
