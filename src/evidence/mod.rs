//! Stored trials, put into the terms that the statistics take. Nothing here runs or prints.

pub mod cost;
pub mod groups;
pub mod limit;
pub mod question;
pub mod record;
pub mod results;
pub mod round;
pub mod series;
pub mod sides;
