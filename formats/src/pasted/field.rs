//! What a row's label or a column's heading stands for.

use crate::names::{metric_named, words};
use crate::roles::{Role, count_beside_metrics, role};

/// A longer heading is a sentence.
const MAX_HEADING: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    /// By canonical name, with the factor to our unit.
    Metric(String, f64),
    Count(Count),
    Seconds,
    /// Tells only that the server speculated.
    AcceptanceRate,
    Setting(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    Completed,
    Failed,
    Concurrency,
    InputTokens,
    OutputTokens,
    InputLen,
    OutputLen,
}

impl Field {
    pub fn is_metric(&self) -> bool {
        matches!(self, Self::Metric(..))
    }

    pub fn named(heading: &str) -> Option<Self> {
        if heading.len() > MAX_HEADING {
            return None;
        }
        let remark = pattern!(r"(?i-u)\((?:lower|higher) (?:is )?better\)");
        let heading = remark.replace(heading, "");
        let count = |count| Some(Self::Count(count));
        let setting = |key: &str| Some(Self::Setting(key.to_owned()));
        match words(&heading).join(" ").as_str() {
            "max reqeuest concurrency" | "concur" | "c" => count(Count::Concurrency),
            "input" | "in" => count(Count::InputLen),
            "output" | "out" => count(Count::OutputLen),
            "benchmark duration s" | "benchmark duration" | "duration s" | "duration" => {
                Some(Self::Seconds)
            }
            "acceptance rate percent" | "acceptance rate" => Some(Self::AcceptanceRate),
            "request rate req per s" | "qps" => setting("request_rate"),
            "burstiness factor" => setting("burstiness"),
            "first wave ttft ms" => Some(Self::Metric("ttft.first_wave".to_owned(), 1.0)),
            "steady state ttft ms" => Some(Self::Metric("ttft.steady".to_owned(), 1.0)),
            "server start up s" => Some(Self::Metric("startup".to_owned(), 1.0)),
            _ => match role(&heading).or_else(|| count_beside_metrics(&heading)) {
                Some(Role::Completed) => count(Count::Completed),
                Some(Role::Failed) => count(Count::Failed),
                Some(Role::Concurrency) => count(Count::Concurrency),
                Some(Role::InputTokens) => count(Count::InputTokens),
                Some(Role::OutputTokens) => count(Count::OutputTokens),
                Some(Role::InputLen) => count(Count::InputLen),
                Some(Role::OutputLen) => count(Count::OutputLen),
                Some(Role::Setting(key)) => setting(&key),
                _ => metric_named(&heading).map(|(name, factor)| Self::Metric(name, factor)),
            },
        }
    }
}

/// Whether a text holds a word that some metric's name has: a cheap test before the exact one.
pub fn may_name_a_metric(text: &str) -> bool {
    pattern!(
        r"(?i-u:ttft|tpot|itl|e2e|latency|t(?:hrough|h)?pu?t|goodput|/ ?s|per[ _]sec|[tr]ps|token",
        r"|accept|startup|mean|(?:pp|tg) ?[0-9])",
        "|吞吐|延迟|时延|延时"
    )
    .is_match(text)
}

/// Whether a heading beside those of the sides is that of a spread, a target or a note.
pub fn is_remark(heading: &str) -> bool {
    pattern!(
        r"(?i-u)^(?:std|stde?v|std ?dev|sd|cv|noise|spread|p[ -]value|n|count|runs|notes?",
        r"|description|target|slo|threshold|limit|default|example)$"
    )
    .is_match(heading)
}

/// Whether a heading is that of a change between two other columns or rows.
pub fn is_change(heading: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:change[sd]?|delta|diff(?:erence)?|speed[ -]?up|slowdown|gain|ratio|relative",
        r"|improve(?:ment)?s?|uplift|reduction|increase|decrease|overhead|vs)\b)|[%Δδ∆△]|变化|提升"
    )
    .is_match(heading)
        && !pattern!(
            r"(?i-u)\b(?:before|after|with|without|this|pre|post)[ -](?:the |this )?change"
        )
        .is_match(heading)
}
