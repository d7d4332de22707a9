//! A client for the little of GitHub's REST API that perfbisect needs.

mod address;
mod api;
mod types;

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

pub use address::issue_text;
pub use api::{Api, Failure};
pub use types::{Comment, Issue, IssueEvent, Label, Origin, PullRequest, User};

use crate::error::{Error, Result};

pub const PUBLIC_API: &str = "https://api.github.com";
/// In characters. A longer body is refused with 422.
pub const LONGEST_COMMENT: usize = 65_536;
const PAGE: usize = 100;

pub fn token() -> Option<String> {
    let token = ["GITHUB_TOKEN", "GH_TOKEN"]
        .into_iter()
        .find_map(variable)?;
    crate::secrets::remember(&token);
    Some(token)
}

/// An empty variable is how a CI system spells "unset".
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether it can stand in a path as an account's or a repository's name.
fn is_a_name(text: &str) -> bool {
    !text.trim_matches('.').is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub struct Repository<'p> {
    pub api: Api<'p>,
    /// `OWNER/NAME`.
    pub name: String,
}

impl<'p> Repository<'p> {
    pub fn new(api: Api<'p>, name: &str) -> Result<Self> {
        match name.split_once('/') {
            Some((owner, rest)) if is_a_name(owner) && is_a_name(rest) => Ok(Self {
                api,
                name: name.to_owned(),
            }),
            _ => Err(Error::usage(
                format!("`{name}` is no repository's name"),
                "write OWNER/NAME",
            )),
        }
    }

    fn path(&self, rest: std::fmt::Arguments<'_>) -> String {
        format!("repos/{}/{rest}", self.name)
    }

    /// None for the token of an app or a workflow, which may not ask.
    pub fn own_login(&self) -> Result<Option<String>, Failure> {
        match self.api.get::<User>("user") {
            Ok(user) => Ok(Some(user.login)),
            Err(Failure::Refused {
                status: 403 | 404, ..
            }) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    pub fn may_write(&self, login: &str) -> Result<bool, Failure> {
        if !is_a_name(login) {
            return Ok(false);
        }
        let path = self.path(format_args!("collaborators/{login}/permission"));
        match self.api.get::<Value>(&path) {
            Ok(reply) => Ok(matches!(
                reply["permission"].as_str(),
                Some("admin" | "maintain" | "write")
            )),
            Err(failure) if failure.is_gone() => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    pub fn issue(&self, number: u64) -> Result<Issue, Failure> {
        self.api.get(&self.path(format_args!("issues/{number}")))
    }

    pub fn pull_request(&self, number: u64) -> Result<PullRequest, Failure> {
        self.api.get(&self.path(format_args!("pulls/{number}")))
    }

    /// The full hash of the last commit that the two share.
    pub fn merge_base(&self, branch: &str, commit: &str) -> Result<Option<String>, Failure> {
        // Of all that means something in an address, git allows only these two in a name.
        let branch = branch.replace('%', "%25").replace('#', "%23");
        let path = self.path(format_args!("compare/{branch}...{commit}?per_page=1"));
        let reply = self.api.get::<Value>(&path)?;
        let is_a_hash = |it: &&str| it.len() == 40 && it.chars().all(|c| c.is_ascii_hexdigit());
        let base = reply["merge_base_commit"]["sha"].as_str();
        Ok(base.filter(is_a_hash).map(str::to_owned))
    }

    /// Oldest first.
    pub fn thread(&self, issue: u64) -> Result<Vec<Comment>, Failure> {
        self.api
            .every_page(&self.path(format_args!("issues/{issue}/comments?per_page={PAGE}")))
    }

    pub fn events(&self, issue: u64) -> Result<Vec<IssueEvent>, Failure> {
        self.api
            .every_page(&self.path(format_args!("issues/{issue}/events?per_page={PAGE}")))
    }

    /// Those of every thread that were made or edited since then, oldest first.
    pub fn comments_since(&self, since: Timestamp) -> Result<Vec<Comment>, Failure> {
        self.api.every_page(&self.path(format_args!(
            "issues/comments?since={since:.0}&per_page={PAGE}"
        )))
    }

    pub fn open_issues_since(&self, since: Timestamp) -> Result<Vec<Issue>, Failure> {
        self.api.every_page(&self.path(format_args!(
            "issues?state=open&direction=asc&since={since:.0}&per_page={PAGE}"
        )))
    }

    /// A POST that failed may have landed, so it is repeated only if no comment `is_it`.
    pub fn post(
        &self,
        issue: u64,
        body: &str,
        is_it: impl Fn(&Comment) -> bool,
    ) -> Result<Comment, Failure> {
        let path = self.path(format_args!("issues/{issue}/comments"));
        let (body, mut pauses) = (json!({ "body": body }), api::PAUSES.into_iter());
        loop {
            match self.api.call(Method::POST, &path, Some(&body)) {
                Err(fault @ Failure::Unsure(_)) => api::pause(pauses.next().ok_or(fault)?)?,
                settled => return settled,
            }
            if let Some(landed) = self.thread(issue)?.into_iter().find(&is_it) {
                return Ok(landed);
            }
        }
    }

    pub fn edit(&self, comment: u64, body: &str) -> Result<Comment, Failure> {
        self.api.call(
            Method::PATCH,
            &self.path(format_args!("issues/comments/{comment}")),
            Some(&json!({ "body": body })),
        )
    }
}
