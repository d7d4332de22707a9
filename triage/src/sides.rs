//! Which results are the good and the bad side, and what else sets results apart.

use serde::Serialize;

use crate::commands::Command;
use crate::ends::Votes;
use crate::facts;
use crate::figures::{DURATION, LATENCIES};
use crate::lines::Document;
use crate::pairing::{best_pair, support};
use crate::readings::{Reading, Role};
use crate::server;
use crate::versions::Version;

/// Less than this between two single runs says nothing.
pub(crate) const LEAST_CHANGE: f64 = 0.015;
/// More than this is seldom noise.
pub(crate) const CLEAR_CHANGE: f64 = 0.05;
/// Further apart than this, two results of one side are no repeats.
const REPEATS_DIFFER_BY: f64 = 0.05;
/// The steadiest first. A later one speaks for a pair only if it moved far more.
pub(crate) const METRICS: [&str; 17] = [
    "throughput",
    "total_throughput",
    "request_throughput",
    "tpot.median",
    "tpot.mean",
    "e2el.median",
    "e2el.mean",
    "itl.median",
    "itl.mean",
    "ttft.median",
    "ttft.mean",
    "ttft.p99",
    "tpot.p99",
    "itl.p99",
    "e2el.p99",
    "latency",
    DURATION,
];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Size {
    pub metric: Option<String>,
    pub good: Option<f64>,
    pub bad: Option<f64>,
    /// In fractions of the good value.
    pub change: f64,
    /// At least one of its figures comes from a sentence.
    pub in_prose: bool,
    /// The reporter's words, where they give only a ratio.
    pub quote: Option<String>,
    pub lines: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// `load`, `machine`, `engine` or `flags`.
    pub kind: &'static str,
    pub lines: [usize; 2],
}

#[derive(Default)]
pub(crate) struct Sides {
    /// The good and the bad result.
    pub pair: Option<[usize; 2]>,
    pub differences: Vec<Difference>,
    /// Two versions were measured alike, and the newer is no slower.
    pub shows_no_drop: bool,
    /// The two sides were measured, but never alike.
    pub is_confounded: bool,
    /// Two results differ, and nothing says which is which.
    pub is_unlabelled: bool,
}

/// The metric that shows best how `bad` is worse, and by what fraction of speed.
pub(crate) fn loss(good: &Reading, bad: &Reading) -> Option<(&'static str, f64)> {
    let rare_statistics = LATENCIES.iter().flat_map(|family| &family[3..]);
    let losses: Vec<_> = (METRICS.iter().chain(rare_statistics).copied())
        .filter_map(|name| {
            let ratio = bad.metric(name)? / good.metric(name)?;
            let kept = if name.ends_with("throughput") {
                ratio
            } else {
                1.0 / ratio
            };
            Some((name, 1.0 - kept))
        })
        .collect();
    let first = *losses.first()?;
    let in_focus = (bad.focus.iter()).find_map(|name| losses.iter().find(|loss| loss.0 == *name));
    if let Some(&found) = in_focus.filter(|loss| loss.1 >= CLEAR_CHANGE) {
        return Some(found);
    }
    if first.1.abs() >= 0.03 {
        return Some(first);
    }
    let moved = |(name, lost): &(&str, f64)| {
        *lost
            >= if name.contains(".p9") || name.ends_with("max") {
                0.25
            } else {
                0.08
            }
    };
    Some(losses.into_iter().find(moved).unwrap_or(first))
}

fn both_differ<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one != other)
}

pub(crate) fn load_differs(one: &Reading, other: &Reading) -> bool {
    if both_differ(one.model.as_ref(), other.model.as_ref()) {
        return true;
    }
    let [one, other] = [&one.result, &other.result];
    let (a, b) = (&one.workload, &other.workload);
    let far = |one: Option<u64>, other: Option<u64>| {
        one.zip(other)
            .is_some_and(|(one, other)| one.max(other) as f64 > 1.25 * one.min(other) as f64)
    };
    let setting = |name: &str| both_differ(one.settings.get(name), other.settings.get(name));
    both_differ(a.concurrency, b.concurrency)
        || far(a.input_len.map(u64::from), b.input_len.map(u64::from))
        || far(a.output_len.map(u64::from), b.output_len.map(u64::from))
        || both_differ(a.name.as_ref(), b.name.as_ref())
        || far(one.measurement.completed, other.measurement.completed)
        || far(
            one.measurement.work.input_tokens,
            other.measurement.work.input_tokens,
        )
        || ["request_rate", "model", "row", "batch_size"]
            .into_iter()
            .any(setting)
}

