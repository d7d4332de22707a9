//! An `explain`: which of the things that differ between two sides carry the gap.
//!
//! As in a run, each turn reads the record from the store and asks it for the next step.

pub mod drive;
pub mod factors;

use crate::evidence;
use baselines::BuildRecord;
use bisect::{CauseStep, Explanation, MixTrial, Purpose, Puzzle, ScoutStep, Settings, Setup, Side};
use serde::{Deserialize, Serialize};

use crate::differences::{self, End, Lead};
use crate::duel::PlannedSide;
use crate::evidence::cost::Cost;
use crate::evidence::question::Question;
use crate::evidence::round::{Round, Stage, rounds};
use crate::evidence::series::SeriesId;
use crate::evidence::sides::{Sides, Tolerance, different_work};
use crate::hunt::scout::scout;
use crate::report::profile::Profile;
use crate::report::verify::Recovered;
use factors::Factor;

pub const KIND: &str = "explain";

/// The store keeps this as JSON: a field is never renamed, and a new one needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub sides: [PlannedSide; 2],
    pub question: Question,
    pub factors: Vec<Factor>,
    pub code_differs: bool,
    /// No version lies between the sides, so a search has nothing to narrow.
    pub is_adjacent: bool,
    /// And the bad side is a commit, which can be reverted.
    pub is_one_commit: bool,

    /// The side that the latest invocation could not build.
    pub unbuilt: Option<Side>,
    pub uninstallable: Vec<Uninstallable>,
    pub workarounds: Vec<Workaround>,
    pub profile: Option<Profile>,
    pub profile_warnings: Vec<String>,
}

/// A mix that was asked for and did not install, and so has no trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Uninstallable {
    pub setup: Setup,
    pub purpose: Purpose,
    /// How many measurements the search had by then.
    pub after: usize,
}

/// Arguments that give the bad side a choice that the good side made by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workaround {
    pub choice: String,
    pub args: Vec<String>,
    pub recovered: Option<Recovered>,
    pub reason: String,
    /// The `verify` that measured it.
    pub run: String,
    pub cost: Cost,
}

pub type Record = evidence::record::Record<Plan>;

pub struct Request {
    setup: Setup,
    cells: Vec<String>,
    stage: Stage,
    purpose: Purpose,
}

pub struct Assessment<'a> {
    pub next: Option<Request>,
    /// Every workload and metric on the two ends.
    pub ends: Sides<'a>,
    /// Set where scouting has ruled out every gap of this size.
    pub no_gap: Option<f64>,
    pub search: Option<Search>,
}

pub struct Search {
    pub series: SeriesId,
    pub trials: Vec<MixTrial>,
    pub explanation: Explanation,
}

impl Plan {
    pub fn names(&self) -> [&str; 2] {
        self.sides.each_ref().map(|side| side.name.as_str())
    }

    pub fn pins(&self) -> &[differences::MovedPin] {
        self.question
            .pins
            .between(&self.sides[0].version, &self.sides[1].version)
    }

    fn end(&self, side: Side) -> Setup {
        match side {
            Side::Good => Setup::Good,
            Side::Bad => Setup::Mix((0..self.factors.len()).collect()),
        }
    }

    /// `None` for a mix that is neither end.
    pub fn side_of(&self, setup: &Setup) -> Option<Side> {
        match setup {
            Setup::Mix(at_bad) if at_bad.len() == self.factors.len() => Some(Side::Bad),
            Setup::Mix(at_bad) if self.code_differs || !at_bad.is_empty() => None,
            _ => Some(Side::Good),
        }
    }

    /// Short enough for a progress line or a plot.
    pub fn name_of(&self, setup: &Setup) -> String {
        let names = self.names();
        let Setup::Mix(at_bad) = setup else {
            return names[0].to_owned();
        };
        let at_good: Vec<usize> = (0..self.factors.len())
            .filter(|at| !at_bad.contains(at))
            .collect();
        match (self.side_of(setup), &at_bad[..], &at_good[..]) {
            (Some(side), ..) => names[usize::from(side == Side::Bad)].to_owned(),
            (_, _, [only]) => format!("all but {}", self.factors[*only].name),
            (_, [], _) => "only the new code".to_owned(),
            (_, [only], _) => format!("only {}", self.factors[*only].name),
            _ => format!("{} of the {} differences", at_bad.len(), self.factors.len()),
        }
    }
}

impl Record {
    pub fn build_of(&self, side: usize) -> Option<&BuildRecord> {
        self.latest_build(&self.plan.sides[side].version)
    }

