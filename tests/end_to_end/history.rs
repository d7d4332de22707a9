//! `import` and `history`.

use serde_json::{Value, json};

use crate::world::{BENCH, SMALL_LOAD, World, assert_mentions, step};

/// A line of `vllm bench serve --append-result`.
fn served(model: &str, tpot: f64, completed: u32) -> String {
    let result = json!({
        "backend": "vllm", "model_id": model, "max_concurrency": 8, "completed": completed, "failed": 0,
        "output_throughput": 8000.0 / tpot, "median_tpot_ms": tpot,
    });
    format!("{result}\n")
}

/// Twelve versions, of which the seventh is 20% slower.
fn table(name: impl Fn(usize) -> String) -> Vec<String> {
    let tpot = |at: usize| if at < 6 { 10.0 } else { 12.0 } + [0.0, 0.03, -0.02][at % 3];
    (0..12)
        .map(|at| format!("{},8,128,{}\n", name(at), tpot(at)))
        .collect()
}

fn write_table(world: &World, name: &str, rows: &[String]) {
    world.write(
        name,
        format!(
            "version,concurrency,input_len,tpot.median\n{}",
            rows.concat()
        ),
    );
}

fn shuffled(rows: &[String]) -> Vec<String> {
    (0..12).map(|at| rows[at * 5 % 12].clone()).collect()
}

#[track_caller]
fn answer(world: &World, line: &str) -> Value {
    world.perfbisect(line).json().exits(0).document()
}

#[track_caller]
fn only_change(report: &Value) -> &Value {
    let [series] = &report["series"].as_array().unwrap()[..] else {
        panic!("{report:#}")
    };
    let [change] = &series["changes"].as_array().unwrap()[..] else {
        panic!("{report:#}")
    };
    change
}

#[test]
fn a_result_is_added_once_whatever_its_file_is_called() {
    let world = World::new();
    let twice = served("m", 10.0, 8).repeat(2);
    world.write("a.jsonl", &twice);
    world.write(
        "copies/b.jsonl",
        format!("\u{feff}{}", twice.replace('\n', "\r\n")),
    );
    let first = answer(&world, "import a.jsonl");
    assert_eq!(
        (
            &first["added"],
            &first["results"][1]["metrics"]["tpot.median"]
        ),
        (&json!(2), &json!(10.0))
    );
    assert_eq!(answer(&world, "import a.jsonl copies")["added"], 0);
    world.write("a.jsonl", twice + &served("m", 11.0, 8));
    assert_eq!(answer(&world, "import a.jsonl")["added"], 1);
    assert_eq!(answer(&world, "history")["results"], 3);

    assert_eq!(
        answer(&world, "clean --imports a.jsonl --dry-run")["imports"],
        3
    );
    world.perfbisect("clean --imports other.json").json().fails(
        2,
        "usage",
        &["other.json"],
        &["path"],
    );
    assert_eq!(answer(&world, "clean --imports")["imports"], 3);
    assert_eq!(answer(&world, "history")["series"], json!([]));
}

#[test]
fn a_version_can_be_stated_later_and_equal_values_may_have_two() {
    let world = World::new();
    world.write("a.json", served("m", 10.0, 8));
    for (flags, added) in [
        ("", 1),
        ("--version v1 --date 2026-03-01", 0),
        ("--version v2", 1),
        ("", 0),
    ] {
        assert_eq!(
            answer(&world, &format!("import a.json {flags}"))["added"],
            added,
            "{flags}"
        );
    }
    assert_eq!(
        answer(&world, "history --metric tpot")["series"][0]["points"],
        json!([
            {"version": "v1", "date": "2026-03-01T00:00:00Z", "value": 10.0},
            {"version": "v2", "date": null, "value": 10.0},
        ])
    );
}

#[test]
fn one_bad_file_stores_nothing_and_an_empty_run_enters_no_series() {
    let world = World::new();
    world.write("good.json", served("m", 10.0, 8));
    world.write("cut.json", &served("m", 10.0, 8)[..60]);
    world
        .perfbisect("import good.json cut.json")
        .json()
        .fails(2, "usage", &["cut.json"], &[]);
    assert_eq!(answer(&world, "history")["results"], 0);

    world.write("empty.jsonl", served("m", 10.0, 8) + &served("m", 99.0, 0));
    assert_mentions(
        &answer(&world, "import empty.jsonl")["warnings"],
        &["result #2", "no request completed"],
    );
    let report = answer(&world, "history");
    assert_eq!(report["results"], 1);
    assert_mentions(&report["failed"], &["no request completed"]);
}

