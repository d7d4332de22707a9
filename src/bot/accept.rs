//! From a maintainer's command to the arguments of a job, with every pull request pinned.

use super::command::{Fix, Verb, Version, Work, shell_line};
use super::comment::{self, Request};
use super::{Bot, issues};
use crate::error::Error;
use crate::github::{Comment, Failure};

pub enum Declined {
    /// A sentence for the comment's author.
    Because(String),
    Failed(Failure),
}

impl From<Failure> for Declined {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

fn decline<T>(reason: impl Into<String>) -> Result<T, Declined> {
    Err(Declined::Because(reason.into()))
}

pub struct Accepted {
    pub arguments: Vec<String>,
    /// A sentence for each pull request.
    pub pins: Vec<String>,
}

struct Pinner<'a> {
    bot: &'a Bot<'a>,
    asked: &'a Comment,
    pins: Vec<String>,
}

impl Bot<'_> {
    pub(super) fn accept(
        &self,
        work: Work,
        number: u64,
        asked: &Comment,
        thread: &[Comment],
    ) -> Result<Accepted, Declined> {
        let issue = self.repository.issue(number)?;
        let this_pull_request =
            (issue.is_a_pull_request()).then_some(Version::PullRequest { number, pin: None });
        let mut pinner = Pinner {
            bot: self,
            asked,
            pins: Vec::new(),
        };
        let versions = match (&work.versions[..], &this_pull_request, work.verb) {
            ([], Some(this), Verb::Compare) => vec![pinner.spell(this, false)?],
            ([], Some(_), _) => {
                return decline(
                    "Name a good and a bad version. To measure this pull request against its base, use compare.",
                );
            }
            ([], None, _) => {
                // The report may have been edited since the maintainer read the triage.
                let shown = self.find(thread, Request::Triage(number));
                let shown = shown.and_then(|it| comment::Marker::read(&it.body)?.ends);
                let Some(ends) = shown.or_else(|| issues::read(&issue, thread).ends) else {
                    return decline(
                        "The report gives no good and bad version that can be used. Name both.",
                    );
                };
                let parse = |end: &String| Version::parse(end).map_err(Declined::Because);
                let spelled = ends.iter().map(|end| pinner.spell(&parse(end)?, true));
                spelled.collect::<Result<_, _>>()?
            }
            (named, ..) => {
                (named.iter().map(|it| pinner.spell(it, false))).collect::<Result<Vec<_>, _>>()?
            }
        };
        // `rev:` keeps a name from being taken for a file on this machine.
        let operands = versions.iter().map(|name| format!("rev:{name}"));
        let ends = |names: Vec<String>| {
            let pairs = ["--good", "--bad"].into_iter().zip(names);
            pairs.flat_map(|(flag, name)| [flag.to_owned(), name])
        };
        let (verb, own): (_, Vec<String>) = match work.verb {
            Verb::Run => ("run", ends(versions).collect()),
            Verb::Compare => ("compare", operands.collect()),
            Verb::Verify => {
                let fix = match work.fix.or(this_pull_request.map(Fix::Version)) {
                    None => return decline("Name the fix with --fix."),
                    Some(Fix::Version(Version::Named(name))) => format!("rev:{name}"),
                    Some(Fix::Version(pull_request)) => pinner.spell(&pull_request, false)?,
                    Some(Fix::Revert(None)) => "revert".to_owned(),
                    Some(Fix::Revert(Some(it))) => format!("revert:{}", pinner.spell(&it, false)?),
                    Some(Fix::Arguments(words)) => format!("args:{}", shell_line(&words)),
                };
                let fix = ["--fix".to_owned(), fix];
                ("verify", ends(operands.collect()).chain(fix).collect())
            }
        };
        let budget = humantime::format_duration(work.budget).to_string();
        let budget = vec!["--budget".to_owned(), budget];
        Ok(Accepted {
            arguments: [vec![verb.to_owned()], own, work.flags, budget].concat(),
            pins: pinner.pins,
        })
    }
}

impl Pinner<'_> {
    /// A version `from_the_report` is its reporter's choice, so it must be code that the project has taken in.
    fn spell(&mut self, version: &Version, from_the_report: bool) -> Result<String, Declined> {
        let (number, pin) = match version {
            Version::Named(name) => return Ok(name.clone()),
            Version::PullRequest { number, pin } => (*number, pin),
        };
        let commit = match pin {
            Some(commit) if !from_the_report => commit.clone(),
            _ => self.commit_of(number, from_the_report)?,
        };
        let sentence = format!("Pull request #{number} is pinned at {commit}.");
        if !self.pins.contains(&sentence) {
            self.pins.push(sentence);
        }
        Ok(format!("PR{number}@{commit}"))
    }

    fn commit_of(&self, number: u64, must_be_merged: bool) -> Result<String, Declined> {
        let repository = &self.bot.repository;
        let pull_request = match repository.pull_request(number) {
            Err(failure) if failure.is_gone() => {
                return decline(format!("There is no pull request {number}."));
            }
            other => other?,
        };
        let head = pull_request.head;
        let fork = (head.repo).filter(|it| !it.full_name.eq_ignore_ascii_case(&repository.name));
        let commit = match pull_request.merge_commit_sha {
            Some(landed) if pull_request.merged => landed,
            _ if must_be_merged => {
                return decline(format!(
                    "The report names pull request {number}, which is not merged. To run its code, name both versions yourself."
                ));
            }
            _ if fork.is_some_and(|fork| fork.pushed_at > self.asked.created_at) => {
                return decline(format!(
                    "The fork of pull request {number} was pushed to after this command, and its head is now {}. Read that, and ask again.",
                    head.sha
                ));
            }
            _ => head.sha,
        };
        match engine::pull_request_named(&format!("PR{number}@{commit}")) {
            Some(_) => Ok(commit),
            None => Err(Declined::Failed(Failure::Other(Error::machine(
                format!("GitHub gave `{commit}` as the commit of pull request {number}"),
                "check GITHUB_API_URL",
            )))),
        }
    }
}
