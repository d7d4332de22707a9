//! Opening the database and bringing it to the current format.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

/// The store's format is the number of these that it has had. Only ever append.
const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("../migrations/001_runs_and_trials.sql")),
    M::up(include_str!("../migrations/002_baselines.sql")),
    M::up(include_str!("../migrations/003_imports.sql")),
];

/// Writers hold the database for milliseconds; this covers a slow network file system.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store has format {found}, and this perfbisect reads formats up to {supported}")]
    Newer { found: u32, supported: u32 },
    #[error("the store failed: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the store could not be brought to the current format: {0}")]
    Migration(#[from] rusqlite_migration::Error),
    #[error("the store could not be locked: {0}")]
    Lock(#[from] std::io::Error),
}

/// Any number of processes may have one store open.
pub struct Store {
    pub(crate) connection: Connection,
}

impl Store {
    /// Creates the store where there is none. It keeps SQLite's rollback journal, because a
    /// write-ahead log is unsafe on a network file system.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // Two first runs would otherwise both see an empty store and both migrate it.
        let migrating = File::create(path.with_extension("lock"))?;
        migrating.lock()?;
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let supported = MIGRATIONS.len() as u32;
        if found > supported {
            return Err(StoreError::Newer { found, supported });
        }
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self { connection })
    }
}

/// The store's clock: milliseconds since the Unix epoch.
pub fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as i64)
}
