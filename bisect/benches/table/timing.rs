//! What one decision costs after 200 trials.

use std::hint::black_box;
use std::time::Instant;

use bisect::{Purpose, Settings, search};
use metrics::median;
use rand::RngExt;

use crate::world::{MAX_TRIALS, Noise, World};
use crate::{heading, row};

/// A real search of three steps among outliers, topped up to 200 trials with random versions.
fn busy_world(versions: usize, seed: u64) -> World {
    let noise = Noise {
        outliers: 0.08,
        ..Noise::normal(0.02)
    };
    let mut world = World::new(versions, noise, seed);
    for change in [0.1, 0.05, 0.03] {
        let version = world.random.random_range(1..versions);
        world.plant(version..=version, change);
    }
    world.search(&Settings::default(), MAX_TRIALS);
    while world.trials.len() < MAX_TRIALS {
        let version = world.random.random_range(0..versions);
        world.measure(version, Purpose::Search);
    }
    world
}

pub fn print() {
    let columns = ["Versions", "Median, ms", "Slowest history, ms"];
    heading(
        "One decision after 200 trials, in 7 histories (best of 5 runs each)",
        &columns,
    );
    for versions in [5_000, 50_000, 250_000] {
        let time = |seed: u64| {
            let world = busy_world(versions, seed);
            let once = |_| {
                let start = Instant::now();
                black_box(search(
                    &Settings::default(),
                    &world.candidates,
                    &world.trials,
                ));
                start.elapsed().as_secs_f64() * 1e3
            };
            [0; 5].map(once).into_iter().fold(f64::INFINITY, f64::min)
        };
        let times: Vec<f64> = (0..7).map(time).collect();
        let slowest = times.iter().copied().reduce(f64::max);
        let cells = [median(&times), slowest].map(|ms| format!("{:.1}", ms.unwrap_or(f64::NAN)));
        row(&versions.to_string(), cells);
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("\nPeak memory of this process: {}", peak.trim());
    }
}
