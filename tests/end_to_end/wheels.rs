//! The vLLM preset with real wheels and real uv, from a local index in vLLM's two layouts. The
//! wheels hold a stand-in for the engine.

use std::process::Command;

use serde_json::json;

use crate::world::{World, assert_mentions};

/// Writes a wheel whose command, named as it is, prints this TPOT.
pub fn write_wheel(world: &World, path: &str, package: &str, version: &str, tpot: u32) {
    let (folder, info) = (
        format!("unpacked/{path}"),
        format!("{package}-{version}.dist-info"),
    );
    for (name, text) in [
        (
            format!("{package}/__init__.py"),
            format!("def main():\n    print('tpot={tpot}')\n"),
        ),
        (
            format!("{info}/METADATA"),
            format!("Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"),
        ),
        (
            format!("{info}/WHEEL"),
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned(),
        ),
        (
            format!("{info}/entry_points.txt"),
            format!("[console_scripts]\n{package} = {package}:main\n"),
        ),
        (format!("{info}/RECORD"), String::new()),
    ] {
        world.write(&format!("{folder}/{name}"), text);
    }
    world.write(path, "");
    let zipped = Command::new("python3")
        .args(["-m", "zipfile", "-c"])
        .arg(world.path(path))
        .args([package, &info])
        .current_dir(world.path(&folder))
        .status();
    assert!(zipped.unwrap().success());
}

#[test]
#[ignore = "needs uv and Python"]
fn wheels_are_searched_round_gaps_a_damaged_one_and_an_impostor() {
    let world = World::new();
    let repo = world.repo();
    let mut hashes = vec![repo.commit("Start", &[("vllm/engine/arg_utils.py", "")])];
    hashes.extend(repo.harmless("vllm/change.py", 15));
    let (culprit, missing, damaged, impostor) = (10, [2, 3, 9, 13], 8, 7);
    for (at, hash) in hashes
        .iter()
        .enumerate()
        .filter(|(at, _)| !missing.contains(at))
    {
        // The impostor is the bad end's wheel, so that trusting it would blame an innocent.
        let built_from = if at == impostor { 15 } else { at };
        let (version, tpot) = (
            format!("0.1.dev{built_from}+g{}", &hashes[built_from][..9]),
            if built_from < culprit { 10 } else { 15 },
        );
        let name = format!("vllm-{version}-py3-none-any.whl");
        if at < 5 {
            write_wheel(
                &world,
                &format!(
                    "index/{hash}/vllm-1.0.0.dev-cp38-abi3-manylinux1_{}.whl",
                    std::env::consts::ARCH
                ),
                "vllm",
                &version,
                tpot,
            );
            continue;
        }
        write_wheel(
            &world,
            &format!("index/{hash}/{name}"),
            "vllm",
            &version,
            tpot,
        );
        let listing = json!([{"package_name": "vllm", "platform_tag": "any", "filename": name, "path": format!("../../{}", name.replace('+', "%2B"))}]);
        world.write(
            &format!("index/{hash}/cu129/vllm/metadata.json"),
            listing.to_string(),
        );
        if at == damaged {
            world.write(&format!("index/{hash}/{name}"), "not a zip file");
        }
    }
    world.write(
        "perfbisect.toml",
        format!("presets.vllm.wheel.index = '{}'", world.serve_index()),
    );
    let run = world
        .perfbisect(
            "run --repo engine --bad main --from wheel --variant cu129 --bench 'vllm bench'",
        )
        .flag("--good", &hashes[0]);

    run.args("--dry-run").json().exits(0);
    assert!(
        world
            .lines("requests")
            .iter()
            .all(|request| request.starts_with("HEAD") || request.ends_with("metadata.json"))
    );
    let report = run.json().blames(&hashes[impostor..=culprit]);
    let untestable: Vec<_> = report["untestable"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["version"])
        .collect();
    assert_eq!(
        untestable,
        [&json!(hashes[impostor]), &json!(hashes[damaged])]
    );
    assert_mentions(&report["untestable"][0]["reason"], &["wrong version"]);
    assert!(
        report["unavailable"]
            .as_array()
            .unwrap()
            .contains(&json!(hashes[9]))
    );
    assert_mentions(
        &report["warnings"],
        &["not obtained the same way", "default CUDA of its day"],
    );
}
