//! The values of a statement. Every text among them is masked, so nothing reaches the store unmasked.

use rusqlite::types::{Null, ToSql, ToSqlOutput};
use serde::Serialize;

use crate::json::Json;

/// As `rusqlite::params!`, for values that are a [`Column`].
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        rusqlite::params![$($crate::values::Masked(&$value)),*]
    };
}
pub(crate) use params;

pub(crate) struct Masked<'a>(pub &'a dyn Column);

impl ToSql for Masked<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.0.masked()
    }
}

pub(crate) trait Column {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>>;
}

impl Column for str {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(secrets::mask(self).into())
    }
}

impl Column for String {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.as_str().masked()
    }
}

impl<T: Serialize> Column for Json<T> {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.to_sql()
    }
}

impl<T: Column + ?Sized> Column for &T {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        T::masked(self)
    }
}

impl<T: Column> Column for Option<T> {
    fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        self.as_ref().map_or(Ok(Null.into()), T::masked)
    }
}

macro_rules! holds_no_text {
    ($($kind:ty),*) => {$(
        impl Column for $kind {
            fn masked(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                self.to_sql()
            }
        }
    )*};
}
holds_no_text!(bool, u32, i64, f64);
