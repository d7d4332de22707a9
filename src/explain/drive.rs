//! The loop of an `explain`, and what follows its search: workarounds and profiles.

use bisect::{Explained, Side};
use serde_json::json;

use super::factors::Factors;
use super::{KIND, Plan, Record, Uninstallable, Workaround};
use crate::cli::options::{DecisionOptions, Method};
use crate::duel::{Contender, PlannedSide};
use crate::error::Result;
use crate::lab::Lab;
use crate::lab::checks::check_metrics;
use crate::lab::journal::{Journal, Step};
use crate::report::words;
use crate::verify;

/// Each costs about as many trials as a comparison.
const MOST_WORKAROUNDS: usize = 3;
/// Where no more of the gap is left than this, a changed default has nothing to add.
const WORTH_A_WORKAROUND: f64 = 0.2;

pub struct Inquiry<'a> {
    pub lab: &'a Lab<'a>,
    pub sides: &'a [PlannedSide; 2],
    pub contenders: &'a [Contender; 2],
    pub limits: &'a DecisionOptions,
    pub fresh: bool,
    pub profile: bool,
}

impl<'a> Inquiry<'a> {
    fn factors(&self) -> Factors<'a> {
        Factors::stated(
            self.contenders,
            self.sides.each_ref().map(|side| side.name.as_str()),
        )
    }

    /// With only what needs no build.
    pub fn plan(&self) -> Result<Plan> {
        let (factors, [good, bad]) = (self.factors(), self.contenders);
        let subject = self
            .contenders
            .each_ref()
            .map(|side| json!([side.version.id, side.variant]));
        let mut question = self.lab.question(self.limits, json!([KIND, subject]))?;
        question
            .pins
            .note(self.lab.history(), &good.version, &bad.version);
        let history = self.lab.history();
        let is_one_commit = history
            .parent(&bad.version)
            .is_some_and(|parent| parent.id == good.version.id);
        let is_adjacent = is_one_commit
            || history.default_ends().is_some()
                && history
                    .range(&good.version, &bad.version)
                    .is_ok_and(|range| range.versions.len() == 2);
        Ok(Plan {
            is_adjacent,
            is_one_commit,
            sides: self.sides.clone(),
            question,
            code_differs: factors.code_differs(),
            factors: factors.all,

            unbuilt: None,
            uninstallable: Vec::new(),
            workarounds: Vec::new(),
            profile: None,
            profile_warnings: Vec::new(),
        })
    }

    /// Starts or takes up the inquiry. Returns its record, and whether anything was measured now.
    pub fn pursue(&self) -> Result<(Record, bool)> {
        let asked = self.plan()?;
        let mut journal = Journal::open(self.lab, KIND, &asked.question.key, &asked, self.fresh)?;
        let load = |journal: &Journal<'_>| Record::load(&journal.store, journal.run.clone());
        let before = load(&journal)?;
        let mut plan = Plan {
            sides: asked.sides,
            unbuilt: None,
            ..before.plan.clone()
        };
        plan.question.resume(asked.question);
        let assessment = before.assess();
        if assessment.next.is_none()
            && assessment.search.is_none()
            && assessment
                .ends
                .mismatches
                .iter()
                .any(|mismatch| mismatch.failed.is_some())
        {
            plan.question.retry_after(&before.trials);
        }
        for ((side, contender), planned) in [Side::Good, Side::Bad]
            .into_iter()
            .zip(self.contenders)
            .zip(self.sides)
        {
            let is_built = match contender.variant.image {
                Some(_) => {
                    journal.builds_with(&contender.version, &planned.name, &contender.variant)?
                }
                None => journal.pin(&contender.version, &planned.name)?,
            };
            plan.unbuilt = plan.unbuilt.or((!is_built).then_some(side));
        }
        let (mut factors, built) = (self.factors(), load(&journal)?);
        // An image's packages cannot be had one by one; the image is the factor.
        if let (Some(good), Some(bad), false) = (
            built.build_of(0),
            built.build_of(1),
            self.lab.supply.method == Method::Image,
        ) {
            factors.add_packages(
                [&good.origin.packages, &bad.origin.packages],
                plan.question.package.as_deref(),
            );
        }
        if !before.trials.is_empty() && plan.unbuilt.is_none() && plan.factors != factors.all {
            return Err(crate::error::Error::usage(
                "the two builds no longer hold the packages that this explanation began with",
                "start it again with --fresh",
            ));
        }
        if plan.unbuilt.is_none() {
            plan.factors = factors.all.clone();
        }
        journal.save_plan(&plan)?;

        self.search(&mut journal, &factors)?;
        self.capture_profile(&mut journal)?;
        journal.step_aside();
        self.try_workarounds(&journal)?;
        let record = load(&journal)?;
        let measured = record.trials.len() > before.trials.len()
            || record.plan.workarounds.len() > before.plan.workarounds.len()
            || self.profile && before.plan.profile.is_none();
        Ok((record, measured))
    }

    fn search(&self, journal: &mut Journal<'_>, factors: &Factors<'_>) -> Result<()> {
        loop {
            let record = Record::load(&journal.store, journal.run.clone())?;
            let mut plan = record.plan.clone();
            check_metrics(&plan.question, &record.trials)?;
            let assessment = record.assess();
            let Some(next) = assessment.next else {
                return Ok(());
            };
            let side = plan.side_of(&next.setup);
            let contender = side.map_or_else(
                || factors.contender(&next.setup),
                |side| self.contenders[usize::from(side == Side::Bad)].clone(),
            );
            let step = Step {
                version: &contender.version,
                name: &plan.name_of(&next.setup),
                variant: &contender.variant,
                cells: &next.cells,
                stage: next.stage,
                purpose: next.purpose,
                side,
                standing: match assessment.search {
                    Some(_) if !plan.factors.is_empty() => format!(
                        "searching {}",
                        words::count(plan.factors.len(), "difference")
                    ),
                    _ => "reproducing".to_owned(),
                },
            };
            let limit = journal.limit_before(&step, &plan.question, record.cost(), self.limits)?;
            plan.question.stop_at(limit);
            if plan.question.stopped.is_some() {
                return journal.save_plan(&plan);
            }
            if side.is_some() || journal.builds_with(step.version, step.name, step.variant)? {
                journal.take(&step, &mut plan.question, &record.trials)?;
            } else {
                let after = assessment.search.map_or(0, |search| search.trials.len());
                plan.uninstallable.push(Uninstallable {
                    setup: next.setup,
                    purpose: next.purpose,
                    after,
                });
            }
            journal.save_plan(&plan)?;
        }
    }

    fn capture_profile(&self, journal: &mut Journal<'_>) -> Result<()> {
        let record = Record::load(&journal.store, journal.run.clone())?;
        let (mut plan, assessment) = (record.plan.clone(), record.assess());
        let searched = assessment.search.map(|search| search.series.cell);
        let cell = searched.or(plan
            .question
            .cell_names()
            .into_iter()
            .find(|cell| assessment.ends.is_comparable(cell)));
        if let Some(cell) =
            cell.filter(|_| self.profile && plan.profile.is_none() && plan.unbuilt.is_none())
        {
            (plan.profile, plan.profile_warnings) = journal.profile(
                self.contenders,
                record.plan.names(),
                &cell,
                &record.plan.question,
            )?;
            journal.save_plan(&plan)?;
        }
        Ok(())
    }

    /// For each choice that the engine now makes otherwise, measures the flag that restores the old one.
    fn try_workarounds(&self, journal: &Journal<'_>) -> Result<()> {
        let record = Record::load(&journal.store, journal.run.clone())?;
        let assessment = record.assess();
        let Some(search) = assessment.search.filter(|_| assessment.next.is_none()) else {
            return Ok(());
        };
        let by_settings: f64 = search
            .explanation
            .causes
            .iter()
            .filter(|cause| {
                cause
                    .items
                    .iter()
                    .all(|at| record.plan.factors[*at].is_the_user_s())
            })
            .map(|cause| cause.share)
            .sum();
        if !matches!(
            search.explanation.outcome,
            Explained::Found | Explained::Unexplained
        ) || 1.0 - by_settings < WORTH_A_WORKAROUND
        {
            return Ok(());
        }
        let (mut plan, mut spent) = (
            Plan {
                workarounds: Vec::new(),
                ..record.plan.clone()
            },
            record.cost(),
        );
        let choices = record
            .leads()
            .into_iter()
            .filter_map(|lead| Some((lead.name, lead.restores?)));
        for (choice, args) in choices.take(MOST_WORKAROUNDS) {
            let line = words::shell_line(args.iter().map(String::as_str));
            self.lab
                .progress
                .say(&format!("Trying {line}, which restores the old {choice}."));
            let [good, bad] = self.contenders.clone();
            let mut fix = bad.clone();
            fix.variant.args.extend(args.iter().cloned());
            let mut question = record.plan.question.clone();
            question.key = baselines::digest(json!([record.run.id, args]).to_string().as_bytes());
            question
                .cells
                .retain(|cell| cell.name == search.series.cell);
            (question.metrics, question.retry_from_step) = (vec![search.series.metric.clone()], 0);
            let fixed = PlannedSide {
                given: format!("args:{line}"),
                name: line,
                ..self.sides[1].clone()
            };
            let sides = [self.sides[0].clone(), self.sides[1].clone(), fixed];
            let verified = verify::pursue(
                self.lab,
                sides,
                &[good, bad, fix],
                question,
                &self.limits.left_after(spent),
                false,
            )?;
            let cost = verified.cost.unwrap_or_default();
            spent += cost;
            plan.workarounds.push(Workaround {
                choice,
                args,
                recovered: verified.recovered,
                reason: verified.reason,
                run: verified.id.unwrap_or_default(),
                cost,
            });
            journal.save_plan(&plan)?;
        }
        Ok(())
    }
}
