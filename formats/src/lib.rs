//! Internal to perfbisect, with no stable interface: readers of other tools' output. Text goes in
//! and values come out.

mod name_number;

pub use name_number::{NamedNumbers, read_named_numbers};
