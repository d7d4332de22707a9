//! Noticing damage to the store, and the copy from which it is restored.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rusqlite::Connection;

use crate::store::{create_private, lock};
use crate::{Store, StoreError};

/// While a run lasts, copying takes at most one part in this many of its time.
const PAUSE_PER_COPY_TIME: u32 = 50;

const JSON_COLUMNS: [(&str, &[&str]); 9] = [
    ("runs", &["plan"]),
    ("conditions", &["fields"]),
    ("trials", &["pairing", "cells", "failure"]),
    ("readings", &["workload", "measurement"]),
    ("builds", &["origin"]),
    ("marks", &["mark"]),
    ("baselines", &["document"]),
    ("imports", &["result"]),
    ("inputs", &["reuses", "inputs"]),
];

pub(crate) fn path_for(store: &Path) -> PathBuf {
    store.with_extension("copy.sqlite")
}

/// SQLite reads some damage as fewer rows, from which a search would draw another conclusion.
pub(crate) fn check_pages(connection: &Connection) -> Result<(), StoreError> {
    let finding: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    match finding.lines().last() {
        Some("ok") => Ok(()),
        line => Err(StoreError::Damaged(line.unwrap_or_default().to_owned())),
    }
}

pub(crate) fn check_rows(connection: &Connection) -> Result<(), StoreError> {
    for (table, columns) in JSON_COLUMNS {
        for column in columns {
            let select = format!("SELECT 1 FROM {table} WHERE NOT json_valid({column})");
            if connection.prepare(&select)?.exists([])? {
                let finding = format!("a row of {table} has no JSON in {column}");
                return Err(StoreError::Damaged(finding));
            }
        }
    }
    Ok(())
}

/// Puts the copy in the place of a store that is missing or empty, and says whether it did.
pub(crate) fn restore(store: &Path) -> io::Result<bool> {
    let is_lost = match fs::metadata(store) {
        Ok(file) => file.len() == 0,
        Err(cause) => cause.kind() == io::ErrorKind::NotFound,
    };
    let copy = path_for(store);
    if !is_lost || !copy.exists() {
        return Ok(false);
    }
    // The lost store's journal would be played back into this one.
    let journal = store.with_extension("sqlite-journal");
    if journal.exists() {
        fs::rename(&journal, store.with_extension("lost-journal"))?;
    }
    let draft = store.with_extension("draft");
    fs::copy(&copy, &draft)?;
    put_in_place(&draft, store).map(|()| true)
}

fn put_in_place(draft: &Path, place: &Path) -> io::Result<()> {
    File::open(draft)?.sync_all()?;
    fs::rename(draft, place)
}

impl Store {
    /// Fails only where the store is damaged: a run does not stop for want of a copy.
    pub(crate) fn renew_copy_if_due(&self) -> Result<(), StoreError> {
        let begun = Instant::now();
        if begun < self.next_copy.get() {
            return Ok(());
        }
        let renewed = self.renew_copy();
        self.next_copy
            .set(begun + begun.elapsed() * PAUSE_PER_COPY_TIME);
        match renewed {
            Err(StoreError::Damaged(_)) => renewed,
            _ => Ok(()),
        }
    }

    fn renew_copy(&self) -> Result<(), StoreError> {
        let _alone = lock(&self.path)?;
        check_pages(&self.connection)?;
        check_rows(&self.connection)?;
        let draft = self.path.with_extension("draft");
        // A killed process may have left either.
        drop(fs::remove_file(self.path.with_extension("draft-journal")));
        drop(fs::remove_file(&draft));
        create_private(&draft)?;
        let name = draft.as_os_str().as_encoded_bytes();
        if let Err(cause) = self
            .connection
            .execute("VACUUM INTO CAST(?1 AS TEXT)", [name])
        {
            drop(fs::remove_file(&draft));
            return Err(cause.into());
        }
        put_in_place(&draft, &path_for(&self.path))?;
        self.changes_copied.set(self.connection.total_changes());
        Ok(())
    }

    /// Frees the copy's space for something that matters more. False if there is none to free.
    pub(crate) fn give_up_copy(&self) -> bool {
        fs::remove_file(path_for(&self.path)).is_ok()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.connection.total_changes() != self.changes_copied.get() {
            drop(self.renew_copy());
        }
    }
}
