//! Figures that stand in sentences or in an engine's own timing lines, and in no benchmark's output.

use std::ops::Range;

use super::ends::{Votes, context, lead};
use super::lines::{Document, Kind, Line};
use super::readings::{MOST_RESULTS, Reading, Role, role_claimed};
use super::sides::Size;
use super::verdict::is_about_speed;
use super::versions::{Mention, on_line};

const WHOLE: [&str; 3] = ["e2el.median", "e2el.mean", "e2el.p99"];

struct Figure {
    value: f64,
    metric: Option<&'static str>,
    span: Range<usize>,
}

/// The metric that a unit means among these words, and the factor to its own unit.
pub(super) fn metric_of(unit: &str, words: &str) -> Option<(&'static str, f64)> {
    let last = |pattern: &regex::Regex| pattern.find_iter(words).last().map(|it| it.start());
    if unit.starts_with(['r', 'q']) {
        return Some(("request_throughput", 1.0));
    }
    if unit.starts_with(['t', 'i']) {
        let is_input = last(re!(r"\b(?:total|prompt|prefill|pp\d*)\b"))
            > last(re!(r"\b(?:output|generation|decode|decoding|tg\d*)\b"));
        return Some((
            if is_input {
                "total_throughput"
            } else {
                "throughput"
            },
            1.0,
        ));
    }
    let named = [
        (
            last(re!(r"ttft|first token")),
            ["ttft.median", "ttft.mean", "ttft.p99"],
        ),
        (
            last(re!(r"tpot|per (?:output )?token")),
            ["tpot.median", "tpot.mean", "tpot.p99"],
        ),
        (
            last(re!(r"\bitl\b|inter.token")),
            ["itl.median", "itl.mean", "itl.p99"],
        ),
        (last(re!(r"e2e|end.to.end")), WHOLE),
    ];
    let family = match named.into_iter().max() {
        Some((Some(_), family)) => family,
        _ if re!(r"latency|\btakes?\b|\btook\b").is_match(words) => WHOLE,
        _ => return None,
    };
    let statistics =
        re!(r"\b(?:p\d\d\b|mean\b|average|avg|median|max(?:imum)? (?:ttft|tpot|itl|lat))");
    let statistic = match statistics.find_iter(words).last().map(|it| it.as_str()) {
        None | Some("median" | "p50") => 0,
        Some("mean" | "average" | "avg") => 1,
        Some("p99") => 2,
        Some(_) => return None,
    };
    Some((family[statistic], if unit == "ms" { 1.0 } else { 1000.0 }))
}

fn figures(line: &Line, named: &[Mention]) -> Vec<Figure> {
    let figure = re!(
        r"(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:[.,]\d+)?)(?: ?[-–] ?(\d+(?:\.\d+)?))?(k\b)?(?: ?± ?[\d.]+)?[ ‵]*",
        r"(?:((?:output |total )?(?:token )?(?:throughput \()?)((?:tok(?:en)?s?|t|tk|it|req(?:uest)?s?) ?(?:/ ?|per )s(?:ec(?:ond)?)?|tps|rps|qps|ms|s|secs?|seconds?)\b)?"
    );
    let text = &line.lower;
    let mut figures = Vec::<Figure>::new();
    for parts in figure.captures_iter(text).take(200) {
        let span = parts.get_match().range();
        let is_inside =
            text[..span.start].ends_with(|c: char| c.is_ascii_alphanumeric() || "._#".contains(c));
        if is_inside || named.iter().any(|it| it.span.contains(&span.start)) {
            continue;
        }
        let digits = match re!(r",\d{3}(?:\b|$)").is_match(&parts[1]) {
            true => parts[1].replace(',', ""),
            false => parts[1].replace(',', "."),
        };
        let Ok(low) = digits.parse::<f64>() else {
            continue;
        };
        // Of a range, the first figure stands: its middle is a number that nobody wrote.
        let value = low * parts.get(3).map_or(1.0, |_| 1000.0);
        let near = text.floor_char_boundary(span.start.saturating_sub(200));
        let words = format!(
            "{} {}",
            &text[near..span.start],
            parts.get(4).map_or("", |it| it.as_str())
        );
        let unit = parts
            .get(5)
            .and_then(|unit| metric_of(unit.as_str(), &words));
        if let (Some((metric, scale)), Some(last)) = (unit, figures.last_mut())
            && last.metric.is_none()
            && re!(r"^ ?(?:to|->|→|=>|vs\.?|down to) (?:about |around |only )?[~≈]?$")
                .is_match(&text[last.span.end..span.start])
        {
            (last.metric, last.value) = (Some(metric), last.value * scale);
        }
        if value > 0.0 && value < 1e9 {
            figures.push(Figure {
                value: value * unit.map_or(1.0, |it| it.1),
                metric: unit.map(|it| it.0),
                span,
            });
        }
    }
    figures
}

