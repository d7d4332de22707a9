//! What a free worker should do, given what the others are doing.

use super::{Assessment, Next, TEST_STEP};
use crate::Purpose;
use crate::model::{Explanation, Shift};
use crate::paired::pairs_needed;
use crate::search::ahead::versions_to_build;
use crate::search::evidence::Target;
use crate::search::history::Bracket;
use crate::search::outlook::Outlook;
use crate::search::parallel::{Assignment, Seat, Share};
use crate::search::probe;
use crate::search::reading::Suspect;

/// A suspect's pairs are planned for this share of its estimated size, which is biased upward.
const PLANNED_SIZE: f64 = 0.8;
/// A suspect is tested early once its chance, times the workers, reaches the first figure, and
/// the chance itself the second.
const EARLY: (f64, f64) = (2.4, 0.2);
/// A trial that would add fewer nats than this to those under way is not run.
const WORTH_A_TRIAL: f64 = 0.01;

/// The free worker, and what the others are doing.
struct Crew<'a> {
    under_way: &'a [Assignment],
    /// Those of all assignments under way.
    steps: Vec<(usize, Purpose)>,
    /// Whether a trial, done or under way, tells the level of the free worker's machine.
    anchored: bool,
    workers: usize,
}

fn steps_of(under_way: &[Assignment]) -> Vec<(usize, Purpose)> {
    let steps = under_way.iter().flat_map(|assignment| &assignment.steps);
    steps.copied().collect()
}

