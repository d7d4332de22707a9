mod changes;
mod checking;
mod comparing;
mod costs;
mod histories;
mod properties;
mod scouting;
mod world;
