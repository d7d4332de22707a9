//! `perfbisect demo`: `run`, on a generated history of the simulated engine.

use clap::Parser;
use sim::Demo;

use super::{Invocation, run};
use crate::cli::config::Config;
use crate::error::{Error, Result};
use crate::report::{Output, words};

#[derive(clap::Args, Debug)]
pub struct Args {}

#[derive(Parser)]
struct Run {
    #[command(flatten)]
    args: run::Args,
}

pub fn run(_: &Args, invocation: &Invocation) -> Result<Output> {
    let home = invocation.open_home()?;
    let _alone = home.lock_run("demo")?;
    let repository = home.root().join(crate::home::DEMO);
    let failed = |cause: &dyn std::fmt::Display| {
        Error::machine(
            format!("could not set up the demo: {cause}"),
            "choose a place with free space with --home",
        )
    };
    if repository.exists() && !repository.join(".git/refs/tags").join(Demo::GOOD).exists() {
        return Err(Error::usage(
            format!("{} is not the demo's own", repository.display()),
            "move it away, or choose another --home",
        ));
    }
    // The history is the same each time, so one that was edited is simply replaced.
    let fresh = tempfile::tempdir_in(home.root()).map_err(|cause| failed(&cause))?;
    sim::write_demo_history(fresh.path()).map_err(|cause| failed(&cause))?;
    if repository.exists() {
        std::fs::remove_dir_all(&repository).map_err(|cause| failed(&cause))?;
    }
    std::fs::rename(fresh.keep(), &repository).map_err(|cause| failed(&cause))?;

    let program = std::env::current_exe().map_err(|cause| failed(&cause))?;
    let simulator =
        |action: &str| words::shell_line([program.to_string_lossy().as_ref(), "sim", action]);
    let (build, serve, repository) = (
        simulator("build"),
        simulator("serve"),
        repository.to_string_lossy(),
    );
    let flags = [
        ["--repo", &repository],
        ["--good", Demo::GOOD],
        ["--bad", Demo::BAD],
        ["--build", &build],
        ["--serve", &serve],
        ["--concurrency", "4"],
        ["--input-len", "64"],
        ["--output-len", "48"],
        ["--requests", "8"],
    ];
    let home_flag = invocation
        .home
        .as_ref()
        .map(|_| ["--home".to_owned(), home.root().display().to_string()]);
    let flags = flags.into_iter().flatten().map(str::to_owned);
    let Run { args } = Run::try_parse_from(
        ["run".to_owned(), "--fresh".to_owned()]
            .into_iter()
            .chain(flags.clone()),
    )
    .map_err(|cause| failed(&cause))?;
    let typed = ["perfbisect".to_owned(), "run".to_owned()]
        .into_iter()
        .chain(flags)
        .chain(home_flag.into_iter().flatten())
        .collect();
    let as_run = Invocation {
        home: invocation.home.clone(),
        config_path: None,
        config: Config::default(),
        typed,
        progress: Default::default(),
    };
    as_run.progress.say("This demo searches a generated git history of a simulated engine. The builds, servers and requests are real processes; the timings are made up.");
    run::run(&args, &as_run)
}
