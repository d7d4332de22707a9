//! A run: the search for the change between two ends.

pub mod assess;
pub mod conclusion;
pub mod drive;
pub mod forecast;
pub mod plan;
pub mod record;
pub mod trail;
