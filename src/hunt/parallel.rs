//! The loop of a run that has workers: read the record, assess it, and give each free worker its share.

use std::collections::HashSet;

use bisect::{Assignment, Candidate, Purpose, Seat, Settings, Share};
use engine::Version;
use metrics::Direction;

use super::assess::{Assessment, Request, Standing, assess};
use super::drive::{Narrator, build_seconds, step_of};
use super::record::Record;
use super::trail::candidates;
use crate::cli::options::DecisionOptions;
use crate::crew::desk::Role;
use crate::crew::errand::Ticket;
use crate::error::Result;
use crate::evidence::limit::Limit;
use crate::evidence::round::{Stage, seat};
use crate::lab::Variant;
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};

/// Scouting several workloads is dear, and this many pairs usually settle it.
const FIRST_SCOUTING_PAIRS: usize = 4;
/// A shorter workload, and a culprit's matrix, take this many at most.
const SIDE_PAIRS: usize = 2;

/// Steps that one worker makes one after another.
#[derive(Clone)]
struct Batch {
    desk: String,
    seat: Seat,
    requests: Vec<Request>,
}

enum Next {
    AwaitNews,
    /// The record has changed.
    LookAgain,
    Finish,
    StopAt(Limit),
}

/// Goes on until the run is finished or a limit is reached. `versions` are the plan's, unmasked.
pub fn drive(
    journal: &mut Journal<'_>,
    versions: &[Version],
    limits: &DecisionOptions,
) -> Result<Record> {
    let (mut promised, mut narrator) = (Vec::new(), Narrator::default());
    loop {
        let record = Record::load(&journal.store, journal.run.clone())?;
        check_metrics(&record.plan.question, &record.trials)?;
        let good = (&versions[0], record.plan.name(0), &Variant::default());
        if journal.check_levels(good, &record.plan.question, &record.trials)? {
            continue;
        }
        let mut costs = build_seconds(journal, &record, versions);
        if !journal.lab.compiles(&Variant::default()) {
            costs.fill(0.0);
        }
        for (cost, version) in costs
            .iter_mut()
            .zip(versions)
            .filter(|(cost, _)| **cost > 0.0)
        {
            let so_far = journal.time_in_the_making(&Variant::default().build_id(version));
            *cost = (*cost - so_far.unwrap_or_default().as_secs_f64()).max(*cost / 10.0);
        }
        let assessment = assess(&record, &costs);
        let next = match &assessment.next {
            None => Next::Finish,
            Some(request) => {
                let standing = narrator.narrate(journal, &record, &assessment, request, limits);
                journal.stand_at(standing);
                let turn = Turn {
                    record: &record,
                    assessment: &assessment,
                    request,
                    versions,
                    costs: &costs,
                    limits,
                };
                turn.take(journal, &mut promised)?
            }
        };
        let mut plan = record.plan.clone();
        match next {
            Next::LookAgain => {}
            Next::AwaitNews => journal.await_news(Some(&mut plan.question))?,
            Next::Finish if journal.disband(&mut plan.question)? => promised.clear(),
            Next::Finish => return Record::load(&journal.store, journal.run.clone()),
            Next::StopAt(limit) => {
                plan.question.stop_at(Some(limit));
                journal.save_plan(&plan)?;
                return Record::load(&journal.store, journal.run.clone());
            }
        }
        if record.plan.question.awaits_survey() || plan.question.notes != record.plan.question.notes
        {
            journal.save_plan(&plan)?;
        }
    }
}

struct Turn<'a> {
    record: &'a Record,
    assessment: &'a Assessment<'a>,
    /// What one worker alone would do now.
    request: &'a Request,
    versions: &'a [Version],
    costs: &'a [f64],
    limits: &'a DecisionOptions,
}