fn settings_differ(one: &Reading, other: &Reading) -> bool {
    // llama-bench's default for "every layer" was 99, and is -1.
    let is_every_layer = |value: &str| {
        value
            .parse::<i32>()
            .is_ok_and(|layers| !(0..99).contains(&layers))
    };
    let mut settings = one.result.settings.iter();
    both_differ(one.parallel.as_ref(), other.parallel.as_ref())
        || settings.any(|(name, value)| {
            other
                .result
                .settings
                .get(name)
                .is_some_and(|theirs| match name.as_str() {
                    "hardware" => false,
                    "n_gpu_layers" if is_every_layer(value) => !is_every_layer(theirs),
                    _ => value != theirs,
                })
        })
}

pub(crate) fn is_alike(one: &Reading, other: &Reading) -> bool {
    (one.result.tool == other.result.tool || one.in_prose || other.in_prose)
        && !load_differs(one, other)
        && !settings_differ(one, other)
        && !both_differ(one.case.as_ref(), other.case.as_ref())
        && !both_differ(one.machine.as_ref(), other.machine.as_ref())
        && !both_differ(one.engine, other.engine)
}

pub(crate) fn versions<'a>(
    one: &'a Reading,
    other: &'a Reading,
) -> Option<(&'a Version, &'a Version)> {
    one.version.as_ref().zip(other.version.as_ref())
}

fn role_of(reading: &Reading, [good, bad]: [&Reading; 2], votes: &Votes) -> Option<Role> {
    let is_fix = reading.called == Some(Role::Fix)
        || (reading.version.iter()).any(|version| votes.fixes.iter().any(|fix| fix.is(version)));
    if is_fix {
        let in_any_case = Reading {
            case: None,
            ..reading.clone()
        };
        return is_alike(&in_any_case, bad).then_some(Role::Fix);
    }
    if reading.in_prose
        || (reading.result.tool != bad.result.tool && reading.result.tool != good.result.tool)
    {
        return None;
    }
    let is_on = |side: &Reading| {
        let is_same = match versions(reading, side) {
            Some((one, other)) => one.is(other) && one.variant == other.variant,
            None if reading.called.is_some() => reading.called == side.called,
            None => reading.result.label.is_some() && reading.result.label == side.result.label,
        };
        let is_other_case = (reading.case != side.case || reading.turn != side.turn)
            && !load_differs(reading, side)
            && loss(side, reading).is_some_and(|loss| loss.1.abs() >= REPEATS_DIFFER_BY);
        is_same
            && !is_other_case
            && reading.switches == side.switches
            && !both_differ(reading.engine, side.engine)
    };
    match (is_on(good), is_on(bad)) {
        (true, false) => Some(Role::Good),
        (false, true) => Some(Role::Bad),
        _ => {
            let is_named = reading.version.is_some() || reading.result.label.is_some();
            (is_named && !load_differs(reading, bad)).then_some(Role::Control)
        }
    }
}

fn differences(
    one: &Reading,
    other: &Reading,
    document: &Document,
    commands: &[Command],
) -> Vec<Difference> {
    // `Other machine:` above the second block is enough, where the report names two.
    let names_one = one.machine.is_some() != other.machine.is_some()
        && [one, other]
            .iter()
            .all(|reading| reading.version.is_none() && reading.called.is_none())
        && facts::hardware(document).len() > 1;
    let is_other_load = load_differs(one, other);
    let [first, second] = server::own_switches(commands, [one, other]);
    [
        (
            "machine",
            names_one || both_differ(one.machine.as_ref(), other.machine.as_ref()),
        ),
        ("engine", both_differ(one.engine, other.engine)),
        ("load", is_other_load),
        (
            "flags",
            first != second || !is_other_load && settings_differ(one, other),
        ),
    ]
    .into_iter()
    .filter(|kind| kind.1)
    .map(|(kind, _)| Difference {
        kind,
        lines: [one.line(), other.line()],
    })
    .collect()
}