pub(super) fn reading(line: &Line, metric: &str, value: f64) -> Reading {
    let mut reading = Reading {
        in_prose: true,
        ..Reading::default()
    };
    reading.result.tool = "prose".to_owned();
    reading.result.lines = Some((line.number, line.number));
    let metrics = &mut reading.result.measurement.metrics;
    metrics.insert(metric.to_owned(), value);
    reading
}

/// The part of a sentence that a figure stands in.
fn clause(text: &str, figure: &Figure) -> Range<usize> {
    let stops = re!(r"[.;!?] |, |\b(?:but|while|whereas|vs|versus|compared|and)\b").find_iter(text);
    let (mut start, mut end) = (0, text.len());
    for stop in stops {
        if stop.end() <= figure.span.start {
            start = stop.end();
        } else if stop.start() >= figure.span.end {
            end = stop.start();
            break;
        }
    }
    start..end
}

/// Which of a line's versions a figure belongs to, where its sentence has as many figures as
/// versions, or one figure for a list of versions.
fn in_its_sentence(
    line: &Line,
    named: &[Mention],
    figures: &[&Figure],
    at: usize,
) -> Option<usize> {
    let stops: Vec<usize> = (re!(r"[.;!?] ").find_iter(&line.lower).map(|it| it.start())).collect();
    let sentence = |span: &Range<usize>| stops.partition_point(|stop| *stop < span.start);
    let own = sentence(&figures[at].span);
    let first = named.iter().position(|it| sentence(&it.span) == own)?;
    let count = named[first..]
        .iter()
        .take_while(|it| sentence(&it.span) == own)
        .count();
    let peers: Vec<usize> = (0..figures.len())
        .filter(|it| sentence(&figures[*it].span) == own)
        .collect();
    let is_a_list = named[first..first + count].windows(2).all(|pair| {
        re!(r"^[ ‵]*(?:/|,|and|, and)[ ‵]*$")
            .is_match(&line.lower[pair[0].span.end..pair[1].span.start])
    });
    let is_a_heading = named[first].span.start <= 3 && peers.len() == 1 && is_a_list;
    (count > 1 && (count == peers.len() || is_a_heading)).then(|| first + at - peers[0])
}

/// Each figure with a unit, under the version or the side that its words give it.
pub(super) fn readings(document: &Document, mentions: &[Mention], votes: &Votes) -> Vec<Reading> {
    let mut readings = Vec::<Reading>::new();
    let mut heading: Option<(usize, Option<&Mention>, Option<Role>)> = None;
    for (index, line) in document.lines.iter().enumerate() {
        let is_timing = line.kind != Kind::Result && line.lower.contains("eval time");
        if !(line.kind == Kind::Prose || is_timing) || readings.len() >= MOST_RESULTS {
            continue;
        }
        let named = on_line(mentions, index);
        let all = figures(line, named);
        let with_unit: Vec<&Figure> = (all.iter())
            .filter(|it| {
                it.metric
                    .is_some_and(|name| !is_timing || name.ends_with("throughput"))
            })
            .collect();
        if let Some(fix) = named
            .iter()
            .find(|it| votes.fixes.iter().any(|fix| fix.is(&it.version)))
        {
            readings.extend(attempt(line, fix, &all, &readings));
            continue;
        }
        if with_unit.is_empty() {
            let called = role_claimed(&line.lower).filter(|_| line.text.len() <= 80);
            let is_heading = line.text.len() <= 80 || line.text.ends_with(':');
            if index > 0 && is_heading && (called.is_some() || !named.is_empty()) {
                heading = Some((index, named.first().filter(|_| named.len() == 1), called));
            }
            continue;
        }
        for (at, figure) in with_unit.iter().enumerate() {
            let mut reading = reading(line, figure.metric.unwrap_or_default(), figure.value);
            let clause = clause(&line.lower, figure);
            let inside: Vec<usize> = (0..named.len())
                .filter(|&at| clause.contains(&named[at].span.start))
                .collect();
            let shares_clause = with_unit
                .iter()
                .filter(|it| clause.contains(&it.span.start))
                .count()
                > 1;
            let is_row = line.text.contains('|');
            let own = match inside[..] {
                _ if named.len() == with_unit.len() => Some(at),
                _ if let Some(own) = in_its_sentence(line, named, &with_unit, at) => Some(own),
                [only] if !shares_clause || is_row => Some(only),
                [] if named.len() == 1
                    && with_unit
                        .iter()
                        .filter(|it| it.metric == figure.metric)
                        .count()
                        == 1 =>
                {
                    Some(0)
                }
                _ => None,
            };
            reading.called = role_claimed(&line.lower[clause]).filter(|_| !shares_clause);
            if let Some(own) = own {
                let version = &named[own].version;
                let is_parent = re!(r"\b(?:before|prior to|without|parent of|preceding)$")
                    .is_match(lead(context(document, named, own).0));
                reading.version = match is_parent {
                    true => version.is_a_change().then(|| version.parent()),
                    false => Some(version.clone()),
                };
            } else if let Some((_, mention, called)) = heading
                .filter(|it| named.is_empty() && index - it.0 <= if is_timing { 400 } else { 4 })
            {
                let agrees = reading
                    .called
                    .zip(called)
                    .is_none_or(|(own, above)| own == above);
                reading.version = mention.filter(|_| agrees).map(|it| it.version.clone());
                reading.called = reading.called.or(called);
            }
            if is_row && with_unit.len() > 1 && named.len() == 1 {
                reading
                    .result
                    .settings
                    .insert("column".to_owned(), at.to_string());
            }
            let leads = |one: &Figure, next: &Figure| {
                one.metric == next.metric
                    && re!(r"^[ ‵]*(?:\([^()]*\) *|(?:on|in|with) [^ ]+ )?(?:down |up )?(?:to|->|→|=>) ?(?:[a-z]+ ){0,2}[~≈‵]*$")
                        .is_match(&line.lower[one.span.end..next.span.start])
            };
            if with_unit
                .get(at + 1)
                .is_some_and(|next| leads(figure, next))
            {
                reading.called = Some(Role::Good);
            } else if at > 0 && leads(with_unit[at - 1], figure) {
                reading.called = Some(Role::Bad);
            }
            readings.push(reading);
        }
        if !is_timing && (line.text.ends_with(':') || !named.is_empty()) {
            heading = Some((
                index,
                named.first().filter(|_| named.len() == 1),
                role_claimed(&line.lower),
            ));
        }
    }
    readings
}

