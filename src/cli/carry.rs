//! Carries one command's flags over to the next command that it suggests or starts.

use clap::{Command, CommandFactory};

use super::Cli;

/// The command `target`, with its `own` arguments and then what carries over from `typed`, but for
/// the flags that `own` states again.
pub fn command_line(
    typed: &[String],
    target: &str,
    own: &[impl AsRef<str>],
    without: &[&str],
) -> Vec<String> {
    let stated: Vec<String> = own
        .iter()
        .filter_map(|word| {
            Some(
                word.as_ref()
                    .strip_prefix("--")?
                    .split('=')
                    .next()?
                    .replace('-', "_"),
            )
        })
        .collect();
    let without: Vec<&str> = stated
        .iter()
        .map(String::as_str)
        .chain(without.iter().copied())
        .collect();
    let start = ["perfbisect", target]
        .into_iter()
        .chain(own.iter().map(AsRef::as_ref));
    start
        .map(str::to_owned)
        .chain(flags_for(typed, target, &without))
        .collect()
}

/// The flags among `typed`, program first, that the command `target` also takes, each with its
/// value. Positional arguments and the flags in `without` are left behind.
fn flags_for(typed: &[String], target: &str, without: &[&str]) -> Vec<String> {
    let mut root = Cli::command();
    root.build();
    let find = |command: &Command, word: &str| {
        let name = word.split('=').next().unwrap_or(word);
        let is_named = |arg: &&clap::Arg| match name.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg
                .get_short()
                .is_some_and(|short| name == format!("-{short}")),
        };
        command
            .get_arguments()
            .find(is_named)
            .map(|arg| (arg.get_id().to_string(), arg.get_action().takes_values()))
    };
    let (mut source, mut carried) = (&root, Vec::new());
    let mut words = typed.iter().skip(1).take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        let Some((id, takes_a_value)) = find(source, word) else {
            source = source.find_subcommand(word).unwrap_or(source);
            continue;
        };
        let value = (takes_a_value && !word.contains('='))
            .then(|| words.next())
            .flatten();
        let is_wanted = root
            .find_subcommand(target)
            .is_some_and(|target| find(target, word).is_some());
        if is_wanted
            && !["format", "fresh", "dry_run"].contains(&id.as_str())
            && !without.contains(&id.as_str())
        {
            carried.extend([word].into_iter().chain(value).cloned());
        }
    }
    carried
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_flags_that_the_next_command_knows_are_carried() {
        let typed = shlex::split("perfbisect --home run check --cold v2 --baseline main --server-args --bisect --format=json --bisect --metric=tpot --seed 3").unwrap();
        assert_eq!(
            flags_for(&typed, "run", &["seed"]),
            [
                "--home",
                "run",
                "--cold",
                "--server-args",
                "--bisect",
                "--metric=tpot"
            ]
        );
    }
}
