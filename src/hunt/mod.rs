//! A run: the search for the change between two ends.

pub mod assess;
pub mod conclusion;
pub mod dependencies;
pub mod drive;
mod follow;
pub mod forecast;
pub mod leads;
pub mod merges;
pub mod outlook;
mod parallel;
mod pins;
pub mod plan;
pub mod record;
pub mod scout;
pub mod start;
pub mod trail;