/// What a fix reached. The unit is often left out by then, so a new number near the last one counts.
fn attempt(line: &Line, fix: &Mention, figures: &[Figure], earlier: &[Reading]) -> Option<Reading> {
    let last = earlier.last().and_then(|it| it.metrics().iter().next());
    let is_new = |figure: &&Figure| {
        !earlier
            .iter()
            .any(|it| it.metrics().values().any(|it| *it == figure.value))
    };
    let (metric, value) = figures.iter().rev().filter(is_new).find_map(|figure| {
        let is_near = |it: &(&String, &f64)| {
            (0.3..1.5).contains(&(figure.value / it.1))
                && line.lower[figure.span.clone()].contains('.')
        };
        let metric = figure
            .metric
            .or(last.filter(is_near).map(|it| it.0.as_str()))?;
        Some((metric, figure.value))
    })?;
    Some(Reading {
        version: Some(fix.version.clone()),
        called: Some(Role::Fix),
        ..reading(line, metric, value)
    })
}

/// A drop that is only given as `20% slower` or `2x slower`.
pub(super) fn size(document: &Document) -> Option<Size> {
    let amount = re!(
        r"(\d+(?:\.\d+)?)(?: ?%? ?(?:[-–~]|to) ?\d+(?:\.\d+)?)? ?(%|percent|[x×] (?:slower|worse|slowdown)|times slower)"
    );
    let worse = re!(r"slow|regress|drop|degrad|decreas|worse|lower|loss|reduc|下降");
    document.sentences().find_map(|(sentence, line)| {
        let is_latency = re!(r"latency|ttft|tpot|\bitl\b").is_match(sentence)
            && !sentence.contains("throughput");
        let has_risen = is_latency && re!(r"increas|higher").is_match(sentence);
        if !is_about_speed(sentence) || !(worse.is_match(sentence) || has_risen) {
            return None;
        }
        let is_of_speed = |it: &regex::Captures| {
            let (before, after) = (
                &sentence[..it.get_match().start()],
                &sentence[it.get_match().end()..],
            );
            !re!(r"(?:util\w*|usage|accept\w*|rate|memory|cpu|gpu|accuracy)(?: \w+){0,3} ~?$")
                .is_match(before)
                && !re!(r"^ ?(?:of|cpu|gpu|util|accept|faster|gain)").is_match(after)
        };
        let parts = amount.captures_iter(sentence).find(is_of_speed)?;
        let number: f64 = parts[1].parse().ok()?;
        let change = match (parts[2].starts_with(['%', 'p']), is_latency) {
            (true, true) => number / 100.0,
            (true, false) => -number / 100.0,
            (false, true) => number - 1.0,
            (false, false) => 1.0 / number - 1.0,
        };
        (change > -1.0 && change != 0.0 && change.is_finite()).then(|| Size {
            change,
            in_prose: true,
            quote: Some(parts[0].to_owned()),
            lines: vec![line],
            ..Size::default()
        })
    })
}
