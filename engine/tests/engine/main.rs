//! The crate through its public interface, on real repositories and processes.

mod builds;
mod git;
mod lists;
mod processes;
mod scripts;
mod world;
