//! `compare` on other tools' results, and those tools as `--bench`.

use serde_json::{Value, json};

use crate::world::{BENCH, World, assert_mentions};

/// As `vllm bench serve --save-result` writes it.
fn saved(concurrency: u32, tpot: f64) -> Value {
    json!({
        "backend": "vllm", "model_id": "org/model", "num_prompts": 10, "request_rate": "inf", "max_concurrency": concurrency,
        "duration": 5.0, "completed": 10, "failed": 0, "total_input_tokens": 1280, "total_output_tokens": 640,
        "request_throughput": 2.0, "output_throughput": 1000.0 / tpot, "median_tpot_ms": tpot, "median_ttft_ms": 50.0,
    })
}

fn with(mut result: Value, key: &str, value: Value) -> Value {
    result[key] = value;
    result
}

fn write(world: &World, name: &str, results: &[Value]) {
    world.write(
        name,
        results
            .iter()
            .map(|result| format!("{result}\n"))
            .collect::<String>(),
    );
}

#[test]
fn one_run_a_side_gives_the_change_and_no_verdict() {
    let world = World::new();
    write(&world, "a.json", &[saved(8, 10.0)]);
    write(
        &world,
        "b.json",
        &[with(saved(8, 15.0), "model_id", json!("org/other"))],
    );
    let report = world
        .perfbisect("compare a.json b.json")
        .json()
        .judges("inconclusive");
    let row = &report["rows"][0];
    assert!(
        row["metric"] == "tpot.median"
            && (row["change"]["estimate"].as_f64().unwrap() - 0.5).abs() < 1e-9
            && row["change"]["low"].is_null(),
        "{row:#}"
    );
    assert_mentions(
        &report["warnings"],
        &[
            "noise is unknown",
            "model was `org/model` and is `org/other`",
        ],
    );
}

#[test]
fn folders_are_repeats_and_are_paired_by_workload() {
    let world = World::new();
    for (at, noise) in [0.0, 0.02, -0.03, 0.01].into_iter().enumerate() {
        write(
            &world,
            &format!("a/{at}.jsonl"),
            &[
                saved(1, 10.0 + noise),
                saved(64, 20.0 + noise),
                saved(512, 90.0),
            ],
        );
        write(
            &world,
            &format!("b/{at}.jsonl"),
            &[saved(64, 24.0 - noise), saved(1, 10.0 - noise)],
        );
    }
    let report = world
        .perfbisect("compare a b --metric tpot")
        .json()
        .judges("regressed");
    let rows = report["rows"].as_array().unwrap().iter();
    let rows: Vec<Value> = rows
        .map(|row| json!([row["workload"]["concurrency"], row["verdict"]]))
        .collect();
    assert_eq!(rows, [json!([1, "unchanged"]), json!([64, "regressed"])]);
    assert_mentions(&report["warnings"], &["only a has it", "concurrency 512"]);
    let lenient = world.perfbisect("compare a b --threshold tpot=30%,throughput=30%");
    for call in [&lenient, &world.perfbisect("compare b a")] {
        let report = call.json().judges("not_comparable");
        assert_mentions(&report["reason"], &["only a has it", "concurrency 512"]);
    }
    for at in 0..4 {
        let name = format!("a/{at}.jsonl");
        world.write(&name, world.lines(&name)[..2].join("\n"));
    }
    world.perfbisect("compare b a").json().judges("improved");
    lenient.json().judges("unchanged");
}

#[test]
fn copies_of_one_file_are_no_repeats() {
    let world = World::new();
    for (side, tpot) in [("a", 10.0), ("b", 10.1)] {
        for copy in 0..3 {
            let result = with(saved(8, tpot), "p99_ttft_ms", json!(90.0));
            write(&world, &format!("{side}/{copy}.json"), &[result]);
        }
    }
    let report = world
        .perfbisect("compare a b")
        .json()
        .judges("inconclusive");
    assert_mentions(&report["warnings"], &["a copy is no repeat"]);
}

#[test]
fn other_work_is_not_comparable() {
    let world = World::new();
    write(&world, "a.json", &[saved(8, 10.0)]);
    for (other, cause) in [
        (saved(64, 5.0), "concurrency 64"),
        (
            with(saved(8, 5.0), "failed", json!(3)),
            "3 of 13 requests failed",
        ),
        (
            with(saved(8, 5.0), "completed", json!(0)),
            "no request completed",
        ),
        (
            with(saved(8, 5.0), "total_output_tokens", json!(620)),
            "other token counts",
        ),
    ] {
        write(&world, "b.json", &[other]);
        assert_mentions(
            &world
                .perfbisect("compare a.json b.json")
                .json()
                .judges("not_comparable")["reason"],
            &[cause],
        );
    }
}

