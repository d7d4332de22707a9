//! Several workers share one search.

use bisect::{
    Assignment, Candidate, Outcome, Phase, Purpose, Seat, Settings, Share, Trial, likely_next,
    share, verdict_so_far,
};

use crate::world::{Cluster, Noise, World};

const CULPRIT: usize = 77;

fn history(seed: u64) -> World {
    let mut world = World::new(129, Noise::normal(0.015), seed);
    world.plant(CULPRIT..=CULPRIT, 0.05);
    world.build_cost = 0.0;
    world
}

/// The seconds and trials of a dozen searches, each of which must name the culprit.
fn cost(cluster: Cluster) -> (f64, usize) {
    let runs = (0..12).map(|seed| cluster.run(&mut history(seed), &Settings::default()));
    runs.fold((0.0, 0), |(seconds, trials), run| {
        assert_eq!(run.verdict.outcome, Outcome::Found);
        let named: Vec<_> = run.verdict.culprits.iter().map(|c| &c.suspects).collect();
        assert_eq!(named, [&(CULPRIT..=CULPRIT)]);
        (seconds + run.seconds, trials + run.trials)
    })
}

fn seat(machine: u64) -> Seat {
    Seat {
        machine,
        sitting: 0,
    }
}

/// Without noise, on machines that are each a tenth slower than the one before.
fn measured(machine: u64, steps: &[(usize, Purpose)]) -> Vec<Trial> {
    let trial = |&(version, purpose): &(usize, Purpose)| {
        let value = if version < CULPRIT { 100.0 } else { 120.0 };
        Trial {
            machine,
            ..Trial::new(version, Some(value * 1.1_f64.powi(machine as i32)), purpose)
        }
    };
    steps.iter().map(trial).collect()
}

/// A pair on the ends from each of four machines, and probes on the first.
fn opening(probes: &[usize]) -> Vec<Trial> {
    let pair = |pair: u32| [0, 128].map(|end| (end, Purpose::Reproduce { pair }));
    let pairs = (0..4).flat_map(|machine| measured(machine, &pair(machine as u32)));
    let probes = (probes.iter()).flat_map(|&version| measured(0, &[(version, Purpose::Search)]));
    pairs.chain(probes).collect()
}

/// What these machines are given, one after another, until one is given nothing.
fn round(trials: &[Trial], machines: std::ops::Range<u64>) -> Vec<Assignment> {
    let (settings, candidates) = (Settings::default(), [Candidate::default(); 129]);
    let (mut under_way, workers) = (Vec::new(), machines.clone().count());
    for seat in machines.map(seat) {
        match share(&settings, &candidates, trials, &under_way, seat, workers) {
            Share::Take(steps) => under_way.push(Assignment { seat, steps }),
            Share::Wait | Share::Done => break,
        }
    }
    under_way
}

#[test]
fn more_workers_finish_sooner_and_one_costs_what_the_search_does() {
    let (seconds, trials) = cost(Cluster::sequential());
    assert!(cost(Cluster::of(1)).1 <= trials * 11 / 10);
    assert!(cost(Cluster::of(4)).0 * 2.0 <= seconds);
    assert!(cost(Cluster::of(8)).0 * 2.8 <= seconds);
}

#[test]
fn dying_workers_shared_nodes_and_a_slow_node_mislead_nobody() {
    cost(Cluster {
        deaths: 0.2,
        odd_node: 0.3,
        doubled: true,
        opens_with_pairs: true,
        ..Cluster::of(6)
    });
}

#[test]
fn nodes_that_differ_are_no_regression() {
    for seed in 0..8 {
        let cluster = Cluster {
            odd_node: 0.3,
            ..Cluster::of(8)
        };
        let mut world = World::new(129, Noise::normal(0.01), seed);
        let verdict = cluster.run(&mut world, &Settings::default()).verdict;
        assert_eq!(verdict.outcome, Outcome::NoRegression);
    }
}

#[test]
fn three_workers_cut_the_range_in_quarters() {
    let mut versions: Vec<usize> = (round(&opening(&[]), 0..3).iter())
        .flat_map(|assignment| assignment.steps.iter().map(|step| step.0))
        .collect();
    versions.sort_unstable();
    assert_eq!(versions.len(), 3);
    for (version, quarter) in versions.into_iter().zip([32, 64, 96]) {
        assert!(version.abs_diff(quarter) <= 3, "{version}");
    }
}

#[test]
fn a_new_machine_gets_two_versions_since_one_would_tell_nothing() {
    let assignments = round(&opening(&[64, 96]), 4..7);
    assert_eq!(assignments.len(), 3);
    for Assignment { steps, .. } in assignments {
        assert!(matches!(steps[..], [(first, _), (second, _)] if first != second));
    }
}

#[test]
fn a_sure_suspect_gets_fresh_balanced_pairs_and_the_other_workers_wait() {
    let mut trials = opening(&[CULPRIT - 1, CULPRIT]);
    // All that is left of a worker that died.
    let (pair, against) = (4, 1);
    trials.extend(measured(
        3,
        &[(CULPRIT - 1, Purpose::Confirm { pair, against })],
    ));
    let assignments = round(&trials, 0..4);
    let steps: Vec<_> = assignments.iter().map(|a| a.steps.clone()).collect();
    let half = |version, pair, against| (version, Purpose::Confirm { pair, against });
    let expected = [
        [half(CULPRIT - 1, 5, 1), half(CULPRIT, 5, -1)],
        [half(CULPRIT, 6, -1), half(CULPRIT - 1, 6, 1)],
    ];
    assert_eq!(steps, expected);
    let candidates = [Candidate::default(); 129];
    for (assignment, outcome) in
        (assignments.iter().rev()).zip([Outcome::Inconclusive, Outcome::Found])
    {
        trials.extend(measured(assignment.seat.machine, &assignment.steps));
        let verdict = verdict_so_far(&Settings::default(), &candidates, &trials);
        assert_eq!(verdict.outcome, outcome);
    }
}

#[test]
fn the_ends_come_first_and_spare_workers_probe_meanwhile() {
    let phases: Vec<Phase> = (round(&[], 0..4).iter().map(|a| a.steps[0].1.phase())).collect();
    assert_eq!(phases[..2], [Phase::Reproduce; 2]);
    assert_eq!(phases[2..], [Phase::Search; 2]);
}

#[test]
fn builds_run_ahead_of_the_bisection() {
    let mut candidates = [Candidate {
        build_seconds: 600.0,
        ..Candidate::default()
    }; 129];
    let mut ahead = likely_next(&Settings::default(), &candidates, &[], &[], 5);
    ahead[3..].sort_unstable();
    assert_eq!(ahead, [0, 128, 64, 32, 96]);
    for version in [0, 64, 96, 128] {
        candidates[version].build_seconds = 0.0;
    }
    let under_way = [Assignment {
        seat: seat(0),
        steps: vec![(80, Purpose::Search)],
    }];
    let trials = opening(&[64, 96]);
    let mut ahead = likely_next(&Settings::default(), &candidates, &trials, &under_way, 2);
    ahead.sort_unstable();
    assert_eq!(ahead, [72, 88]);
}
