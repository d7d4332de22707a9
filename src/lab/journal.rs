//! Builds and trials made for one run, each committed to the store as it ends.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use baselines::{Run, Store};
use bisect::{Purpose, Side};
use engine::{Build, Version};
use serde::Serialize;

use super::cells::Cell;
use super::checks::no_number;
use super::control::{Known, has_worked};
use super::dispatch::Orders;
use super::errands::Measured;
use super::inputs::Reader;
use super::own_bench::{NO_NUMBER, keep_labels};
use super::resuming::{Basis, Beginning};
use super::trial::{Order, Outcome};
use super::watch::Watch;
use super::{Lab, Variant};
use crate::cli::options::{DecisionOptions, Method};
use crate::crew::{Crew, leftovers};
use crate::error::{Error, Result};
use crate::evidence::cost::Cost;
use crate::evidence::limit::Limit;
use crate::evidence::question::Question;
use crate::evidence::round::{Pairing, Stage, Trial};
use crate::evidence::series::judged;
use crate::home::RunLock;
use crate::report::words;
use crate::{secrets, signals};

/// One request of a search or a comparison.
pub struct Step<'a> {
    pub version: &'a Version,
    /// How progress lines call it.
    pub name: &'a str,
    pub variant: &'a Variant,
    pub cells: &'a [String],
    pub stage: Stage,
    pub purpose: Purpose,
    pub side: Option<Side>,
    /// Where the whole job stands.
    pub standing: String,
}

/// Where in a run a trial belongs.
pub(super) struct Entry<'a> {
    pub version: &'a str,
    pub name: &'a str,
    pub step: u32,
    pub pairing: &'a Pairing,
    pub cells: Vec<String>,
    pub log: String,
    /// The host and the device.
    pub place: [&'a str; 2],
    /// Leads the progress line.
    pub activity: String,
}

pub struct Journal<'a> {
    pub lab: &'a Lab<'a>,
    pub store: Store,
    pub run: Run,
    /// The run was there already.
    pub resumed: bool,
    /// Builds that must stay in the cache while the run lasts.
    pub(super) pinned: HashMap<String, Build>,
    pub(super) watch: Watch,
    /// Absent where this process builds and measures by itself.
    pub(super) crew: Option<Crew<'a>>,
    pub(super) orders: Orders,
    /// How many of the workers' measuring errands have come to their end.
    pub(super) finished_errands: usize,
    pub(super) basis: RefCell<Basis>,
    /// The versions that can serve as controls once they have worked.
    pub(super) known: Vec<Known>,
    /// The hosts and devices of which a failure without a control has been dropped.
    pub(super) doubted: HashSet<[String; 2]>,
    /// Ends each progress line, where no terminal shows it.
    pub(super) standing: Option<String>,
    _lock: RunLock,
}

impl<'a> Journal<'a> {
    /// Takes up the newest run that asked this question under the same inputs or, with `fresh` or without one, starts one.
    pub fn open(
        lab: &'a Lab<'a>,
        kind: &str,
        key: &str,
        plan: &impl Serialize,
        fresh: bool,
    ) -> Result<Self> {
        if crate::duel::KINDS.contains(&kind) || lab.sides.len() == 3 && kind == crate::verify::KIND
        {
            lab.require_own_scripts()?;
        }
        let lock = lab.home.lock_run(key)?;
        let store = lab.home.store()?;
        let Beginning {
            run: earlier,
            basis,
            reuses,
            change,
        } = lab.begin(&store, kind, key, fresh)?;
        change.iter().for_each(|change| lab.progress.say(change));
        let replaced = store
            .run_with_key(key)?
            .filter(|newest| Some(newest) != earlier.as_ref());
        let outdated = replaced.map(|run| lab.home.jobs(&run.id));
        if let Some(jobs) = outdated.filter(|jobs| Crew::was_left_in(jobs)) {
            leftovers::cancel(&jobs)?;
        }
        let resumed = earlier.is_some();
        let run = match earlier {
            Some(run) => run,
            None => {
                // A tag may have moved since another run measured it.
                let may_reuse = !fresh && lab.supply.method != Method::Image;
                let run = store.create_run(kind, key, plan, may_reuse)?;
                store.add_inputs(&run.id, &lab.recipe(), &reuses, &basis)?;
                run
            }
        };
        let (cluster, jobs) = (&lab.options.cluster, lab.home.jobs(&run.id));
        let mut crew = None;
        if cluster.has_workers() || Crew::was_left_in(&jobs) {
            let expected = Some(lab.host.clone());
            let crew = crew.insert(Crew::open(
                &lab.home,
                &jobs,
                cluster,
                expected,
                lab.progress,
            )?);
            crew.shares = lab.shares.clone();
            crew.can_be_taken_over = kind != crate::commands::bench::KIND;
        }
        Ok(Self {
            crew,
            orders: Orders::default(),
            finished_errands: 0,
            basis: RefCell::new(basis),
            known: Vec::new(),
            doubted: HashSet::new(),
            standing: None,
            lab,
            store,
            run,
            resumed,
            pinned: HashMap::new(),
            watch: Watch::new(),
            _lock: lock,
        })
    }

