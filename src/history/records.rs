//! Imports and trials in one shape, in groups that share a tool, a workload and settings.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use baselines::{Conditions, Import, Store};
use formats::BenchResult;
use metrics::{Measurement, WorkloadLabel};
use serde_json::Value;

use crate::error::Result;
use crate::evidence::round::{Pairing, Stage};
use crate::report::words;

pub const OWN_TOOL: &str = "perfbisect";
/// A fix under trial may be a commit that no branch has.
const OUTSIDE_THE_HISTORY: [Stage; 2] = [
    Stage::Fit,
    Stage::Verify {
        role: bisect::Role::Fix,
    },
];

pub struct Record {
    pub version: Option<String>,
    pub date: Option<i64>,
    pub metrics: BTreeMap<String, f64>,
    /// Single runs, where the tool states them.
    pub runs: BTreeMap<String, Vec<f64>>,
    pub made_by: Option<Rc<Origin>>,
}

/// The run that made a trial.
pub struct Origin {
    /// As it was typed.
    pub command: Vec<String>,
    /// Those that it searched or compared, oldest first.
    pub versions: Vec<String>,
}

pub struct Group {
    pub tool: String,
    pub workload: WorkloadLabel,
    pub settings: BTreeMap<String, String>,
    /// Its part of what differs from the other groups of this workload.
    pub set_apart_by: BTreeMap<String, String>,
    /// In the order in which they were stored.
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct Collection {
    groups: Vec<Group>,
    index: HashMap<String, usize>,
    /// Why each result that was left out was.
    unusable: Vec<String>,
}

impl Collection {
    pub fn add_imports(&mut self, imports: Vec<Import<BenchResult>>) {
        for Import {
            version,
            date,
            result,
            ..
        } in imports
        {
            if self.accepts(&result.measurement) {
                let record = Record {
                    version,
                    date,
                    metrics: result.measurement.metrics,
                    runs: result.runs,
                    made_by: None,
                };
                self.add(result.tool, result.workload, result.settings, record);
            }
        }
    }

    pub fn add_trials(&mut self, store: &Store) -> Result<()> {
        for run in store.runs()?.iter().rev() {
            let origin = Rc::new(origin(&store.plan(&run.id)?));
            let trials = store.trials::<Pairing>(&run.id)?;
            for trial in trials
                .into_iter()
                .filter(|trial| !OUTSIDE_THE_HISTORY.contains(&trial.pairing.stage))
            {
                for reading in trial.readings {
                    if !self.accepts(&reading.measurement) {
                        continue;
                    }
                    let settings = Conditions::default()
                        .differences(&reading.conditions)
                        .into_iter()
                        .filter_map(|field| Some((field.field, field.after?)));
                    let record = Record {
                        version: Some(trial.version.clone()),
                        date: Some(trial.started_at),
                        metrics: reading.measurement.metrics,
                        runs: BTreeMap::new(),
                        made_by: Some(origin.clone()),
                    };
                    self.add(
                        OWN_TOOL.to_owned(),
                        reading.workload,
                        settings.collect(),
                        record,
                    );
                }
            }
        }
        Ok(())
    }

    fn accepts(&mut self, measurement: &Measurement) -> bool {
        let cause = metrics::parity::unusable(measurement);
        let is_usable = cause.is_none();
        self.unusable.extend(cause);
        is_usable
    }

    fn add(
        &mut self,
        tool: String,
        workload: WorkloadLabel,
        settings: BTreeMap<String, String>,
        record: Record,
    ) {
        let key = format!("{tool:?}{workload:?}{settings:?}");
        let at = *self.index.entry(key).or_insert(self.groups.len());
        if at == self.groups.len() {
            self.groups.push(Group {
                tool,
                workload,
                settings,
                set_apart_by: BTreeMap::new(),
                records: Vec::new(),
            });
        }
        self.groups[at].records.push(record);
    }

    pub fn warning(&self) -> Option<String> {
        let first = self.unusable.first()?.trim_end_matches('.');
        let count = words::count(self.unusable.len(), "result");
        Some(format!(
            "Left out for failed requests: {count}. In the first, {first}."
        ))
    }

    pub fn into_groups(mut self) -> Vec<Group> {
        let mut by_workload = HashMap::<String, Vec<&mut Group>>::new();
        for group in &mut self.groups {
            by_workload
                .entry(format!("{:?}", group.workload))
                .or_default()
                .push(group);
        }
        for mut rivals in by_workload.into_values() {
            let facts = |group: &Group| -> BTreeSet<(String, String)> {
                let tool = ("tool".to_owned(), group.tool.clone());
                group.settings.clone().into_iter().chain([tool]).collect()
            };
            let shared = rivals
                .iter()
                .map(|group| facts(group))
                .reduce(|a, b| &a & &b)
                .unwrap_or_default();
            for group in &mut rivals {
                group.set_apart_by = (&facts(group) - &shared).into_iter().collect();
            }
        }
        self.groups
    }
}

/// Each kind of run has a plan of its own, and all that is wanted of them is optional.
fn origin(plan: &Value) -> Origin {
    let texts = |list: &Value, key: Option<&str>| -> Vec<String> {
        let items = list.as_array().into_iter().flatten();
        items
            .filter_map(|item| Some(key.map_or(item, |key| &item[key]).as_str()?.to_owned()))
            .collect()
    };
    let range = texts(&plan["versions"], Some("id"));
    Origin {
        command: texts(&plan["question"]["command"], None),
        versions: if range.is_empty() {
            // A third side is a fix, which need not come after the other two.
            texts(&plan["sides"], Some("version"))
                .into_iter()
                .take(2)
                .collect()
        } else {
            range
        },
    }
}

/// Such as `model=a, tp=2`.
pub fn pairs(settings: &BTreeMap<String, String>) -> String {
    let pairs: Vec<String> = settings
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    pairs.join(", ")
}
