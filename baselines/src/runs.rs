//! Runs, the builds that they paid for, and the user's marks.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, Row};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::json::{Json, column};
use crate::values::params;
use crate::{Store, StoreError, digest, now_ms};

const ID_LENGTH: usize = 8;
const RUN_COLUMNS: &str = "id, kind, created_at, updated_at";

/// One question put to the engine, over however many resumes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub id: String,
    /// The command that asked it, which decides the shape of its plan.
    pub kind: String,
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct BuildRecord {
    pub version: String,
    /// `None` where the outcome came from the cache.
    pub seconds: Option<f64>,
    pub log: String,
    pub failure: Option<String>,
    pub origin: Origin,
}

/// How a version was obtained. The store keeps this as JSON: a field is never renamed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// Such as `wheel (cu129)`.
    pub how: String,
    /// The failure is that nobody published it, which is no fault of the version.
    pub unavailable: bool,
    /// The digest that an image's tag was pinned to.
    pub image: Option<String>,
    pub packages: BTreeMap<String, String>,
    /// The files outside its folder that the build wrote and that trials read, each with a stamp of its content.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub installed: Vec<(String, String)>,
}

/// A run, with the caller's record of what it rests on.
pub struct RunInputs<I> {
    pub run: Run,
    pub key: String,
    pub inputs: I,
}

/// A user's word on a version, which overrules its measurements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Good,
    Bad,
    Skip,
}

fn run(row: &Row<'_>) -> rusqlite::Result<Run> {
    Ok(Run {
        id: row.get("id")?,
        kind: row.get("kind")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
    })
}

impl Store {
    /// With `reuse`, the run may draw on every trial stored so far, and on none stored later.
    pub fn create_run(
        &self,
        kind: &str,
        key: &str,
        plan: &impl Serialize,
        reuse: bool,
    ) -> Result<Run, StoreError> {
        let now = now_ms();
        let earlier: i64 = self
            .connection
            .query_row("SELECT count(*) FROM runs", [], |row| row.get(0))?;
        let id = &digest(format!("{key} {now} {earlier}").as_bytes())[..ID_LENGTH];
        let insert = format!(
            "INSERT INTO runs (id, kind, key, created_at, updated_at, reuse_up_to, plan)
             VALUES (?1, ?2, ?3, ?4, ?4, (SELECT ?5 * coalesce(max(id), 0) FROM trials), ?6)
             RETURNING {RUN_COLUMNS}"
        );
        let values = params![id, kind, key, now, reuse, Json(plan)];
        // Only a statement that is stepped to its end reports a commit that failed.
        let created = self.connection.query_one(&insert, values, run)?;
        self.make_latest(&created.id)?;
        Ok(created)
    }

    /// A run that seems to lie in the future was worked on before the clock went back. It is brought
    /// to the present, or `report` and `mark` would go on taking it for the latest.
    pub(crate) fn make_latest(&self, run: &str) -> rusqlite::Result<()> {
        let update =
            "UPDATE runs SET updated_at = ?2 - (id != ?1) WHERE id = ?1 OR updated_at >= ?2";
        self.connection.execute(update, params![run, now_ms()])?;
        Ok(())
    }

    /// The newest run that asked this question.
    pub fn run_with_key(&self, key: &str) -> Result<Option<Run>, StoreError> {
        let select = format!("SELECT {RUN_COLUMNS} FROM runs WHERE key = ?1 ORDER BY number DESC");
        Ok(self.connection.query_row(&select, [key], run).optional()?)
    }

    /// Every run, the one most recently worked on first.
    pub fn runs(&self) -> Result<Vec<Run>, StoreError> {
        let select =
            format!("SELECT {RUN_COLUMNS} FROM runs ORDER BY updated_at DESC, number DESC");
        Ok(self
            .connection
            .prepare(&select)?
            .query_map([], run)?
            .collect::<Result<_, _>>()?)
    }

    pub fn plan<P: DeserializeOwned>(&self, run: &str) -> Result<P, StoreError> {
        let select = "SELECT plan FROM runs WHERE id = ?1";
        Ok(self
            .connection
            .query_row(select, [run], |row| column(row, "plan"))?)
    }

