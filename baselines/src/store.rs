//! Opening the database and bringing it to the current format.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};
use rusqlite_migration::{M, Migrations};

use crate::copy;

/// The store's format is the number of these that it has had. Only ever append.
const MIGRATIONS: &[M<'static>] = &[
    M::up(include_str!("../migrations/001_runs_and_trials.sql")),
    M::up(include_str!("../migrations/002_baselines.sql")),
    M::up(include_str!("../migrations/003_imports.sql")),
    M::up(include_str!("../migrations/004_run_inputs.sql")),
];

/// Writers hold the database for milliseconds; this covers a slow network file system.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store has format {found}, and this perfbisect reads formats up to {supported}")]
    Newer { found: u32, supported: u32 },
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store cannot be written, as the disk is full or failing: {0}")]
    Full(rusqlite::Error),
    #[error("the store failed: {0}")]
    Database(rusqlite::Error),
    #[error("the store could not be brought to the current format: {0}")]
    Migration(rusqlite_migration::Error),
    #[error("the store could not be locked: {0}")]
    Lock(io::Error),
    #[error("the store failed: {0}")]
    File(#[from] io::Error),
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, SqliteFailure};
        match &error {
            FromSqlConversionFailure(..) | InvalidColumnType(..) => {
                Self::Damaged(error.to_string())
            }
            SqliteFailure(failure, _) => match failure.extended_code {
                // A quota or a limit on the size of files shows as a failed write, and on NFS as a failed sync.
                ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_FSYNC => {
                    Self::Full(error)
                }
                _ if [ErrorCode::DatabaseCorrupt, ErrorCode::NotADatabase]
                    .contains(&failure.code) =>
                {
                    Self::Damaged(error.to_string())
                }
                _ => Self::Database(error),
            },
            _ => Self::Database(error),
        }
    }
}

impl From<rusqlite_migration::Error> for StoreError {
    fn from(error: rusqlite_migration::Error) -> Self {
        match error {
            rusqlite_migration::Error::RusqliteError { err, .. } => err.into(),
            other => Self::Migration(other),
        }
    }
}

/// Any number of processes may have one store open.
pub struct Store {
    pub(crate) connection: Connection,
    pub(crate) path: PathBuf,
    pub(crate) next_copy: Cell<Instant>,
    pub(crate) changes_copied: Cell<u64>,
    restored: bool,
}

impl Store {
    /// Where there is no store, it is restored from its copy or else created. A damaged one is refused
    /// and left as it is. It keeps SQLite's rollback journal, because a write-ahead log is unsafe on a
    /// network file system.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        // Two first runs would otherwise both see an empty store and both migrate it.
        let _alone = lock(path)?;
        let restored = copy::restore(path)?;
        // SQLite gives its journal the same permissions. A store that is there is not opened twice,
        // since closing it would drop the locks of this process's other connections.
        if !path.exists() {
            create_private(path)?;
        }
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let supported = MIGRATIONS.len() as u32;
        if found > supported {
            return Err(StoreError::Newer { found, supported });
        }
        // SQLite takes a file of one byte for a new database, and pads a last page that is cut short.
        let page: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
        if !std::fs::metadata(path)?.len().is_multiple_of(page.into()) {
            return Err(StoreError::Damaged("it is cut short".to_owned()));
        }
        copy::check_pages(&connection)?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        copy::check_rows(&connection)?;
        connection.pragma_update(None, "foreign_keys", true)?;
        Ok(Self {
            changes_copied: Cell::new(connection.total_changes()),
            connection,
            path: path.to_owned(),
            next_copy: Cell::new(Instant::now()),
            restored,
        })
    }

    /// Whether a store or its copy is at `path`, and not some other program's database. It changes nothing.
    pub fn is_at(path: &Path) -> bool {
        [path, &copy::path_for(path)].iter().any(|path| {
            let select = "SELECT reuse_up_to FROM runs";
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
                .is_ok_and(|connection| connection.prepare(select).is_ok())
        })
    }

    /// Opening found it missing or empty, and put its copy in its place.
    pub fn was_restored(&self) -> bool {
        self.restored
    }
}

/// Opens the file, which is created for the user alone if it is missing.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    (File::options().append(true).create(true).mode(0o600)).open(path)
}

/// Held to open the store or to copy it.
pub(crate) struct Lock(File);

pub(crate) fn lock(store: &Path) -> Result<Lock, StoreError> {
    let file = create_private(&store.with_extension("lock"))?;
    file.lock().map_err(StoreError::Lock)?;
    Ok(Lock(file))
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the descriptor.
        drop(self.0.unlock());
    }
}

/// The store's clock: milliseconds since the Unix epoch.
pub fn now_ms() -> i64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as i64)
}
