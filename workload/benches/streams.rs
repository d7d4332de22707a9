//! What the load generator costs, and how true its times are, beside `vllm-rs bench serve`.
//!
//! The simulated engine runs on core 0 and each client in turn on core 1, as processes of their
//! own. `scripts/bench-client.sh` fetches the peer and runs this. It needs `taskset` and GNU time.

use std::error::Error;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::{env, fs};

use serde_json::Value;
use workload::{Control, Length, Server, Workload, measure, vllm_result};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const INPUT_LEN: u32 = 128;
/// Beside the peer, each figure is the median of this many runs, made in turn.
const REPEATS: usize = 3;

struct Case {
    name: &'static str,
    streams: u32,
    requests: u32,
    output_len: u32,
    token_ms: f64,
    with_peer: bool,
}

const fn case(
    name: &'static str,
    streams: u32,
    waves: u32,
    output_len: u32,
    token_ms: f64,
    with_peer: bool,
) -> Case {
    Case {
        name,
        streams,
        requests: streams * waves,
        output_len,
        token_ms,
        with_peer,
    }
}

/// The last four are pairs in which only the streams, or only the requests, grow tenfold.
const CASES: [Case; 6] = [
    case("peer-512", 512, 1, 256, 40.0, true),
    case("peer-2048", 2048, 1, 256, 40.0, true),
    case("scale-1000", 1000, 1, 32, 400.0, false),
    case("scale-10000", 10_000, 1, 32, 400.0, false),
    case("scale-1-wave", 512, 1, 32, 40.0, false),
    case("scale-10-waves", 512, 10, 32, 40.0, false),
];

fn main() -> Result<()> {
    let args: Vec<String> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let find = |name: &str| {
        CASES
            .iter()
            .find(|case| case.name == name)
            .ok_or("no such case")
    };
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--mock", name] => mock(find(name)?),
        ["--client", name, url, result] => client(find(name)?, url, result),
        [] => compare(""),
        [filter] => compare(filter),
        _ => Err("give at most the start of a case's name: `peer` or `scale`".into()),
    }
}

/// Serves until its standard input closes, so that it cannot outlive the benchmark.
fn mock(case: &Case) -> Result<()> {
    let server = sim::Server::start(sim::Profile {
        ttft_ms: case.token_ms,
        tpot_ms: case.token_ms,
        ..sim::Profile::default()
    })?;
    println!("{}", server.url());
    std::io::stdin().read_to_end(&mut Vec::new())?;
    Ok(())
}

fn client(case: &Case, url: &str, result: &str) -> Result<()> {
    let workload = Workload {
        concurrency: case.streams,
        requests: Some(case.requests),
        input_len: Length::fixed(INPUT_LEN),
        output_len: Length::fixed(case.output_len),
        prompts: Some(workload::Prompts::Ids),
        cold: true,
        ..Workload::default()
    };
    let (server, stop) = (Server::new(url)?, AtomicBool::new(false));
    let measurement = measure(&server, &workload, &Control::new(1, &stop))?;
    let document = vllm_result(&workload, &measurement, Some(server.model()), "");
    Ok(fs::write(result, document.to_string())?)
}

fn compare(filter: &str) -> Result<()> {
    let peer = env::var("VLLM_RS").ok();
    if peer.is_none() {
        eprintln!("VLLM_RS is not set, so there is no peer: run scripts/bench-client.sh");
    }
    let this = env::current_exe()?.to_string_lossy().into_owned();
    let folder = tempfile::tempdir()?;
    let result = folder
        .path()
        .join("result.json")
        .to_string_lossy()
        .into_owned();
    let tokenizer = write_tokenizer(folder.path())?;
    println!(
        "| Client | Streams | Requests | Token every | Failed | Median TPOT | Median ITL | P99 ITL | Median TTFT | CPU a chunk | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    for case in CASES.iter().filter(|case| case.name.starts_with(filter)) {
        let ours = |url: &str| {
            [&this, "--client", case.name, url, &result]
                .map(String::from)
                .to_vec()
        };
        let Some(peer) = peer.as_ref().filter(|_| case.with_peer) else {
            print_row("perfbisect", case, &[run(case, &this, &result, ours)?]);
            continue;
        };
        let theirs = |url: &str| {
            let flags = format!(
                "bench serve --backend openai --base-url {url} --model simulated --dataset-name random \
                 --prompt-token-ids --ignore-eos --random-input-len {INPUT_LEN} --random-output-len {} \
                 --num-prompts {} --max-concurrency {} --save-result --result-filename",
                case.output_len, case.requests, case.streams
            );
            let words = [peer.as_str()].into_iter().chain(flags.split(' ')).chain([
                result.as_str(),
                "--tokenizer",
                &tokenizer,
            ]);
            words.map(String::from).collect()
        };
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..REPEATS {
            runs[0].push(run(case, &this, &result, ours)?);
            runs[1].push(run(case, &this, &result, theirs)?);
        }
        let ([.., our_cpu, our_memory], [.., their_cpu, their_memory]) = (
            print_row("perfbisect", case, &runs[0]),
            print_row("vllm-rs", case, &runs[1]),
        );
        let (cpu, memory) = (our_cpu / their_cpu, our_memory / their_memory);
        println!("| ratio | | | | | | | | | {cpu:.2} | {memory:.2} |");
    }
    Ok(())
}