    fn rounds(&self) -> Vec<Round<'_>> {
        let retried = |round: &Round<'_>| {
            round.first().step < self.plan.question.retry_from_step && round.had_a_failure()
        };
        rounds(&self.trials)
            .into_iter()
            .filter(|round| !retried(round))
            .collect()
    }

    fn ends(&self, wanted: impl Fn(&Stage) -> bool) -> Sides<'_> {
        let rounds = self
            .rounds()
            .into_iter()
            .filter(|round| wanted(&round.pairing().stage));
        let sided = rounds
            .filter_map(|round| Some((round.pairing().side?, round)))
            .collect();
        Sides::new(
            sided,
            self.plan.names(),
            &self.plan.question,
            Tolerance::Flaky,
        )
    }

    pub fn leads(&self) -> Vec<Lead> {
        let ends = self.ends(|_| true);
        let end = |(index, side): (usize, Side)| End {
            origin: self.build_of(index).map(|build| &build.origin),
            readings: ends
                .rounds
                .iter()
                .filter(|(on, _)| *on == side)
                .flat_map(|(_, round)| round.readings())
                .collect(),
        };
        let mut leads = differences::between(
            [(0, Side::Good), (1, Side::Bad)].map(end),
            self.plan.pins(),
            &self.plan.question,
        );
        // Those come from the trials' conditions, and a side may have no trial.
        if !leads
            .iter()
            .any(|lead| matches!(lead.kind, differences::Kind::Flag | differences::Kind::Env))
        {
            leads.splice(0..0, self.plan.factors.iter().filter_map(Factor::as_a_lead));
        }
        leads
    }

    pub fn assess(&self) -> Assessment<'_> {
        let (plan, question) = (&self.plan, &self.plan.question);
        let mut assessment = Assessment {
            next: None,
            ends: self.ends(|_| true),
            no_gap: None,
            search: None,
        };
        let mut cells = question.cell_names();
        cells.retain(|cell| assessment.ends.is_comparable(cell));
        if cells.is_empty() || plan.unbuilt.is_some() {
            return assessment;
        }
        let scouted = self.ends(|stage| matches!(stage, Stage::Scout { .. }));
        let excluded = |series: &SeriesId| !cells.contains(&series.cell);
        let step = match scouted.series.as_slice() {
            [] => ScoutStep::Measure {
                side: Side::Good,
                purpose: Purpose::Reproduce { pair: 0 },
            },
            [only] if !excluded(only) => ScoutStep::Focus(0),
            _ => scout(
                &question.settings(),
                &scouted.weighed(excluded),
                &scouted.paired(),
            ),
        };
        match step {
            _ if question.awaits_survey() => {
                assessment.next = Some(Request {
                    setup: Setup::Good,
                    cells,
                    stage: Stage::Fit,
                    purpose: Purpose::Search,
                })
            }
            ScoutStep::Measure { side, purpose } => {
                assessment.next = Some(Request {
                    setup: plan.end(side),
                    cells,
                    stage: Stage::Scout { attempt: 0 },
                    purpose,
                })
            }
            ScoutStep::NoGap { ruled_out } => assessment.no_gap = Some(ruled_out),
            ScoutStep::Inconclusive => {}
            ScoutStep::Focus(index) => {
                let series = scouted.series[index].clone();
                let settings = Settings {
                    better: series.metric.better(),
                    ..question.settings()
                };
                let puzzle = Puzzle {
                    items: plan.factors.len(),
                    good_differs: plan.code_differs,
                };
                let trials = self.mix_trials(&series);
                let explanation = match bisect::find_causes(&settings, puzzle, &trials) {
                    CauseStep::Done(explanation) => explanation,
                    CauseStep::Measure { setup, purpose } => {
                        assessment.next = Some(Request {
                            setup: setup.clone(),
                            cells: vec![series.cell.clone()],
                            stage: Stage::Mix { setup },
                            purpose,
                        });
                        bisect::causes_so_far(&settings, puzzle, &trials)
                    }
                };
                assessment.search = Some(Search {
                    series,
                    trials,
                    explanation,
                });
            }
        }
        assessment
    }

    fn mix_trials(&self, series: &SeriesId) -> Vec<MixTrial> {
        let rounds = self.rounds();
        let reference = rounds
            .iter()
            .filter(|round| round.pairing().side == Some(Side::Good))
            .find_map(|round| series.usable_reading(round).ok());
        let trial = |round: &Round<'_>| {
            let pairing = round.pairing();
            let setup = match &pairing.stage {
                Stage::Mix { setup } => setup.clone(),
                _ => self.plan.end(pairing.side?),
            };
            // A mix that is faster because it writes less explains nothing.
            let other_work = reference
                .zip(series.usable_reading(round).ok())
                .is_some_and(|(good, own)| different_work(&[good], &[own]).is_some());
            let untestable = pairing.side.is_none() && (other_work || round.declared_untestable());
            let value = series.value(round).ok().filter(|_| !untestable);
            Some(MixTrial {
                setup,
                value,
                untestable,
                purpose: pairing.purpose,
                machine: round.setting_of(&series.cell),
                sitting: round.sitting,
            })
        };
        let mut trials: Vec<MixTrial> = rounds
            .iter()
            .filter(|round| round.pairing().stage != Stage::Fit && series.was_tried(round))
            .filter_map(trial)
            .collect();
        for Uninstallable {
            setup,
            purpose,
            after,
        } in &self.plan.uninstallable
        {
            trials.insert(
                (*after).min(trials.len()),
                MixTrial {
                    setup: setup.clone(),
                    value: None,
                    untestable: true,
                    purpose: *purpose,
                    machine: 0,
                    sitting: 0,
                },
            );
        }
        trials
    }
}
