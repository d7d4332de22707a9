//! What a run with workers does about machines under suspicion, before it believes their failures.

use bisect::Purpose;
use engine::Version;

use super::health::{Streak, known_to_work, streaks};
use super::plan::Plan;
use super::record::Record;
use crate::crew::Worker;
use crate::crew::desk::Role;
use crate::error::{Error, Result};
use crate::evidence::round::Stage;
use crate::lab::Variant;
use crate::lab::journal::{Journal, Step};
use crate::report::words;

pub enum Vetted {
    /// The plan has been saved with failures set aside.
    Changed,
    /// These desks get no other work, and the run does not end, until more is known.
    Waiting(Vec<String>),
    Clear,
}

/// `is_over` says that the run would end if every failure were believed.
pub fn vet(
    journal: &mut Journal<'_>,
    record: &Record,
    versions: &[Version],
    is_over: bool,
) -> Result<Vetted> {
    let (trials, question) = (&record.trials, &record.plan.question);
    let recent = &trials[trials.partition_point(|it| it.step < journal.first_step)..];
    let mut waiting: Option<Vec<String>> = None;
    let mut suspected = streaks(trials, &question.set_aside);
    // What an earlier command left unsettled has been reported, and no worker of this one is to blame.
    suspected.retain(|streak| {
        streak
            .failures
            .last()
            .is_some_and(|last| last.step >= journal.first_step)
    });
    for streak in &suspected {
        let is_there = |worker: &&Worker| {
            worker.is_employed()
                && worker.desk.role == Role::Trials
                && worker.place() == Some(streak.place())
        };
        let there: Vec<&Worker> = journal.crew().workers.iter().filter(is_there).collect();
        let desks: Vec<String> = there.iter().map(|it| it.desk.name.clone()).collect();
        let is_busy = there.iter().any(|it| !it.is_idle());
        let control = known_to_work(trials)
            .and_then(|it| Some((record.position(&it.version)?, &it.cells[..1])));
        match control {
            _ if streak.is_sick => {
                return retire(
                    journal,
                    &record.plan,
                    streak,
                    "it also fails what has worked",
                );
            }
            None if journal.is_measuring() => {}
            None => continue,
            Some(_) if desks.is_empty() => {
                set_aside(
                    journal,
                    &record.plan,
                    streak,
                    "its job ended before it could show that it works",
                )?;
                return Ok(Vetted::Changed);
            }
            Some(_) if is_busy => {}
            Some((at, cells)) => {
                let (version, name, plain) =
                    (&versions[at], record.plan.name(at), Variant::default());
                let is_built = journal.order_build(version, name, &plain)?;
                if is_built == Some(false) {
                    continue;
                }
                if is_built.is_some() && journal.may_measure() {
                    let step = Step {
                        version,
                        name,
                        variant: &plain,
                        cells,
                        stage: Stage::Bench,
                        purpose: Purpose::Search,
                        side: None,
                        standing: String::new(),
                    };
                    journal.hand_over(&desks[0], &[step], question)?;
                }
            }
        }
        waiting.get_or_insert_default().extend(desks);
    }
    // Where nothing has worked anywhere, one machine's word is not enough while another can be had.
    if is_over && waiting.is_none() && known_to_work(trials).is_none() {
        let failures: Vec<_> = recent.iter().filter(|it| it.failure.is_some()).collect();
        let is_alone = |first: &&&baselines::Trial<_>| {
            failures
                .iter()
                .all(|it| (&it.host, &it.device) == (&first.host, &first.device))
        };
        if journal.is_measuring() {
            return Ok(Vetted::Waiting(Vec::new()));
        }
        if let Some(first) = failures.first().filter(is_alone)
            && journal.crew().retired.is_empty()
            && journal
                .crew()
                .has_another_machine(Role::Trials, &first.host)
        {
            let streak = Streak {
                failures: failures.clone(),
                is_sick: false,
            };
            return retire(journal, &record.plan, &streak, "nothing worked there");
        }
    }
    Ok(waiting.map_or(Vetted::Clear, Vetted::Waiting))
}

fn retire(
    journal: &mut Journal<'_>,
    plan: &Plan,
    streak: &Streak<'_>,
    why: &str,
) -> Result<Vetted> {
    let note = set_aside(journal, plan, streak, why)?;
    let (host, device) = streak.place();
    let error = Error::machine(
        note,
        "mend that machine, and run the same command again: finished trials are kept",
    );
    journal
        .crew_mut()
        .retire(Role::Trials, host, device, error)?;
    Ok(Vetted::Changed)
}

/// Returns the warning that the report will carry.
fn set_aside(journal: &Journal<'_>, plan: &Plan, streak: &Streak<'_>, why: &str) -> Result<String> {
    let (last, (host, device)) = (streak.failures[streak.failures.len() - 1], streak.place());
    let note = format!(
        "No version is blamed for {} on {}, since {why}. See {}",
        words::count(streak.failures.len(), "failed trial"),
        journal.crew().machine_name(host, device),
        last.log
    );
    journal.lab.progress.say(&note);
    let mut plan = plan.clone();
    plan.question.set_aside.push(streak.set_aside());
    plan.question.notes.push(note.clone());
    journal.save_plan(&plan)?;
    Ok(note)
}
