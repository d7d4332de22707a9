//! What users see, pinned whole in `tests/snapshots/`. Everything here goes through the binary.

mod help;
mod keys;
mod redaction;
mod results;
mod runs;
mod sides;
mod stored;

use rusqlite::Connection;

use crate::world::{Outcome, World};

/// Nothing is inherited, since a variable can be a condition of a trial or set the width of the help.
const BARE: &str = r#"exec env -i PATH="$PATH" WORLD="$WORLD" HOME="$WORLD" PERFBISECT_HOME="$PERFBISECT_HOME" \
    CUDA_VISIBLE_DEVICES= COLUMNS=100 perfbisect "$@""#;

/// The commands of one test and what they printed, which together are its snapshot.
struct Transcript {
    world: World,
    text: String,
}

impl Transcript {
    fn new() -> Self {
        Self {
            world: World::new(),
            text: String::new(),
        }
    }

    /// Offers `--bench measure`, which gives a TPOT of 100 ms until the shell text `rules` changes `t`.
    /// Its noise is the same in every run of the test.
    fn measuring(rules: &str) -> Self {
        let transcript = Self::new();
        let script = format!(
            r#"echo >>"$WORLD/turns"; turn=$(wc -l <"$WORLD/turns"); t=100
{rules}
echo "tpot=$t.$((turn * 7 % 9))"; echo "ttft=$((300 + turn * 5 % 3))""#
        );
        transcript.world.program("measure", &script);
        transcript
    }

    fn with_the_store(dump: &str) -> Self {
        let transcript = Self::new();
        std::fs::create_dir(transcript.world.path("home")).unwrap();
        transcript.store().execute_batch(dump).unwrap();
        transcript
    }

    fn store(&self) -> Connection {
        Connection::open(self.world.path("home/store.sqlite")).unwrap()
    }

    /// Runs a command that the snapshot leaves out.
    fn quietly(&self, line: &str) -> Outcome {
        self.world.shell(BARE).args("sh").args(line).text()
    }

    /// Runs a command, and keeps its stderr, its stdout and its exit code.
    fn show(&mut self, line: &str) -> &mut Self {
        let outcome = self.quietly(line);
        let stdout = match line.ends_with("--format json") {
            true => redaction::json(outcome.document()),
            false => outcome.stdout,
        };
        let stderr: String = (outcome.stderr.lines())
            .map(|line| format!("2> {line}\n"))
            .collect();
        let code = outcome.code.unwrap();
        self.text += &format!("$ perfbisect {line}\n{stderr}{stdout}[exit {code}]\n\n");
        self
    }

    /// For a command that says the same each time.
    fn in_every_format(&mut self, line: &str) -> &mut Self {
        self.show(line).in_other_formats(line)
    }

    /// For a command that measures: `report` gives its other formats.
    fn with_its_report(&mut self, line: &str) -> &mut Self {
        self.show(line).in_other_formats("report")
    }

    fn in_other_formats(&mut self, line: &str) -> &mut Self {
        self.show(&format!("{line} --format markdown"))
            .show(&format!("{line} --format json"))
    }

    #[track_caller]
    fn matches(&self, name: &str) {
        let text = redaction::text(&self.text, &self.world.path(""));
        insta::with_settings!({
            snapshot_path => "../../snapshots",
            prepend_module_to_snapshot => false,
            omit_expression => true,
        }, { insta::assert_snapshot!(name, text) });
    }
}