impl Assessment<'_> {
    /// The posterior's seats must be the free one, and then that of each assignment.
    pub fn share(&self, under_way: &[Assignment], free: Seat, workers: usize) -> Share {
        let crew = Crew {
            under_way,
            steps: steps_of(under_way),
            anchored: self.evidence.knows(free.group()) || under_way.iter().any(|a| a.seat == free),
            workers,
        };
        let pair = |target: Target| self.evidence.fresh_pair(target, &crew.steps).to_vec();
        let alone = |version: usize| {
            let anchor = (!crew.anchored).then_some(0);
            let versions = anchor.into_iter().chain([version]);
            versions.map(|version| (version, Purpose::Search)).collect()
        };
        let steps = match self.next() {
            Next::Finish(_) => return Share::Done,
            Next::Pair(Target::Ends) if self.ends_need_a_pair(&crew) => Some(pair(Target::Ends)),
            Next::Pair(Target::Ends) => self.blind_probe(&crew).map(alone),
            Next::Pair(Target::Suspect(_)) | Next::Probe => (self.suspect_to_pair(&crew))
                .map(|bracket| pair(Target::Suspect(bracket)))
                .or_else(|| self.further_probe(&crew).map(alone)),
        };
        steps.map_or(Share::Wait, Share::Take)
    }

    pub fn likely_next(&self, under_way: &[Assignment], most: usize) -> Vec<usize> {
        if matches!(self.next(), Next::Finish(_)) {
            return Vec::new();
        }
        let history = self.evidence.history;
        let suspicion = if self.is_blind() {
            history.cumulative.clone()
        } else {
            self.reading.suspicion(&self.open_shifts())
        };
        let taken: Vec<usize> = steps_of(under_way).iter().map(|step| step.0).collect();
        let measured = &self.posterior().measured;
        versions_to_build(history, &suspicion, measured, &taken, most)
    }

    /// Whether the ends have yet to say anything.
    fn is_blind(&self) -> bool {
        self.evidence.pairs(Target::Ends).len() < 2
    }

    fn open_shifts(&self) -> Vec<(f64, Shift)> {
        let settled: Vec<Suspect> = self.confirmed.iter().map(|&(suspect, _)| suspect).collect();
        self.reading.open_shifts(&settled)
    }

    fn ends_need_a_pair(&self, crew: &Crew) -> bool {
        let done = self.evidence.pairs(Target::Ends).len();
        let under_way = self.evidence.pairs_among(Target::Ends, &crew.steps);
        if self.is_blind() {
            return done + under_way < (crew.workers / 4).clamp(2, 8);
        }
        let (min_effect, risk) = (
            self.evidence.scale.min_effect,
            self.evidence.settings.risk(),
        );
        let margin = min_effect - self.gap().clamp(0.0, min_effect / 2.0);
        let needed = pairs_needed(margin, self.posterior().noise.noise, risk).max(5.0);
        (under_way as f64) < (needed - done as f64).max(done as f64 / 2.0)
    }

    /// Before the ends have spoken, spare workers cut the prior as if there were one clear step.
    fn blind_probe(&self, crew: &Crew) -> Option<usize> {
        let (ends, seats) = (self.evidence.history.ends(), crew.under_way.len() + 1);
        let one_step = Explanation {
            probability: 1.0,
            shifts: vec![Shift {
                from: ends.from,
                to: ends.to,
                gradual: false,
                size: 6.0,
            }],
            forecasts: vec![0.0; seats],
        };
        (self.is_blind()).then(|| self.best_addition(crew, &[one_step], &vec![1.0; seats]))?
    }

    /// The likeliest suspect that has fewer pairs, done or under way, than it will probably need.
    fn suspect_to_pair(&self, crew: &Crew) -> Option<Bracket> {
        let (noise, risk) = (self.posterior().noise.noise, self.evidence.settings.risk());
        let pending = self.pending.map(|suspect| (suspect.bracket, suspect.size));
        let mut tried = self.evidence.tried_brackets();
        for &step in &crew.steps {
            if let Some(Target::Suspect(bracket)) = self.evidence.target(step)
                && !tried.contains(&bracket)
            {
                tried.push(bracket);
            }
        }
        tried.retain(|&bracket| !self.confirmed.iter().any(|(s, _)| s.bracket == bracket));
        let lacks_pairs = |&(bracket, size): &(Bracket, f64)| {
            let target = Target::Suspect(bracket);
            let done = self.evidence.pairs(target).len() as f64;
            let rivals = tried.iter().filter(|&&other| other != bracket).count();
            let risk = risk / ((rivals + 1) * (rivals + 1)) as f64;
            let needed =
                pairs_needed(size * PLANNED_SIZE, noise, risk).max(2.0 + rivals.min(2) as f64);
            let left = (needed - done).max(done / 2.0).max(1.0);
            (self.evidence.pairs_among(target, &crew.steps) as f64) < left
        };
        let mut suspects = pending.into_iter().chain(self.early_suspects(crew));
        suspects.find(lacks_pairs).map(|(bracket, _)| bracket)
    }

    /// Steps that spare workers may put to the test before their turn, the likeliest first, with
    /// their sizes. The more workers there are, the less a lost bet costs.
    fn early_suspects(&self, crew: &Crew) -> Vec<(Bracket, f64)> {
        let history = self.evidence.history;
        if crew.workers == 1 || self.unseen.is_some() {
            return Vec::new();
        }
        let least = (EARLY.0 / crew.workers as f64).clamp(EARLY.1, TEST_STEP);
        let mut steps = self.open_shifts();
        steps.retain(|(_, shift)| !shift.gradual);
        let suspicion = self.reading.suspicion(&steps);
        let chance = |bracket: &Bracket| suspicion[bracket.to] - suspicion[bracket.from];
        let testable: Vec<usize> = (0..suspicion.len())
            .filter(|&v| history.testable(v))
            .collect();
        let seconds = self.evidence.trial_seconds();
        let at_hand = |version: usize| history.candidates[version].build_seconds <= seconds;
        let mut brackets: Vec<Bracket> = (testable.windows(2))
            .map(|pair| Bracket {
                from: pair[0],
                to: pair[1],
            })
            .filter(|bracket| chance(bracket) >= least)
            .filter(|bracket| at_hand(bracket.from) && at_hand(bracket.to))
            .collect();
        brackets.sort_by(|a, b| chance(b).total_cmp(&chance(a)));
        let sized = |bracket: Bracket| {
            let around =
                (steps.iter()).filter(|(_, s)| s.from <= bracket.from && bracket.to <= s.to);
            let total: f64 = around.clone().map(|(chance, _)| chance).sum();
            let sizes = around.map(|(chance, step)| chance * step.size.abs());
            (bracket, sizes.sum::<f64>() / total)
        };
        brackets.into_iter().map(sized).collect()
    }

    fn further_probe(&self, crew: &Crew) -> Option<usize> {
        let (history, posterior) = (self.evidence.history, self.posterior());
        let unattended = |Bracket { from, to }: Bracket| {
            !(crew.steps.iter()).any(|(version, _)| (from + 1..to).contains(version))
        };
        let urgent = self.unseen.or_else(|| probe::cornered(history, posterior));
        if crew.steps.is_empty() || urgent.is_some_and(unattended) {
            return Some(self.probe());
        }
        self.best_addition(crew, &posterior.explanations, &posterior.forecast_variances)
    }

    /// The version that adds most to the trials under way, unless that is next to nothing.
    fn best_addition(
        &self,
        crew: &Crew,
        explanations: &[Explanation],
        variances: &[f64],
    ) -> Option<usize> {
        let history = self.evidence.history;
        let guesses = (4 * crew.workers.min(32)).max(48);
        let mut outlook = Outlook::new(explanations, variances, &history.cumulative, guesses);
        for (index, assignment) in crew.under_way.iter().enumerate() {
            let testable = assignment
                .steps
                .iter()
                .filter(|step| history.testable(step.0));
            testable.for_each(|&(version, _)| outlook.expect(index + 1, version));
        }
        let information = outlook.information_by_version();
        let (versions, seconds) = (0..information.len(), self.evidence.trial_seconds());
        let best =
            probe::best_for_its_cost(history, self.posterior(), &information, versions, seconds);
        (information[best] >= WORTH_A_TRIAL).then_some(best)
    }
}
