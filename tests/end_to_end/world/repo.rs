//! Git histories with branches, whose speed is the sum of their `cost-*` files.

use super::{Call, World};

pub const SUMMING_BENCH: &str =
    r#"echo "$PB_VERSION" >>"$WORLD/benched"; echo tpot=$((100 $(cat cost-* 2>/dev/null)))"#;

pub struct Repo<'w>(&'w World);

impl World {
    /// An empty repository, `engine`, on branch `main`.
    pub fn repo(&self) -> Repo<'_> {
        self.git("init --quiet --initial-branch main engine");
        Repo(self)
    }
}

impl<'w> Repo<'w> {
    pub fn git(&self, line: &str) -> String {
        self.0.git(&format!(
            "-C engine -c user.name=Test -c user.email=test@example.invalid {line}"
        ))
    }

    pub fn head(&self) -> String {
        self.git("rev-parse HEAD")
    }

    /// Returns its hash.
    pub fn commit(&self, subject: &str, files: &[(&str, &str)]) -> String {
        files
            .iter()
            .for_each(|(name, text)| self.0.write(&format!("engine/{name}"), text));
        self.git("add --all");
        self.git(&format!(
            "commit --quiet --allow-empty --message {}",
            shlex::try_quote(subject).unwrap()
        ));
        self.head()
    }

    /// Commits that change a file and not the speed.
    pub fn harmless(&self, name: &str, count: usize) -> Vec<String> {
        (0..count)
            .map(|at| self.commit(&format!("Change {name} {at}"), &[(name, &at.to_string())]))
            .collect()
    }

    pub fn slowdown(&self, subject: &str) -> String {
        self.commit(subject, &[("cost-planted", "+30 ")])
    }

    pub fn run(&self, ends: &str) -> Call<'w> {
        self.0
            .perfbisect("run --repo engine")
            .args(ends)
            .flag("--bench", SUMMING_BENCH)
    }
}
