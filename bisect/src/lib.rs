//! Internal to perfbisect, with no stable interface: the search, from evidence to the next step.
