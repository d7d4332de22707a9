//! The perfbisect command line.

fn main() {}
