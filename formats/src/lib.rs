//! Internal to perfbisect, with no stable interface: readers of other tools' output.
