//! What the reader of a run's report must know besides its answer.

use std::collections::{BTreeMap, BTreeSet};

use baselines::{BuildRecord, Mark};
use bisect::Finding;

use super::{leads, words};
use crate::differences::{Kind, Lead};
use crate::evidence::question::Question;
use crate::evidence::round::Trial;
use crate::evidence::sides::Sides;
use crate::hunt::assess::{Assessment, Standing};
use crate::hunt::conclusion::Outcome;
use crate::hunt::record::Record;
use crate::hunt::trail::Trail;

const MOST_NAMED: usize = 4;

pub fn of_run(record: &Record, assessment: &Assessment<'_>) -> Vec<String> {
    let plan = &record.plan;
    let named = |position: usize| (plan.versions[position].id.as_str(), plan.name(position));
    let mut warnings = plan.question.warnings();
    if !matches!(assessment.standing, Standing::NothingComparable) {
        warnings.extend(
            assessment
                .mismatches
                .iter()
                .map(|mismatch| mismatch.left_out()),
        );
    }
    warnings.extend(assessment.ends.warnings());
    warnings.extend(unused_patches(&plan.question, &record.builds));
    warnings.extend(other_method(&record.builds, [0, plan.bad()].map(named)));
    warnings.extend(translations(&record.trials, |trial| {
        record
            .position(&trial.version)
            .map_or("", |at| plan.name(at))
    }));
    if let Standing::Searching { trail, verdict } = &assessment.standing {
        for finding in &verdict.culprits {
            let around = [finding.suspects.start() - 1, *finding.suspects.end()];
            warnings.extend(across(record, trail, finding).warnings());
            warnings.extend(other_method(&record.builds, around.map(named)));
            warnings.extend(other_dependencies(record, around));
            let flags = around.map(|at| {
                trail.at(at).find_map(|point| {
                    Some(
                        &trail
                            .series
                            .usable_reading(&point.round)
                            .ok()?
                            .measurement
                            .translations,
                    )
                })
            });
            if let [Some(before), Some(after)] = flags
                && before != after
            {
                warnings.push(format!(
                    "{} and {} did not get the same flags, so a flag may be the cause.",
                    plan.name(around[0]),
                    plan.name(around[1])
                ));
            }
            warnings.extend(plan.twin_of(finding).map(|at| {
                format!(
                    "{} changes the speed, but both ends have it, through a cherry-pick.",
                    plan.name(at)
                )
            }));
        }
        let flaky: BTreeSet<usize> = trail
            .points
            .iter()
            .filter(|point| point.value.is_err())
            .map(|point| point.position)
            .collect();
        for position in flaky
            .into_iter()
            .filter(|position| trail.at(*position).any(|point| point.value.is_ok()))
        {
            let failures: Vec<&String> = trail
                .at(position)
                .filter_map(|point| point.value.as_ref().err())
                .collect();
            let (name, trials) = (
                plan.name(position),
                words::count(trail.at(position).count(), "trial"),
            );
            warnings.push(format!(
                "{name} failed in {} of {trials}: {}.",
                failures.len(),
                failures[0]
            ));
        }
    }
    warnings.extend(marks(record, assessment));
    warnings
}

/// What became of each version that the user marked good or bad.
fn marks(record: &Record, assessment: &Assessment<'_>) -> Vec<String> {
    let culprits = match &assessment.standing {
        Standing::Searching { verdict, .. } => &verdict.culprits[..],
        _ => &[],
    };
    let sentence = |(version, mark): (&String, &Mark)| {
        let at = record.position(version)?;
        let mut places = culprits.iter().map(|finding| &finding.suspects);
        let (word, side, is_contradicted) = match mark {
            Mark::Good => (
                "good",
                "at or before",
                places.any(|place| *place.end() <= at),
            ),
            Mark::Bad => ("bad", "after", places.any(|place| *place.start() > at)),
            Mark::Skip => return None,
        };
        let name = record.plan.name(at);
        Some(if is_contradicted {
            format!(
                "{name} is marked {word}, but the trials confirm a change {side} it, so that mark was set aside."
            )
        } else {
            format!("{name} is marked {word}, which only tells the search where to look first.")
        })
    };
    record.marks.iter().filter_map(sentence).collect()
}

