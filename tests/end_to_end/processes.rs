//! Nothing outlives its trial. `finding` and `bad_ends` check the same after success and after a
//! server's time-out.

use rustix::process::Signal;

use crate::world::{BENCH, Call, SERVE, World, assert_mentions, step};

/// Scripted values, beside a server that forks this kind of worker.
fn run_with_worker<'w>(world: &'w World, worker: &str) -> Call<'w> {
    let run = world.run_on_list(&step(2, 1)).flag("--serve", SERVE);
    run.flag("--server-args", &format!("--set worker={worker}"))
        .flag("--teardown", r#"echo "$PB_PORT" >>"$WORLD/torn-down""#)
}

#[test]
fn ctrl_c_and_sigterm_end_every_process() {
    for (signal, worker) in [
        (Signal::INT, "plain"),
        (Signal::INT, "ignores_term"),
        (Signal::TERM, "leaves_group"),
    ] {
        let world = World::new();
        let running = world.hold_trial(1, &run_with_worker(&world, worker));
        assert_eq!(
            [world.living("servers").len(), world.living("workers").len()],
            [1, 1]
        );
        running.stop_with(signal).exits(130);
        world.assert_ended(&["servers", "workers", "held"]);
        assert_eq!(world.lines("torn-down").len(), 1);
    }
}

#[test]
fn ctrl_c_ends_a_server_that_is_loading_or_hung_and_is_no_fault_of_the_version() {
    for fault in ["never_ready", "hang_mid_stream"] {
        let world = World::new();
        let run = world
            .perfbisect("run --versions old,new")
            .flag("--serve", SERVE);
        let mut running = run
            .flag(
                "--server-args",
                &format!("--set worker=leaves_group --set fault={fault}"),
            )
            .start();
        running.wait_until(|| !world.lines("workers").is_empty());
        // Any moment must do. This one is most likely in the middle of the fault.
        std::thread::sleep(std::time::Duration::from_millis(500));
        running.stop_with(Signal::INT).exits(130);
        world.assert_ended(&["servers", "workers"]);
        assert_eq!(
            world.perfbisect("status").json().document()["cost"]["trials"],
            0
        );
    }
}

#[test]
fn after_sigkill_the_next_run_ends_the_server_and_its_workers() {
    for worker in ["plain", "leaves_group"] {
        let world = World::new();
        world
            .hold_trial(1, &run_with_worker(&world, worker))
            .stop_with(Signal::KILL);
        assert_eq!(
            world.living("workers").len(),
            1,
            "nothing is left to clean up"
        );

        let next = world.run_on_list(&step(4, 2)).json();
        assert_mentions(&next.stderr, &["a killed run had left behind"]);
        next.blames(&["v2"]);
        world.assert_ended(&["servers", "workers", "held"]);
        assert_eq!(world.lines("torn-down").len(), 1);
    }
}

#[test]
fn after_sigkill_clean_ends_them_too() {
    let world = World::new();
    world
        .hold_trial(1, &run_with_worker(&world, "leaves_group"))
        .stop_with(Signal::KILL);
    world
        .perfbisect("clean")
        .text()
        .exits(0)
        .prints(&["a killed run had left behind"]);
    world.assert_ended(&["servers", "workers", "held"]);
}

#[test]
fn a_build_or_bench_that_times_out_is_ended_with_its_children() {
    let slow = r#"sleep 120 & echo $! >>"$WORLD/children"; wait"#;
    for flag in ["--build", "--bench"] {
        let world = World::new();
        let run = world
            .perfbisect("run --versions old,new")
            .flag("--bench", BENCH)
            .flag(flag, slow);
        let report = run
            .flag(&format!("{flag}-timeout"), "1s")
            .json()
            .concludes("inconclusive");
        assert_mentions(&report["reason"], &["1 s"]);
        world.assert_ended(&["children"]);
    }
}

#[test]
fn what_a_successful_bench_leaves_running_is_ended() {
    let world = World::new();
    let run = world.run_on_list(&step(2, 1));
    world.script(
        "v1",
        r#"sleep 120 & echo $! >>"$WORLD/children"; echo tpot=15"#,
    );
    run.json().blames(&["v1"]);
    world.assert_ended(&["children"]);
}
