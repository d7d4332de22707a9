//! The `perfbisect` binary, driven as a user drives it. `world` is what the topics share.

mod bad_ends;
mod bad_input;
mod bench;
mod branches;
mod commands;
mod comparing;
mod comparing_files;
mod config;
mod corners;
mod demo;
mod finding;
mod gate;
mod gpus;
mod history;
mod housekeeping;
mod images;
mod leads;
mod presets;
mod processes;
mod real;
mod resuming;
mod secrets;
mod shapes;
mod wheels;
mod workloads;
mod world;
