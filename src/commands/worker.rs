//! The hidden `perfbisect worker`: does the errands that a controller leaves on its desk.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use engine::{Gpus, Host};
use serde_json::json;

use super::Invocation;
use crate::cli::cluster_options::Executor;
use crate::crew::allocation::Allocation;
use crate::crew::desk::{Desk, Hello, Role};
use crate::crew::errand::{Ending, Report};
use crate::crew::{PAUSE, RELEASE};
use crate::error::{Error, Result};
use crate::lab::{Seat, Station};
use crate::report::Output;
use crate::signals;

/// An allocation outlasts a short build or a restart of the controller, and is then given back.
const PATIENCE_FOR_TRIALS: Duration = Duration::from_secs(600);
const PATIENCE_FOR_BUILDS: Duration = Duration::from_secs(180);

#[derive(clap::Args, Debug)]
pub struct Args {
    desk: PathBuf,
    /// The controller, which a local worker does not outlive
    #[arg(long)]
    parent: Option<u32>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    signals::catch()?;
    signals::notice_resumes()?;
    let done = |why: &str| Ok(Output::said(&json!({}), why.to_owned()));
    if let Some(parent) = args.parent {
        let _ =
            rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
        if parent != std::os::unix::process::parent_id() {
            return done("The controller is gone.");
        }
    }
    let desk = Desk::at(&args.desk).ok_or_else(|| {
        Error::machine(
            format!("{} is not there", args.desk.display()),
            "every node must see the home at the same path",
        )
    })?;
    if desk.is_dismissed() || desk.hello().is_some() {
        return done("This job is no longer wanted, or has been started before.");
    }
    let is_local = desk.executor == Executor::Local;
    let _occupied = is_local.then(|| desk.occupy()).transpose()?;
    let allocation = (!is_local)
        .then(Allocation::around_this_process)
        .transpose()?;
    engine::clean_up_orphans(invocation.open_home()?.root(), signals::stop_flag())?;
    let (hello, seat) = introduce(&desk, allocation.as_ref());
    desk.say_hello(&hello)?;
    if desk.role != Role::Look {
        watch_for_dismissal(desk.clone());
        serve(
            &desk,
            Station::new(invocation, hello.host, seat, allocation),
        )?;
    }
    desk.leave();
    done("There is nothing more to do.")
}

fn introduce(desk: &Desk, allocation: Option<&Allocation>) -> (Hello, Seat) {
    let visible_devices = std::env::var("CUDA_VISIBLE_DEVICES").ok();
    let mut host = Host::detect(Gpus::detect(visible_devices.as_deref()).devices);
    let mut device = host.device_ids();
    match allocation {
        Some(allocation) => host.name = allocation.nodes.join(","),
        // The user's commands may give each worker cores, or a machine, of its own.
        None if host.devices.is_empty() => device += &format!(", worker {}", desk.slot),
        None => {}
    }
    let variables = vec![
        ("PB_WORKER", desk.slot.to_string()),
        ("PB_NODES", host.name.clone()),
    ];
    let release = RELEASE.to_owned();
    (
        Hello {
            release,
            host,
            device,
        },
        Seat {
            variables,
            visible_devices,
        },
    )
}

fn watch_for_dismissal(desk: Desk) {
    std::thread::spawn(move || {
        while !desk.is_dismissed() {
            std::thread::sleep(Duration::from_secs(2));
        }
        signals::stop();
    });
}

fn serve(desk: &Desk, mut station: Station<'_>) -> Result<()> {
    let patience = match desk.role {
        Role::Builds => PATIENCE_FOR_BUILDS,
        _ => PATIENCE_FOR_TRIALS,
    };
    let mut idle_since = Instant::now();
    while idle_since.elapsed() < patience {
        signals::check()?;
        let Some((id, errand)) = desk.take_errand() else {
            std::thread::sleep((idle_since.elapsed() / 20).clamp(PAUSE / 8, PAUSE * 10));
            continue;
        };
        let tell = |report: &Report| desk.write_report(&id, report);
        match serde_json::from_slice(&errand) {
            Ok(errand) => station.carry_out(errand, tell)?,
            Err(cause) => tell(&Report {
                ending: Some(Ending::Failed(Error::machine(
                    format!(
                        "a worker cannot read its errand: line {}, column {}",
                        cause.line(),
                        cause.column()
                    ),
                    "if perfbisect was upgraded meanwhile, run the command again",
                ))),
                ..Report::default()
            })?,
        }
        idle_since = Instant::now();
    }
    Ok(())
}