#[test]
fn a_step_is_found_in_commit_order_and_its_command_finds_the_commit() {
    let world = World::new();
    let hashes = world.repository(&step(23, 11), &[]);
    write_table(
        &world,
        "all.csv",
        &shuffled(&table(|at| hashes[2 * at][..9].to_owned())),
    );
    let report = answer(&world, "history all.csv --repo engine");
    let change = only_change(&report);
    assert_eq!(report["series"][0]["order"], "commit");
    assert_eq!(
        [&change["before"], &change["after"], &change["verdict"]],
        [&hashes[10][..9], &hashes[12][..9], "regressed"]
    );
    assert!((change["change"]["estimate"].as_f64().unwrap() - 0.2).abs() < 0.005);
    assert_eq!(answer(&world, "history")["results"], 0);

    let command = change["command"].as_str().unwrap();
    assert_mentions(
        command,
        &["--metric tpot.median", "--concurrency 8 --input-len 128"],
    );
    let narrow = world.perfbisect(command.strip_prefix("perfbisect ").unwrap());
    narrow.flag("--bench", BENCH).json().blames(&[&hashes[11]]);
    world
        .perfbisect("history all.csv --repo engine")
        .text()
        .prints(&["1 for the worse", "in commit order", "▲", command]);
    assert_eq!(
        answer(&world, "history all.csv --repo engine --min-effect 40%")["series"][0]["changes"],
        json!([])
    );
}

#[test]
fn a_list_or_else_dates_set_the_order() {
    let world = World::new();
    write_table(&world, "all.csv", &shuffled(&table(|at| format!("n{at}"))));
    let list: Vec<String> = (0..12).map(|at| format!("n{at}")).collect();
    let listed = answer(
        &world,
        &format!("history all.csv --versions {}", list.join(",")),
    );
    assert_eq!(only_change(&listed)["after"], "n6");
    assert_eq!(
        answer(&world, "history all.csv")["series"][0]["order"],
        "import"
    );

    let rows = shuffled(&table(|at| format!("n{at},2026-03-{:02}", at + 1)));
    world.write(
        "dated.csv",
        format!("version,date,concurrency,input_len,size\n{}", rows.concat()),
    );
    let dated = answer(&world, "history dated.csv");
    assert_eq!(
        [
            &dated["series"][0]["order"],
            &only_change(&dated)["verdict"]
        ],
        ["date", "changed"]
    );
    let directed = answer(&world, "history dated.csv --metric size:higher");
    assert_eq!(only_change(&directed)["verdict"], "improved");
    assert_mentions(
        &only_change(&directed)["command"],
        &["size:higher --find improvement"],
    );
    world
        .perfbisect("history dated.csv --metric sise")
        .json()
        .fails(2, "usage", &["sise"], &["`size`"]);
    world
        .perfbisect("history dated.csv --concurrency 9")
        .json()
        .fails(2, "usage", &["workload"], &["concurrency 8"]);
}

#[test]
fn other_settings_make_another_series_even_through_csv() {
    let world = World::new();
    world.write(
        "two.jsonl",
        served("small", 10.0, 8).repeat(5) + &served("large", 30.0, 8).repeat(5),
    );
    answer(&world, "history two.jsonl --csv out.csv");
    for file in ["two.jsonl", "out.csv"] {
        let report = answer(&world, &format!("history {file} --metric tpot"));
        let series = report["series"].as_array().unwrap();
        assert!(
            series.len() == 2 && series.iter().all(|one| one["changes"] == json!([])),
            "{report:#}"
        );
        world
            .perfbisect(&format!("history {file}"))
            .text()
            .prints(&["model=small", "model=large"]);
    }
    world
        .perfbisect("history out.csv --csv out.csv")
        .json()
        .fails(2, "usage", &["write over"], &["another file"]);
}

#[test]
fn exported_text_is_no_formula_and_reads_back() {
    let world = World::new();
    world.write("a.json", served("m", 10.0, 8));
    let version = "=SUM(1,2)";
    world
        .perfbisect("import a.json --date 2026-03-01")
        .flag("--version", version)
        .text()
        .exits(0);
    let csv = world.perfbisect("history --csv -").text().exits(0).stdout;
    assert_eq!(
        csv,
        "version,date,workload,concurrency,input_len,output_len,spec,throughput,tpot.median\n\
         \"'=SUM(1,2)\",2026-03-01T00:00:00Z,,8,,,,800,10\n"
    );
    world.write("out.csv", csv);
    let points = |line| answer(&world, line)["series"][1]["points"].clone();
    assert_eq!(points("history out.csv"), points("history"));
    assert_eq!(points("history")[0]["version"], version);
}

#[test]
fn a_run_s_trials_stand_in_its_order_and_keep_its_flags() {
    let world = World::new();
    world.program("measure", BENCH);
    let run = world.run_on_list(&step(16, 9)).flag("--bench", "measure");
    run.json().blames(&["v9"]);
    let report = answer(&world, "history");
    let change = only_change(&report);
    assert_eq!(
        [
            &report["series"][0]["order"],
            &change["before"],
            &change["after"]
        ],
        ["list", "v8", "v9"]
    );
    let command = change["command"]
        .as_str()
        .unwrap()
        .strip_prefix("perfbisect ")
        .unwrap();
    world.perfbisect(command).json().blames(&["v9"]);
}

