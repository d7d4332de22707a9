//! What holds for any history and any evidence.

use bisect::{
    Assignment, Candidate, Kind, Mark, Outcome, PairedTrial, Phase, Purpose, Seat, Series,
    Settings, Share, Side, Step, Trial, compare, likely_next, scout, search, share, verdict_so_far,
};
use metrics::Direction;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use proptest::{collection, option, sample};

use crate::world::{Cluster, Noise, World};

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[derive(Clone, Debug)]
struct Plan {
    versions: usize,
    steps: Vec<(sample::Index, f64)>,
    broken: Vec<sample::Index>,
    deviation: f64,
    outliers: f64,
    crashes: f64,
    seed: u64,
}

impl Plan {
    fn world(&self) -> World {
        let noise = Noise {
            outliers: self.outliers,
            ..Noise::normal(self.deviation)
        };
        let mut world = World::new(self.versions, noise, self.seed);
        world.crashes = self.crashes;
        for (place, change) in &self.steps {
            let version = 1 + place.index(self.versions - 1);
            world.plant(version..=version, *change);
        }
        for place in &self.broken {
            world.broken[place.index(self.versions - 1)] = true;
        }
        world.broken[0] = false;
        world
    }
}

prop_compose! {
    fn plan()(
        versions in 2..200_usize,
        steps in collection::vec((any::<sample::Index>(), -0.1..0.4), 0..3),
        broken in collection::vec(any::<sample::Index>(), 0..20),
        deviation in sample::select(&[0.0, 1e-9, 0.005, 0.02][..]),
        outliers in sample::select(&[0.0, 0.1][..]),
        crashes in sample::select(&[0.0, 0.1][..]),
        seed: u64,
    ) -> Plan {
        Plan { versions, steps, broken, deviation, outliers, crashes, seed }
    }
}

fn odd_number() -> impl Strategy<Value = f64> {
    const ODD: &[f64] = &[0.0, -1.0, 5e-324, 1e300, f64::MIN, f64::INFINITY, f64::NAN];
    prop_oneof![6 => sample::select(&[100.0, 120.0][..]), 6 => 90.0..130.0, 1 => sample::select(ODD)]
}

fn purpose() -> impl Strategy<Value = Purpose> {
    let against = prop_oneof![8 => -2..3, 1 => any::<i32>()];
    prop_oneof![
        Just(Purpose::Search),
        sample::select(&[0, 1, 2, u32::MAX][..]).prop_map(|pair| Purpose::Reproduce { pair }),
        (0..3_u32, against).prop_map(|(pair, against)| Purpose::Confirm { pair, against }),
    ]
}

prop_compose! {
    fn odd_candidate()(
        untestable in prop::bool::weighted(0.1),
        build_seconds in odd_number(),
        weight in odd_number(),
        mark in option::weighted(0.05, sample::select(&[Mark::Good, Mark::Bad][..])),
    ) -> Candidate {
        Candidate { untestable, build_seconds, weight, mark }
    }
}

prop_compose! {
    fn odd_trial()(
        version in 0..9_usize,
        value in option::weighted(0.95, odd_number()),
        seconds in odd_number(),
        purpose in purpose(),
        machine in sample::select(&[0, 0, 0, 1][..]),
        reused in prop::bool::weighted(0.1),
    ) -> Trial {
        Trial { version, value, seconds, purpose, machine, sitting: 0, reused }
    }
}

prop_compose! {
    /// One step and no noise, among weights that differ a lot and stretches that do not build.
    fn weighted_history()(
        weights in collection::vec(
            prop_oneof![12 => sample::select(&[0.0, 0.01, 0.1][..]), 1 => 1.0..1e3], 2..300),
        stretches in collection::vec((any::<sample::Index>(), 1..40_usize), 0..4),
        place: sample::Index,
        heavy in any::<bool>(),
        build_cost in sample::select(&[0.0, 20.0][..]),
    ) -> (Vec<f64>, Vec<bool>, usize, f64) {
        let (mut weights, last) = (weights.clone(), weights.len() - 1);
        let culprit = 1 + place.index(last);
        if heavy {
            weights[culprit] = 1e4;
        }
        let mut broken = vec![false; last + 1];
        for (first, length) in stretches {
            let first = 1 + first.index(last);
            broken[first..(first + length).min(last)].fill(true);
        }
        (weights, broken, culprit, build_cost)
    }
}

