//! Internal to perfbisect, with no stable interface: a simulated engine with known timing and faults.