/// Each side is an id and a name.
pub fn other_method(builds: &[BuildRecord], sides: [(&str, &str); 2]) -> Option<String> {
    let how = |id: &str| {
        builds
            .iter()
            .rfind(|build| build.version == id && build.failure.is_none())
            .map(|build| &build.origin.how)
    };
    let [(first, first_name), (second, second_name)] = sides;
    let (first, second) = how(first)
        .zip(how(second))
        .filter(|(first, second)| first != second)?;
    Some(format!(
        "{first_name} and {second_name} were not obtained the same way, which may itself matter: the first is {first}, the second {second}."
    ))
}

/// Besides those that it pins, dependencies follow each commit's date, so a new release of one arrives with a commit that never asked for it.
fn other_dependencies(record: &Record, around: [usize; 2]) -> Option<String> {
    let plan = &record.plan;
    let [before, after] = around.map(|at| plan.versions[at].id.as_str());
    let pins = plan.question.pins.between(before, after);
    let is_served = |lead: &Lead| match lead.kind {
        Kind::Package => true,
        Kind::Pin => pins.iter().any(|pin| pin.name == lead.name && !pin.aside),
        _ => false,
    };
    let change = |lead: Lead| {
        let [from, to] = [&lead.before, &lead.after].map(leads::value);
        format!("{} {from} to {to}", lead.name)
    };
    let searches = || {
        record
            .follow_ups
            .iter()
            .filter(|(link, _)| link.suspect == after && link.dependency.is_some())
    };
    let is_explained =
        searches().any(|(_, inner)| !super::run::RunReport::of(inner).culprits.is_empty());
    let is_unmeasured = |lead: &Lead| {
        let mut own = searches().filter(|(link, _)| link.dependency.as_ref() == Some(&lead.name));
        let is_cleared =
            |inner: &Record| super::run::RunReport::of(inner).outcome == Outcome::NoRegression;
        !is_explained && !own.any(|(_, inner)| is_cleared(inner))
    };
    let moved = leads::of_run(record, around)
        .into_iter()
        .filter(is_served)
        .filter(is_unmeasured);
    let changes: Vec<String> = moved.map(change).collect();
    (!changes.is_empty()).then(|| {
        format!(
            "{} and {} have other dependencies, so one of those may be the cause: {}.",
            plan.name(around[0]),
            plan.name(around[1]),
            words::shorten(&changes.join(", "), 300)
        )
    })
}

pub fn unused_patches(question: &Question, builds: &[BuildRecord]) -> Vec<String> {
    let built = || builds.iter().filter(|build| build.failure.is_none());
    let unused = question.patches.iter().filter(|patch| {
        built().next().is_some()
            && !built().any(|build| build.origin.how.contains(&format!(" with {patch}")))
    });
    unused
        .map(|patch| {
            format!("{patch} fits none of the versions that were built, and was not applied.")
        })
        .collect()
}

/// A sentence for each flag that some versions did not know.
pub fn translations<'r>(trials: &'r [Trial], name: impl Fn(&'r Trial) -> &'r str) -> Vec<String> {
    let mut changed: BTreeMap<(&String, &String), BTreeSet<&str>> = BTreeMap::new();
    for trial in trials {
        for change in trial
            .readings
            .iter()
            .flat_map(|reading| &reading.measurement.translations)
        {
            changed.entry(change).or_default().insert(name(trial));
        }
    }
    let sentence = |((flag, replacement), names): ((&String, &String), BTreeSet<&str>)| {
        let more = names
            .len()
            .checked_sub(MOST_NAMED)
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        let names = names
            .into_iter()
            .take(MOST_NAMED)
            .collect::<Vec<_>>()
            .join(", ");
        let fate = if replacement.is_empty() {
            "was left out".to_owned()
        } else {
            format!("became {replacement}")
        };
        format!(
            "{flag} {fate} for versions that do not know it: {names}{}.",
            more.unwrap_or_default()
        )
    };
    changed.into_iter().map(sentence).collect()
}

/// The search's own trials on either side of a finding.
fn across<'a>(record: &'a Record, trail: &Trail<'a>, finding: &Finding) -> Sides<'a> {
    let (before, after) = (finding.suspects.start() - 1, *finding.suspects.end());
    let sided = |side, position| {
        trail
            .at(position)
            .filter(|point| !point.reused)
            .map(move |point| (side, point.round))
    };
    record.sides(
        sided(bisect::Side::Good, before)
            .chain(sided(bisect::Side::Bad, after))
            .collect(),
        [before, after],
    )
}
