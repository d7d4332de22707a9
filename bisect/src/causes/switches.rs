//! Setups as sets of switches. What cannot be switched counts as switch 0, which all others need.

use std::collections::{BTreeMap, BTreeSet};

use super::types::{MixTrial, Puzzle, Setup};

/// The switches that stand at the bad side's value.
pub(super) type Set = BTreeSet<usize>;

/// A setup that has never run is given up after this many crashes.
pub(super) const CRASHES: usize = 2;

impl Puzzle {
    fn first_item(self) -> usize {
        usize::from(self.good_differs)
    }

    pub(super) fn switches(self) -> usize {
        self.items + self.first_item()
    }

    /// What every mix has.
    pub(super) fn fixed(self) -> Set {
        (0..self.first_item()).collect()
    }

    pub(super) fn items_in(self, set: &Set) -> Vec<usize> {
        let item = |switch: &usize| switch.checked_sub(self.first_item());
        set.iter().filter_map(item).collect()
    }

    pub(super) fn mix(self, items: &[usize]) -> Set {
        let switches = items.iter().map(|item| item + self.first_item());
        switches.chain(self.fixed()).collect()
    }

    pub(super) fn can_set_up(self, set: &Set) -> bool {
        set.is_empty() || set.is_superset(&self.fixed())
    }

    pub(super) fn setup(self, set: &Set) -> Setup {
        if set.is_empty() {
            Setup::Good
        } else {
            Setup::Mix(self.items_in(set))
        }
    }

    /// `None` if it names an item that is not there.
    pub(super) fn set(self, setup: &Setup) -> Option<Set> {
        match setup {
            Setup::Good => Some(Set::new()),
            Setup::Mix(items) => {
                (items.iter().all(|&item| item < self.items)).then(|| self.mix(items))
            }
        }
    }
}

impl MixTrial {
    pub(super) fn measured(&self) -> Option<f64> {
        self.value
            .filter(|value| value.is_finite() && !self.untestable)
    }
}

/// Whether each set runs, as far as these trials settle it.
pub(super) fn which_run<'a>(
    trials: impl Iterator<Item = &'a (Set, &'a MixTrial)>,
) -> BTreeMap<Set, bool> {
    let mut by_set: BTreeMap<&Set, Vec<&MixTrial>> = BTreeMap::new();
    for (set, trial) in trials {
        by_set.entry(set).or_default().push(trial);
    }
    let settle = |(set, trials): (&Set, Vec<&MixTrial>)| {
        let never = trials.iter().any(|trial| trial.untestable);
        let ran = trials.iter().any(|trial| trial.measured().is_some());
        (never || ran || trials.len() >= CRASHES).then(|| (set.clone(), ran && !never))
    };
    by_set.into_iter().filter_map(settle).collect()
}
