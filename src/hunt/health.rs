//! Telling a sick machine from broken versions. A machine that fails again and again is given a
//! version that has worked: if that fails too, its failures count against no version.

use baselines::FailureKind;

use crate::evidence::question::SetAside;
use crate::evidence::round::Trial;

/// Failures in a row after which a machine must show that it works.
const SUSPICIOUS: usize = 2;
/// It is sick after this many, of which [`SUSPICIOUS`] were on what has worked. One crash in five then costs few sound machines.
const SICK: usize = 3;

/// A machine's failures since it last succeeded.
pub struct Streak<'a> {
    pub failures: Vec<&'a Trial>,
    pub is_sick: bool,
}

impl Streak<'_> {
    pub fn place(&self) -> (&str, &str) {
        place(self.failures[0])
    }

    pub fn set_aside(&self) -> SetAside {
        let [first, last] = [0, self.failures.len() - 1].map(|at| self.failures[at]);
        SetAside {
            host: first.host.clone(),
            device: first.device.clone(),
            steps: [first.step, last.step],
        }
    }
}

fn place(trial: &Trial) -> (&str, &str) {
    (&trial.host, &trial.device)
}

/// The latest trial that could be made again as a control.
pub fn known_to_work(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().rfind(|trial| worked(trial))
}

fn worked(trial: &Trial) -> bool {
    trial.failure.is_none() && !trial.readings.is_empty()
}

/// The machines under suspicion.
pub fn streaks<'a>(trials: &'a [Trial], set_aside: &[SetAside]) -> Vec<Streak<'a>> {
    let mut open: Vec<Vec<&Trial>> = Vec::new();
    for trial in trials {
        let own = open.iter().position(|it| place(it[0]) == place(trial));
        match (&trial.failure, own) {
            // The command's own word on a version says nothing of the machine.
            (Some(failure), _) if failure.kind == FailureKind::Untestable => {}
            (Some(_), _) if set_aside.iter().any(|it| it.covers(trial)) => {}
            (Some(_), own) if trial.readings.is_empty() || trial.cells.len() == 1 => match own {
                Some(own) => open[own].push(trial),
                None => open.push(vec![trial]),
            },
            (_, Some(own)) => drop(open.remove(own)),
            (_, None) => {}
        }
    }
    let has_worked = |failed: &&&Trial| {
        let is_alike = |it: &Trial| it.version == failed.version && it.cells[0] == failed.cells[0];
        trials.iter().any(|it| worked(it) && is_alike(it))
    };
    let streak = |failures: Vec<&'a Trial>| Streak {
        is_sick: failures.len() >= SICK && failures.iter().filter(has_worked).count() >= SUSPICIOUS,
        failures,
    };
    open.retain(|failures| failures.len() >= SUSPICIOUS);
    open.into_iter().map(streak).collect()
}
