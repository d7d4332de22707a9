//! A trace of each side, taken through the engine's profile routes in starts that count toward no verdict.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use baselines::FailureKind;
use engine::{Preset, Profiler};
use formats::trace::{self, Fault, Traces};
use metrics::parity;
use workload::Workload;

use super::Lab;
use super::cells::Cell;
use super::journal::Journal;
use super::translation::Settings;
use super::trial::{Order, Outcome};
use crate::duel::Contender;
use crate::error::{Error, Result};
use crate::evidence::question::Question;
use crate::report::profile::Profile;
use crate::report::words;
use crate::signals;

/// A trace grows by megabytes with each step.
const MOST_OUTPUT_TOKENS: u32 = 32;
/// vLLM's documentation allows a large model half an hour to write its traces.
const ROUTE_TIMEOUT: Duration = Duration::from_secs(1800);
/// How long a folder may stay unchanged while a trace is missing or unfinished.
const PATIENCE: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(250);

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Capture {
    /// A worker leaves them in their folder.
    #[serde(skip)]
    traces: Option<Traces>,
    /// Unknown where `--bench` sends the load.
    tokens: Option<u64>,
    /// What may have disturbed it.
    pub(super) warnings: Vec<String>,
}

/// The inner error says why the side has no trace.
type Taken<T> = Result<Result<T, String>>;

impl Journal<'_> {
    /// `cell` names the workload. Without a profile, the warnings say why.
    pub fn profile(
        &mut self,
        contenders: &[Contender; 2],
        names: [&str; 2],
        cell: &str,
        question: &Question,
    ) -> Result<(Option<Profile>, Vec<String>)> {
        let none = |why: &str| Ok((None, vec![format!("There is no profile: {why}.")]));
        if self.lab.commands.serve.is_none() {
            return none(
                "it is taken through a server's routes, and there is no --serve. `perfbisect explain` also takes two trace files",
            );
        }
        if let Some(preset) = self.lab.serving_preset()
            && preset.profile.is_none()
        {
            return none(&format!(
                "the preset {} has no routes for PyTorch's profiler",
                preset.name
            ));
        }
        let matrix = self.lab.wish.cells(question.survey.as_ref())?;
        let Some(cell) = matrix.iter().find(|known| known.name == cell) else {
            return none(&format!("this run has no workload `{cell}`"));
        };
        let logs = self.lab.home.trial_logs(&self.run.id);
        let folders = ["profile-good", "profile-bad"].map(|name| logs.join(name));
        let mut captures = Vec::new();
        for ((contender, name), folder) in contenders.iter().zip(names).zip(&folders) {
            match self.capture((contender, name), cell, question, folder)? {
                Ok(capture) => captures.push(capture),
                Err(why) => return none(&format!("at {name}, {why}")),
            }
        }
        let tokens = captures[0]
            .1
            .tokens
            .zip(captures[1].1.tokens)
            .map(Into::into);
        let (profile, mut warnings) = Profile::of(
            folders.each_ref().map(PathBuf::as_path),
            [0, 1].map(|side| &captures[side].0),
            tokens,
        );
        warnings.extend(
            captures
                .into_iter()
                .flat_map(|(_, capture)| capture.warnings),
        );
        Ok((Some(profile), warnings))
    }

    fn capture(
        &mut self,
        (contender, name): (&Contender, &str),
        cell: &Cell,
        question: &Question,
        folder: &Path,
    ) -> Taken<(Traces, Capture)> {
        signals::check()?;
        let (version, variant, log) = (
            &contender.version,
            &contender.variant,
            folder.with_extension("log"),
        );
        let (activity, begun) = (format!("profile, {name}"), Instant::now());
        let outcome = if self.has_workers() {
            self.trace_by_a_worker(
                (version, name, variant),
                &cell.name,
                question,
                [folder, &log],
            )?
        } else if let Some(build) = self.build(version, name, variant)? {
            empty(folder)?;
            let order = Order {
                build: &build,
                variant,
                cells: &[cell],
                matrix: &self.lab.wish.cells(question.survey.as_ref())?,
                survey: false,
                traces: Some(folder),
                log: &log,
                activity: &activity,
            };
            Some(self.watch.measure(self.lab, &order)?.outcome)
        } else {
            None
        };
        let Some(outcome) = outcome else {
            return Ok(Err("the engine does not build".to_owned()));
        };
        let Some(mut capture) = outcome.capture else {
            let reason = outcome
                .failure
                .map(|failure| failure.reason)
                .unwrap_or_default();
            return Ok(Err(format!("{reason} (see {})", log.display())));
        };
        let took = words::duration(begun.elapsed().as_secs_f64());
        self.lab
            .progress
            .say(&format!("{activity}: traced in {took}"));
        let traces = match capture.traces.take() {
            Some(traces) => Ok(traces),
            None => self.lab.written(folder)?,
        };
        Ok(traces.map(|traces| (traces, capture)))
    }
}

/// What an interrupted capture left would be added to the next.
pub(super) fn empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        std::fs::remove_dir_all(folder).map_err(|cause| Error::io("empty", folder, &cause))?;
    }
    std::fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, &cause))
}

/// One wave of the same batch and prompts, with short replies and no warm-up of its own.
fn short_form(workload: &Workload) -> Workload {
    Workload {
        requests: Some(workload.concurrency.max(2).min(workload.request_count())),
        output_len: workload.output_len.at_most(MOST_OUTPUT_TOKENS),
        warmup: Some(0),
        ..workload.clone()
    }
}

