//! A simulated controller with several workers, each on a node with its own level and noise.

use std::collections::BTreeMap;

use bisect::{
    Assignment, Purpose, Seat, Settings, Share, Step, Trial, Verdict, likely_next, search, share,
    verdict_so_far,
};
use rand::RngExt;

use super::{MAX_TRIALS, Machine, TRIAL_SECONDS, World};

/// Trials and builds take up to this much more or less than their usual time.
const JITTER: f64 = 0.1;
/// Nodes are up to this much slower or faster.
const SPREAD: f64 = 0.05;
/// How long a dead worker's successor takes to arrive, in trials.
const REQUEUE: f64 = 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cluster {
    pub workers: usize,
    /// One worker that follows `search`, and builds nothing ahead.
    pub sequential: bool,
    /// Every worker begins with a pair on the ends, without asking.
    pub opens_with_pairs: bool,
    /// The chance that a worker dies in an assignment. The trials that it finished are kept, and
    /// another arrives later on a new node.
    pub deaths: f64,
    /// The first node is this much slower still.
    pub odd_node: f64,
    /// Two workers run on each node.
    pub doubled: bool,
}

pub struct Run {
    pub verdict: Verdict,
    pub seconds: f64,
    /// Those begun, whether or not they were finished.
    pub trials: usize,
}

enum State {
    Away {
        until: f64,
    },
    Free,
    Building,
    /// When each step began and will end, and when the worker stops: sooner if it dies.
    Running {
        times: Vec<(f64, f64)>,
        until: f64,
    },
}

struct Worker {
    node: usize,
    state: State,
    steps: Vec<(usize, Purpose)>,
}

struct Controller<'a> {
    cluster: Cluster,
    world: &'a mut World,
    settings: &'a Settings,
    nodes: Vec<(f64, Machine)>,
    workers: Vec<Worker>,
    /// When each build in progress ends. There is one builder for each worker.
    builds: BTreeMap<usize, f64>,
    now: f64,
    lost_trials: usize,
}

impl Cluster {
    pub fn of(workers: usize) -> Self {
        Self {
            workers,
            ..Self::default()
        }
    }

    pub fn sequential() -> Self {
        Self {
            sequential: true,
            ..Self::of(1)
        }
    }

    /// Searches until there is a verdict, or 200 trials and 4 more for each further worker.
    pub fn run(self, world: &mut World, settings: &Settings) -> Run {
        let mut controller = Controller::new(self, world, settings);
        let limit = MAX_TRIALS + 4 * (self.workers - 1);
        while controller.world.trials.len() < limit && controller.hand_out() {
            controller.start_builds();
            controller.start_trials();
            controller.advance();
        }
        let begun = controller.workers.iter().map(|worker| match &worker.state {
            State::Running { times, .. } => times.iter().filter(|t| t.0 < controller.now).count(),
            _ => 0,
        });
        let (unfinished, seconds) = (
            controller.lost_trials + begun.sum::<usize>(),
            controller.now,
        );
        Run {
            verdict: verdict_so_far(settings, &world.candidates, &world.trials),
            seconds,
            trials: world.trials.len() + unfinished,
        }
    }
}

fn seat(node: usize) -> Seat {
    Seat {
        machine: node as u64,
        sitting: 0,
    }
}

impl<'a> Controller<'a> {
    fn new(cluster: Cluster, world: &'a mut World, settings: &'a Settings) -> Self {
        world.price_builds();
        let last = world.levels.len() - 1;
        let mut controller = Self {
            cluster,
            world,
            settings,
            nodes: Vec::new(),
            workers: Vec::new(),
            builds: BTreeMap::new(),
            now: 0.0,
            lost_trials: 0,
        };
        for index in 0..cluster.workers {
            if !cluster.doubled || index % 2 == 0 {
                controller.add_node();
            }
            let purpose = Purpose::Reproduce { pair: index as u32 };
            let (state, mut steps) = if cluster.opens_with_pairs {
                (State::Building, vec![(0, purpose), (last, purpose)])
            } else {
                (State::Free, Vec::new())
            };
            if index % 2 == 1 {
                steps.reverse();
            }
            let node = controller.nodes.len() - 1;
            controller.workers.push(Worker { node, state, steps });
        }
        controller.nodes[0].0 += cluster.odd_node.ln_1p();
        controller
    }

    fn add_node(&mut self) -> usize {
        let level = self.world.random.random_range(-SPREAD..SPREAD).ln_1p();
        let machine = Machine::new(self.world.noise, &mut self.world.random);
        self.nodes.push((level, machine));
        self.nodes.len() - 1
    }

    fn seconds(&mut self, trials: f64) -> f64 {
        trials * TRIAL_SECONDS * (1.0 + self.world.random.random_range(-JITTER..JITTER))
    }

