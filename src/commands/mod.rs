//! One file a command. Each takes its arguments and the session, and returns what it has to say.

pub mod baseline;
pub mod bench;
pub mod bot;
pub mod cancel;
pub mod check;
pub mod clean;
pub mod compare;
pub mod completions;
pub mod demo;
pub mod doctor;
pub mod explain;
pub mod history;
pub mod import;
pub mod init;
pub mod man;
pub mod mark;
pub mod operands;
pub mod presets;
pub mod report;
pub mod run;
pub mod status;
pub mod triage;
pub mod verify;
pub mod worker;
pub mod workloads;

use std::path::PathBuf;

use baselines::{Run, Store};

use crate::cli::config::Config;
use crate::cli::layers::{self, Refusal};
use crate::cli::{Cli, Command, carry};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::output_file::{check_writable, write_file};
use crate::progress::Progress;
use crate::report::{Output, words};

/// What every command may draw on.
pub struct Invocation {
    pub home: Option<PathBuf>,
    /// As given by `--config`.
    pub config_path: Option<PathBuf>,
    pub config: Config,
    /// The command line, program first.
    pub typed: Vec<String>,
    pub progress: Progress,
}

impl Invocation {
    pub fn open_home(&self) -> Result<Home> {
        Home::open(self.home.as_deref())
    }

    /// Another command, with those of this one's flags that it takes, but for `without`.
    pub fn line(&self, command: &str, own: &[&str], without: &[&str]) -> String {
        let line = carry::command_line(&self.typed, command, own, without);
        words::shell_line(secrets::mask_words(&line).iter().map(String::as_str))
    }

    /// Runs another command, with those of this one's flags that it takes.
    fn start(&self, command: &str, own: &[String]) -> Result<Output> {
        let typed = carry::command_line(&self.typed, command, own, &[]);
        match layers::parse(&typed.iter().map(Into::into).collect::<Vec<_>>()) {
            Ok((cli, config)) => dispatch(cli, config, typed),
            Err(Refusal::File(error)) => Err(error),
            Err(Refusal::Flags(refusal)) => Err(Error::usage(
                refusal.to_string(),
                format!("run `perfbisect {command}` yourself"),
            )),
        }
    }

    /// The command line that asks the same question again, without starting afresh.
    pub fn repeatable(&self) -> Vec<String> {
        let mut words = vec!["perfbisect".to_owned()];
        let mut typed = secrets::mask_words(&self.typed).into_iter().skip(1);
        while let Some(word) = typed.next() {
            match word.as_str() {
                "--format" => drop(typed.next()),
                "--fresh" => {}
                other if other.starts_with("--format=") => {}
                _ => words.push(word),
            }
        }
        words
    }
}

pub fn dispatch(cli: Cli, config: Config, typed: Vec<String>) -> Result<Output> {
    crate::bot::end_with_the_bot();
    crate::signals::outlive_the_file_size_limit();
    for (flag, values) in &config.flags {
        let given = values.iter().map(|value| format!("--{flag}={value}"));
        secrets::remember_words(&given.collect::<Vec<_>>());
    }
    refuse_masked_secrets(&cli.command, &typed)?;
    let invocation = Invocation {
        home: cli.home,
        config_path: cli.config,
        config,
        typed,
        progress: Progress::default(),
    };
    match cli.command {
        Command::Demo(args) => demo::run(&args, &invocation),
        Command::Init(args) => init::run(&args, &invocation),
        Command::Doctor(args) => doctor::run(&args, &invocation),
        Command::Run(args) => run::run(&args, &invocation),
        Command::Status(args) => status::run(&args, &invocation),
        Command::Report(args) => report::run(&args, &invocation),
        Command::Mark(args) => mark::run(&args, &invocation),
        Command::Cancel(args) => cancel::run(&args, &invocation),
        Command::Worker(args) => worker::run(&args, &invocation),
        Command::Clean(args) => clean::run(&args, &invocation),
        Command::Bench(args) => bench::run(&args, &invocation),
        Command::Compare(args) => compare::run(&args, &invocation),
        Command::Verify(args) => verify::run(&args, &invocation),
        Command::Triage(args) => triage::run(&args, &invocation),
        Command::Bot(args) => bot::run(&args, &invocation),
        Command::Import(args) => import::run(&args, &invocation),
        Command::Explain(args) => explain::run(&args, &invocation),
        Command::Baseline(args) => baseline::run(&args, &invocation),
        Command::Check(args) => check::run(&args, &invocation),
        Command::History(args) => history::run(&args, &invocation),
        Command::Workloads(args) => workloads::run(&args, &invocation),
        Command::Presets(args) => presets::run(&args, &invocation),
        Command::Completions(args) => Ok(completions::run(&args)),
        Command::Man => Ok(man::run()),
        Command::Sim(_) => unreachable!("main runs the simulated engine itself"),
    }
}

/// A command that was copied from a report would otherwise measure with `***` for its key.
fn refuse_masked_secrets(command: &Command, typed: &[String]) -> Result<()> {
    use Command::{Baseline, Bench, Check, Compare, Explain, Run, Verify};
    let measures = matches!(
        command,
        Baseline(_) | Bench(_) | Check(_) | Compare(_) | Explain(_) | Run(_) | Verify(_)
    );
    match secrets::first_masked(typed).filter(|_| measures) {
        Some(word) => Err(Error::usage(
            format!("`{word}` has {} where a secret belongs", secrets::MASK),
            "perfbisect never prints or stores a secret: put it back, and run again",
        )),
        None => Ok(()),
    }
}

/// The run of one of these kinds whose id starts with `id`, or the latest.
fn find_run(store: &Store, id: Option<&str>, kinds: &[&str]) -> Result<Run> {
    let wanted = id.unwrap_or_default().trim().to_lowercase();
    if id.is_some() && wanted.is_empty() {
        return Err(Error::usage(
            "the run's id is empty",
            "`perfbisect status` lists the runs",
        ));
    }
    let mut runs = store.runs()?;
    runs.retain(|run| kinds.contains(&run.kind.as_str()) && run.id.starts_with(&wanted));
    match (id, runs.len()) {
        (None, 0) => Err(Error::usage(
            "there is no run in this home yet",
            "start one with `perfbisect run`, or name its home with --home",
        )),
        (Some(id), 0) => Err(Error::usage(
            format!("there is no run `{id}` in this home"),
            "`perfbisect status` lists the runs",
        )),
        (Some(id), 2..) => {
            let ids: Vec<&str> = runs.iter().map(|run| run.id.as_str()).collect();
            Err(Error::usage(
                format!("`{id}` could be any of the runs {}", ids.join(", ")),
                "give more of the id",
            ))
        }
        _ => Ok(runs.remove(0)),
    }
}
