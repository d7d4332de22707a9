//! What differs between two versions, as a run or a comparison knows it, and as a short table.

use baselines::Reading;
use bisect::Side;

use super::page::Table;
use super::words;
use crate::differences::{self, End, Kind, Lead, origin_of};
use crate::evidence::round::Stage;
use crate::{duel, hunt};

/// The JSON holds them all.
const MOST_ROWS: usize = 8;
const LONGEST_VALUE: usize = 40;

/// Between the versions at two positions.
pub fn of_run(record: &hunt::record::Record, positions: [usize; 2]) -> Vec<Lead> {
    let ids = positions.map(|at| record.plan.versions[at].id.as_str());
    let ends = ids.map(|id| {
        let own = record.trials.iter().filter(|trial| {
            matches!(
                trial.pairing.stage,
                Stage::Scout { .. }
                    | Stage::Shorten { .. }
                    | Stage::Search { .. }
                    | Stage::Matrix { .. }
            )
        });
        let trials = record
            .reused
            .iter()
            .chain(own)
            .filter(|trial| trial.version == id);
        End {
            origin: origin_of(&record.builds, id),
            readings: trials.flat_map(|trial| &trial.readings).collect(),
        }
    });
    let question = &record.plan.question;
    differences::between(ends, question.pins.between(ids[0], ids[1]), question)
}

pub fn of_duel(record: &duel::Record) -> Vec<Lead> {
    let (plan, sides) = (&record.plan, record.sides());
    let ids = plan.sides.each_ref().map(|side| side.version.as_str());
    let stored = record.stands_alone();
    // They belong to no workload of this run, so only their choices are compared.
    let results = stored.into_iter().flat_map(|stored| &stored.results);
    let saved: Vec<Reading> = results
        .map(|result| Reading {
            cell: String::new(),
            conditions: Default::default(),
            workload: result.workload.clone(),
            seconds: 0.0,
            measurement: result.measurement.clone(),
        })
        .collect();
    let ends = [(Side::Good, ids[0]), (Side::Bad, ids[1])].map(|(side, id)| {
        let rounds = sides.rounds.iter().filter(|(own, _)| *own == side);
        match stored.filter(|stored| stored.side == side) {
            Some(stored) => End {
                origin: stored.origin.as_ref(),
                readings: saved.iter().collect(),
            },
            None => End {
                origin: origin_of(&record.builds, id),
                readings: rounds.flat_map(|(_, round)| round.readings()).collect(),
            },
        }
    });
    differences::between(
        ends,
        plan.question.pins.between(ids[0], ids[1]),
        &plan.question,
    )
}

/// A hash or a digest is cut as git cuts one.
pub(super) fn value(value: &Option<String>) -> String {
    let value = value.as_deref().unwrap_or("none");
    let digits = value
        .chars()
        .rev()
        .take_while(char::is_ascii_hexdigit)
        .count();
    match digits {
        40.. => value[value.len() - digits..][..10].to_owned(),
        _ if value.is_empty() => "''".to_owned(),
        _ => words::shorten(value, LONGEST_VALUE),
    }
}

/// The title is given the words that say that these are not causes.
pub fn table(title: &str, leads: &[Lead]) -> Table {
    let row = |lead: &Lead| {
        let kind = match lead.kind {
            Kind::Package => "package",
            Kind::Pin => "pin",
            Kind::Flag => "flag",
            Kind::Env => "variable",
            Kind::Driver => "driver",
            Kind::Image => "image",
            Kind::Choice => "choice",
        };
        let restores = lead.restores.as_ref().map(|arguments| {
            format!(
                "try {}",
                words::shell_line(arguments.iter().map(String::as_str))
            )
        });
        // A flag's values state it in full, and its name has a column of its own.
        let bare = |side: &Option<String>| {
            let stated = side.as_deref().filter(|_| lead.kind == Kind::Flag);
            let rest =
                stated.and_then(|stated| stated.strip_prefix(&lead.name)?.strip_prefix([' ', '=']));
            value(&rest.map(str::to_owned).or(side.clone()))
        };
        vec![
            kind.to_owned(),
            words::shorten(&lead.name, LONGEST_VALUE),
            bare(&lead.before),
            bare(&lead.after),
            restores.or(lead.source.clone()).unwrap_or_default(),
        ]
    };
    let mut rows: Vec<Vec<String>> = leads.iter().take(MOST_ROWS).map(row).collect();
    let mut header = vec!["kind", "name", "before", "after", "note"];
    if rows.iter().all(|row| row[4].is_empty()) {
        header.pop();
        rows.iter_mut().for_each(|row| row.truncate(header.len()));
    }
    let cut = match leads.len() > MOST_ROWS {
        true => format!(
            "; the first {MOST_ROWS} of {}, all in --format json",
            leads.len()
        ),
        false => String::new(),
    };
    Table::new(format!("{title} (leads, not measured{cut})"), &header, rows)
}
