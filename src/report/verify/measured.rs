//! The report of a verification that perfbisect measured itself.

use super::{Basis, Verdict, Verification, at, named, rows, words};
use crate::cli::carry;
use crate::evidence::round::Trial;
use crate::hunt::conclusion::{LESS_NOISE, at_least};
use crate::report::caveats;
use crate::report::compare::unjudged;
use crate::verify::assess::{Assessment, Gap, role_of};
use crate::verify::{Plan, Record};

impl Verification {
    pub fn of_record(record: &Record) -> Self {
        let (plan, assessment) = (&record.plan, Assessment::of(record));
        let rows = rows::of_whole_sides(&assessment.fixing, &plan.question.settings());
        let mut report = Self::new(plan.sides.each_ref(), rows, Basis::Interleaved);
        (report.id, report.cost) = (Some(record.run.id.clone()), Some(record.cost()));
        report.simulated = plan.question.simulated;
        report.finished = assessment.next().is_none();
        match &assessment.gap {
            Gap::In(series, change) => {
                report.note_the_gap(&series.label, &series.metric, *change);
                match &assessment.recovery {
                    Some(recovery) => report.note_the_recovery(recovery),
                    None if assessment.lacks_the_metric(series) => {
                        report.refuse_for_lack_of(&series.label, &series.metric)
                    }
                    None => {}
                }
            }
            Gap::None { ruled_out } => report.no_gap(&format!(
                "a loss of {} or more in {} is ruled out",
                at_least(*ruled_out),
                assessment.ends.primary_metrics().join(" or ")
            )),
            Gap::Open | Gap::TooNoisy => {}
        }
        report.note_what_stopped_it(record, &assessment);
        report.note_what_is_worsened(|_| false);
        report.note_caveats(record, &assessment);
        report.suggest_what_is_next(plan);
        report
    }

    fn note_what_stopped_it(&mut self, record: &Record, assessment: &Assessment<'_>) {
        let question = &record.plan.question;
        if let Some((side, build)) = record.unbuilt() {
            let cause = build.failure.as_deref().unwrap_or_default();
            (self.verdict, self.log) = (Verdict::Inconclusive, Some(build.log.clone()));
            self.reason = format!("{} does not build: {cause}.", side.name);
            self.hint = Some(
                "Mend that side, or --build. The same command tries the build again.".to_owned(),
            );
        } else if let Some(mismatch) = assessment.obstacle() {
            let place = match question.cell_names().len() {
                1 => String::new(),
                _ => format!(" in {}", mismatch.cell),
            };
            let who = match assessment.ends.is_comparable(&mismatch.cell) {
                true => "The fix cannot be compared with the bad side",
                false => "The good and the bad side cannot be compared",
            };
            self.refuse(
                format!("{who}{place}: {}.", mismatch.reason),
                mismatch.hint(),
            );
            self.log = mismatch.failed.as_ref().map(|trial| trial.log.clone());
        } else if let Some(failures) = assessment.crashes_of_the_fix().filter(|_| self.finished)
            && let Some(last) = failures.each.last()
        {
            self.refuse(
                format!(
                    "The fix failed in {} of {}, more often than either end: {}.",
                    failures.count(),
                    words::count(failures.tries, "trial"),
                    last.reason
                ),
                "Mend what the log shows. The same command measures all sides anew.",
            );
            self.log = last.failed.as_ref().map(|trial| trial.log.clone());
        } else if !self.finished {
            let stopped = question
                .stopped
                .as_deref()
                .unwrap_or("The verification is not finished");
            self.reason += &format!(" {stopped}.");
            self.hint = Some(question.how_to_go_on());
        } else if self.verdict == Verdict::Inconclusive {
            self.hint = Some(LESS_NOISE.to_owned());
        }
    }

