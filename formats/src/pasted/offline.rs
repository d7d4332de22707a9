//! What `vllm bench throughput` and `vllm bench latency` print.

use super::draft::{Draft, Found, Place};
use super::field::{Count, Field};
use super::figure::figures;
use super::text::Text;
use crate::names::statistic;
use crate::quantity::{Marks, Quantity};

/// How far, in bytes, a line may stand from the one before it and still be of the same result.
const MAX_GAP: usize = 2_000;

pub fn read(text: &Text, found: &mut Found) {
    throughput(text, found);
    latency(text, found);
}

fn throughput(text: &Text, found: &mut Found) {
    let line = pattern!(
        r"(?i-u)throughput: *([0-9.,]+|nan|inf) +requests/s(,)?",
        r"(?: *([0-9.,]+|nan|inf) +(total +)?tokens/s)?(?:, *([0-9.,]+|nan|inf) +output +tokens/s)?",
        r"|total +num +(prompt|output) +tokens: *([0-9][0-9,]*)"
    );
    let mut open: Option<Draft> = None;
    for parts in line.captures_iter(&text.all) {
        let span = parts.get_match().range();
        let place = |heading| Place {
            line: text.number_at(span.start),
            heading,
            marks: Marks::POINT,
        };
        let figure = |group| {
            parts
                .get(group)
                .map(|digits| Quantity::plain(digits.as_str()))
        };
        if let Some(total) = figure(7) {
            let is_input = parts[6].eq_ignore_ascii_case("prompt");
            let Some(draft) = open
                .as_mut()
                .filter(|draft| span.start - draft.span.end < MAX_GAP)
            else {
                continue;
            };
            let work = &draft.result.measurement.work;
            let (count, known) = match is_input {
                true => (Count::InputTokens, work.input_tokens),
                false => (Count::OutputTokens, work.output_tokens),
            };
            if known.is_none() {
                draft.span.end = span.end;
                draft.set(&Field::Count(count), total, place("Total num tokens"));
                if span.end == text.all.len() {
                    let doubt = "the text ends in a token count, which may be cut off mid-number";
                    draft.warn(text.number_at(span.start), doubt);
                }
            }
            continue;
        }
        // Without the comma, it is some other script's line.
        if parts.get(2).is_none() {
            continue;
        }
        let mut draft = Draft::new("vllm bench throughput", span.clone());
        draft.follows_arguments = true;
        for (group, name) in [
            (1, "request_throughput"),
            (3, "total_throughput"),
            (5, "throughput"),
        ] {
            if let Some(value) = figure(group) {
                draft.set(&Field::Metric(name.to_owned(), 1.0), value, place(name));
            }
        }
        // Old versions print one rate of tokens, without the word `total`.
        if figure(3).is_none() || parts.get(4).is_some() && figure(5).is_none() {
            let doubt = "the `Throughput:` line lacks a rate of tokens, so it may be cut off";
            draft.warn(text.number_at(span.start), doubt);
        }
        open.replace(draft)
            .into_iter()
            .for_each(|done| found.add(done));
    }
    open.into_iter().for_each(|done| found.add(done));
}

fn latency(text: &Text, found: &mut Found) {
    let line = pattern!(
        r"(?i-u)\b(?:avg|([0-9.]+)% +percentile) +latency: *([0-9][0-9.,e-]*(?: *-> *[0-9.,]+)?|nan|inf)( +seconds|[ \t]*(?m:$))"
    );
    let mut open: Vec<Draft> = Vec::new();
    for parts in line.captures_iter(&text.all) {
        let span = parts.get_match().range();
        let number = text.number_at(span.start);
        let rank = parts.get(1).map(|rank| format!("p{}", rank.as_str()));
        let Some(statistic) = statistic(rank.as_deref().unwrap_or("mean")) else {
            continue;
        };
        let name = format!("e2el.{statistic}");
        let values = figures(&parts[2]).values;
        let goes_on = open.first().is_some_and(|draft| {
            span.start - draft.span.end < MAX_GAP
                && !draft.result.measurement.metrics.contains_key(&name)
        });
        if rank.is_none() || !goes_on || values.len() != open.len() {
            open.drain(..).for_each(|done| found.add(done));
            let mut draft = Draft::new("vllm bench latency", span.clone());
            draft.follows_arguments = true;
            if rank.is_some() {
                draft.warn(
                    number,
                    "no `Avg latency` line comes before, so the result may be cut off",
                );
            }
            open = vec![draft; values.len()];
        }
        for (draft, value) in open.iter_mut().zip(values) {
            draft.span.end = span.end;
            let place = Place {
                line: number,
                heading: &name,
                marks: Marks::POINT,
            };
            match parts[3].trim().is_empty() {
                true => draft.warn(number, "the latency lacks its `seconds` and may be cut off mid-number, so it was left out"),
                false => draft.set(&Field::Metric(name.clone(), 1e3), value, place),
            }
        }
    }
    open.into_iter().for_each(|done| found.add(done));
}
