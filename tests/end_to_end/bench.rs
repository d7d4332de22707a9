//! `bench`, against the simulated engine.

use serde_json::{Value, json};
use sim::{Fault, Profile, Server};

use crate::world::{BUILD, SERVE, SMALL_LOAD, World, assert_mentions};

fn server(fault: Option<Fault>) -> Server {
    Server::start(Profile {
        fault,
        ..Profile::default()
    })
    .unwrap()
}

fn metric(result: &Value, name: &str) -> f64 {
    result["metrics"][name].as_f64().expect(name)
}

#[test]
fn a_running_server_is_measured_at_its_root_or_under_v1() {
    let (world, server) = (World::new(), server(None));
    for (suffix, route) in [("", ""), ("/v1", ""), ("/v1/", "--chat-template")] {
        let bench = world
            .perfbisect("bench --concurrency 1,3 --input-len 16 --output-len 8 --requests 6")
            .args(route);
        let document = bench
            .flag("--url", &format!("{}{suffix}", server.url()))
            .json()
            .exits(0)
            .document();
        let results = document["results"].as_array().unwrap();
        assert_eq!(results.len(), 2);
        for (result, concurrency) in results.iter().zip([1, 3]) {
            assert_eq!(
                result["workload"],
                json!({ "name": null, "concurrency": concurrency, "input_len": 16, "output_len": 8, "spec": null })
            );
            assert_eq!(
                [
                    &result["completed"],
                    &result["failed"],
                    &result["output_tokens"]
                ],
                [6, 0, 48]
            );
            for family in ["ttft", "tpot", "itl", "e2el"] {
                assert!(
                    ["mean", "median", "p90", "p99"]
                        .iter()
                        .all(|statistic| metric(result, &format!("{family}.{statistic}")) >= 0.0)
                );
            }
            // A busy machine can only add to the engine's 10 ms and 7 steps of 4 ms.
            assert!(
                metric(result, "ttft.median") >= 9.0 && metric(result, "e2el.median") >= 36.0,
                "{result:#}"
            );
            assert!(
                (metric(result, "throughput") / metric(result, "request_throughput") - 8.0).abs()
                    < 1e-6
            );
        }
    }
}

#[test]
fn the_text_is_the_block_that_vllm_prints() {
    let (world, server) = (World::new(), server(None));
    let bench = world
        .perfbisect("bench")
        .args(SMALL_LOAD)
        .flag("--url", &server.url());
    bench.text().exits(0).prints(&[
        "Serving Benchmark Result",
        "Successful requests: 2",
        "Median TPOT (ms):",
    ]);
}

#[test]
fn failed_requests_are_counted_and_are_no_success() {
    let (world, server) = (World::new(), server(Some(Fault::ErrorEvent)));
    let bench = world
        .perfbisect("bench --warmup 0")
        .args(SMALL_LOAD)
        .flag("--url", &server.url());
    let document = bench.json().exits(3).document();
    assert_eq!(
        [
            &document["results"][0]["completed"],
            &document["results"][0]["failed"]
        ],
        [0, 2]
    );
    assert_mentions(&document["warnings"], &["failed"]);
}

#[test]
fn a_server_that_is_not_ready_is_not_measured() {
    let (world, server) = (World::new(), server(Some(Fault::NeverReady)));
    world
        .perfbisect("bench")
        .flag("--url", &server.url())
        .json()
        .fails(4, "machine", &["not ready"], &["--url"]);
}

#[test]
fn a_version_is_built_started_measured_and_stopped() {
    let world = World::new();
    let hashes = world.repository(&[1.0, 30.0, 1.0], &[2]);
    let bench = world
        .perfbisect("bench --repo engine")
        .args(SMALL_LOAD)
        .flag("--build", BUILD)
        .flag("--serve", SERVE);
    let result = &bench.args("main~1").json().exits(0).document()["results"][0];
    assert_eq!([&result["completed"], &result["failed"]], [2, 0]);
    assert!(
        metric(result, "e2el.median") >= 7.0 * 30.0 && metric(result, "startup") > 0.0,
        "{result:#}"
    );
    assert_eq!(world.lines("built"), hashes[1..2]);
    world.assert_ended(&["servers"]);

    bench.args("v2.0").json().fails(
        3,
        "untestable",
        &["could not be measured", "build"],
        &["read"],
    );
    let dying = bench.args("v1.0 --server-args '--set fault=die_at_start'");
    dying.json().fails(
        3,
        "untestable",
        &["before it was ready", "while loading the model"],
        &["read"],
    );
}

#[test]
fn bench_with_nothing_to_measure_says_what_it_needs() {
    World::new().perfbisect("bench").json().fails(
        2,
        "usage",
        &["nothing to measure"],
        &["--url", "--serve"],
    );
}

#[test]
fn too_few_requests_are_a_warning_only_if_the_user_chose_their_number() {
    let (world, server) = (World::new(), server(None));
    let bench = world.perfbisect("bench --concurrency 2 --input-len 16 --output-len 4");
    for (flags, said_in, not_in) in [
        ("", "notes", "warnings"),
        ("--requests 4", "warnings", "notes"),
    ] {
        let call = bench.args(flags).flag("--url", &server.url());
        let document = call.json().exits(0).document();
        assert_mentions(&document[said_in], &["ttft.p99 rests on too few values"]);
        assert!(
            !document[not_in].to_string().contains("too few"),
            "{document:#}"
        );
    }
}
