//! `perfbisect completions`: a shell's completion script.

use clap_complete::Shell;
use serde_json::json;

use crate::cli::catalog::public_command;
use crate::report::Output;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The shell that will read the script
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

pub fn run(args: &Args) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut public_command(), "perfbisect", &mut script);
    let script = String::from_utf8_lossy(&script).into_owned();
    Output::file(&json!({ "text": script }), script)
}
