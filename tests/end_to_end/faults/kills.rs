//! SIGKILL at a seeded moment, up to three times, and then the same command again.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::process::Signal;

use super::{Dice, finds_only, injecting, processes_left, reported_trials, stored_trials};
use crate::world::{Call, Outcome, World};

/// The engine's profile is the build's product, and half of it describes a much slower engine.
const BUILD: &str = r#"echo build >>"$WORLD/phases"
echo 'tpot_ms = 40' >built.toml; sleep 0.04; perfbisect sim build && cp engine.toml built.toml
echo between >>"$WORLD/phases""#;
const SERVE: &str = r#"echo start >>"$WORLD/phases"
exec perfbisect sim serve --profile built.toml --set startup_ms=60 --set worker=leaves_group --set "worker_pid_file=$WORLD/workers""#;
const BENCH: &str = r#"echo bench >>"$WORLD/phases"
setsid sleep 120 >/dev/null 2>&1 & sleep 0.04
sed -n 's/^tpot_ms = /tpot=/p' built.toml; echo between >>"$WORLD/phases""#;
const GIT: &str = r#"case $1 in fetch) phase=clone ;; checkout) phase=checkout ;; *) phase= ;; esac
[ -z "$phase" ] || { echo $phase >>"$WORLD/phases"; sleep 0.01; }
PATH=${PATH#*:} git "$@" || exit
[ -z "$phase" ] || echo between >>"$WORLD/phases""#;

#[derive(Clone, Copy)]
enum Moment {
    /// Soon after a command has noted this phase for the nth time, with n up to the limit.
    Phase(&'static str, usize),
    /// At the nth of perfbisect's own system calls of this kind, with n up to the limit.
    Call(&'static str, usize),
}

/// Every run gets as far as these limits. The last two need the simulated server.
const MOMENTS: [Moment; 10] = [
    Moment::Phase("clone", 1),
    Moment::Phase("checkout", 4),
    Moment::Phase("build", 4),
    Moment::Phase("bench", 8),
    Moment::Call("store", 400),
    Moment::Call("store", 40),
    Moment::Call("report", 1),
    Moment::Call("any", 800),
    Moment::Phase("start", 8),
    Moment::Call("load", 150),
];

/// From this seed on, two workers build and measure, and it is their controller that is killed.
const FIRST_WITH_WORKERS: u64 = 200;

/// Also returns where the kill landed, unless the run ended first.
fn kill(
    world: &World,
    run: &Call<'_>,
    moment: Moment,
    dice: &mut Dice,
) -> (Outcome, Option<String>) {
    let earlier = world.lines("phases").len();
    let (outcome, place) = match moment {
        Moment::Call(kind, limit) => {
            let at = format!("{kind}:{}", 1 + dice.below(limit));
            (
                injecting(run, "FAULT_KILL", &at).json(),
                format!("call: {kind}"),
            )
        }
        Moment::Phase(name, limit) => {
            let (nth, delay) = (dice.below(limit), dice.below(25) as u64);
            let mut running = run.as_json().start();
            let seen = || {
                world.lines("phases")[earlier..]
                    .iter()
                    .filter(|it| *it == name)
                    .count()
            };
            running.wait_unless_it_ends(|| seen() > nth);
            std::thread::sleep(Duration::from_millis(delay));
            let phase = world.lines("phases").pop().unwrap_or_default();
            (running.stop_with(Signal::KILL), format!("phase: {phase}"))
        }
    };
    assert!(matches!(outcome.code, None | Some(0)), "{outcome}");
    let landed = outcome.code.is_none().then_some(place);
    (outcome, landed)
}

/// Returns where its kills landed, and what kind of run it was.
fn survive(seed: u64) -> Vec<String> {
    let (world, mut dice) = (World::new(), Dice::new(seed));
    let culprit = 1 + dice.below(9);
    let tpots: Vec<f64> = (0..10)
        .map(|at| if at < culprit { 4.0 } else { 12.0 })
        .collect();
    let hashes = world.repository(&tpots, &[]);
    world.program("git", GIT);

    let has_workers = seed >= FIRST_WITH_WORKERS;
    // A controller sends no load itself.
    let moments = &MOMENTS[..MOMENTS.len() - usize::from(has_workers)];
    let first = seed as usize % moments.len();
    let serves = first >= 8 || (first != 3 && dice.below(4) == 0);
    let run = world
        .perfbisect("run --repo engine --good v1.0 --bad v2.0")
        .flag("--build", BUILD);
    let run = match serves {
        true => run.flag("--serve", SERVE).args("--concurrency 2 --input-len 16 --output-len 12 --requests 2 --metric tpot.median --min-effect 50%"),
        false => run.flag("--bench", BENCH),
    };
    let run = run.args(if has_workers { "--jobs 2" } else { "" });
    let mut notes = vec![format!("run: {}", if serves { "server" } else { "bench" })];

    let (mut kept, mut reported) = (Vec::new(), Vec::new());
    for round in 0..=dice.below(3) {
        let moment = moments[if round == 0 {
            first
        } else {
            dice.below(moments.len())
        }];
        let (outcome, landed) = kill(&world, &run, moment, &mut dice);
        assert!(
            round > 0 || landed.is_some(),
            "the kill came too late: {outcome}"
        );
        notes.extend(landed);
        if world.path("home/store.sqlite-journal").exists() {
            notes.push("left: an open transaction".to_owned());
        }
        if !processes_left(&world).is_empty() {
            notes.push("left: processes".to_owned());
        }
        reported.extend(reported_trials(&outcome));
        let stored = stored_trials(&world);
        assert!(stored.starts_with(&kept), "{kept:#?} became {stored:#?}");
        assert!(
            reported.is_sorted_by(|a, b| a < b),
            "made twice: {reported:?}"
        );
        assert!(reported.last() <= Some(&stored.len()), "lost: {outcome}");
        kept = stored;
    }

    let report = finds_only(&run, &hashes[culprit]);
    let stored = stored_trials(&world);
    assert!(stored.starts_with(&kept), "{kept:#?} became {stored:#?}");
    assert_eq!(report["cost"]["trials"], stored.len());
    assert_eq!(processes_left(&world), [""; 0]);
    notes
}

pub fn survive_all(seeds: std::ops::Range<u64>) {
    let (next, tally) = (AtomicU64::new(seeds.start), Mutex::new(BTreeMap::new()));
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in taken.take_while(|seed| seeds.contains(seed)) {
            let notes = std::panic::catch_unwind(|| survive(seed));
            for note in notes.unwrap_or_else(|_| vec![format!("FAILED: seed {seed}")]) {
                *tally.lock().unwrap().entry(note).or_insert(0) += 1;
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    assert!(tally.keys().all(|note| !note.starts_with("FAILED")));
}

#[test]
fn a_run_killed_at_each_kind_of_moment_resumes_to_the_right_answer() {
    survive_all(0..MOMENTS.len() as u64);
}

#[test]
fn a_killed_controller_of_workers_resumes_to_the_right_answer() {
    survive_all(FIRST_WITH_WORKERS..FIRST_WITH_WORKERS + 3);
}
