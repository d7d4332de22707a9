//! Internal to perfbisect, with no stable interface: readers of other tools' output. Text goes in
//! and values come out.

mod name_number;
mod names;
mod pasted;
mod result;

pub use name_number::{NamedNumbers, read_named_numbers};
pub use pasted::read_pasted;
pub use result::{BenchResult, ReadError, Results};

/// Recognises a file by its content. It gives at least one result, or an error.
pub fn read(text: &str) -> Result<Results, ReadError> {
    Some(read_pasted(text))
        .filter(|read| !read.results.is_empty())
        .ok_or_else(|| ReadError {
            place: String::new(),
            cause: "it holds no result".to_owned(),
            hint: "give the output of a benchmark tool".to_owned(),
        })
}