impl Lab<'_> {
    fn serving_preset(&self) -> Option<&Preset> {
        self.preset().filter(|_| self.options.serve.is_none())
    }

    /// The user's own command may start any engine: it gets the variables of all, and no arguments.
    fn profiler(&self, folder: &Path) -> Result<Profiler> {
        let mut profiler = Profiler::default();
        match self.serving_preset() {
            Some(preset) => profiler = preset.profile.clone().unwrap_or_default(),
            None => {
                let built_in = Preset::all(&toml::Table::new())?;
                let presets = built_in.iter().chain(self.preset());
                for known in presets.filter_map(|preset| preset.profile.as_ref()) {
                    profiler.env.extend(known.env.clone());
                }
            }
        }
        Ok(profiler.writing_to(folder))
    }

    /// A version that refuses one of these arguments is started again without it, like any other.
    pub(super) fn turn_profiler_on(&self, settings: &mut Settings, folder: &Path) -> Result<()> {
        let Profiler { args, env, .. } = self.profiler(folder)?;
        settings.args.extend(args);
        settings.env.extend(env);
        Ok(())
    }

    pub(super) fn traced(
        &self,
        server: &engine::Server,
        target: &workload::Server,
        order: &Order<'_>,
        folder: &Path,
        outcome: &mut Outcome,
    ) -> Result<()> {
        let captured = match self.traced_load(server, target, order, folder)? {
            Ok(tokens) => self.written(folder)?.map(|traces| Capture {
                traces: Some(traces),
                tokens,
                warnings: Vec::new(),
            }),
            Err(why) => Err(why),
        };
        match captured {
            Ok(capture) => outcome.capture = Some(capture),
            Err(why) => outcome.fail(FailureKind::Requests, why),
        }
        Ok(())
    }

    /// Gives the tokens that were generated between the two routes.
    fn traced_load(
        &self,
        server: &engine::Server,
        target: &workload::Server,
        order: &Order<'_>,
        folder: &Path,
    ) -> Taken<Option<u64>> {
        let workload = short_form(&order.cells[0].workload);
        // The salts differ, so that the warm-up leaves nothing in the prefix cache.
        let load = |salt| -> Taken<Option<u64>> {
            if let Some(bench) = &self.commands.bench {
                let ran = self.run_bench(bench, &server.context().outside(), order.log)?;
                return Ok(ran.map(|_| None).map_err(|failure| failure.reason));
            }
            let measured =
                self.client
                    .measure(target, &workload, salt, self.progress, order.activity)?;
            Ok(parity::unusable(&measured).map_or(Ok(measured.work.output_tokens), Err))
        };
        let body = serde_json::json!(self.profiler(folder)?.body);
        let post = |route: &str, body| -> Taken<()> {
            self.progress
                .doing(&format!("{}: waiting for {route}", order.activity));
            Ok(
                match target.post(route, body, ROUTE_TIMEOUT, signals::stop_flag())? {
                    Ok((200..300, _)) => Ok(()),
                    Ok((404 | 405 | 501, _)) if self.serving_preset().is_none() => Err(format!(
                        "the server has no {route} route. If the engine has a profiler, let --serve turn it on when $PB_PROFILE_DIR is set"
                    )),
                    Ok((404 | 405 | 501, _)) => Err(format!("the server has no {route} route")),
                    Ok((status, text)) => {
                        Err(format!("{route} answered with HTTP {status}: {text}"))
                    }
                    Err(cause) => Err(format!("{route} got no answer: {cause}")),
                },
            )
        };
        if !workload.cold
            && let Err(why) = load(1)?
        {
            return Ok(Err(why));
        }
        // Otherwise the requests that clear the server would be in the trace.
        if let Err(why) = workload::clear(target, &workload, signals::stop_flag())? {
            return Ok(Err(why));
        }
        if let Err(why) = post("/start_profile", body)? {
            return Ok(Err(why));
        }
        Ok(match load(2)? {
            Ok(tokens) => post("/stop_profile", serde_json::json!({}))?.map(|()| tokens),
            failed => failed,
        })
    }

    /// The server may answer before its workers have written, and must live until they have.
    fn written(&self, folder: &Path) -> Taken<Traces> {
        let sizes = || {
            let files = trace::files_in(folder).unwrap_or_default().into_iter();
            let size = |file: PathBuf| (file.metadata().map_or(0, |about| about.len()), file);
            files.map(size).collect::<Vec<_>>()
        };
        let patience = PATIENCE.min(self.options.start_timeout);
        let (begun, mut changed, mut seen, mut read) =
            (Instant::now(), Instant::now(), sizes(), None);
        loop {
            std::thread::sleep(LOOK_EVERY);
            signals::check()?;
            let now = sizes();
            if now != seen && begun.elapsed() < ROUTE_TIMEOUT {
                (changed, seen, read) = (Instant::now(), now, None);
                continue;
            }
            if read.is_none() && !seen.is_empty() {
                read = Some(Traces::read(folder, signals::stop_flag()));
                continue;
            }
            let is_final = changed.elapsed() >= patience;
            match read {
                Some(Ok(traces)) if is_final || traces.is_whole() => return Ok(Ok(traces)),
                Some(Err(error)) if matches!(error.fault, Fault::Interrupted) => {
                    return Err(error.into());
                }
                Some(Err(error)) if is_final => return Ok(Err(error.to_string())),
                None if is_final => {
                    return Ok(Err(format!(
                        "the server wrote no trace into {}, which $PB_PROFILE_DIR names",
                        folder.display()
                    )));
                }
                _ => {}
            }
        }
    }
}
