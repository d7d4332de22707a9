//! InferenceX's aggregated points: latencies in seconds, and throughput for each GPU.

use super::Fields;
use crate::BenchResult;
use crate::roles::Role;

const SETTINGS: [(&str, &str); 4] = [
    ("model", "model"),
    ("backend", "framework"),
    ("hardware", "hw hardware device"),
    ("precision", "precision"),
];
const LAYOUT: [&str; 9] = [
    "tp",
    "pp",
    "ep",
    "pcp_size",
    "dcp_size",
    "dp_attention",
    "disagg",
    "num_prefill_gpu",
    "num_decode_gpu",
];

pub(crate) fn read(fields: Fields) -> Option<BenchResult> {
    // Rows of its database keep the figures one level down.
    let figures = [fields, fields.at("metrics")]
        .into_iter()
        .find(|figures| figures.has("tput_per_gpu"))?;
    fields.at("conc").number()?;
    let mut result = BenchResult::of("InferenceX");
    figures.put_latencies(&mut result, "", 1e3);
    fields.settings(&mut result, &SETTINGS);
    for (key, value) in fields.members() {
        let of_a_stage = key.strip_prefix("prefill_").or(key.strip_prefix("decode_"));
        if LAYOUT.contains(&of_a_stage.unwrap_or(key)) || of_a_stage == Some("num_workers") {
            result.set(key, value.text().map(|text| text.to_lowercase()));
        }
    }
    for (keys, role) in [
        ("conc", Role::Concurrency),
        ("isl", Role::InputLen),
        ("osl", Role::OutputLen),
        ("spec_decoding spec_method", Role::Spec),
        ("image", Role::Version),
        ("date", Role::Date),
    ] {
        fields.at(keys).describe(&mut result, role);
    }
    let (total, output) = (
        figures.at("tput_per_gpu"),
        figures.at("output_tput_per_gpu"),
    );
    if let Some((all, decoding)) = gpus(fields, figures) {
        total.put(&mut result, "total_throughput", all);
        output.put(&mut result, "throughput", decoding);
    } else {
        total.put(&mut result, "tput_per_gpu", 1.0);
        output.put(&mut result, "output_tput_per_gpu", 1.0);
        result.warn("The number of GPUs is not stated, so throughput stays per GPU.".to_owned());
    }
    Some(result)
}

/// What the total and the output throughput were divided by.
fn gpus(fields: Fields, figures: Fields) -> Option<(f64, f64)> {
    let count = |keys| fields.at(keys).number().filter(|count| *count > 0.0);
    let staged = fields.at("is_multinode").is_true() || fields.at("disagg").is_true();
    let (Some(prefill), true) = (
        count("num_prefill_gpu"),
        staged || !(fields.has("tp") || fields.has("is_multinode")),
    ) else {
        let others = count("pp").unwrap_or(1.0) * count("pcp_size").unwrap_or(1.0);
        let all = count("num_gpus").or(count("tp decode_tp")
            .filter(|_| !staged)
            .map(|tp| tp * others))?;
        return Some((all, all));
    };
    let decode = count("num_decode_gpu");
    let all = count("num_gpus").unwrap_or(prefill + decode.unwrap_or(0.0));
    // Input and output add up to the total only where all three share a divisor.
    let figure = |key| figures.at(key).number().unwrap_or(f64::NAN);
    let sum = figure("input_tput_per_gpu") + figure("output_tput_per_gpu");
    let shared = (sum / figure("tput_per_gpu") - 1.0).abs() < 1e-3;
    Some((all, decode.filter(|_| !shared).unwrap_or(all)))
}
