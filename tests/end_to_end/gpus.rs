//! GPU care, against a fake NVML library. No real GPU is involved.

use std::process::Command;

use crate::world::{BENCH, Call, World, assert_mentions, step};

fn on_gpu_1<'w>(world: &World, call: &Call<'w>) -> Call<'w> {
    world.write("nvml.c", include_str!("fake_nvml.c"));
    let compiled = Command::new("cc")
        .args(["-shared", "-fPIC", "-o", "libnvidia-ml.so.1", "nvml.c"])
        .current_dir(world.path(""))
        .status();
    assert!(compiled.unwrap().success());
    let folder = world.path("").display().to_string();
    call.env("LD_LIBRARY_PATH", &folder)
        .env("TMPDIR", &folder)
        .env("CUDA_VISIBLE_DEVICES", "1")
}

#[test]
fn the_visible_device_is_recorded_and_an_engine_that_leaves_it_idle_is_suspected() {
    let world = World::new();
    let run = on_gpu_1(&world, &world.run_on_list(&step(2, 1)));
    let report = run.json().blames(&["v1"]);
    let devices = report["host"]["devices"].as_array().unwrap();
    assert!(
        devices.len() == 1 && devices[0]["uuid"] == "GPU-fake-1" && devices[0]["driver"] == "570.1",
        "{report:#}"
    );
    assert_mentions(&report["warnings"], &["fallen back to the CPU"]);
    run.args("--variant cu130")
        .json()
        .fails(2, "usage", &["CUDA 12.8", "cu130"], &["--variant"]);
}

#[test]
fn a_trial_waits_until_the_last_one_s_memory_is_free() {
    let world = World::new();
    let bench = r#"cat "$WORLD/gpu-used" >>"$WORLD/seen"; echo 9000 >"$WORLD/gpu-used"; sleep 1; echo tpot=1; touch "$WORLD/ended""#;
    world.write("gpu-used", "0\n");
    let mut running = on_gpu_1(
        &world,
        &world
            .perfbisect("bench --concurrency 1,2")
            .flag("--bench", bench),
    )
    .as_json()
    .start();
    for trial in 1..=2 {
        running.wait_until(|| world.path("ended").exists());
        world.remove("ended");
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert_eq!(world.lines("seen").len(), trial);
        world.write("gpu-used", "0\n");
    }
    let report = running.finish().exits(0).document();
    assert_eq!(world.lines("seen"), ["0", "0"]);
    assert!(
        !report["warnings"].to_string().contains("fallen back"),
        "{report:#}"
    );
}

#[test]
fn two_runs_never_share_a_device() {
    let world = World::new();
    let run = on_gpu_1(&world, &world.run_on_list(&step(2, 1)));
    let first = world.hold_trial(1, &run);
    let other = run.flag("--bench", &format!("true; {BENCH}"));
    other.json().fails(
        4,
        "machine",
        &["another run is measuring on GPU 1"],
        &["CUDA_VISIBLE_DEVICES"],
    );
    other
        .env("CUDA_VISIBLE_DEVICES", "0")
        .json()
        .blames(&["v1"]);
    world.release_trial(1);
    first.finish().exits(0);
}

#[test]
fn workers_get_a_device_each() {
    let world = World::new();
    let bench = format!(r#"echo "$PB_WORKER $CUDA_VISIBLE_DEVICES" >>"$WORLD/seen"; {BENCH}"#);
    let run = on_gpu_1(&world, &world.run_on_list(&step(6, 3))).flag("--bench", &bench);
    run.args("--jobs 2")
        .json()
        .fails(2, "usage", &["--jobs 2"], &["CUDA_VISIBLE_DEVICES"]);

    let both = run.args("--jobs 2 --env CUDA_VISIBLE_DEVICES=1,0");
    let mut running = world.hold_trial(1, &both.as_json());
    running.wait_until(|| world.lines("seen").len() > 1);
    world.release_trial(1);
    let report = running.finish().blames(&["v3"]);
    assert_eq!(report["host"]["devices"].as_array().unwrap().len(), 1);
    let mut seen = world.lines("seen");
    seen.sort();
    seen.dedup();
    assert_eq!(seen, ["0 1", "1 0"]);
}
