//! The commands that read results, which other tools measured.

use serde_json::json;

use super::Transcript;

/// A line of `vllm bench serve --append-result`.
fn served(tpot: f64) -> String {
    let result = json!({
        "date": "20250301-120000", "backend": "vllm", "model_id": "small", "max_concurrency": 8,
        "completed": 64, "failed": 0, "duration": 12.5, "total_input_tokens": 8192, "total_output_tokens": 4096,
        "output_throughput": 8000.0 / tpot, "median_tpot_ms": tpot, "median_ttft_ms": 4.0 * tpot,
    });
    format!("{result}\n")
}

#[test]
fn compare_files() {
    let mut transcript = Transcript::new();
    for (name, level) in [("old.json", 10.0), ("new.json", 12.0)] {
        let repeats = [0.0, 0.04, -0.03].map(|noise| served(level + noise));
        transcript.world.write(name, repeats.concat());
    }
    transcript
        .in_every_format("compare old.json new.json")
        .matches("compare_files");
}

#[test]
fn bench() {
    let mut transcript = Transcript::new();
    transcript
        .world
        .program("measure", &format!("echo '{}'", served(10.0)));
    transcript
        .in_every_format("bench v0 --versions v0,v1 --bench measure")
        .matches("bench");
}

#[test]
fn import_and_history() {
    let mut transcript = Transcript::new();
    let row = |at: usize| {
        let tpot = if at < 5 { 10.0 } else { 12.0 } + [0.0, 0.03, -0.02][at % 3];
        format!("1.{at},2025-03-1{at},8,{tpot}\n")
    };
    let rows: String = (0..10).map(row).collect();
    let world = &transcript.world;
    world.write(
        "nightly.csv",
        format!("version,date,concurrency,tpot_ms\n{rows}"),
    );
    world.write("one.json", served(10.0));
    transcript
        .show("import nightly.csv")
        .in_every_format("history")
        .in_other_formats("import one.json")
        .matches("import_and_history");
}

#[test]
fn triage() {
    let mut transcript = Transcript::new();
    let report = "# Decoding is slower in vLLM 0.11.0\n\n\
        After upgrading from v0.10.2 to v0.11.0, throughput dropped on one H100.\n\n\
        ```\nvllm serve Qwen/Qwen3-8B --max-num-seqs 64\n```\n\n\
        | version | Output tok/s | Median TPOT (ms) |\n|---|---|---|\n\
        | v0.10.2 | 2400 | 12.1 |\n| v0.11.0 | 1900 | 15.4 |\n";
    transcript.world.write("issue.md", report);
    transcript
        .in_every_format("triage issue.md")
        .matches("triage");
}