prop_compose! {
    fn cluster()(
        workers in 1..12_usize,
        opens_with_pairs: bool,
        deaths in sample::select(&[0.0, 0.2][..]),
        odd_node in sample::select(&[0.0, 0.3][..]),
        doubled: bool,
    ) -> Cluster {
        Cluster { workers, sequential: false, opens_with_pairs, deaths, odd_node, doubled }
    }
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn without_noise_any_weights_and_broken_stretches_lead_to_the_culprit(
        (weights, broken, culprit, build_cost) in weighted_history(),
        cluster in cluster(),
    ) {
        let world = || {
            let mut world = World::new(weights.len(), Noise::default(), 0);
            world.plant(culprit..=culprit, 0.2);
            (world.broken, world.build_cost) = (broken.clone(), build_cost);
            for (candidate, &weight) in world.candidates.iter_mut().zip(&weights) {
                candidate.weight = weight;
            }
            world
        };
        let alone = world().search(&Settings::default(), 30);
        let together = cluster.run(&mut world(), &Settings::default());
        prop_assert!(together.trials <= 40 + 15 * cluster.workers, "{}", together.trials);
        for verdict in [alone, together.verdict] {
            prop_assert_eq!((verdict.outcome, verdict.culprits.len()), (Outcome::Found, 1));
            prop_assert!(verdict.culprits[0].suspects.contains(&culprit));
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn nothing_is_certain_or_named_untested(plan in plan(), limit in 0..70_usize) {
        let mut world = plan.world();
        let verdict = world.search(&Settings::default(), limit);
        prop_assert!(verdict.outcome != Outcome::Found || !verdict.culprits.is_empty());
        prop_assert!(verdict.narrowed.is_none_or(|range| range.probability < 1.0));
        let trials = |version: usize, phase: Phase| {
            let valued = world.trials.iter().filter(|trial| trial.value.is_some());
            valued.filter(|t| t.version == version && t.purpose.phase() == phase).count()
        };
        for finding in verdict.culprits.iter().chain(&verdict.recoveries) {
            let (first, last) = finding.suspects.clone().into_inner();
            prop_assert!((0.99..1.0).contains(&finding.probability));
            prop_assert!(trials(first - 1, Phase::Confirm).min(trials(last, Phase::Confirm)) >= 2);
            let untestable = |v| world.broken[v] || verdict.given_up.contains(&v);
            prop_assert!(finding.kind == Kind::Ramp || (first..last).all(untestable));
        }
        if verdict.outcome == Outcome::NoRegression {
            let ends = [0, plan.versions - 1].map(|end| trials(end, Phase::Reproduce));
            prop_assert!(ends[0].min(ends[1]) >= 3);
        }
    }

    #[test]
    fn a_resumed_search_is_an_unbroken_one(plan in plan(), stop in 0..30_usize) {
        let settings = Settings { seed: plan.seed, ..Settings::default() };
        let (mut unbroken, mut resumed) = (plan.world(), plan.world());
        resumed.search(&settings, stop);
        for trial in &mut resumed.trials {
            let stored = serde_json::to_string(&(trial.value, trial.purpose)).unwrap();
            (trial.value, trial.purpose) = serde_json::from_str(&stored).unwrap();
        }
        prop_assert_eq!(resumed.search(&settings, 40), unbroken.search(&settings, 40));
        prop_assert_eq!(resumed.trials, unbroken.trials);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn contradictory_evidence_still_gives_a_valid_step(
        candidates in collection::vec(odd_candidate(), 0..9),
        mut trials in collection::vec(odd_trial(), 0..30),
        answers in collection::vec(odd_number(), 0..20),
        min_effect in prop_oneof![4 => Just(0.02), 1 => odd_number()],
        confidence in prop_oneof![4 => Just(0.99), 1 => odd_number()],
    ) {
        let settings = Settings { min_effect, confidence, ..Settings::default() };
        for answer in answers {
            let Step::Measure { version, purpose } = search(&settings, &candidates, &trials).step
            else {
                break;
            };
            prop_assert!(!candidates[version].untestable);
            trials.push(Trial::new(version, Some(answer), purpose));
        }
        let verdict = verdict_so_far(&settings, &candidates, &trials);
        if let Some(range) = verdict.narrowed {
            prop_assert!((0.0..1.0).contains(&range.probability));
            prop_assert!(*range.suspects.end() < candidates.len());
        }
    }

    #[test]
    fn any_evidence_and_any_work_under_way_give_a_valid_share(
        candidates in collection::vec(odd_candidate(), 0..9),
        mut trials in collection::vec(odd_trial(), 0..30),
        odd_work in collection::vec(collection::vec((0..12_usize, purpose()), 0..3), 0..3),
        answers in collection::vec((option::of(odd_number()), 0..4_u64), 0..16),
        workers in sample::select(&[0, 1, 4, 64, usize::MAX][..]),
    ) {
        let settings = Settings::default();
        let seat = |machine: u64| Seat { machine, sitting: 0 };
        let odd = |steps| Assignment { seat: seat(1), steps };
        let mut under_way: Vec<Assignment> = odd_work.into_iter().map(odd).collect();
        for (answer, machine) in answers {
            let ahead = likely_next(&settings, &candidates, &trials, &under_way, 3);
            prop_assert!(ahead.len() <= 3);
            for (index, version) in ahead.iter().enumerate() {
                let Candidate { untestable, build_seconds, .. } = candidates[*version];
                prop_assert!(!untestable && build_seconds > 0.0 && !ahead[..index].contains(version));
            }
            let next = share(&settings, &candidates, &trials, &under_way, seat(machine), workers);
            let done = matches!(search(&settings, &candidates, &trials).step, Step::Done(_));
            prop_assert_eq!(next == Share::Done, done);
            prop_assert!(next != Share::Wait || !under_way.is_empty());
            if let Share::Take(steps) = next {
                prop_assert!(steps.iter().all(|&(version, _)| !candidates[version].untestable));
                let phases: Vec<Phase> = steps.iter().map(|step| step.1.phase()).collect();
                let whole = phases.len() == 2 && phases[0] == phases[1];
                prop_assert!(whole || phases == [Phase::Search]);
                under_way.push(Assignment { seat: seat(machine), steps });
            }
            if answer.is_some() && !under_way.is_empty() {
                let Assignment { seat: Seat { machine, .. }, steps } = under_way.remove(0);
                let trial = |(version, purpose)| Trial { machine, ..Trial::new(version, answer, purpose) };
                trials.extend(steps.into_iter().map(trial));
            }
        }
    }

    #[test]
    fn odd_values_give_a_row_for_each_series(
        values in collection::vec(collection::vec(option::weighted(0.9, odd_number()), 0..4), 0..16),
        count in 0..4_usize,
    ) {
        let trial = |(index, values): (usize, _)| {
            let pair = index as u32 / 2;
            PairedTrial::new([Side::Good, Side::Bad][index % 2], values, Purpose::Reproduce { pair })
        };
        let trials: Vec<PairedTrial> = values.into_iter().enumerate().map(trial).collect();
        let series = vec![Series::new(Direction::Lower); count];
        compare(&Settings::default(), &series, &trials);
        let rows = scout(&Settings::default(), &series, &trials).rows;
        prop_assert_eq!(rows.len(), count);
        prop_assert!(rows.iter().filter_map(|row| row.change).all(|c| !c.estimate.is_nan()));
    }
}
