//! Results that other tools measured.

use rusqlite::{OptionalExtension, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::json::{Json, column};
use crate::values::params;
use crate::{Store, StoreError, now_ms};

/// `R` is the caller's form of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Import<R> {
    /// Equal for the same result in any copy of its file, and for no two results of one file.
    pub content: String,
    pub version: Option<String>,
    pub date: Option<i64>,
    pub file: String,
    pub result: R,
}

impl Store {
    /// Stores all or none, and says of each whether it was new. Equal content is new only under
    /// another version or, where a version is lacking, another date; otherwise it renews the stored
    /// result, and fills in the version and the date that it lacks.
    pub fn add_imports(&self, imports: &[Import<impl Serialize>]) -> Result<Vec<bool>, StoreError> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let now = now_ms();
        let add = |import: &Import<_>| {
            let known: Option<i64> = transaction
                .prepare_cached(
                    "SELECT id FROM imports WHERE content = ?1 AND coalesce(version = ?2, date = ?3, TRUE)
                     ORDER BY version = ?2 DESC, id",
                )?
                .query_row(params![import.content, import.version, import.date], |row| row.get(0))
                .optional()?;
            match known {
                Some(id) => transaction
                    .prepare_cached(
                        "UPDATE imports SET version = coalesce(version, ?2), date = coalesce(date, ?3), result = ?4 WHERE id = ?1",
                    )?
                    .execute(params![id, import.version, import.date, Json(&import.result)])?,
                None => transaction
                    .prepare_cached(
                        "INSERT INTO imports (content, version, date, file, imported_at, result)
                         VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
                    )?
                    .execute(params![
                        import.content,
                        import.version,
                        import.date,
                        import.file,
                        now,
                        Json(&import.result),
                    ])?,
            };
            Ok(known.is_none())
        };
        let added = imports.iter().map(add).collect::<rusqlite::Result<_>>()?;
        transaction.commit()?;
        Ok(added)
    }

    /// In the order of import.
    pub fn imports<R: DeserializeOwned>(&self) -> Result<Vec<Import<R>>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT * FROM imports ORDER BY id")?;
        let imports = select.query_map([], |row| {
            Ok(Import {
                content: row.get("content")?,
                version: row.get("version")?,
                date: row.get("date")?,
                file: row.get("file")?,
                result: column(row, "result")?,
            })
        })?;
        Ok(imports.collect::<Result<_, _>>()?)
    }

    /// How many results came from each file.
    pub fn imported_files(&self) -> Result<Vec<(String, u32)>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT file, count(*) FROM imports GROUP BY file")?;
        let files = select.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(files.collect::<Result<_, _>>()?)
    }

    pub fn remove_imports(&self, files: &[String]) -> Result<(), StoreError> {
        self.connection.execute(
            "DELETE FROM imports WHERE file IN (SELECT value FROM json_each(?1))",
            [Json(files)],
        )?;
        Ok(())
    }
}
