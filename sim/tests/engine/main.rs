//! The simulated engine from the outside: over a socket, through its command line, and in git.

mod api;
mod client;
mod command;
mod faults;
mod history;