    fn under_way(&self) -> Vec<Assignment> {
        let busy = self.workers.iter().filter(|w| !w.steps.is_empty());
        let assignment = |worker: &Worker| Assignment {
            seat: seat(worker.node),
            steps: worker.steps.clone(),
        };
        busy.map(assignment).collect()
    }

    fn ask(&self, node: usize) -> Share {
        let (candidates, trials) = (&self.world.candidates, &self.world.trials);
        if self.cluster.sequential {
            return match search(self.settings, candidates, trials).step {
                Step::Measure { version, purpose } => Share::Take(vec![(version, purpose)]),
                Step::Done(_) => Share::Done,
            };
        }
        let (under_way, workers) = (self.under_way(), self.cluster.workers);
        let answer = share(
            self.settings,
            candidates,
            trials,
            &under_way,
            seat(node),
            workers,
        );
        assert!(answer != Share::Wait || !under_way.is_empty());
        answer
    }

    /// Asks for each free worker, until one is told to wait. False once the search is done.
    fn hand_out(&mut self) -> bool {
        while let Some(free) = (self.workers.iter()).position(|w| matches!(w.state, State::Free)) {
            match self.ask(self.workers[free].node) {
                Share::Done => return false,
                Share::Wait => break,
                Share::Take(steps) => {
                    assert!(steps.iter().all(|s| !self.world.candidates[s.0].untestable));
                    (self.workers[free].state, self.workers[free].steps) = (State::Building, steps);
                }
            }
        }
        true
    }

    /// Builds what the workers wait for, and with the builders left over, what may come next.
    fn start_builds(&mut self) {
        let under_way = self.under_way();
        let needed = under_way.iter().flat_map(|a| &a.steps).map(|step| step.0);
        self.start(needed.collect());
        if self.builds.len() < self.cluster.workers
            && self.world.build_cost > 0.0
            && !self.cluster.sequential
        {
            let (candidates, trials) = (&self.world.candidates, &self.world.trials);
            let most = self.cluster.workers;
            self.start(likely_next(
                self.settings,
                candidates,
                trials,
                &under_way,
                most,
            ));
        }
    }

    fn start(&mut self, versions: Vec<usize>) {
        for version in versions {
            if !self.world.built[version]
                && !self.builds.contains_key(&version)
                && self.builds.len() < self.cluster.workers
            {
                let end = self.now + self.seconds(self.world.build_cost);
                self.builds.insert(version, end);
            }
        }
    }

    fn start_trials(&mut self) {
        for index in 0..self.workers.len() {
            let Worker { state, steps, .. } = &self.workers[index];
            if !matches!(state, State::Building) || steps.iter().any(|s| !self.world.built[s.0]) {
                continue;
            }
            let (mut times, mut until) = (Vec::new(), self.now);
            for _ in 0..steps.len() {
                let start = until;
                until += self.seconds(1.0);
                times.push((start, until));
            }
            if self.world.random.random_bool(self.cluster.deaths) {
                until = self.world.random.random_range(self.now..until);
            }
            self.workers[index].state = State::Running { times, until };
        }
    }

    /// Moves on to the next event.
    fn advance(&mut self) {
        let due = |worker: &Worker| match worker.state {
            State::Away { until } | State::Running { until, .. } => until,
            State::Free | State::Building => f64::INFINITY,
        };
        let times = (self.workers.iter().map(due)).chain(self.builds.values().copied());
        self.now = times.fold(f64::INFINITY, f64::min);
        assert!(self.now.is_finite(), "nothing is left to happen");
        for (version, end) in self.builds.clone() {
            // A build in progress costs only what is left of it.
            self.world.candidates[version].build_seconds = end - self.now;
            if end <= self.now {
                self.finish_build(version);
            }
        }
        for index in 0..self.workers.len() {
            if due(&self.workers[index]) <= self.now {
                self.finish_work(index);
            }
        }
    }

    fn finish_build(&mut self, version: usize) {
        self.builds.remove(&version);
        if !self.world.build(version) {
            for worker in &mut self.workers {
                if worker.steps.iter().any(|step| step.0 == version) {
                    (worker.state, worker.steps) = (State::Free, Vec::new());
                }
            }
        }
    }

    fn finish_work(&mut self, index: usize) {
        let worker = &mut self.workers[index];
        let (node, steps) = (worker.node, std::mem::take(&mut worker.steps));
        let State::Running { times, .. } = std::mem::replace(&mut worker.state, State::Free) else {
            return;
        };
        for ((version, purpose), (start, end)) in steps.into_iter().zip(times) {
            if end > self.now {
                self.lost_trials += 1;
                let until = self.now + self.seconds(REQUEUE);
                self.workers[index].state = State::Away { until };
                self.workers[index].node = self.add_node();
                return;
            }
            let (level, machine) = &mut self.nodes[node];
            let slower = *level + machine.draw(&mut self.world.random);
            let value = self.world.value(version, slower);
            self.world.trials.push(Trial {
                seconds: end - start,
                machine: node as u64,
                ..Trial::new(version, value, purpose)
            });
        }
    }
}