    fn note_caveats(&mut self, record: &Record, assessment: &Assessment<'_>) {
        let (plan, builds) = (&record.plan, &record.builds);
        self.notes = plan.question.sizing_notes();
        let mut warnings = plan.question.warnings();
        warnings.extend(assessment.ends.warnings());
        warnings.extend(assessment.fixing.warnings());
        let left_out = assessment.ends.mismatches.iter();
        let left_out = left_out.filter(|mismatch| !self.reason.contains(&mismatch.reason));
        warnings.extend(left_out.map(|mismatch| mismatch.left_out()));
        let name = |trial: &Trial| plan.names()[role_of(trial) as usize];
        warnings.extend(caveats::translations(&record.trials, name));
        warnings.extend(caveats::unused_patches(&plan.question, builds));
        let sides = plan
            .sides
            .each_ref()
            .map(|side| (side.version.as_str(), side.name.as_str()));
        for pair in [[sides[0], sides[1]], [sides[1], sides[2]]] {
            warnings.extend(caveats::other_method(builds, pair));
        }
        if self.recovered.is_some() {
            warnings.extend(self.doubts_about_the_fix(plan, assessment));
        }
        self.warnings.extend(warnings);
    }

    /// What a share in one workload and metric does not tell.
    fn doubts_about_the_fix(&self, plan: &Plan, assessment: &Assessment<'_>) -> Vec<String> {
        let mut doubts = Vec::new();
        doubts.extend(assessment.unseen_side_effects().first().map(|row| {
            format!(
                "Harm is not ruled out everywhere: see {}{}.",
                row.metric,
                at(&row.workload)
            )
        }));
        let moved = unjudged::of_sides(&assessment.fixing, &plan.question.settings());
        doubts.extend(unjudged::warning(&moved));
        if self.verdict == Verdict::Fixed {
            let mut remaining = rows::of_sides(&assessment.remaining(), &plan.question.settings());
            remaining.retain(|row| {
                row.verdict == rows::Verdict::Regressed
                    && Some(&row.workload) != self.workload.as_ref()
            });
            if !remaining.is_empty() {
                doubts.push(format!(
                    "Elsewhere the fix is still worse than the good side: {}.",
                    named(&remaining)
                ));
            }
        }
        doubts
    }

    fn suggest_what_is_next(&mut self, plan: &Plan) {
        let (typed, [good, bad, fix]) = (
            &plan.question.command,
            plan.sides.each_ref().map(|side| side.version.as_str()),
        );
        let as_the_fix_ran = |mut line: Vec<String>| {
            let own = words::shell_line(plan.fix_args.iter().map(String::as_str));
            line.extend((!own.is_empty()).then(|| format!("--bad-args={own}")));
            line.extend(
                plan.fix_env
                    .iter()
                    .map(|assignment| format!("--bad-env={assignment}")),
            );
            line
        };
        let versions = if plan.unversioned {
            Vec::new()
        } else {
            vec![good, fix]
        };
        if !self.finished {
            return self.suggest("To go on", plan.question.line_to_go_on());
        }
        let (purpose, line) = match self.verdict {
            Verdict::NotFixed if good != bad && !plan.varied => (
                "To find the change",
                carry::command_line(typed, "run", &["--good", good, "--bad", bad], &[]),
            ),
            Verdict::Partial | Verdict::NotFixed => {
                let line =
                    carry::command_line(typed, "explain", &versions, &["bad_args", "bad_env"]);
                ("For what remains", as_the_fix_ran(line))
            }
            Verdict::NoGap => (
                "For other workloads to try",
                ["perfbisect", "workloads"].map(str::to_owned).into(),
            ),
            Verdict::Inconclusive | Verdict::NotComparable if self.log.is_some() => {
                ("To try again", typed.clone())
            }
            _ => {
                let Some(id) = self.id.as_deref() else { return };
                let own = [id, "--format", "markdown"];
                (
                    "For a report to forward",
                    carry::command_line(typed, "report", &own, &[]),
                )
            }
        };
        self.suggest(purpose, words::shell_line(line.iter().map(String::as_str)));
    }
}
