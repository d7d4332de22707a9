//! Text inside data is no result, and data inside a log hides none.

use serde_json::json;

use super::*;

const PASTED: &str = "Before:\nOutput token throughput (tok/s): 640.50\nMean TTFT (ms): 12.25\n";

#[test]
fn no_result_comes_from_the_text_inside_a_document() {
    let string = json!(PASTED).to_string();
    let indented = PASTED.replace('\n', "\n    ");
    let saved = r#"{"completed": 2, "median_tpot_ms": 8.5}"#;
    for text in [
        format!("{{\"body\": {string}}}"),
        format!("{{\"log\": {string}}}\n{{\"log\": {string}}}\n{{\"log\": \"cut"),
        format!("[{string}]"),
        string.clone(),
        json!({ "body": saved }).to_string(),
        format!("// made by CI\nwindow.DATA = {{\n  \"note\": {string}\n}};\n"),
        format!("export const runs = [{{note: `{PASTED}`}}];\nstart(runs);"),
        format!("{{'note': {}}}", string.replace('"', "'")),
        format!("{{\"cells\": [{{\"text\": [\n\"tpot=3\\n\",\n{string}\n]}}]}}"),
        format!("name: nightly\nnotes: |\n    {indented}"),
        format!("- id: 1\n  notes: >-\n    {saved}\n"),
        format!("notes: '{indented}'\n"),
        format!("notes: {string}\n"),
        "# Mean TTFT (ms): 12.25\nmodel: small\n".to_owned(),
        format!("<?xml version=\"1.0\"?>\n<suite><out><![CDATA[\n{PASTED}{saved}]]></out>"),
        format!("<html lang=\"en\">\n<body><pre>\n{PASTED}</pre></body></html>"),
        format!("<report>\n{PASTED}</report>\n"),
        format!("notes = \"\"\"\n{PASTED}\"\"\"\n"),
        format!("--- # nightly\n$schema: x\nnotes (old): |\n    {indented}"),
        format!("import x from 'y';\nshow(`\n{PASTED}{saved}`);\n"),
        format!("(function() {{ show(`\n{PASTED}`) }})();\n"),
        format!("import os\nNOTES = '''\n{PASTED}'''\n"),
        format!("[run]\nnotes = \"\"\"\n{PASTED}"),
        format!("[run]\nnotes =\n    {indented}"),
        format!("INSERT INTO commits VALUES ('\n{PASTED}');\n"),
        "[format]\nwidth = 100\n".to_owned(),
        format!("commit,message\nabc,\"{PASTED}\"\n"),
        "commit\tmessage\nabc\tOutput token throughput (tok/s): 640.50\n".to_owned(),
        format!("fetched 1 entry\n{{\"message\": {string}}}\ndone\n"),
    ] {
        assert!(read(&text).is_err(), "{text}\n{:?}", read(&text));
    }
    assert!(refusal("a: |\n  b\n").contains("a YAML document"));
}

#[test]
fn a_document_s_own_values_are_read_without_its_text() {
    let string = json!(PASTED);
    for text in [
        format!("commit,message,tpot_ms\nabc,\"{PASTED}\",5\n"),
        format!("commit,message,tpot_ms\nabc,\"{PASTED}\",5\nsaved\n"),
        format!("{{\"median_tpot_ms\": 5}}\n{{\"message\": {string}}}\n"),
        format!("start\n{{\"median_tpot_ms\": 5}}\n{{\"message\": {string}}}\n"),
    ] {
        assert_eq!(metrics(&one(&text)), "tpot.median=5", "{text}");
    }
    assert_eq!(
        metrics(&one(&format!("commit,message,size\nabc,\"{PASTED}\",5\n"))),
        "size=5"
    );
}

#[test]
fn an_extension_tells_a_document_from_a_log() {
    let text = format!("an odd line\n{PASTED}");
    for extension in ["js", "YAML", "toml", "ini", "sql", "py", "html", "ipynb"] {
        assert!(crate::read_file(&text, extension).is_err(), "{extension}");
    }
    for (text, extension) in [
        (text.as_str(), "log"),
        (&text, "json"),
        ("tpot = 5\n", "toml"),
        ("Median TPOT: 5 ms\nMedian TTFT: 7 ms\n", "yaml"),
        ("show({\"median_tpot_ms\": 5}, `done`);\n", "js"),
    ] {
        assert!(crate::read_file(text, extension).is_ok(), "{text}");
    }
}

#[test]
fn a_log_is_read_beside_its_data() {
    for line in [
        r#"{"level": "info", "message": "Mean TTFT (ms): 99.00"}"#,
        "{'loss': 1}",
        "[INFO] it's up",
        "args = [\"--fast\"]",
        "<frozen importlib._bootstrap>:241: Warning",
        "<details><summary>log</summary>",
        "model: \"small\"",
        "Loading,please wait",
    ] {
        for text in [
            format!("{line}\n{PASTED}"),
            format!("{line}\n{PASTED}{line}\n"),
        ] {
            assert_eq!(
                metrics(&one(&text)),
                "throughput=640.5 ttft.mean=12.25",
                "{text}"
            );
        }
        assert_eq!(metrics(&one(&format!("{line}\ntpot=3\n"))), "tpot.median=3");
    }
    let list = "Model: \"small\"\nMedian TPOT: 5 ms\nMedian TTFT: 7 ms\n";
    assert_eq!(metrics(&one(list)), "tpot.median=5 ttft.median=7");
}