#[test]
fn a_version_is_measured_against_a_folder() {
    let world = World::new();
    for (at, tpot) in [10.0, 10.02, 9.97, 10.01].into_iter().enumerate() {
        write(&world, &format!("old/{at}.json"), &[saved(8, tpot)]);
    }
    world.script("new", &format!("echo '{}'", saved(8, 13.0)));
    let compare = world
        .perfbisect("compare --versions new")
        .flag("--bench", BENCH);
    assert_eq!(
        compare.args("old new").json().judges("regressed")["rests_on"],
        "stored"
    );
    compare.args("new old").json().judges("improved");
}

#[test]
fn a_name_that_could_be_a_path_or_a_version_must_be_settled() {
    let world = World::new();
    world.repository(&[10.0, 10.0], &[]);
    write(&world, "v1.0", &[saved(8, 10.0)]);
    let compare = world
        .perfbisect("compare --repo engine")
        .flag("--bench", BENCH);
    compare.args("v1.0 v2.0").json().fails(
        2,
        "usage",
        &["both a path and a version"],
        &["file:v1.0", "rev:v1.0"],
    );
    compare.args("rev:v1.0 v2.0").json().judges("unchanged");
    compare
        .args("file:v1.0 missing.json")
        .json()
        .fails(2, "usage", &["missing.json"], &["path"]);
}

#[test]
fn another_tool_can_be_the_client_of_a_search() {
    let world = World::new();
    let run = world.run_on_list(&[0.0; 4]);
    for (version, speed) in [("v0", 50), ("v1", 50), ("v2", 40), ("v3", 40)] {
        let test = |threads: u32, speed: u32| json!({"build_commit": version, "model_type": "llama", "n_threads": threads, "n_prompt": 0, "n_gen": 16, "avg_ts": speed, "stddev_ts": 0.1});
        world.script(
            version,
            &format!(
                "echo loading; echo '{}'",
                json!([test(1, 30), test(2, speed)])
            ),
        );
    }
    let report = run.json().blames(&["v2"]);
    assert_eq!(
        (&report["metric"], &report["workload"]["name"]),
        (&json!("throughput"), &json!("tg16 n_threads=2"))
    );
}

#[test]
fn a_client_s_shorter_replies_are_other_work_and_not_another_workload() {
    let world = World::new();
    world.script("a", &format!("echo '{}'", saved(8, 10.0)));
    world.script(
        "b",
        &format!(
            "echo '{}'",
            with(saved(8, 5.0), "total_output_tokens", json!(100))
        ),
    );
    let report = world
        .perfbisect("compare --versions a,b")
        .flag("--bench", BENCH)
        .json()
        .judges("not_comparable");
    assert_mentions(&report["reason"], &["other token counts"]);
}

#[test]
fn what_is_missing_or_other_work_in_one_workload_lets_nothing_pass() {
    let world = World::new();
    let folder = |name: &str, change: &dyn Fn(Value) -> Value| {
        for (at, noise) in [0.0, 0.01, -0.01].into_iter().enumerate() {
            let job = |result| with(result, "job", json!(format!("{name}{at}")));
            write(
                &world,
                &format!("{name}/{at}.jsonl"),
                &[
                    job(saved(1, 10.0 + noise)),
                    job(change(saved(8, 20.0 + noise))),
                ],
            );
        }
    };
    folder("a", &|result| result);
    folder("same", &|result| result);
    folder("short", &|result| {
        with(result, "total_output_tokens", json!(200))
    });
    folder("nan", &|result| with(result, "median_tpot_ms", Value::Null));
    world
        .perfbisect("compare a same")
        .json()
        .judges("unchanged");
    world
        .perfbisect("compare a same --threshold goodput=5%")
        .json()
        .fails(2, "usage", &["no result has `goodput`"], &["--threshold"]);
    let once = with(saved(8, 20.0), "median_ttft_ms", Value::Null);
    write(&world, "same/3.jsonl", &[saved(1, 10.02), once]);
    let report = world
        .perfbisect("compare a same")
        .json()
        .judges("inconclusive");
    assert_mentions(&report["reason"], &["no ttft.median", "1 of 4 results"]);
    world
        .perfbisect("compare a short")
        .json()
        .judges("not_comparable");
    world
        .perfbisect("compare a nan")
        .json()
        .judges("inconclusive");
}
