//! A finding that holds a merge, settled by the searches of its branches.

use bisect::{Finding, Kind};
use engine::Version;
use metrics::Change;
use serde::Serialize;

use crate::hunt::conclusion::Outcome;
use crate::hunt::merges::{Branch, Contents, Guilt, Part, Step};
use crate::hunt::plan::{Link, Plan};
use crate::hunt::record::Record;
use crate::hunt::trail::Trail;
use crate::report::run::{Culprit, RunReport};
use crate::report::run_evidence::unmeasured;

/// The merge at which a culprit's change reached the line to the bad end.
#[derive(Clone, Serialize)]
pub struct AtMerge {
    pub version: String,
    /// As measured there, which may differ from the change on the branch.
    pub change: Change,
    pub cause: Cause,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The suspects are on a branch that was merged.
    Branch,
    /// The branches fall short, and the merge has edits of its own.
    Edits,
    /// The branches fall short, and the merge is clean.
    Combination,
    /// A branch could not be measured well enough to tell.
    Unknown,
}

/// The latest follow-up on a branch, with its report.
struct Search<'r> {
    merge: &'r Version,
    branch: &'r Branch,
    part: Part,
    report: Option<&'r RunReport>,
}

fn is_on(branch: &Branch, link: &Link, inner: &Plan) -> bool {
    link.dependency.is_none() && branch.tip.as_ref() == Some(&inner.versions[inner.bad()].id)
}

pub fn searches_a_branch(plan: &Plan, link: &Link, inner: &Plan) -> bool {
    let contents = plan.merges.iter().flat_map(|merge| &merge.contents);
    contents
        .flat_map(|contents| &contents.branches)
        .any(|branch| is_on(branch, link, inner))
}

fn has(commits: &[Version], id: &String) -> bool {
    commits.iter().any(|commit| commit.id == *id)
}

impl RunReport {
    /// `searches` are the follow-ups on branches, oldest first.
    pub(in crate::report) fn settle_merges(
        &mut self,
        record: &Record,
        trail: &Trail<'_>,
        findings: &[Finding],
        searches: Vec<(&Link, &Record, RunReport)>,
    ) {
        for finding in findings.iter().filter(|finding| finding.kind == Kind::Step) {
            self.settle(record, trail, finding, &searches);
        }
        for (link, _, inner) in searches {
            if inner.culprits.is_empty() {
                self.warnings.push(format!("{} {}", link.why, inner.reason));
            }
            self.adopt(link, inner);
        }
    }

