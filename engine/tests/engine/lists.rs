use engine::History;

use crate::world::World;

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let path = World::new();
    let path = path.root.join("versions");
    let marked = "\u{feff}# title\r\n\r\n a \r\n../b c\r\nd #1\r\n";
    for text in [
        Vec::from("a\n../b c\nd #1"),
        marked.into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "a\r../b c\rd #1\r".into(),
    ] {
        std::fs::write(&path, text).unwrap();
        let history = History::list_file(&path).unwrap();
        let (first, last) = history.default_ends().unwrap();
        let ids: Vec<_> = history
            .range(&first, &last)
            .unwrap()
            .versions
            .into_iter()
            .map(|v| v.id)
            .collect();
        assert_eq!(ids, ["a", "../b c", "d #1"]);
        assert!(
            history
                .range(&last, &first)
                .unwrap_err()
                .message
                .contains("swapped")
        );
    }
    std::fs::write(&path, b"a\0\n\0b\0").unwrap();
    assert!(
        History::list_file(&path)
            .err()
            .unwrap()
            .message
            .contains("UTF-8")
    );
}

#[test]
fn a_bad_list_names_its_fault() {
    let long = "x".repeat(1001);
    for (items, word) in [
        (["a", " a"], "twice"),
        (["", " "], "empty"),
        (["API_KEY=first", "API_KEY=second"], "only in a secret"),
        (["a", &long], "longer"),
        (["a", "b\tc"], "tab"),
    ] {
        assert!(
            History::list(items).err().unwrap().message.contains(word),
            "{word}"
        );
    }
}
