use super::*;

#[test]
fn every_layout_gives_the_same_prompt() {
    let layouts = [
        r#"{"prompt": "Hi"}"#,
        r#""Hi""#,
        "\r\n{\"Prompt\": \"Hi\", \"max_tokens\": null}\r\n\r\n",
        r#"{"instruction": "Hi", "input": ""}"#,
        r#"{"conversations": [{"from": " Human ", "value": "Hi"}]}"#,
        r#"{"Messages": [{"Role": "user", "Content": "Hi"}]}"#,
        r#"{"body": {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "No"}]}}"#,
        r#"[{"conversations": []}, {"conversations": [{"from": "gpt", "value": "No"}, {"from": "human", "value": "Hi"}]}]"#,
    ];
    for text in layouts {
        let file = PromptFile::parse(text).unwrap();
        assert_eq!(
            (file.0.len(), file.prompt(7, false)),
            (1, json!("Hi")),
            "{text}"
        );
    }
}

#[test]
fn the_digest_follows_the_prompts_and_not_their_encoding() {
    let folder = tempfile::tempdir().unwrap();
    let digest = |bytes: &[u8]| {
        let path = folder.path().join("prompts.jsonl");
        std::fs::write(&path, bytes).unwrap();
        PromptFile::read(&path).unwrap().digest()
    };
    let clean = digest("{\"prompt\":\"é\",\"output_tokens\":8}\n".as_bytes());
    let saved = "\u{feff}{ \"output_tokens\": 8.0, \"prompt\": \"é\" }\r\n";
    assert_eq!(digest(saved.as_bytes()), clean);
    assert_eq!(
        digest(
            &saved
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        ),
        clean
    );
    assert_eq!(
        digest(br#"{"messages": [{"role": "user", "content": "a"}]}"#),
        digest(br#"{"messages": [{"content": "a", "role": "user"}]}"#)
    );
    assert_ne!(
        digest("{\"prompt\":\"é\",\"output_tokens\":9}".as_bytes()),
        clean
    );
}

#[test]
fn a_mistake_names_its_place() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        ("", "holds no prompt"),
        ("{\"prompt\": \"a\"}\nplain text", "line 2"),
        (
            "{\"prompt\": \"a\"}\n{\"promt\": \"b\"}",
            "record 2: it has no `prompt`",
        ),
        ("{\"prompt\": \"a\", \"max_tokens\": -1}", "no whole number"),
        (
            r#"{"conversations": [{"from": "customer", "value": "Hi"}]}"#,
            "record 1: its speaker \"customer\" is unknown",
        ),
        (&deep, "recursion limit"),
    ];
    for (text, expected) in cases {
        let message = PromptFile::parse(text).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