/// The smallest that the peer can work with, so that loading it adds next to nothing to the peer's cost.
fn write_tokenizer(folder: &Path) -> Result<String> {
    let vocabulary: serde_json::Map<String, Value> =
        (0..2000).map(|id| (format!("w{id}"), id.into())).collect();
    let model = serde_json::json!({"type": "WordLevel", "vocab": vocabulary, "unk_token": "w0"});
    let tokenizer = serde_json::json!({"version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "Whitespace"}, "model": model});
    fs::write(folder.join("tokenizer.json"), tokenizer.to_string())?;
    Ok(folder.to_string_lossy().into_owned())
}

/// Failed requests; median TPOT and ITL, p99 ITL and median TTFT; microseconds of CPU a chunk and peak megabytes, start-up included.
type Figures = [f64; 7];

fn print_row(client: &str, case: &Case, runs: &[Figures]) -> Figures {
    let medians: Figures = std::array::from_fn(|at| {
        metrics::median(&runs.iter().map(|run| run[at]).collect::<Vec<_>>()).unwrap_or(f64::NAN)
    });
    let ([_, tpot, itl, tail, ttft, cpu, memory], failed) =
        (medians, runs.iter().map(|run| run[0]).sum::<f64>());
    let Case {
        streams,
        requests,
        token_ms,
        ..
    } = case;
    println!(
        "| {client} | {streams} | {requests} | {token_ms} ms | {failed} | {tpot:.2} ms | {itl:.2} ms | {tail:.1} ms | {ttft:.0} ms | {cpu:.1} µs | {memory:.1} MB |"
    );
    medians
}

fn run(
    case: &Case,
    this: &str,
    result: &str,
    command: impl Fn(&str) -> Vec<String>,
) -> Result<Figures> {
    let mut mock = Command::new("taskset")
        .args(["-c", "0", this, "--mock", case.name])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut url = String::new();
    BufReader::new(mock.stdout.take().ok_or("the mock has no output")?).read_line(&mut url)?;
    let usage = Path::new(result).with_extension("time");
    let output = Command::new("time")
        .args(["-f", "%U %S %M", "-o"])
        .arg(&usage)
        .args(["taskset", "-c", "1"])
        .args(command(url.trim()))
        .envs([("HF_HUB_OFFLINE", "1"), ("NO_PROXY", "127.0.0.1")])
        .output();
    mock.wait()?;
    let output = output?;
    if !output.status.success() {
        return Err(format!(
            "a client failed: {}",
            String::from_utf8_lossy(&output.stderr)
        )
        .into());
    }
    let usage = fs::read_to_string(usage)?;
    let numbers: Vec<f64> = usage.split_whitespace().flat_map(str::parse).collect();
    let [user, system, kilobytes] = numbers[..] else {
        return Err(format!("GNU time wrote `{usage}`").into());
    };
    let document: Value = serde_json::from_str(&fs::read_to_string(result)?)?;
    fs::remove_file(result)?;
    let number = |key: &str| document[key].as_f64().unwrap_or(f64::NAN);
    let cpu = (user + system) * 1e6 / number("total_output_tokens");
    Ok([
        number("failed"),
        number("median_tpot_ms"),
        number("median_itl_ms"),
        number("p99_itl_ms"),
        number("median_ttft_ms"),
        cpu,
        kilobytes * 1024.0 / 1e6,
    ])
}
