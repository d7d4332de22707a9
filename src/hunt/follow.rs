//! Searches inside a finished run's findings, each as a run of its own.

use baselines::Mark;
use bisect::Finding;
use engine::Version;

use super::assess::{Standing, assess};
use super::dependencies::{self, Sequel};
use super::leads::{Lead, along_branch, around_twin, lead};
use super::merges::{Contents, Guilt, Merge, Part, Step};
use super::plan::{FOLLOW_UP_KIND, Link, Plan};
use super::record::Record;
use super::start::{Hunt, Level};
use super::trail::Trail;
use crate::cli::options::Method;
use crate::error::{Error, Kind, Result};
use crate::evidence::cost::Cost;
use crate::evidence::series::SeriesId;
use crate::lab::journal::Journal;
use crate::lab::{Lab, Task};

/// Of the merges among one finding's suspects, only so many are searched. The branches of the rest stay suspects.
const MOST_MERGES: usize = 8;

/// What a follow-up searches.
#[derive(Clone, Copy)]
enum Inside<'a> {
    Finding,
    Branch { min_effect: f64 },
    Dependency(&'a str),
}

struct Follower<'a> {
    hunt: &'a Hunt<'a>,
    journal: &'a Journal<'a>,
    record: &'a Record,
    level: &'a Level<'a>,
    series: &'a SeriesId,
    /// The record's, with the links made so far.
    plan: Plan,
    spent: Cost,
    measured: bool,
}

/// Returns whether anything was measured. A lead that the user's settings cannot follow becomes a
/// warning, and its finding stands. Trouble with the machine stops the run.
pub(super) fn follow_up(
    hunt: &Hunt<'_>,
    journal: &Journal<'_>,
    record: &Record,
    level: &Level<'_>,
) -> Result<bool> {
    let assessment = assess(record, &[]);
    let Standing::Searching { trail, verdict } = &assessment.standing else {
        return Ok(false);
    };
    let (plan, lab) = (&record.plan, journal.lab);
    let mut follower = Follower {
        hunt,
        journal,
        record,
        level,
        series: &trail.series,
        plan: Plan {
            follow_ups: Vec::new(),
            dependencies: Vec::new(),
            ..plan.clone()
        },
        spent: record.cost(),
        measured: false,
    };
    // A report needs the branches even of a run that a limit has stopped.
    let merges: Vec<_> = (verdict.culprits.iter())
        .map(|finding| follower.note_merges(finding))
        .collect();
    if assessment.next.is_some() {
        journal.save_plan(&Plan {
            merges: follower.plan.merges,
            ..plan.clone()
        })?;
        return Ok(false);
    }
    let only_twins = verdict
        .culprits
        .iter()
        .all(|finding| plan.twin_of(finding).is_some());
    for (finding, merges) in verdict.culprits.iter().zip(&merges) {
        let twin = plan.twin_of(finding);
        let leads = match twin {
            Some(twin) if only_twins && follower.plan.follow_ups.is_empty() => {
                Ok(around_twin(twin, plan, lab, level.options))
            }
            Some(_) => Ok(Vec::new()),
            None => lead(
                finding,
                record,
                level.bad,
                lab,
                level.options,
                hunt.invocation,
            )
            .map(Vec::from_iter),
        };
        let suspect = &plan.versions[plan.commit_at(*finding.suspects.end())];
        let mut narrowed = false;
        let followed = leads.and_then(|leads| {
            if leads.is_empty() && twin.is_none() && !merges.is_empty() {
                narrowed = follower.search_branches(finding, trail, merges)? != Guilt::Shown;
            }
            leads.into_iter().try_for_each(|lead| {
                let inner = follower.follow(lead, suspect, Inside::Finding)?;
                narrowed |= dependencies::sequel(&inner, finding) == Sequel::Done;
                Ok(())
            })
        });
        follower.tolerate(followed, suspect, None)?;
        let is_a_forward_step = finding.kind == bisect::Kind::Step
            && *finding.suspects.end() > plan.fork
            && twin.is_none();
        if is_a_forward_step && !narrowed && plan.inside.is_none() {
            follower.descend(finding)?;
        }
    }
    journal.save_plan(&follower.plan)?;
    Ok(follower.measured)
}

