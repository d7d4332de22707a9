//! A comparison as JUnit XML: one case for the verdict, and one for each workload and metric.

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::compare::Comparison;
use super::rows::{Row, Verdict};
use super::words;
use crate::secrets;

struct Case {
    class: String,
    name: String,
    /// `failure`, `error` or `skipped`.
    fault: Option<&'static str>,
    message: String,
}

/// XML 1.0 has no way to write a control character or these two.
fn legal(text: &str) -> String {
    words::plain(&secrets::mask(text)).replace(['\u{fffe}', '\u{ffff}'], " ")
}

fn case_of(row: &Row) -> Case {
    let workload = words::workload(&row.workload);
    let change = row.change.as_ref().map(words::change).unwrap_or_default();
    Case {
        class: if workload.is_empty() {
            "bench".to_owned()
        } else {
            workload
        },
        name: row.metric.clone(),
        fault: match row.verdict {
            Verdict::Regressed => Some("failure"),
            Verdict::Improved | Verdict::Unchanged => None,
            // The verdict's own case says whether that fails the gate.
            Verdict::Inconclusive | Verdict::NotComparable => Some("skipped"),
        },
        message: format!("{} {change}", row.verdict_in_words())
            .trim_end()
            .to_owned(),
    }
}

pub fn render(comparison: &Comparison) -> std::io::Result<Vec<u8>> {
    let verdict = Case {
        class: "perfbisect".to_owned(),
        name: "verdict".to_owned(),
        fault: match comparison.verdict {
            Verdict::Regressed => Some("failure"),
            Verdict::Improved | Verdict::Unchanged => None,
            Verdict::Inconclusive | Verdict::NotComparable => Some("error"),
        },
        message: comparison.reason.clone(),
    };
    let cases: Vec<Case> = [verdict]
        .into_iter()
        .chain(comparison.rows.iter().map(case_of))
        .collect();
    let count = |fault| {
        cases
            .iter()
            .filter(|case| case.fault == Some(fault))
            .count()
            .to_string()
    };
    let totals = [
        ("name", "perfbisect".to_owned()),
        ("tests", cases.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
        ("skipped", count("skipped")),
        (
            "time",
            format!("{:.3}", comparison.cost.map_or(0.0, |cost| cost.seconds)),
        ),
    ];
    let totals = totals
        .each_ref()
        .map(|(name, value)| (*name, value.as_str()));
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer
        .create_element("testsuites")
        .write_inner_content(|writer| {
            writer
                .create_element("testsuite")
                .with_attributes(totals)
                .write_inner_content(|writer| {
                    cases.iter().try_for_each(|case| write_case(writer, case))
                })
                .map(drop)
        })?;
    Ok([writer.into_inner(), b"\n".to_vec()].concat())
}

fn write_case(writer: &mut Writer<Vec<u8>>, case: &Case) -> std::io::Result<()> {
    let (class, name, message) = (legal(&case.class), legal(&case.name), legal(&case.message));
    let element = writer
        .create_element("testcase")
        .with_attributes([("classname", class.as_str()), ("name", name.as_str())]);
    element
        .write_inner_content(|writer| {
            let element = writer.create_element(case.fault.unwrap_or("system-out"));
            element
                .with_attributes(case.fault.map(|_| ("message", message.as_str())))
                .write_text_content(BytesText::new(&message))
                .map(drop)
        })
        .map(drop)
}
