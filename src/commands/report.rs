//! `perfbisect report`: a run's report, derived again from its trials.

use super::status::KINDS;
use super::{Invocation, find_run};
use crate::duel;
use crate::error::Result;
use crate::hunt::record::Record;
use crate::report::{self, Output};
use crate::{explain, verify};

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The run's id, or the start of it [default: the latest]
    run: Option<String>,
}

pub fn run(args: &Args, invocation: &Invocation) -> Result<Output> {
    let store = invocation.open_home()?.store()?;
    let run = find_run(&store, args.run.as_deref(), &KINDS)?;
    if run.kind == explain::KIND {
        return Ok(report::explain::Explanation::of(&explain::Record::load(&store, run)?).output());
    }
    if run.kind == verify::KIND {
        let record = verify::Record::load(&store, run)?;
        return Ok(report::verify::Verification::of_record(&record).output());
    }
    if duel::KINDS.contains(&run.kind.as_str()) {
        return Ok(
            report::compare::Comparison::of_duel(&duel::Record::load(&store, run)?).output(),
        );
    }
    let record = Record::load(&store, run)?;
    Ok(report::run::output(&record))
}
