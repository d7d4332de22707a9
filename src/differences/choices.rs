//! Choices that the engine made otherwise on the two sides.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use baselines::Reading;
use metrics::Choice;

use super::rank::Rank;
use super::{End, Kind, Lead, settings};

/// A size that follows from free memory moves by less than this from one start to the next, and one start cannot show that it does.
const SAME_SIZE: f64 = 0.02;

/// Workloads may start the server differently, so each is compared only with itself. A choice that one
/// side does not log is no lead: a changed message would look the same.
pub(super) fn leads(ends: &[End<'_>; 2]) -> Vec<(Rank, Lead)> {
    let [good, bad] = ends.each_ref().map(|end| {
        let mut made: BTreeMap<_, Vec<(&Choice, &Reading)>> = BTreeMap::new();
        for reading in &end.readings {
            let label = &reading.workload;
            for (name, choice) in &reading.measurement.choices {
                let key = (name, &label.name, label.spec, label.concurrency);
                made.entry(key).or_default().push((choice, *reading));
            }
        }
        made
    });
    let lead = |(key, good): (_, &Vec<(&Choice, &Reading)>)| {
        let (bad, (name, ..)): (_, &(&String, _, _, _)) = (bad.get(key)?, key);
        let values = [good, bad].map(|side| {
            side.iter()
                .map(|(choice, _)| choice.value.as_str())
                .collect()
        });
        let (rank, shown) = differing(&values)?;
        let forced_by = &good[0].0.forced_by;
        let stated = settings::arguments(&bad[0].1.conditions);
        let can_restore = values[0].len() == 1
            && !forced_by.is_empty()
            && !states(&stated, forced_by, &good[0].0.overruled_by);
        let lead = Lead {
            restores: can_restore.then(|| forced_by.clone()),
            ..Lead::new(Kind::Choice, name, shown.map(Some))
        };
        Some((rank, lead))
    };
    let mut leads: Vec<(Rank, Lead)> = good.iter().filter_map(lead).collect();
    let mut seen = HashSet::new();
    leads.retain(|(_, lead)| seen.insert(lead.name.clone()));
    leads
}

/// Whether the arguments already settle the choice, by the same flag, its negation or another name for it.
fn states(arguments: &[String], forced_by: &[String], aliases: &[String]) -> bool {
    let flag = |word: &String| {
        let name = word.strip_prefix('-')?.split('=').next()?;
        let name = name.trim_start_matches('-').replace('_', "-");
        let bare = name.strip_prefix("no-").unwrap_or(&name);
        bare.starts_with(char::is_alphabetic)
            .then(|| bare.to_owned())
    };
    let own: Vec<String> = forced_by.iter().chain(aliases).filter_map(flag).collect();
    arguments
        .iter()
        .filter_map(flag)
        .any(|flag| own.contains(&flag))
}

/// How each side's values are shown, if the sides differ by more than their own starts do.
fn differing(values: &[BTreeSet<&str>; 2]) -> Option<(Rank, [String; 2])> {
    let [Some(good), Some(bad)] = values.each_ref().map(span) else {
        let shown = values
            .each_ref()
            .map(|side| Vec::from_iter(side.iter().copied()).join(" or "));
        return values[0]
            .is_disjoint(&values[1])
            .then_some((Rank::Choice, shown));
    };
    let apart = (bad[0] - good[1]).max(good[0] - bad[1]);
    let own = (good[1] - good[0]).max(bad[1] - bad[0]);
    let shown = [good, bad].map(|[low, high]| match low == high {
        true => low.to_string(),
        false => format!("{low} to {high}"),
    });
    (apart > own.max(SAME_SIZE * good[1].abs())).then_some((Rank::Size, shown))
}

/// The least and the greatest, where all are numbers.
fn span(values: &BTreeSet<&str>) -> Option<[f64; 2]> {
    values
        .iter()
        .try_fold([f64::MAX, f64::MIN], |[low, high], value| {
            let number = value
                .parse::<f64>()
                .ok()
                .filter(|number| number.is_finite())?;
            Some([low.min(number), high.max(number)])
        })
}
