//! Reports that are derived from stores which earlier builds wrote.

use super::Transcript;

fn released() -> Transcript {
    Transcript::with_the_store(include_str!("../../fixtures/store-format-3.sql"))
}

#[test]
fn each_run_of_the_released_store() {
    for kind in ["run", "compare", "check", "explain", "verify"] {
        let mut transcript = released();
        let select = "SELECT id FROM runs WHERE kind = ?1";
        let id: String = (transcript
            .store()
            .query_row(select, [kind], |row| row.get(0)))
        .unwrap();
        transcript
            .in_every_format(&format!("report {id}"))
            .matches(&format!("released_{kind}"));
    }
}

#[test]
fn the_lists_of_the_released_store() {
    released()
        .in_every_format("status")
        .in_every_format("baseline list")
        .in_every_format("baseline show main")
        .show("history")
        .matches("released_lists");
}

/// It has several workloads, a shrunk quick suite, thin percentiles and replies that changed.
#[test]
fn a_run_on_real_llama_cpp() {
    let mut transcript =
        Transcript::with_the_store(include_str!("../../fixtures/store-llama-cpp.sql"));
    transcript.in_every_format("report").matches("llama_cpp");
    let html = transcript.quietly("report --format html");
    html.prints(&["<h3>Notes</h3>", "The quick suite was shrunk"]);
}
