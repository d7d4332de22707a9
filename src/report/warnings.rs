//! A report's warnings, of which each trial may repeat one with figures of its own.

use std::collections::{HashMap, HashSet};

/// More warnings of one wording than this share a line on a page.
const MOST_LINES: usize = 5;
/// That line lists the figures of this many.
const MOST_FIGURES: usize = 20;

/// Masked, and each once, in the order in which they first came.
pub fn distinct(warnings: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    let masked = warnings.iter().map(|warning| secrets::mask(warning));
    masked
        .filter(|warning| seen.insert(warning.clone()))
        .collect()
}

/// For a page, where many that differ only in their figures become one line.
pub fn folded(distinct: &[String]) -> Vec<String> {
    let mut groups: Vec<Vec<&str>> = Vec::new();
    let mut group_of = HashMap::new();
    for warning in distinct {
        let wording: Vec<Option<&str>> = (warning.split(' '))
            .map(|word| Some(word).filter(|word| !is_figure(word)))
            .collect();
        let at = *group_of.entry(wording).or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(warning);
    }
    groups.iter().flat_map(|group| lines(group)).collect()
}

fn is_figure(word: &str) -> bool {
    word.contains(|letter: char| letter.is_ascii_digit()) && !word.contains(char::is_alphabetic)
}

fn lines(group: &[&str]) -> Vec<String> {
    if group.len() <= MOST_LINES {
        return group.iter().map(ToString::to_string).collect();
    }
    let (first, others) = (group[0], &group[1..]);
    let figures = |warning: &&str| {
        let words = warning.split(' ').filter(|word| is_figure(word));
        let bare = words.map(|word| word.trim_matches(['(', ')', ',', '.', ':', ';']));
        bare.collect::<Vec<_>>().join(", ")
    };
    let listed: Vec<String> = others.iter().take(MOST_FIGURES).map(figures).collect();
    let rest = match others.len() - listed.len() {
        0 => String::new(),
        more => format!("; and {more} more, which --format json lists"),
    };
    vec![format!(
        "{first} Likewise with {}{rest}.",
        listed.join("; ")
    )]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warnings_that_differ_in_a_figure_are_all_kept() {
        let warnings = ["Line 3 is cut.", "Line 7 is cut.", "Line 3 is cut."].map(str::to_owned);
        assert_eq!(distinct(&warnings), warnings[..2]);
        assert_eq!(folded(&warnings[..2]), warnings[..2]);
    }

    #[test]
    fn a_hundred_of_one_wording_take_one_line_and_hide_no_other() {
        let busy = (1..=100).map(|cores| format!("The machine is busy: {cores} cores."));
        let warnings: Vec<String> = busy.chain(["The disk is slow.".to_owned()]).collect();
        assert_eq!(distinct(&warnings), warnings);
        let [busy, disk] = &folded(&warnings)[..] else {
            panic!("{:?}", folded(&warnings));
        };
        assert!(busy.starts_with("The machine is busy: 1 cores. Likewise with 2; 3;"));
        assert!(busy.ends_with("21; and 79 more, which --format json lists."));
        assert_eq!(disk, "The disk is slow.");
    }
}