    fn settle(
        &mut self,
        record: &Record,
        trail: &Trail<'_>,
        finding: &Finding,
        follow_ups: &[(&Link, &Record, RunReport)],
    ) {
        let plan = &record.plan;
        let last = &plan.versions[*finding.suspects.end()];
        let is_its_own = |culprit: &Culprit| {
            culprit.merge.is_none() && culprit.suspects.last() == Some(&last.id)
        };
        let merges = plan.merges.iter();
        let merges: Vec<_> = merges
            .filter(|merge| finding.suspects.contains(&merge.position))
            .collect();
        let (Some(at), false) = (self.culprits.iter().position(is_its_own), merges.is_empty())
        else {
            return;
        };
        let whole = self.culprits.remove(at);
        let contents = merges.iter().map(|merge| merge.contents.as_ref());
        let Some(contents) = contents.collect::<Option<Vec<&Contents>>>() else {
            let merge = plan.name(merges[0].position);
            self.reason += &format!(" The branch that {merge} merges is still to be searched.");
            self.finished = false;
            self.hint
                .get_or_insert("The same command continues from here.".to_owned());
            return;
        };
        let step = Step::new(record, trail, finding, &contents);
        let search = |(merge, branch)| {
            let mut own = follow_ups.iter();
            let own = own.rfind(|(link, inner, _)| is_on(branch, link, &inner.plan));
            Search {
                merge,
                branch,
                part: own.map_or(Part::UNKNOWN, |(_, inner, _)| step.weigh(branch, inner)),
                report: own.map(|(_, _, report)| report),
            }
        };
        let branches = merges.iter().zip(&contents).flat_map(|(merge, contents)| {
            std::iter::repeat(&plan.versions[merge.position]).zip(&contents.branches)
        });
        let searches: Vec<Search<'_>> = branches.map(search).collect();
        let parts: Vec<Part> = searches.iter().map(|search| search.part).collect();
        let at_merge = |merge: &Version, cause| {
            Some(AtMerge {
                version: merge.id.clone(),
                change: whole.change,
                cause,
            })
        };

        let found: f64 = parts.iter().map(|part| part.found).sum();
        let mut named = Vec::new();
        for search in &searches {
            let culprits = search.report.iter().flat_map(|report| &report.culprits);
            let brought = |culprit: &&Culprit| {
                (culprit.suspects.iter()).any(|id| has(&search.branch.commits, id))
            };
            named.extend(culprits.filter(brought).map(|culprit| {
                Culprit {
                    share: whole.share * culprit.share * search.part.gap / found.max(1.0),
                    // An inner merge that is itself the cause, or may be, goes on saying so.
                    merge: (culprit.merge.clone())
                        .filter(|inner| inner.cause != Cause::Branch)
                        .or(at_merge(search.merge, Cause::Branch)),
                    ..culprit.clone()
                }
            }));
        }
        let mut rest = Culprit {
            share: whole.share * (1.0 - found).max(0.0),
            ..whole.clone()
        };
        match step.guilt(&parts) {
            Guilt::Cleared => {
                *self.unexplained.get_or_insert(0.0) += rest.share;
            }
            Guilt::Shown => {
                let is_clean = contents.iter().all(|merge| merge.is_clean);
                if whole.suspects.len() == 1 {
                    let (cause, words) = match is_clean {
                        true => (
                            Cause::Combination,
                            "It is clean, so the change comes from its two sides together",
                        ),
                        false => (
                            Cause::Edits,
                            "The change comes from the merge's own edits, or from its two sides together",
                        ),
                    };
                    rest.merge = at_merge(last, cause);
                    self.warnings.push(format!(
                        "What {} merges falls short of the change there. {words}.",
                        last.short
                    ));
                }
                named.insert(0, rest);
            }
            Guilt::Open(open) => {
                let open: Vec<&Search<'_>> = open.into_iter().map(|at| &searches[at]).collect();
                let mut commits: Vec<&Version> = Vec::new();
                for search in &open {
                    commits.extend(&search.branch.commits);
                    let narrowed = search.report.and_then(|report| report.narrowed.clone());
                    self.narrowed = self.narrowed.take().or(narrowed);
                }
                let mut seen: std::collections::HashSet<&String> =
                    named.iter().flat_map(|culprit| &culprit.suspects).collect();
                commits.retain(|commit| seen.insert(&commit.id));
                self.on_branches
                    .extend(commits.iter().map(|commit| unmeasured(plan, commit)));
                let ids = commits.iter().map(|commit| commit.id.clone());
                let inner = match open[..] {
                    [only] if Step::lies_in(&only.part) => only.report,
                    _ => None,
                };
                let inner = inner.filter(|inner| inner.outcome == Outcome::Inconclusive);
                let rest = match inner.and_then(|inner| Some((inner, inner.gap?))) {
                    Some((inner, gap)) => Culprit {
                        suspects: ids.collect(),
                        parent: inner.good.version.clone(),
                        change: gap,
                        before_after: Vec::new(),
                        leads: inner.leads.clone(),
                        merge: at_merge(open[0].merge, Cause::Branch),
                        ..rest
                    },
                    None => Culprit {
                        suspects: ids.chain(whole.suspects.iter().cloned()).collect(),
                        merge: at_merge(
                            open.first().map_or(last, |search| search.merge),
                            Cause::Unknown,
                        ),
                        ..rest
                    },
                };
                named.push(rest);
            }
        }
        // The branches of an octopus may share commits.
        for culprit in named.into_iter().rev() {
            self.culprits
                .retain(|other| other.suspects != culprit.suspects);
            self.culprits.insert(at.min(self.culprits.len()), culprit);
        }
    }
}
