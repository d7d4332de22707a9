//! `perfbisect status`: where a run stands, and which others there are.

use baselines::{Run, Store};
use serde::Serialize;

use super::{Invocation, find_run};
use crate::duel;
use crate::error::{Exit, Result};
use crate::evidence::cost::Cost;
use crate::evidence::question::Question;
use crate::home::Home;
use crate::hunt::assess::assess;
use crate::hunt::forecast::Forecast;
use crate::hunt::{self, record::Record};
use crate::report::explain::Explanation;
use crate::report::page::{Page, Table, Tone};
use crate::report::run::RunReport;
use crate::report::verify::Verification;
use crate::report::{Output, words};
use crate::{explain, verify};

const MOST_LISTED: usize = 20;
pub const KINDS: [&str; 5] = [
    hunt::plan::KIND,
    duel::KIND,
    duel::CHECK_KIND,
    verify::KIND,
    explain::KIND,
];

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The run's id, or the start of it [default: the latest]
    run: Option<String>,
}

#[derive(Clone, Serialize)]
struct Summary {
    id: String,
    kind: String,
    /// `running`, `unfinished` or `finished`.
    state: &'static str,
    /// A run's outcome or a comparison's verdict, as things stand.
    outcome: serde_json::Value,
    reason: String,
    between: [String; 2],
    /// What it is doing, or would do next.
    progress: Option<String>,
    cost: Cost,
    updated_at: Option<String>,
    command: String,
    #[serde(skip)]
    age: String,
    #[serde(skip)]
    line_to_go_on: String,
}

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    chosen: Option<Summary>,
    runs: Vec<Summary>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let home = invocation.open_home()?;
    let store = home.store()?;
    let listed = store
        .runs()?
        .into_iter()
        .filter(|run| KINDS.contains(&run.kind.as_str()))
        .take(MOST_LISTED);
    let runs = listed
        .map(|run| summarise(&home, &store, run))
        .collect::<Result<Vec<_>>>()?;
    let chosen = match &args.run {
        Some(id) => Some(summarise(
            &home,
            &store,
            find_run(&store, Some(id), &KINDS)?,
        )?),
        None => runs.first().cloned(),
    };
    let status = Status { chosen, runs };
    Ok(Output::new(
        &status,
        page(&status, &home, invocation),
        crate::crew::leftovers::abandoned(&home),
        Exit::Answered,
    ))
}

fn summarise(home: &Home, store: &Store, run: Run) -> Result<Summary> {
    let summary = |question: &Question,
                   outcome,
                   reason,
                   between: [&str; 2],
                   progress: Option<String>,
                   cost| Summary {
        id: run.id.clone(),
        kind: run.kind.clone(),
        state: match progress {
            None => "finished",
            Some(_)
                if home.is_running(&question.key)
                    && store
                        .run_with_key(&question.key)
                        .is_ok_and(|newest| newest.as_ref() == Some(&run)) =>
            {
                "running"
            }
            Some(_) => "unfinished",
        },
        outcome,
        reason,
        between: between.map(str::to_owned),
        progress,
        cost,
        updated_at: words::timestamp(run.updated_at),
        command: words::shell_line(question.command.iter().map(String::as_str)),
        age: words::age(run.updated_at),
        line_to_go_on: question.line_to_go_on(),
    };
    if run.kind == explain::KIND {
        let record = explain::Record::load(store, run.clone())?;
        let report = Explanation::of(&record);
        return Ok(summary(
            &record.plan.question,
            serde_json::json!(report.outcome),
            report.reason,
            record.plan.names(),
            (!report.finished).then(|| "explaining".to_owned()),
            report.cost,
        ));
    }
    if run.kind == verify::KIND {
        let record = verify::Record::load(store, run.clone())?;
        let (report, [good, bad, _]) = (Verification::of_record(&record), record.plan.names());
        return Ok(summary(
            &record.plan.question,
            serde_json::json!(report.verdict),
            report.reason,
            [good, bad],
            (!report.finished).then(|| "verifying".to_owned()),
            record.cost(),
        ));
    }
    if duel::KINDS.contains(&run.kind.as_str()) {
        let record = duel::Record::load(store, run.clone())?;
        let report = crate::report::compare::Comparison::of_duel(&record);
        let progress = record.next().map(|_| "comparing".to_owned());
        return Ok(summary(
            &record.plan.question,
            serde_json::json!(report.verdict),
            report.reason,
            record.plan.names(),
            progress,
            record.cost(),
        ));
    }
    let record = Record::load(store, run.clone())?;
    let assessment = assess(&record, &[]);
    let report = RunReport::of(&record);
    let progress = assessment
        .next
        .as_ref()
        .map(|next| Forecast::of(&record, &assessment, next).in_words());
    let plan = &record.plan;
    let ends = [plan.name(0), plan.name(plan.bad())];
    Ok(Summary {
        line_to_go_on: record.line_to_go_on(),
        ..summary(
            &plan.question,
            serde_json::json!(report.outcome),
            report.reason,
            ends,
            progress.or((!report.finished).then(|| "following up".to_owned())),
            report.cost,
        )
    })
}

fn page(status: &Status, home: &Home, invocation: &Invocation) -> Page {
    let mut page = Page::default();
    let Some(run) = &status.chosen else {
        page.text(format!("There is no run in {} yet.", home.root().display()));
        page.command("To see one", "perfbisect demo");
        return page;
    };
    page.headline(Tone::Neutral, format!("Run {} is {}.", run.id, run.state));
    page.lead = Some(run.reason.clone());
    page.facts(vec![
        ("between", run.between.join(" and ")),
        (
            if run.progress.is_some() {
                "so far"
            } else {
                "answer"
            },
            run.reason.clone(),
        ),
        (
            if run.state == "running" {
                "now"
            } else {
                "next"
            },
            run.progress.clone().unwrap_or_default(),
        ),
        ("cost", run.cost.to_string()),
        ("last trial", format!("{} ago", run.age)),
    ]);
    if status.runs.len() > 1 {
        let row = |run: &Summary| {
            let state = if run.state == "finished" {
                run.outcome.as_str().unwrap_or_default().replace('_', " ")
            } else {
                run.state.to_owned()
            };
            let between = run
                .between
                .each_ref()
                .map(|name| words::shorten(name, 24))
                .join(" → ");
            vec![
                run.id.clone(),
                run.kind.clone(),
                between,
                state,
                run.cost.trials.to_string(),
                format!("{} ago", run.age),
            ]
        };
        page.table(Table::new(
            "Runs",
            &["id", "kind", "between", "state", ">trials", ">last trial"],
            status.runs.iter().map(row).collect(),
        ));
    }
    match run.state {
        "unfinished" => page.command("To go on", &run.line_to_go_on),
        _ => page.command(
            "For the report",
            invocation.line("report", &[&run.id], &["format"]),
        ),
    }
    page
}
