//! Which tool wrote a JSON object. Each reader gives `None` for another tool's.

pub(crate) mod aiperf;
pub(crate) mod guidellm;
pub(crate) mod hyperfine;
pub(crate) mod inferencex;
pub(crate) mod llama_bench;
mod own;
mod serving;

use serde_json::Value;

use crate::BenchResult;
use crate::fill::whole;
use crate::roles::{Role, role};

pub(crate) type Reader = fn(Fields) -> Option<BenchResult>;

const READERS: [Reader; 8] = [
    own::read,
    llama_bench::read,
    inferencex::read,
    aiperf::read,
    hyperfine::read,
    serving::read,
    serving::read_throughput,
    serving::read_latency,
];

/// Keys that stand early in some tool's result.
const EARLY_KEYS: [&str; 14] = [
    "avg_latency",
    "aiperf_version",
    "benchmarks",
    "build_commit",
    "dataset_name",
    "elapsed_time",
    "guidellm_version",
    "infmax_model_prefix",
    "mean_ttft_ms",
    "num_prompts",
    "request_throughput",
    "results",
    "tokenizer_id",
    "tput_per_gpu",
];

/// Whether JSON that breaks off was a result, and so must not be passed over.
pub(crate) fn resembles_result(fragment: &str) -> bool {
    EARLY_KEYS
        .iter()
        .any(|key| fragment.contains(&format!("\"{key}\"")))
}

/// Adds the value's result, or those that stand anywhere inside it.
pub(crate) fn read(value: &Value, results: &mut Vec<BenchResult>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| read(item, results)),
        Value::Object(members) => {
            let fields = Fields(value);
            if let Some(mut result) = READERS.iter().find_map(|reader| reader(fields)) {
                fields.put_ending(&mut result);
                return results.push(result.finish());
            }
            if let Some(benchmarks) = guidellm::read(fields) {
                return results.extend(benchmarks.into_iter().map(BenchResult::finish));
            }
            for (key, member) in members {
                let earlier = results.len();
                read(member, results);
                if let (true, [only]) = (member.is_object(), &mut results[earlier..]) {
                    only.label.get_or_insert_with(|| key.clone());
                    fields.put_ending(only);
                }
            }
        }
        _ => {}
    }
}

/// The key under which an object names the version that was run.
pub(crate) fn version_key(value: &Value) -> Option<&str> {
    let key_of = |wanted| {
        let mut keys = Fields(value).members().map(|(key, _)| key);
        keys.find(|key| role(key).as_ref() == Some(&wanted))
    };
    key_of(Role::Commit).or_else(|| key_of(Role::Version))
}

/// What an object with no metric says of its run. `key` names the version.
pub(crate) fn run_without_metrics(value: &Value, key: &str, tool: &str) -> Option<BenchResult> {
    let (fields, mut result) = (Fields(value), BenchResult::of(tool));
    result.version = Some(Fields(value.get(key)?).text()?);
    for (key, value) in fields.members() {
        if let Some(role) = role(key) {
            value.describe(&mut result, role);
        }
    }
    fields.put_ending(&mut result);
    Some(result)
}

/// A JSON value that may be absent. Paths have `/` between keys, and ` ` between alternatives, of
/// which the first with a value stands.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    fn at(self, paths: &str) -> Self {
        let step = |value: &'a Value, key: &str| {
            value
                .get(key)
                .or_else(|| value.get(key.parse::<usize>().ok()?))
        };
        let mut values = paths
            .split(' ')
            .filter_map(|path| path.split('/').try_fold(self.0, step));
        Self(
            values
                .find(|value| !value.is_null() && *value != "")
                .unwrap_or(&Value::Null),
        )
    }

    /// Even as null.
    fn has(self, key: &str) -> bool {
        self.0.get(key).is_some()
    }

    fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let members = self.0.as_object().into_iter().flatten();
        members.map(|(key, value)| (key.as_str(), Self(value)))
    }

    fn items(self) -> impl Iterator<Item = Self> {
        self.0.as_array().into_iter().flatten().map(Self)
    }

    fn number(self) -> Option<f64> {
        self.0
            .as_f64()
            .or_else(|| self.0.as_str()?.trim().parse().ok())
    }

    fn count(self) -> Option<u64> {
        whole(self.number()?)
    }

    fn text(self) -> Option<String> {
        match self.0 {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => number.as_f64().map(|number| number.to_string()),
            Value::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    fn is_true(self) -> bool {
        self.text()
            .is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    fn put(self, result: &mut BenchResult, metric: &str, factor: f64) {
        match (self.number(), self.text()) {
            (Some(number), _) => result.put(metric, number * factor),
            (None, Some(text)) => result.put_unreadable(metric, &text),
            (None, None) => {}
        }
    }

    fn describe(self, result: &mut BenchResult, role: Role) {
        if let Some(text) = self.text() {
            result.describe(&role, &text);
        }
    }

    /// Its role, if under this key it says how the run ended.
    fn ending(self, key: &str) -> Option<Role> {
        crate::ending::role_of(key, std::iter::once(self.text()?.as_str()))
    }

    fn put_ending(self, result: &mut BenchResult) {
        for (key, value) in self.members() {
            if let Some(role) = value.ending(key) {
                value.describe(result, role);
            }
        }
    }

    /// Takes each setting from its paths.
    fn settings(self, result: &mut BenchResult, settings: &[(&str, &str)]) {
        for (setting, paths) in settings {
            self.at(paths)
                .describe(result, Role::Setting((*setting).to_owned()));
        }
    }

    /// Takes a latency's statistics, each under a key such as `avg`, `p95` or `std`.
    fn put_statistics(self, result: &mut BenchResult, family: &str, factor: f64) {
        for (key, value) in self.members() {
            if let Some(statistic) = crate::names::statistic(key) {
                value.put(result, &format!("{family}.{statistic}"), factor);
            }
        }
        if let Some(deviation) = self.at("std std_dev stddev").number() {
            result.put_deviation(family, deviation * factor);
        }
    }

    /// Takes every latency under a key such as `p99_ttft` that ends in `suffix`.
    fn put_latencies(self, result: &mut BenchResult, suffix: &str, factor: f64) {
        for (key, value) in self.members() {
            let Some((statistic, family)) =
                key.strip_suffix(suffix).and_then(|key| key.split_once('_'))
            else {
                continue;
            };
            let family = match family {
                "ttft" | "tpot" | "itl" | "e2el" => family,
                "e2e_latency" => "e2el",
                _ => continue,
            };
            if let Some(statistic) = crate::names::statistic(statistic) {
                value.put(result, &format!("{family}.{statistic}"), factor);
            } else if let ("std", Some(deviation)) = (statistic, value.number()) {
                result.put_deviation(family, deviation * factor);
            }
        }
    }
}
