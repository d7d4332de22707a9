//! Internal to perfbisect, with no stable interface: from a version to a build and a running server.
