//! Internal to perfbisect, with no stable interface: what is sent to a server and how it is timed.
