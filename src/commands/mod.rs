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

use std::path::{Path, PathBuf};

use baselines::{Run, Store};

use crate::cli::config::Config;
use crate::cli::layers::{self, Refusal};
use crate::cli::{Cli, Command, carry};
use crate::error::{Error, Result};
use crate::home::Home;
use crate::progress::Progress;
use crate::report::{Output, words};
use crate::secrets;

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
        words::shell_line(
            carry::command_line(&self.typed, command, own, without)
                .iter()
                .map(String::as_str),
        )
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
        let mut typed = self.typed.iter().skip(1).map(|word| secrets::mask(word));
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
    engine::mask_logs_with(secrets::mask);
    let config_values = config.flags.values().flatten();
    typed
        .iter()
        .chain(config_values)
        .for_each(|word| secrets::remember_from(word));
    for (name, value) in std::env::vars_os() {
        secrets::remember_variable(&name.to_string_lossy(), &value.to_string_lossy());
    }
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

/// The run of one of these kinds whose id starts with `id`, or the latest.
fn find_run(store: &Store, id: Option<&str>, kinds: &[&str]) -> Result<Run> {
    let wanted = id.unwrap_or_default().trim().to_lowercase();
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

/// Finds a slip in the path of a file that will be written only after minutes of measuring.
fn check_writable(path: &Path) -> Result<()> {
    let missing = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty() && !folder.is_dir());
    match missing {
        Some(folder) => Err(Error::usage(
            format!(
                "{} cannot be written: {} is no folder",
                path.display(),
                folder.display()
            ),
            "create it, or choose another file",
        )),
        None if path.is_dir() => Err(Error::usage(
            format!("{} is a folder", path.display()),
            "name a file",
        )),
        None => Ok(()),
    }
}

/// A file that is there already is replaced only by a whole new one.
fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    check_writable(path)?;
    let replace = || {
        let path = path.canonicalize()?;
        let whole = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        std::fs::write(&whole, content)?;
        whole
            .as_file()
            .set_permissions(path.metadata()?.permissions())?;
        whole
            .persist(&path)
            .map(drop)
            .map_err(|failed| failed.error)
    };
    let written = if path.is_file() {
        replace()
    } else {
        std::fs::write(path, content)
    };
    written.map_err(|cause| {
        Error::machine(
            format!("could not write {}: {cause}", path.display()),
            "check the permissions and the free space there",
        )
    })
}
