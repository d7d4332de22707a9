//! Handing a run's builds and trials to its workers.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use engine::Version;

use super::journal::{Journal, Step};
use super::trial::Outcome;
use super::{Control, Variant};
use crate::cli::options::Method;
use crate::crew::desk::{Role, token};
use crate::crew::errand::{Ending, Errand, Slip, Start, Subject, Ticket, Work};
use crate::crew::{Crew, PAUSE, Worker};
use crate::error::Result;
use crate::evidence::question::Question;
use crate::evidence::round::{Stage, Trial};

/// So that a mark made meanwhile takes effect.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// The builds that this command has asked its workers for.
#[derive(Default)]
pub(super) struct Orders {
    /// By build id, whether it succeeded.
    pub settled: HashMap<String, bool>,
    /// Needed for a trial, and not settled. One stays here while it is built, in case its worker is lost.
    pub needed: Vec<Wanted>,
    /// Likely to be needed, the likeliest first.
    ahead: Vec<Wanted>,
    /// By build id, the host and device of a failure that another node has yet to confirm.
    pub failed_on: HashMap<String, (String, String)>,
    /// The hosts on which some build has succeeded.
    pub have_built: HashSet<String>,
}

impl Orders {
    pub fn knows(&self, id: &str) -> bool {
        self.settled.contains_key(id) || self.needed.iter().any(|wanted| wanted.id == id)
    }
}

#[derive(Clone)]
pub(super) struct Wanted {
    pub id: String,
    name: String,
    subject: Subject,
}

impl<'a> Journal<'a> {
    pub fn has_workers(&self) -> bool {
        self.crew.is_some()
    }

    /// Where the whole job stands, for the progress lines.
    pub fn stand_at(&mut self, standing: String) {
        self.standing = self.lab.progress.standing(&standing);
    }