/// Gives each result its role, and drops the figures from prose that have none.
pub(crate) fn settle(
    readings: &mut Vec<Reading>,
    votes: &Votes,
    document: &Document,
    commands: &[Command],
) -> Sides {
    let mut sides = Sides::default();
    let printed: Vec<usize> = (0..readings.len())
        .filter(|&at| !readings[at].in_prose)
        .collect();
    let mut pair = best_pair(readings, votes);
    // Where nothing else was fast, the run without the blamed change is the good side.
    if pair.is_none() && readings.iter().any(|reading| reading.reverts.is_some()) {
        for reading in readings.iter_mut() {
            if let Some(change) = &reading.reverts {
                (reading.version, reading.called) = (Some(change.parent()), Some(Role::Good));
            }
        }
        pair = best_pair(readings, votes);
    }
    // The rows of one table are a sweep, and not two sides that differ in load.
    let first_two = printed.split_first().and_then(|(&first, rest)| {
        let same_load = rest
            .iter()
            .find(|&&at| !load_differs(&readings[first], &readings[at]));
        let apart = rest
            .first()
            .filter(|&&at| readings[at].line() != readings[first].line() + 1);
        Some([first, *same_load.or(apart)?])
    });
    let other_version = (printed.iter())
        .filter(|&&at| {
            versions(&readings[printed[0]], &readings[at]).is_some_and(|(a, b)| !a.is(b))
        })
        .min_by_key(|&&at| !is_alike(&readings[printed[0]], &readings[at]));
    if let Some([one, other]) = pair
        .or(other_version.map(|&at| [printed[0], at]))
        .or(first_two)
    {
        sides.differences = differences(&readings[one], &readings[other], document, commands);
        let kinds: Vec<_> = sides
            .differences
            .iter()
            .map(|difference| difference.kind)
            .collect();
        let lost = loss(&readings[one], &readings[other]).map_or(0.0, |loss| loss.1);
        sides.is_confounded = pair.is_none()
            && !is_alike(&readings[one], &readings[other])
            && (other_version.is_some() || readings.len() == 2);
        if kinds.contains(&"machine") {
            pair = None;
        } else if pair.is_none()
            && kinds == ["flags"]
            && other_version.is_none()
            && lost.abs() >= LEAST_CHANGE
        {
            pair = Some(if lost > 0.0 {
                [one, other]
            } else {
                [other, one]
            });
        } else if pair.is_none() && kinds.is_empty() {
            let is_ordered = support(&readings[one], &readings[other], votes).max(support(
                &readings[other],
                &readings[one],
                votes,
            )) >= Some(4);
            sides.shows_no_drop = is_ordered && loss(&readings[one], &readings[other]).is_some();
            sides.is_unlabelled = !is_ordered && lost.abs() >= LEAST_CHANGE;
        }
    }
    if let Some([good, bad]) = pair {
        let ends = [readings[good].clone(), readings[bad].clone()];
        for reading in readings.iter_mut() {
            reading.role = role_of(reading, ends.each_ref(), votes);
        }
        (readings[good].role, readings[bad].role) = (Some(Role::Good), Some(Role::Bad));
    }
    let stays = |reading: &Reading| !reading.in_prose || reading.role.is_some();
    sides.pair = pair.map(|pair| {
        pair.map(|at| {
            readings[..at]
                .iter()
                .filter(|reading| stays(reading))
                .count()
        })
    });
    readings.retain(stays);
    sides
}

impl Sides {
    pub fn versions(&self, readings: &[Reading]) -> [Option<Version>; 2] {
        // One side alone still gives its end, where the tool printed the version.
        let alone = |role: Role| {
            let first = readings.first()?;
            let is_its = |reading: &Reading| {
                reading.called == Some(role) && reading.result.version == first.result.version
            };
            (first.version.clone())
                .filter(|_| first.result.version.is_some() && readings.iter().all(is_its))
        };
        match self.pair {
            Some(pair) => pair.map(|at| readings[at].version.clone()),
            None => [Role::Good, Role::Bad].map(alone),
        }
    }

    pub fn size(&self, readings: &[Reading]) -> Option<Size> {
        let [good, bad] = self.pair?.map(|at| &readings[at]);
        let (metric, _) = loss(good, bad)?;
        let (before, after) = (good.metric(metric)?, bad.metric(metric)?);
        Some(Size {
            metric: Some(metric.to_owned()),
            good: Some(before),
            bad: Some(after),
            change: after / before - 1.0,
            in_prose: good.in_prose || bad.in_prose,
            quote: None,
            lines: vec![good.line(), bad.line()],
        })
    }

    /// The loss in each load that both sides were measured in, with that load's bad result.
    pub fn sweep<'a>(&self, readings: &'a [Reading]) -> Vec<(&'a Reading, f64)> {
        let with = |role| {
            readings
                .iter()
                .filter(move |reading| reading.role == Some(role))
        };
        let lost = |bad: &'a Reading| {
            let good = with(Role::Good).find(|good| is_alike(good, bad))?;
            Some((bad, loss(good, bad)?.1))
        };
        with(Role::Bad).filter_map(lost).collect()
    }
}
