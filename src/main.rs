//! The perfbisect command line. `docs/architecture.md` is the map.

mod baseline;
mod bot;
mod cli;
mod commands;
mod crew;
mod differences;
mod duel;
mod error;
mod evidence;
mod explain;
mod github;
mod history;
mod home;
mod hunt;
mod lab;
mod progress;
mod report;
mod result_files;
mod secrets;
mod signals;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use cli::layers::Refusal;
use cli::{Cli, Command};
use error::{Error, Exit};
use report::Format;

fn main() -> ExitCode {
    let words: Vec<OsString> = std::env::args_os().collect();
    let typed: Vec<String> = words
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let exit = match cli::layers::parse(&words) {
        Ok((
            Cli {
                command: Command::Sim(args),
                ..
            },
            _,
        )) => return simulate(args),
        Ok((cli, config)) => {
            log_to_stderr(cli.verbose);
            let format = cli.format;
            match commands::dispatch(cli, config, typed) {
                Ok(output) => output.print(format),
                Err(error) => report::print_error(&error, format),
            }
        }
        Err(Refusal::File(error)) => report::print_error(&error, format_asked_for(&typed)),
        Err(Refusal::Flags(refusal)) => refuse(&refusal, format_asked_for(&typed)),
    };
    ExitCode::from(exit as u8)
}

/// It stands in for somebody else's program, so it has that program's output and exit codes.
fn simulate(args: sim::Args) -> ExitCode {
    sim::run(args).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn log_to_stderr(verbose: bool) {
    let level = if verbose {
        tracing::Level::DEBUG
    } else {
        tracing::Level::WARN
    };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .init();
}

/// A script that asked for JSON gets it even where the rest of its command line is wrong.
fn format_asked_for(typed: &[String]) -> Format {
    let line = format!("{} ", typed.join(" ").to_lowercase());
    if line.contains(" --format json ") || line.contains(" --format=json ") {
        Format::Json
    } else {
        Format::Text
    }
}

fn refuse(refusal: &clap::Error, format: Format) -> Exit {
    let is_help =
        refusal.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    if !refusal.use_stderr() || (is_help && format == Format::Text) {
        drop(refusal.print());
        return if is_help { Exit::Usage } else { Exit::Answered };
    }
    let text = refusal.to_string();
    let message = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    let tip = text
        .lines()
        .find_map(|line| line.trim().strip_prefix("tip: "));
    report::print_error(
        &Error::usage(
            message,
            tip.unwrap_or("--help lists the commands and their flags"),
        ),
        format,
    )
}