impl Turn<'_> {
    /// `promised` are batches whose workers wait for builds.
    fn take(&self, journal: &mut Journal<'_>, promised: &mut Vec<Batch>) -> Result<Next> {
        let plan = &self.record.plan;
        let alone = std::slice::from_ref(self.request);
        if !journal.is_measuring()
            && let Some(limit) = self.limit_before(journal, alone, &[])?
        {
            return Ok(Next::StopAt(limit));
        }
        // Both ends are built first, so that one that does not build costs no trial.
        let ends = [0, plan.bad()].map(|end| (&self.versions[end], plan.name(end)));
        match journal.pin_both(ends)? {
            Some(true) => {}
            Some(false) => return Ok(Next::LookAgain),
            None => return self.build_ahead(journal, &[]).map(|()| Next::AwaitNews),
        }
        let idle: Vec<(String, Seat)> = (journal.crew().idle(Role::Trials))
            .filter_map(|worker| Some((worker.desk.name.clone(), self.seat(worker.place()?))))
            .collect();
        let is_employed = |desk: &str| {
            journal
                .crew()
                .workers
                .iter()
                .any(|it| it.desk.name == desk && it.is_employed())
        };
        promised.retain(|batch| {
            is_employed(&batch.desk) && batch.requests[0].stage == self.request.stage
        });
        let mut under_way = [self.running(journal), promised.clone()].concat();
        let (jobs, mut has_work_to_spare) = (journal.crew().options().jobs as usize, true);
        for (desk, seat) in idle.iter().cloned() {
            if promised.iter().any(|batch| batch.desk == desk) {
                continue;
            }
            let requests = self.share(seat, &under_way, jobs);
            if requests.is_empty() {
                has_work_to_spare = false;
            } else if let Some(limit) = self.limit_before(journal, &requests, &under_way)? {
                if under_way.is_empty() {
                    return Ok(Next::StopAt(limit));
                }
                has_work_to_spare = false;
            } else {
                promised.push(Batch {
                    desk,
                    seat,
                    requests,
                });
                under_way.extend(promised.last().cloned());
            }
        }
        if !self.keep_promises(journal, promised, &idle)? {
            return Ok(Next::LookAgain);
        }
        self.build_ahead(journal, &under_way)?;
        if has_work_to_spare {
            journal.hire_for_trials(self.most_pairs().unwrap_or(jobs))?;
        }
        Ok(Next::AwaitNews)
    }

    /// Orders the builds, and hands over each batch that has them. False if one has just failed.
    fn keep_promises(
        &self,
        journal: &mut Journal<'_>,
        promised: &mut Vec<Batch>,
        idle: &[(String, Seat)],
    ) -> Result<bool> {
        let (plan, plain) = (&self.record.plan, Variant::default());
        let mut ready = Vec::new();
        for (at, batch) in promised.iter().enumerate() {
            let mut is_built = true;
            for request in &batch.requests {
                match journal.order_build(
                    &self.versions[request.version],
                    plan.name(request.version),
                    &plain,
                )? {
                    Some(false) => {
                        promised.remove(at);
                        return Ok(false);
                    }
                    built => is_built &= built.is_some(),
                }
            }
            if is_built && idle.iter().any(|(desk, _)| *desk == batch.desk) {
                ready.push(batch.desk.clone());
            }
        }
        if journal.may_measure() {
            for batch in promised.extract_if(.., |batch| ready.contains(&batch.desk)) {
                journal.hand_over(
                    &batch.desk,
                    &self.steps(&batch.requests, &plain),
                    &plan.question,
                )?;
            }
        }
        Ok(true)
    }

    fn steps<'s>(&'s self, requests: &'s [Request], plain: &'s Variant) -> Vec<Step<'s>> {
        let step = |request| step_of(request, &self.record.plan, self.versions, plain);
        requests.iter().map(step).collect()
    }

    /// Trials that are under way count as made.
    fn limit_before(
        &self,
        journal: &Journal<'_>,
        requests: &[Request],
        under_way: &[Batch],
    ) -> Result<Option<Limit>> {
        let (question, plain) = (&self.record.plan.question, Variant::default());
        let earlier = under_way.iter().flat_map(|batch| &batch.requests);
        let all: Vec<Request> = earlier.chain(requests).cloned().collect();
        let mut cost = self.record.cost();
        for step in self.steps(&all, &plain) {
            if let Some(limit) = journal.limit_before(&step, question, cost, self.limits)? {
                return Ok(Some(limit));
            }
            cost.trials += journal.count_starts(&step, question)?;
        }
        Ok(None)
    }

    fn seat(&self, (host, device): (&str, &str)) -> Seat {
        seat(&self.record.rounds(), host, device)
    }

    /// With what an earlier controller handed over.
    fn running(&self, journal: &Journal<'_>) -> Vec<Batch> {
        let batch = |worker: &crate::crew::Worker| {
            let Ticket::Measure(slips) = worker.ticket()? else {
                return None;
            };
            let requests = slips.iter().filter_map(|slip| {
                Some(Request {
                    version: self.record.position(&slip.version)?,
                    cells: slip
                        .starts
                        .iter()
                        .flat_map(|(cells, _)| cells.clone())
                        .collect(),
                    stage: slip.pairing.stage.clone(),
                    purpose: slip.pairing.purpose,
                })
            });
            Some(Batch {
                desk: worker.desk.name.clone(),
                seat: self.seat(worker.place()?),
                requests: requests.collect(),
            })
        };
        journal.crew().workers.iter().filter_map(batch).collect()
    }

    /// Those that the search will read.
    fn assignments(&self, under_way: &[Batch]) -> Vec<Assignment> {
        let informs = |request: &&Request| {
            request.stage == self.request.stage || matches!(request.stage, Stage::Scout { .. })
        };
        let assignment = |batch: &Batch| Assignment {
            seat: batch.seat,
            steps: (batch.requests.iter().filter(informs))
                .map(|it| (it.version, it.purpose))
                .collect(),
        };
        (under_way.iter().map(assignment))
            .filter(|it| !it.steps.is_empty())
            .collect()
    }

    /// How many workers a stage can use at once. The search decides that for itself.
    fn most_pairs(&self) -> Option<usize> {
        let rounds = self.record.rounds();
        let done = rounds
            .iter()
            .filter(|round| round.pairing().stage == self.request.stage)
            .count()
            / 2;
        match self.request.stage {
            Stage::Search { .. } => None,
            Stage::Scout { .. } if self.request.cells.len() == 1 => None,
            Stage::Scout { .. } => Some(done.max(FIRST_SCOUTING_PAIRS)),
            Stage::Fit => Some(1),
            _ => Some(SIDE_PAIRS.saturating_sub(done).max(1)),
        }
    }

    /// Nothing, where a further trial would be wasted.
    fn share(&self, seat: Seat, under_way: &[Batch], workers: usize) -> Vec<Request> {
        let (plan, stage) = (&self.record.plan, &self.request.stage);
        let all = under_way.iter().flat_map(|batch| &batch.requests);
        let is_alike = |batch: &&Batch| batch.requests.iter().any(|it| it.stage == *stage);
        let alike = under_way.iter().filter(is_alike).count();
        let steps = match stage {
            _ if self.most_pairs().is_some_and(|most| alike >= most) => Vec::new(),
            Stage::Fit => vec![(self.request.version, self.request.purpose)],
            _ if let Some((settings, candidates, trials)) = self.search() => {
                match bisect::share(
                    &settings,
                    &candidates,
                    &trials,
                    &self.assignments(under_way),
                    seat,
                    workers,
                ) {
                    Share::Take(steps) => steps,
                    Share::Wait | Share::Done => Vec::new(),
                }
            }
            _ => {
                let stored = self.record.trials.iter().map(|trial| trial.pairing.purpose);
                let numbers = stored
                    .chain(all.map(|it| it.purpose))
                    .filter_map(|purpose| match purpose {
                        Purpose::Reproduce { pair } | Purpose::Confirm { pair, .. } => Some(pair),
                        Purpose::Search => None,
                    });
                let pair = numbers.max().map_or(0, |last| last + 1);
                let mut sides = self
                    .assessment
                    .around_the_culprit
                    .unwrap_or([0, plan.bad()]);
                // Each side goes first as often as the other.
                sides.rotate_left(pair as usize % 2);
                sides
                    .map(|version| (version, Purpose::Reproduce { pair }))
                    .into()
            }
        };
        let request = |(version, purpose)| Request {
            version,
            purpose,
            ..self.request.clone()
        };
        steps.into_iter().map(request).collect()
    }

    /// What the search knows, once it has the say. With one workload it has that from the start, since
    /// every trial gives every metric.
    fn search(&self) -> Option<(Settings, Vec<Candidate>, Vec<bisect::Trial>)> {
        let plan = &self.record.plan;
        match (&self.request.stage, &self.assessment.standing) {
            (Stage::Search { series }, Standing::Searching { trail, .. }) => Some((
                plan.settings(series.metric.better()),
                trail.candidates(self.costs),
                trail.trials(),
            )),
            (Stage::Scout { .. }, _)
                if self.request.cells.len() == 1
                    && self
                        .record
                        .trials
                        .iter()
                        .all(|it| it.pairing.stage == Stage::Fit) =>
            {
                Some((
                    plan.settings(Direction::Lower),
                    candidates(self.record, self.costs, std::iter::empty()),
                    Vec::new(),
                ))
            }
            _ => None,
        }
    }

    fn build_ahead(&self, journal: &mut Journal<'_>, under_way: &[Batch]) -> Result<()> {
        let (plan, jobs) = (&self.record.plan, journal.crew().options().jobs as usize);
        let likely = self
            .search()
            .map_or_else(Vec::new, |(settings, candidates, trials)| {
                bisect::likely_next(
                    &settings,
                    &candidates,
                    &trials,
                    &self.assignments(under_way),
                    jobs.max(2),
                )
            });
        // Builders outrun trials that wait in a queue, and would go on to build every version.
        let measured: HashSet<&str> = self
            .record
            .trials
            .iter()
            .map(|it| it.version.as_str())
            .collect();
        let begun = self.record.builds.len() + journal.builds_under_way();
        let allowance = (2 * (measured.len().max(2) + jobs)).saturating_sub(begun);
        let is_new = |at: &usize| {
            journal
                .time_in_the_making(&Variant::default().build_id(&self.versions[*at]))
                .is_none()
        };
        let likely: Vec<usize> = likely.into_iter().filter(is_new).take(allowance).collect();
        journal.build_ahead(
            likely
                .into_iter()
                .map(|at| (&self.versions[at], plan.name(at))),
        )
    }
}
