//! `perfbisect triage`: from a report of a slowdown to the command that bisects it.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ValueHint;

use super::Invocation;
use crate::cli::config::read_text;
use crate::error::{Error, Kind, Result};
use crate::report::triage::Triage;
use crate::report::{Output, words};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// A file whose first line is the title, - for stdin, or the address of a GitHub issue
    #[arg(value_name = "FILE|-|URL", value_hint = ValueHint::AnyPath)]
    report: String,
    /// Also write the next command's flags as a config, to a file that is not there yet
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    write_config: Option<PathBuf>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let largest = triage::LARGEST_BYTES as u64;
    let is_address = ["http://", "https://"]
        .iter()
        .any(|scheme| args.report.starts_with(scheme));
    let text = match is_address {
        true => crate::github::issue_text(&args.report, &invocation.progress)?,
        false => read_text(Path::new(&args.report), largest, Kind::Usage)?,
    };
    let triage = Triage::of(&text);
    let mut output = triage.output();
    match (&args.write_config, triage.config()) {
        (Some(path), Some((config, command))) => {
            write_new(path, &config)?;
            let path = path.to_string_lossy();
            let command = command.iter().map(String::as_str);
            let line = ["perfbisect"]
                .into_iter()
                .chain(command)
                .chain(["--config", &path]);
            output.suggest(
                "Or, with the config that was written",
                words::shell_line(line),
            );
        }
        (Some(path), None) => output.warnings.push(format!(
            "{} was not written, since the report leads to no command.",
            path.display()
        )),
        (None, _) => {}
    }
    Ok(output)
}

fn write_new(path: &Path, config: &str) -> Result<()> {
    let written = File::create_new(path).and_then(|mut file| file.write_all(config.as_bytes()));
    written.map_err(|cause| {
        let message = match cause.kind() {
            ErrorKind::AlreadyExists => format!("{} is there already", path.display()),
            _ => format!("could not write {}: {cause}", path.display()),
        };
        Error::usage(message, "name another file with --write-config")
    })
}