#[test]
fn markdown_leads_with_the_change_for_the_worse_and_its_command() {
    let world = World::new();
    let row = |at: usize| format!("v{at},8,128,{}\n", [10, 12, 6][at / 6]);
    write_table(&world, "nightly.csv", &(0..18).map(row).collect::<Vec<_>>());
    let markdown = world
        .perfbisect("history nightly.csv --format markdown")
        .text()
        .exits(0)
        .stdout;
    let (open, folded) = markdown.split_once("<details>").unwrap();
    assert_mentions(
        open.lines().nth(2).unwrap(),
        &["tpot.median +20.0%", "between v5 and v6"],
    );
    assert_mentions(open, &["--good v5 --bad v6"]);
    assert!(
        !open.contains("v12") && folded.contains("--good v11 --bad v12"),
        "{markdown}"
    );
}

fn headline(world: &World, line: &str) -> String {
    let text = world.perfbisect(line).text().exits(0).stdout;
    text.lines().next().unwrap().to_owned()
}

#[test]
fn the_first_nights_of_a_drop_lead_the_report() {
    let world = World::new();
    for nights in [1, 2] {
        let row = |at: usize| format!("v{at},8,128,{}\n", if at < 9 { 10 } else { 20 });
        write_table(
            &world,
            "all.csv",
            &(0..9 + nights).map(row).collect::<Vec<_>>(),
        );
        let headline = headline(&world, "history all.csv");
        assert!(
            headline.starts_with("Not yet confirmed: tpot.median +100"),
            "{headline}"
        );
        let series = &answer(&world, "history all.csv")["series"][0];
        assert_eq!(series["changes"], json!([]));
        assert_mentions(&series["unconfirmed"], &["regressed", "--good v8 --bad v9"]);
    }
}

#[test]
fn nights_that_failed_are_shown_and_the_newest_lead() {
    let world = World::new();
    let cell = |at: usize| match at {
        3 => "",
        9 => "crashed",
        _ => "10",
    };
    let row = |at: usize| format!("v{at},8,128,{}\n", cell(at));
    write_table(&world, "all.csv", &(0..10).map(row).collect::<Vec<_>>());
    answer(&world, "history all.csv --csv out.csv");
    for line in ["history all.csv --metric tpot", "history out.csv"] {
        assert!(headline(&world, line).starts_with("The latest run failed"));
        world.perfbisect(line).text().prints(&["v3", "v9"]);
        let failed = &answer(&world, line)["failed"];
        assert_eq!(
            json!([0, 1].map(|at| [&failed[at]["version"], &failed[at]["latest"]])),
            json!([["v3", false], ["v9", true]])
        );
    }
}

#[test]
fn a_unit_that_one_side_does_not_state_gives_no_verdict_even_through_an_export() {
    let world = World::new();
    let file = |heading: &str, value: f64| {
        let rows =
            [0.0, 0.002, -0.002, 0.001].map(|noise| format!("8,{}\n", value * (1.0 + noise)));
        format!("concurrency,{heading}\n{}", rows.concat())
    };
    world.write("ms.csv", file("median_tpot_ms", 20.0));
    world.write("before.csv", file("median_tpot", 0.020));
    world.write("after.csv", file("median_tpot", 0.025));
    world
        .perfbisect("compare before.csv after.csv")
        .json()
        .exits(1);
    world.write("own.json", answer(&world, "import after.csv").to_string());
    answer(&world, "history after.csv --csv own.csv");
    for after in ["after.csv", "own.json", "own.csv"] {
        let refused = world
            .perfbisect(&format!("compare ms.csv {after}"))
            .json()
            .exits(3);
        assert_mentions(refused.document(), &["state the unit"]);
    }
    answer(&world, "history ms.csv after.csv --csv both.csv");
    for files in ["ms.csv after.csv", "both.csv"] {
        let report = answer(&world, &format!("history {files}"));
        let series = report["series"].as_array().unwrap();
        assert!(series.len() == 2 && series.iter().all(|one| one["changes"] == json!([])));
    }
}

#[test]
fn a_file_s_image_and_path_stay_out_of_the_command() {
    let world = World::new();
    let rows = table(|at| format!("/theirs/model,theirs/image:v{at}")).concat();
    world.write(
        "all.csv",
        format!("model,image,concurrency,input_len,tpot_ms\n{rows}"),
    );
    let report = answer(&world, "history all.csv");
    let change = only_change(&report);
    assert_mentions(&change["command"], &["--good v5 --bad v6"]);
    assert!(!change["command"].to_string().contains("theirs"));
    assert_mentions(&change["left_out"], &["/theirs/model", "theirs/image"]);
}

#[test]
fn trials_say_whether_they_are_simulated_and_a_start_that_failed_is_listed() {
    let world = World::new();
    let bench = |version: &str| world.perfbisect(&format!("bench {version} --versions 4,5"));
    bench("4").flag("--bench", "echo tpot=4").json().exits(0);
    bench("5").flag("--bench", "exit 7").json();
    let report = answer(&world, "history");
    assert_eq!(report["simulated"], false);
    assert_mentions(&report["failed"], &["status 7"]);
    let simulated = bench("4").flag("--serve", "perfbisect sim serve --set tpot_ms=4");
    simulated.args(SMALL_LOAD).json().exits(0);
    assert!(headline(&world, "history").starts_with("[simulated]"));
}