    /// Only for a run that has workers.
    pub fn crew(&self) -> &Crew<'a> {
        self.crew.as_ref().expect("the caller has checked")
    }

    pub fn crew_mut(&mut self) -> &mut Crew<'a> {
        self.crew.as_mut().expect("the caller has checked")
    }

    fn wanted(&self, version: &Version, name: &str, variant: &Variant) -> Result<Wanted> {
        Ok(Wanted {
            id: variant.build_id(version),
            name: name.to_owned(),
            subject: self.subject(version, variant)?,
        })
    }

    fn is_being_built(&self, id: &str) -> bool {
        self.time_in_the_making(id).is_some()
    }

    pub fn builds_under_way(&self) -> usize {
        let tickets = self.crew().tickets();
        tickets
            .filter(|it| matches!(it, Ticket::Build { .. }))
            .count()
    }

    pub fn time_in_the_making(&self, id: &str) -> Option<Duration> {
        let is_at_it =
            |it: &&Worker| matches!(it.ticket(), Some(Ticket::Build { id: own, .. }) if own == id);
        self.crew().workers.iter().find(is_at_it)?.time_on_duty()
    }

    /// Whether the version builds, or nothing while a worker has yet to find out.
    pub fn order_build(
        &mut self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<Option<bool>> {
        let id = variant.build_id(version);
        if !self.orders.knows(&id) {
            let wanted = self.wanted(version, name, variant)?;
            let is_light = !self.lab.compiles(variant);
            let may_look = self.lab.supply.method != Method::Image && !self.is_being_built(&id);
            let known = may_look.then(|| self.lab.obtain(&wanted.subject, is_light));
            match known.transpose()?.map(|(_, record)| record) {
                Some(record) if is_light || !record.origin.unavailable => {
                    self.orders
                        .settled
                        .insert(id.clone(), record.failure.is_none());
                    self.note_build(record, name, variant.has_its_own_build())?;
                }
                _ => self.orders.needed.push(wanted),
            }
        }
        Ok(self.orders.settled.get(&id).copied())
    }

    /// Replaces the builds that workers with nothing else to do may make.
    pub fn build_ahead<'v>(
        &mut self,
        versions: impl Iterator<Item = (&'v Version, &'v str)>,
    ) -> Result<()> {
        let plain = Variant::default();
        let worth_it = versions.filter(|_| self.lab.compiles(&plain));
        self.orders.ahead = (worth_it.map(|(version, name)| self.wanted(version, name, &plain)))
            .collect::<Result<_>>()?;
        Ok(())
    }

    pub(super) fn build_by_a_worker(
        &mut self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<bool> {
        loop {
            if let Some(built) = self.order_build(version, name, variant)? {
                return Ok(built);
            }
            self.await_news(None)?;
        }
    }

    /// On one machine a build would disturb the trials, so the two take turns.
    pub fn may_measure(&self) -> bool {
        self.crew().options().on_slurm()
            || (self.orders.needed.is_empty() && self.builds_under_way() == 0)
    }

    /// No GPU is asked for only to wait for a build.
    pub fn hire_for_trials(&mut self, count: usize) -> Result<()> {
        match self.orders.needed.is_empty() {
            true => self.crew_mut().hire(Role::Trials, count),
            false => Ok(()),
        }
    }

    fn hand_out_builds(&mut self) -> Result<()> {
        let (crew, orders) = (self.crew(), &self.orders);
        if self.is_measuring() && !crew.options().on_slurm() {
            return Ok(());
        }
        // Where trials and builds share workers, a guess is built only while a trial must wait anyway.
        let may_guess = crew.options().has_builders() || !orders.needed.is_empty();
        let mut due: Vec<Wanted> = Vec::new();
        for wanted in orders
            .needed
            .iter()
            .chain(orders.ahead.iter().filter(|_| may_guess))
        {
            let is_known =
                orders.settled.contains_key(&wanted.id) || self.is_being_built(&wanted.id);
            if !is_known && due.iter().all(|other| other.id != wanted.id) {
                due.push(wanted.clone());
            }
        }
        let role = crew.builders();
        if due.is_empty() {
            self.crew_mut().shun(None);
            self.crew_mut().make_room_for_trials();
            return Ok(());
        }
        let named = |it: &Worker| Some((it.desk.name.clone(), it.place()?.0.to_owned()));
        let mut idle: Vec<(String, String)> = crew.idle(role).filter_map(named).collect();
        let under_way = self.builds_under_way();
        let workers = match role == Role::Trials && crew.options().on_slurm() {
            true => orders.needed.len(),
            false => under_way + due.len(),
        };
        let mut shunned = Vec::new();
        for Wanted { id, name, subject } in due {
            let failed_on = self.orders.failed_on.get(&id).map(|it| it.0.clone());
            let Some(at) = idle
                .iter()
                .position(|(_, host)| Some(host) != failed_on.as_ref())
            else {
                shunned.extend(failed_on.filter(|_| self.orders.knows(&id)));
                continue;
            };
            self.lab.announce_build(&name);
            let (is_mixed, (desk, _)) = (subject.variant.has_its_own_build(), idle.remove(at));
            self.send(
                &desk,
                Work::Build(subject),
                Ticket::Build { id, name, is_mixed },
            )?;
        }
        self.crew_mut().shun(shunned.into_iter().next());
        self.crew_mut().hire(role, workers)
    }

    fn send(&mut self, desk: &str, work: Work, ticket: Ticket) -> Result<()> {
        let blueprint = self.lab.blueprint()?;
        self.crew_mut()
            .give(desk, &Errand { blueprint, work }, ticket)
    }

    /// The steps' versions must be built. Their trials are stored together, so no other comes between the halves of a pair.
    pub fn hand_over(&mut self, desk: &str, steps: &[Step<'_>], question: &Question) -> Result<()> {
        let matrix = self.lab.wish.cells(question.survey.as_ref())?;
        let logs = self.lab.home.trial_logs(&self.run.id);
        let (mut starts, mut slips) = (Vec::new(), Vec::new());
        let stored: Vec<Trial> = self.store.trials(&self.run.id)?;
        for step in steps {
            let (pairing, gathered) = self.lay_out(step, &matrix)?;
            let mut slip = Slip {
                version: step.version.id.clone(),
                name: step.name.to_owned(),
                pairing,
                starts: Vec::new(),
            };
            for cells in gathered {
                let control = self.control_for(step, &cells, &matrix, &stored)?;
                let cells: Vec<String> = cells.iter().map(|cell| cell.name.clone()).collect();
                let log = logs.join(format!("trial-{}.log", token()));
                slip.starts.push((cells.clone(), log.display().to_string()));
                starts.push(Start {
                    subject: self.subject(step.version, step.variant)?,
                    survey: step.stage == Stage::Fit,
                    traces: None,
                    cells,
                    log,
                    control,
                });
            }
            slips.push(slip);
        }
        let survey = question.survey.clone();
        self.send(
            desk,
            Work::Measure { survey, starts },
            Ticket::Measure(slips),
        )
    }

    /// Returns once an errand has ended, a worker has come or gone, or a while has passed. Without the
    /// question, finished trials wait on their desks.
    pub fn await_news(&mut self, mut question: Option<&mut Question>) -> Result<()> {
        let begun = Instant::now();
        loop {
            let has_changed = self.crew_mut().call_the_roll()?;
            if self.gather(question.as_deref_mut())? || has_changed {
                return Ok(());
            }
            self.hand_out_builds()?;
            if begun.elapsed() >= LONGEST_WAIT {
                return Ok(());
            }
            self.lab.progress.doing(&self.activity());
            // Each look lists a folder for every worker, perhaps over a network.
            std::thread::sleep((begun.elapsed() / 20).clamp(PAUSE / 8, PAUSE * 10));
        }
    }

    fn activity(&self) -> String {
        let doing = |ticket: &Ticket| match ticket {
            Ticket::Build { name, .. } => format!("building {name}"),
            Ticket::Measure(slips) => {
                let names: Vec<&str> = slips.iter().map(|slip| slip.name.as_str()).collect();
                format!("measuring {}", names.join(" and "))
            }
            Ticket::Trace => "profiling".to_owned(),
        };
        let all: Vec<String> = self.crew().tickets().map(doing).collect();
        match all.is_empty() {
            true => "waiting for a worker".to_owned(),
            false => all.join("; "),
        }
    }

    pub fn is_measuring(&self) -> bool {
        (self.crew().tickets()).any(|ticket| !matches!(ticket, Ticket::Build { .. }))
    }

    /// A worker that can start on this build at once, or nothing where it does not build.
    fn worker_for(
        &mut self,
        version: &Version,
        name: &str,
        variant: &Variant,
    ) -> Result<Option<String>> {
        while self.build_by_a_worker(version, name, variant)? {
            let idle = self.crew().idle(Role::Trials).min_by_key(|it| it.desk.slot);
            if let Some(desk) = idle
                .map(|it| it.desk.name.clone())
                .filter(|_| self.may_measure())
            {
                // One machine makes all the trials of a comparison.
                self.crew_mut()
                    .dismiss(|it| it.desk.role == Role::Trials && it.desk.name != desk);
                return Ok(Some(desk));
            }
            self.hire_for_trials(1)?;
            self.await_news(None)?;
        }
        Ok(None)
    }

    /// Where an earlier controller's trials are still under way, they are awaited in the step's place.
    pub(super) fn take_by_a_worker(
        &mut self,
        step: &Step<'_>,
        question: &mut Question,
    ) -> Result<()> {
        let (finished, is_inherited) = (self.finished_errands, self.is_measuring());
        loop {
            while self.is_measuring() {
                self.await_news(Some(question))?;
            }
            if is_inherited || self.finished_errands > finished {
                return Ok(());
            }
            let Some(desk) = self.worker_for(step.version, step.name, step.variant)? else {
                return Ok(());
            };
            self.hand_over(&desk, std::slice::from_ref(step), question)?;
        }
    }

    /// Gives nothing where the version does not build.
    pub(super) fn trace_by_a_worker(
        &mut self,
        (version, name, variant): (&Version, &str, &Variant),
        cell: &str,
        question: &Question,
        [folder, log]: [&Path; 2],
    ) -> Result<Option<Outcome>> {
        loop {
            while self.is_measuring() {
                self.await_news(Some(&mut question.clone()))?;
            }
            let Some(desk) = self.worker_for(version, name, variant)? else {
                return Ok(None);
            };
            super::profile::empty(folder)?;
            let start = Start {
                subject: self.subject(version, variant)?,
                cells: vec![cell.to_owned()],
                survey: false,
                traces: Some(folder.to_owned()),
                log: log.to_owned(),
                control: Control::Unavailable,
            };
            let (survey, starts) = (question.survey.clone(), vec![start]);
            self.send(&desk, Work::Measure { survey, starts }, Ticket::Trace)?;
            let mut returned = loop {
                self.crew_mut().call_the_roll()?;
                match self
                    .crew()
                    .returned()
                    .into_iter()
                    .find(|it| it.desk == desk)
                {
                    Some(returned) => break returned,
                    None => std::thread::sleep(PAUSE * 10),
                }
            };
            let is_done = matches!(returned.report.ending, Some(Ending::Done));
            let traced = returned.report.trials.pop().filter(|_| is_done);
            self.close(returned)?;
            if let Some(traced) = traced {
                return Ok(Some(traced.outcome));
            }
        }
    }
}