    pub fn update_plan(&self, run: &str, plan: &impl Serialize) -> Result<(), StoreError> {
        let update = "UPDATE runs SET plan = ?2 WHERE id = ?1";
        self.connection.execute(update, params![run, Json(plan)])?;
        Ok(self.make_latest(run)?)
    }

    /// `reuses` narrows the trials that the run may draw on to those of these runs.
    pub fn add_inputs(
        &self,
        run: &str,
        recipe: &str,
        reuses: &[String],
        inputs: &impl Serialize,
    ) -> Result<(), StoreError> {
        let insert = "INSERT INTO inputs (run, recipe, reuses, inputs) VALUES (?1, ?2, ?3, ?4)";
        (self.connection).execute(insert, params![run, recipe, Json(reuses), Json(inputs)])?;
        Ok(())
    }

    pub fn update_inputs(&self, run: &str, inputs: &impl Serialize) -> Result<(), StoreError> {
        let update = "UPDATE inputs SET inputs = ?2 WHERE run = ?1";
        self.connection
            .execute(update, params![run, Json(inputs)])?;
        Ok(())
    }

    /// The runs that asked the question `key`, and then the others, each newest first, up to a hundred in all.
    pub fn runs_with_recipe<I: DeserializeOwned>(
        &self,
        recipe: &str,
        key: &str,
    ) -> Result<Vec<RunInputs<I>>, StoreError> {
        let mut select = self.connection.prepare(
            "SELECT * FROM runs JOIN inputs ON run = id WHERE recipe = ?1
             ORDER BY key = ?2 DESC, number DESC LIMIT 100",
        )?;
        let runs = select.query_map([recipe, key], |row| {
            Ok(RunInputs {
                run: run(row)?,
                key: row.get("key")?,
                inputs: column(row, "inputs")?,
            })
        })?;
        Ok(runs.collect::<Result<_, _>>()?)
    }

    /// Removes a run with its trials, builds and marks.
    pub fn remove_run(&self, run: &str) -> Result<(), StoreError> {
        self.connection
            .execute("DELETE FROM runs WHERE id = ?1", [run])?;
        Ok(())
    }

    pub fn add_build(&self, run: &str, build: &BuildRecord) -> Result<(), StoreError> {
        self.connection.execute(
            "INSERT INTO builds (run, version, seconds, log, failure, origin) VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            params![run, build.version, build.seconds, build.log, build.failure, Json(&build.origin)],
        )?;
        Ok(())
    }

    /// For failures that have turned out to be the machine's.
    pub fn remove_failed_builds(&self, run: &str, version: &str) -> Result<(), StoreError> {
        let delete = "DELETE FROM builds WHERE run = ?1 AND version = ?2 AND failure IS NOT NULL";
        self.connection.execute(delete, params![run, version])?;
        Ok(())
    }

    /// In the order in which they ended.
    pub fn builds(&self, run: &str) -> Result<Vec<BuildRecord>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT * FROM builds WHERE run = ?1 ORDER BY id")?;
        let builds = select.query_map([run], |row| {
            Ok(BuildRecord {
                version: row.get("version")?,
                seconds: row.get("seconds")?,
                log: row.get("log")?,
                failure: row.get("failure")?,
                origin: row.get::<_, Json<Origin>>("origin")?.0,
            })
        })?;
        Ok(builds.collect::<Result<_, _>>()?)
    }

    /// `None` takes a mark back.
    pub fn set_mark(&self, run: &str, version: &str, mark: Option<Mark>) -> Result<(), StoreError> {
        match mark {
            Some(mark) => self.connection.execute(
                "INSERT OR REPLACE INTO marks (run, version, mark) VALUES (?1, ?2, ?3)",
                params![run, version, Json(mark)],
            ),
            None => self.connection.execute(
                "DELETE FROM marks WHERE run = ?1 AND version = ?2",
                [run, version],
            ),
        }?;
        Ok(())
    }

    pub fn marks(&self, run: &str) -> Result<BTreeMap<String, Mark>, StoreError> {
        let mut select = self
            .connection
            .prepare("SELECT version, mark FROM marks WHERE run = ?1")?;
        let marks =
            select.query_map([run], |row| Ok((row.get("version")?, column(row, "mark")?)))?;
        Ok(marks.collect::<Result<_, _>>()?)
    }
}
