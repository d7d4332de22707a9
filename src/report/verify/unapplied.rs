//! What is left to report when a fix cannot be made into a side: all that costs no trial.

use serde_json::json;

use crate::differences::Lead;
use crate::duel::PlannedSide;
use crate::error::Error;
use crate::report::page::{Page, Tone};
use crate::report::{Output, leads};

pub fn unapplied(error: &Error, sides: &[PlannedSide; 2], fix: &str, leads: &[Lead]) -> Output {
    let mut page = Page::default();
    page.headline(Tone::Doubt, format!("Not measured: {}.", error.message));
    page.facts(vec![
        ("good", sides[0].name.clone()),
        ("bad", sides[1].name.clone()),
        ("fix", fix.to_owned()),
    ]);
    page.table(leads::table("What differs between the ends", leads));
    let [good, bad] = sides.each_ref().map(PlannedSide::end);
    let fields = json!({ "error": error, "good": good, "bad": bad, "leads": leads });
    Output::new(&fields, page, Vec::new(), error.exit())
}