impl Follower<'_> {
    /// Notes in the plan what the merges among a finding's suspects brought in, and returns that by position.
    fn note_merges(&mut self, finding: &Finding) -> Vec<(usize, Contents)> {
        let (plan, history) = (&self.record.plan, self.journal.lab.history());
        let merged = |at: usize| {
            let merged = Contents::of(history, &plan.versions[at], &plan.versions[at - 1])?;
            Some((at, merged))
        };
        let suspects = finding.suspects.clone();
        let merges: Vec<(usize, Contents)> = suspects
            .filter(|at| *at > plan.fork && finding.kind == bisect::Kind::Step)
            .filter_map(merged)
            .collect();
        for (position, merged) in &merges {
            self.plan.merges.retain(|old| old.position != *position);
            self.plan.merges.push(Merge {
                position: *position,
                contents: Some(merged.clone()),
            });
        }
        merges
    }

    fn search_branches(
        &mut self,
        finding: &Finding,
        trail: &Trail<'_>,
        merges: &[(usize, Contents)],
    ) -> Result<Guilt> {
        let (record, lab, options) = (self.record, self.journal.lab, self.level.options);
        let contents: Vec<&Contents> = merges.iter().map(|(_, contents)| contents).collect();
        let step = Step::new(record, trail, finding, &contents);
        let mut parts = Vec::new();
        for (earlier, (at, contents)) in merges.iter().enumerate() {
            let merge = &record.plan.versions[*at];
            let is_wanted = earlier < MOST_MERGES && !Step::is_explained(&parts);
            for branch in &contents.branches {
                if !is_wanted || branch.line.is_empty() {
                    parts.push(Part::UNKNOWN);
                    continue;
                }
                let mut search = |min_effect| -> Result<Part> {
                    let lead = along_branch(merge, &branch.line, lab, options);
                    let inner = self.follow(lead, merge, Inside::Branch { min_effect })?;
                    Ok(step.weigh(branch, &inner))
                };
                let part = search(record.plan.question.min_effect)?;
                parts.push(step.closer_look(&part).map_or(Ok(part), search)?);
            }
        }
        Ok(step.guilt(&parts))
    }

    /// Notes the dependencies that moved, and searches them in turn until one carries the change: if
    /// the user asks, or if the commit did not, and so may be innocent.
    fn descend(&mut self, finding: &Finding) -> Result<()> {
        let (record, lab, options, invocation) = (
            self.record,
            self.journal.lab,
            self.level.options,
            self.hunt.invocation,
        );
        let moved = dependencies::moved(finding, record, lab, options, invocation);
        self.plan.dependencies.extend(moved.iter().cloned());
        if !self.hunt.descend && !moved.iter().any(|dependency| dependency.unasked) {
            return Ok(());
        }
        let engines = [*finding.suspects.end(), finding.suspects.start() - 1]
            .map(|at| &record.plan.versions[at]);
        for dependency in &moved {
            let name = Some(dependency.name.as_str());
            for engine in engines {
                let searched = dependencies::lead(dependency, engine, lab, options, invocation)
                    .map_err(|error| match error.kind {
                        // Nobody asked for this search, so an index that is out of reach must not cost the answer.
                        Kind::Machine if !self.hunt.descend => {
                            Error::usage(error.message, error.hint)
                        }
                        _ => error,
                    })
                    .and_then(|lead| {
                        self.follow(lead, engines[0], Inside::Dependency(&dependency.name))
                    });
                let inner = self.tolerate(searched, engines[0], name)?;
                match inner.map(|inner| dependencies::sequel(&inner, finding)) {
                    Some(Sequel::Done) => return Ok(()),
                    Some(Sequel::OtherEngine) => {}
                    Some(Sequel::NextDependency) | None => break,
                }
            }
        }
        Ok(())
    }

    fn tolerate<T>(
        &mut self,
        followed: Result<T>,
        suspect: &Version,
        dependency: Option<&str>,
    ) -> Result<Option<T>> {
        let error = match followed {
            Err(error) if error.kind == Kind::Usage => error,
            other => return other.map(Some),
        };
        let what = dependency.map_or(
            format!("{} could not be narrowed further", suspect.short),
            |name| format!("{name} could not be searched"),
        );
        self.plan.follow_ups.push(Link {
            why: format!("{what}: {}. ({})", error.message, error.hint),
            ..Link::default()
        });
        Ok(None)
    }

    fn follow(&mut self, lead: Lead, suspect: &Version, inside: Inside<'_>) -> Result<Record> {
        let mut limits = self.level.limits.left_after(self.spent);
        let (dependency, depth) = match inside {
            Inside::Finding => (None, self.level.depth + 1),
            Inside::Dependency(name) => (Some(name), self.level.depth + 1),
            // Each branch has fewer commits than the last, so this ends without a limit on its depth.
            Inside::Branch { min_effect } => {
                limits.min_effect = min_effect;
                (None, self.level.depth)
            }
        };
        let hunt = self.hunt;
        let subject = dependency.unwrap_or(&suspect.short);
        hunt.invocation
            .progress
            .say(&format!("Following up on {subject}."));
        let versions = &lead.range.versions;
        let task = Task {
            project: lead.project,
            engine: &lead.options,
            load: hunt.load,
            versions,
            fresh: hunt.fresh,
            only_looking: false,
        };
        let lab = Lab::open(hunt.invocation, task)?;
        let ends = [&versions[0], &versions[versions.len() - 1]];
        let given = ends.map(|end| end.short.clone());
        let inner = hunt.plan(
            &lab,
            &lead.range,
            given,
            &limits,
            Some((self.record, self.series)),
        )?;
        let opened = Journal::open(
            &lab,
            FOLLOW_UP_KIND,
            &inner.question.key,
            &inner,
            hunt.fresh,
        )?;
        // A dependency's release may have the same number as one of the engine's.
        let marks = self.record.marks.iter().filter(|_| dependency.is_none());
        for (version, mark) in marks.filter(|(_, mark)| **mark == Mark::Skip) {
            opened
                .store
                .set_mark(&opened.run.id, version, Some(*mark))?;
        }
        self.plan.follow_ups.push(Link {
            suspect: suspect.id.clone(),
            run: Some(opened.run.id.clone()),
            why: lead.why,
            if_no_gap: lead.if_no_gap.to_owned(),
            dependency: dependency.map(str::to_owned),
        });
        self.journal.save_plan(&self.plan)?;
        let is_another_history = self.plan.method == Method::Image || dependency.is_some();
        let level = Level {
            options: &lead.options,
            limits,
            bad: if is_another_history {
                ends[1]
            } else {
                self.level.bad
            },
            depth,
        };
        let (inner, measured) = hunt.see_through(opened, inner, level)?;
        self.spent += inner.total_cost();
        self.measured |= measured;
        Ok(inner)
    }
}