    pub fn save_plan(&self, plan: &impl Serialize) -> Result<()> {
        Ok(self.store.update_plan(&self.run.id, plan)?)
    }

    /// Lets go of the GPUs and the builds, for a follow-up to use. The run itself stays locked.
    pub fn step_aside(&mut self) {
        self.watch = Watch::new();
        self.pinned.clear();
        self.crew = None;
    }

    /// Why the step must not be started, where a limit says so.
    pub fn limit_before(
        &self,
        step: &Step<'_>,
        question: &Question,
        mut cost: Cost,
        limits: &DecisionOptions,
    ) -> Result<Option<Limit>> {
        cost += limits.spent_before;
        let trials = cost.trials + self.count_starts(step, question)?;
        Ok(Limit::reached(limits, trials, cost.seconds))
    }

    fn starts<'c>(&self, step: &Step<'_>, matrix: &'c [Cell]) -> Vec<Vec<&'c Cell>> {
        let wanted = matrix.iter().filter(|cell| step.cells.contains(&cell.name));
        match step.stage {
            Stage::Fit => vec![wanted.collect()],
            _ => self.lab.starts(wanted),
        }
    }

    pub fn count_starts(&self, step: &Step<'_>, question: &Question) -> Result<usize> {
        let matrix = self.lab.wish.cells(question.survey.as_ref())?;
        Ok(self.starts(step, &matrix).len())
    }

