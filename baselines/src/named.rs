//! Named baselines. Each is one document, whose shape is the caller's affair.

use rusqlite::OptionalExtension;

use crate::values::params;
use crate::{Store, StoreError};

impl Store {
    /// Without `replace`, a baseline of that name stays as it is, and the answer is false.
    pub fn put_baseline(
        &self,
        name: &str,
        document: &str,
        replace: bool,
    ) -> Result<bool, StoreError> {
        let insert = "INSERT INTO baselines (name, document) VALUES (?1, ?2)
                      ON CONFLICT (name) DO UPDATE SET document = ?2 WHERE ?3";
        Ok(self
            .connection
            .execute(insert, params![name, document, replace])?
            > 0)
    }

    pub fn baseline(&self, name: &str) -> Result<Option<String>, StoreError> {
        let select = "SELECT document FROM baselines WHERE name = ?1";
        Ok(self
            .connection
            .query_row(select, params![name], |row| row.get(0))
            .optional()?)
    }

    pub fn baseline_names(&self) -> Result<Vec<String>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT name FROM baselines ORDER BY name")?;
        Ok(select
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?)
    }

    pub fn remove_baseline(&self, name: &str) -> Result<(), StoreError> {
        self.connection
            .execute("DELETE FROM baselines WHERE name = ?1", params![name])?;
        Ok(())
    }
}
