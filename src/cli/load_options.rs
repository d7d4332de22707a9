//! The flags that say what is sent.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use serde_json::Value;
use workload::{Goodput, Length, Prompts, Workload};

use super::values;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Workload")]
pub struct LoadOptions {
    /// A name from `perfbisect workloads`; repeatable [default: those that the config defines, else a quick suite sized to the server]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub workload: Vec<String>,
    /// An InferenceX master config, whose keys --workload can then name
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub inferencex: Option<PathBuf>,
    /// Requests in flight; several values make several workloads
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = values::positive)]
    pub concurrency: Vec<u32>,
    /// Prompt tokens: a number, or a range such as 6553..8192
    #[arg(long, value_name = "N")]
    pub input_len: Option<Length>,
    /// Output tokens: a number or a range
    #[arg(long, value_name = "N")]
    pub output_len: Option<Length>,
    /// Measured requests [default: four times the concurrency, and at least 8]
    #[arg(long, value_name = "N")]
    pub requests: Option<u32>,
    /// Arrivals a second, under the cap of --concurrency [default: a request starts whenever one ends]
    #[arg(long, value_name = "R")]
    pub request_rate: Option<f64>,
    /// The gamma shape of the arrival gaps: 1 is Poisson, less is burstier
    #[arg(long, value_name = "SHAPE")]
    pub burstiness: Option<f64>,
    /// Unmeasured requests that go first [default: a few short ones]
    #[arg(long, value_name = "N")]
    pub warmup: Option<u32>,
    /// No warm-up, and no readiness request to absorb a cold start
    #[arg(long)]
    pub cold: bool,
    /// Random words, natural text, random token ids, or a JSONL or ShareGPT file [default: random; text with --spec]
    #[arg(long, value_name = "random|text|ids|FILE", value_hint = ValueHint::AnyPath)]
    pub prompts: Option<Prompts>,
    /// Send prompts to the chat route, under the model's template
    #[arg(long)]
    pub chat_template: bool,
    /// Tokens that all prompts start with, on top of --input-len
    #[arg(long, value_name = "N")]
    pub shared_prefix: Option<u32>,
    /// Further fields of every request, such as '{"stop": ["END"]}'
    #[arg(long, value_name = "JSON", value_parser = values::json_object)]
    pub extra_body: Option<BTreeMap<String, Value>>,
    /// Limits in milliseconds that a request must meet to count towards goodput, such as ttft:500,tpot:50
    #[arg(long, value_name = "LIMITS")]
    pub goodput: Option<Goodput>,
    /// How long all streams may be silent before the server counts as hung [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub stall_timeout: Option<Duration>,
    /// A tokenizer.json to count prompt tokens with, for a server without /tokenize
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub tokenizer: Option<PathBuf>,
    /// The variable that holds the server's API key
    #[arg(long, value_name = "NAME", default_value = "OPENAI_API_KEY")]
    pub api_key_env: String,
    /// Decides the prompts, the arrivals and the order of trials
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl LoadOptions {
    /// Whether the flags say how large a load is, and not only what its requests look like.
    pub fn state_a_size(&self) -> bool {
        !self.concurrency.is_empty()
            || self.input_len.is_some()
            || self.output_len.is_some()
            || self.requests.is_some()
            || self.request_rate.is_some()
    }

    /// Every flag that was given, but for the concurrency, overrules the workload's own value.
    pub fn apply_to(&self, mut workload: Workload) -> Workload {
        workload.input_len = self.input_len.unwrap_or(workload.input_len);
        workload.output_len = self.output_len.unwrap_or(workload.output_len);
        workload.requests = self.requests.or(workload.requests);
        workload.request_rate = self
            .request_rate
            .or(workload.request_rate)
            .filter(|rate| *rate != f64::INFINITY);
        workload.burstiness = self.burstiness.or(workload.burstiness);
        workload.warmup = self.warmup.or(workload.warmup.filter(|_| !self.cold));
        workload.cold |= self.cold;
        workload.prompts = self.prompts.clone().or(workload.prompts);
        workload.chat_template = self
            .chat_template
            .then_some(true)
            .or(workload.chat_template);
        workload.shared_prefix = self.shared_prefix.unwrap_or(workload.shared_prefix);
        workload
            .extra
            .extend(self.extra_body.clone().unwrap_or_default());
        workload.goodput = self.goodput.unwrap_or(workload.goodput);
        workload.stall_timeout = self
            .stall_timeout
            .map_or(workload.stall_timeout, |time| time.as_secs_f64());
        workload
    }
}
