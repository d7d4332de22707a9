//! Internal to perfbisect, with no stable interface: from a version to a build and a running server.
//!
//! A [`History`] names versions, a [`Builder`] turns one into a [`Build`], and a [`Server`] or
//! [`Supervisor::run`] runs commands in it. Everything is synchronous; whatever waits takes a stop
//! flag and returns [`ErrorKind::Interrupted`] soon after it is set. A version's own fault is a
//! [`Failure`], a value; an [`Error`] stops the run.

pub mod arguments;
mod builds;
mod choices;
mod container;
mod context;
mod error;
mod failure;
mod files;
pub mod flags;
mod gpu;
mod history;
mod host;
mod inventory;
mod lock;
mod log;
mod preset;
mod process;
mod script;
mod server;
mod supply;
mod trouble;

pub use builds::{
    Build, BuildOptions, BuildState, Builder, Cache, CacheEntry, Claim, EntryKind, Mix, Order,
    Provenance, Recipe, package_name,
};
pub use choices::{ChoiceRule, log_start};
pub use container::{Container, Image, check_docker, pin_image};
pub use context::Context;
pub use error::{Error, ErrorKind, FREE_DISK_HINT, Result, hint_for};
pub use failure::{Failure, FailureKind};
pub use gpu::{Device, DeviceLocks, Gpus, Load};
pub use history::{Bookmark, Edit, is_patch};
pub use history::{
    History, Places, Range, Repin, Resolved, Version, names_a_revision, pull_request_named,
    spelling::release_of, without_credentials,
};
pub use host::{CpuMeter, CpuUse, Host, free_disk};
pub use log::{log_tail, log_tail_since};
pub use preset::{Preset, Profiler, Registry, Rename, Way};
pub use process::{Ending, Finished, Orphans, Supervisor, clean_up_orphans};
pub use script::{Script, find_program};
pub use server::{Probe, Server, ServerSpec, fresh_port};
pub use supply::{
    Release, Wheel, WheelIndex, fetch_model, list_releases, releases_between, variant_suits,
};
pub use trouble::first_exception;