    /// The workloads of each of the step's trials, and what is stored with them all.
    pub(super) fn lay_out<'c>(
        &self,
        step: &Step<'_>,
        matrix: &'c [Cell],
    ) -> Result<(Pairing, Vec<Vec<&'c Cell>>)> {
        let starts = self.starts(step, matrix);
        if starts.is_empty() {
            return Err(Error::usage(
                "this run's workloads are not the ones that it began with",
                "start it again with --fresh",
            ));
        }
        let pairing = Pairing {
            stage: step.stage.clone(),
            purpose: step.purpose,
            side: step.side,
            starts: starts.len(),
        };
        Ok((pairing, starts))
    }

    /// Makes the step's trials, but for those that `earlier` shows an interrupted invocation to have
    /// made. A survey's answer goes into `question`, which the caller then saves.
    pub fn take(
        &mut self,
        step: &Step<'_>,
        question: &mut Question,
        earlier: &[Trial],
    ) -> Result<()> {
        signals::check()?;
        self.check_flags()?;
        self.know(step.version, step.name, step.variant);
        self.stand_at(step.standing.clone());
        if self.has_workers() {
            return self.take_by_a_worker(step, question);
        }
        let matrix = self.lab.wish.cells(question.survey.as_ref())?;
        let (pairing, starts) = self.lay_out(step, &matrix)?;
        let (host, device) = (&self.lab.host.name, self.lab.host.device_ids());
        let version = secrets::mask(&step.version.id);
        let last_step = earlier
            .chunk_by(|a, b| a.step == b.step)
            .last()
            .unwrap_or_default();
        let goes_on = last_step.len() < starts.len()
            && last_step.first().is_some_and(|trial| {
                trial.version == version
                    && trial.pairing == pairing
                    && (&trial.host, &trial.device) == (host, &device)
            });
        let number = last_step
            .first()
            .map_or(0, |trial| trial.step + u32::from(!goes_on));
        let done = if goes_on { last_step.len() } else { 0 };

        let Some(build) = self.build(step.version, step.name, step.variant)? else {
            return Ok(());
        };
        for (count, cells) in (earlier.len() + 1..).zip(&starts[done..]) {
            let log =
                (self.lab.home.trial_logs(&self.run.id)).join(format!("trial-{count:03}.log"));
            let activity = format!("trial {count}, {}", step.name);
            let order = Order {
                build: &build,
                variant: step.variant,
                cells,
                matrix: &matrix,
                survey: step.stage == Stage::Fit,
                traces: None,
                log: &log,
                activity: &activity,
            };
            let control = self.control_for(step, cells, &matrix, earlier)?;
            let measured = self.watch.measure_with(&control, self.lab, &order)?;
            let entry = Entry {
                version: &version,
                name: step.name,
                step: number,
                pairing: &pairing,
                cells: cells.iter().map(|cell| cell.name.clone()).collect(),
                log: log.display().to_string(),
                place: [host, &device],
                activity,
            };
            self.commit(entry, measured, question, earlier)?;
        }
        Ok(())
    }

    pub(super) fn commit(
        &self,
        entry: Entry<'_>,
        measured: Measured,
        question: &mut Question,
        earlier: &[Trial],
    ) -> Result<Trial> {
        let Outcome {
            mut readings,
            failure,
            survey,
            ..
        } = measured.outcome;
        if question.own_bench {
            keep_labels(&mut readings, earlier);
        }
        let trial = Trial {
            run: self.run.id.clone(),
            version: entry.version.to_owned(),
            step: entry.step,
            pairing: entry.pairing.clone(),
            cells: entry.cells,
            started_at: measured.started_at,
            seconds: measured.seconds,
            host: entry.place[0].to_owned(),
            device: entry.place[1].to_owned(),
            log: entry.log,
            failure,
            readings,
        };
        let is_first_result = earlier.iter().all(|trial| trial.readings.is_empty());
        if is_first_result
            && (trial.failure.as_ref()).is_some_and(|failure| failure.reason.starts_with(NO_NUMBER))
        {
            return Err(no_number(&trial, entry.name));
        }
        self.check_inputs(Reader::Trial, has_worked(&trial))?;
        self.store.add_trial(&trial)?;
        self.check_flags()?;
        let standing = (self.standing.as_ref()).map(|standing| format!("  [{standing}]"));
        self.lab.progress.say(&format!(
            "{}: {} in {}{}",
            entry.activity,
            in_brief(&trial, question),
            words::duration(trial.seconds),
            standing.unwrap_or_default()
        ));
        if let Some(survey) = survey {
            question.cells = self.lab.plan_cells(Some(&survey))?;
            question.survey = Some(survey);
        }
        Ok(trial)
    }
}

fn in_brief(trial: &Trial, question: &Question) -> String {
    if let Some(failure) = &trial.failure {
        return format!("failed, as {}", words::shorten(&failure.reason, 160));
    }
    let [reading] = trial.readings.as_slice() else {
        return match trial.readings.len() {
            0 => "sized the workloads to the server".to_owned(),
            count => format!("{count} workloads"),
        };
    };
    let searched = match &trial.pairing.stage {
        Stage::Search { series } | Stage::Shorten { series } => Some(series.metric.clone()),
        _ => judged(reading, question)
            .into_iter()
            .next()
            .map(|(metric, _)| metric),
    };
    let value = searched.and_then(|metric| {
        Some(format!(
            "{} {}",
            metric.name(),
            words::quantity(
                *reading.measurement.metrics.get(metric.name())?,
                metric.unit()
            )
        ))
    });
    value.unwrap_or_else(|| "measured".to_owned())
}
