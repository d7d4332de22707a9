use std::fs;
use std::net::TcpListener;

use clap::Parser;
use sim::Error;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: sim::Args,
}

fn run(words: &[&str]) -> Result<(), Error> {
    sim::run(Command::parse_from([&["sim"], words].concat()).args)
}

#[test]
fn a_build_fails_only_when_the_profile_is_broken() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("engine.toml");
    let build = ["build", "--profile", path.to_str().unwrap()];
    assert!(matches!(run(&build), Err(Error::Io { .. })));
    fs::write(&path, "broken = true").unwrap();
    assert!(
        run(&build)
            .unwrap_err()
            .to_string()
            .contains("error: identifier")
    );
    run(&[&build[..], &["--set", "broken=false"]].concat()).unwrap();
}

#[test]
fn only_some_starts_crash() {
    // A start that does not crash gets as far as this taken port, and so returns too.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let folder = tempfile::tempdir().unwrap();
    let starts = format!(
        "--set=starts_file={}",
        folder.path().join("starts").display()
    );
    let serve = [
        "serve",
        "--port",
        &port,
        &starts,
        "--set=fault=die_at_start",
        "--set=fault_every_starts=3",
    ];
    let crashed: Vec<_> = (0..6)
        .map(|_| matches!(run(&serve), Err(Error::Crashed(_))))
        .collect();
    assert_eq!(crashed, [false, false, true, false, false, true]);
}
