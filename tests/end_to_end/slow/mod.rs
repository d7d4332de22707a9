//! Tests that take minutes each, which `.ci/run` leaves out:
//! `cargo test --test end_to_end slow:: -- --ignored --test-threads 1`.

mod corners;
mod kills;
mod real;
