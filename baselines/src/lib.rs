//! Internal to perfbisect, with no stable interface: the store of runs and trials.
