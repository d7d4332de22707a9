//! Which version the report's own words call good, which bad, and which changes they blame.

use super::lines::{Document, Kind};
use super::verdict::speaks_of_a_change;
use super::versions::{Form, Mention, Version, distinct, on_line};

/// A cue that leaves no doubt, a likely one, and a hint.
const SURE: i32 = 6;
const LIKELY: i32 = 3;
const HINT: i32 = 1;

#[derive(Default)]
pub struct Votes {
    /// Positive for bad, negative for good.
    tally: Vec<(Version, i32)>,
    pub suspects: Vec<Version>,
    pub fixes: Vec<Version>,
}

/// The words on each side of a mention, within its sentence and up to the next mention.
pub fn context<'a>(document: &'a Document, line: &[Mention], at: usize) -> (&'a str, &'a str) {
    let mention = &line[at];
    let text = &document.lines[mention.index].lower;
    let from = at.checked_sub(1).map_or(0, |at| line[at].span.end);
    let to = line.get(at + 1).map_or(text.len(), |it| it.span.start);
    let stop = re!(r"[.?!;] +|。");
    let before = stop.split(&text[from..mention.span.start]).last();
    let after = stop.split(&text[mention.span.end..to]).next();
    let mut before = before.unwrap_or_default();
    // Under a heading, or in wrapped text, the words that lead up to it are on the line above.
    if at == 0 && !re!(r"[a-z]").is_match(&text[..mention.span.start]) {
        let mut above = document.lines[..mention.index].iter().rev().take(3);
        let above =
            above.find(|line| line.kind != Kind::Form && !line.lower.ends_with(" --version"));
        before = above.map_or(before, |line| &line.lower);
    }
    (before, after.unwrap_or_default())
}

/// Takes off the words that only say that a version follows.
pub fn lead(before: &str) -> &str {
    let filler = re!(
        r"(?:[^a-z\x{80}-\x{10ffff}]|‵|\b(?:the|this|that|a|vllm|sglang|llama\.cpp|tensorrt.llm|trt.?llm|versions?|releases?|builds?|commits?|tag|docker|images?|is|was|pr|id|official|merge|rocm|cuda)\b)*$"
    );
    let start = before.floor_char_boundary(before.len().saturating_sub(200));
    let before = &before[start..];
    filler
        .find(before)
        .map_or(before, |it| &before[..it.start()])
}

fn cue(before: &str, after: &str) -> i32 {
    let lead = lead(before);
    let said = |before: &regex::Regex, following: &regex::Regex| {
        before.is_match(lead) || following.is_match(after)
    };
    let is_denied = said(
        re!(
            r"(?:\b(?:no|not|never|cannot)|n['’]t) (?:\w+ ){0,3}(?:occur|happen|reproduc|present|seen|issue|problem|regress|slow|observ|exist)\w* (?:in|on|with|for)$",
            r"|\b(?:not |un)affected$"
        ),
        re!(
            r"^[ ‵):,]*(?:(?:is|was) )?(?:(?:not |un)affected|(?:(?:does|did) ?n[o'’]t (?:have|show)|ha[sd] no) (?:\w+ )?(?:issue|problem|regress|slow|drop))"
        ),
    );
    let opens_a_range = re!(r"\bbetween$|\b(?:upgrad|updat|migrat)\w* from$").is_match(lead);
    if is_denied || opens_a_range || said(
        re!(
            r"\b(?:good|working|fast|passing|baseline)$|\b(?:revert\w*|roll\w* ?back|rolled back|downgrad\w*|back) to$|\b(?:fine|well|ok|normal|fast|faster|better) (?:on|in|with|until)$"
        ),
        re!(
            r"^[ ‵):|=-]*\(?(?:good|fast|ok|baseline|last good)\b|^[ ‵),]*(?:is|was|works?|worked|runs?|ran|performs?|performed) (?:\w+ )?(?:fine|well|ok|good|fast|faster|better|normal)",
            r"|^[ ‵),]*(?:\w+ ){0,2}faster than\b"
        ),
    ) {
        -SURE
    } else if said(
        re!(
            r"\b(?:bad|slow|failing|regressed|affected|broken|since|as of)$|\b(?:starting|beginning|started|starts|introduced|appeared) (?:with|in|from|at|by)$|\b(?:upgrad|updat)\w* (?:\w+ )?to$|(?:升级|更新)[到至]$",
            r"|\b(?:downgrad\w*|roll\w* ?back) from$|\b(?:fine|fast|faster|better|normal) (?:before|prior to)$"
        ),
        re!(
            r"^[ ‵):|=-]*\(?(?:bad|slow|regressed|onwards?|and (?:later|newer|above))\b|^[ ‵),]*(?:is|was|runs?|has|shows?|became|performs?) (?:[\w.~%-]+ ){0,3}(?:slow|worse|regress|degrad)|^[^,]{0,60} (?:slower|worse|lower) than\b"
        ),
    ) {
        SURE
    } else if re!(r"\b(?:slower|worse|lower|regress\w*|degrad\w*|drop\w*|decreas\w*|slowdown)\b")
        .is_match(lead)
        && re!(
            r"\b(?:than|compared (?:to|with)|relative to|versus|vs|against|over)(?: that| those)?(?: on| in| with| of)?$"
        )
        .is_match(lead)
        || re!(r"\b(?:old|older|previous|previously|prior|earlier)(?: \w+)?$").is_match(lead)
        || re!(r"^[ ‵]*\((?:old|before|previous)").is_match(after)
        || re!(r"^[ ‵:,]*(?:i |we )?(?:gives?|gets?|got|gave|ha[sd]) (?:\w+ )?better\b").is_match(after)
    {
        -LIKELY
    } else if said(
        re!(
            r"\b(?:after|new|newer|latest|current|newest)$|\b(?:slow\w*|worse|regress\w*|degrad\w*|drop\w*|dropdown|decreas\w*) (?:in|on|with|at)$",
            r"|\b(?:occurs|happens|persists|still present) (?:in|on|with)$|\b(?:faster|better)(?: [^ ]+){0,8} than(?: on| in| with)?$"
        ),
        re!(
            r"^[ ‵]*\((?:new|after|current|latest)|^[ ‵:]*(?:\w+ ){0,2}(?:regression|slower|slowdown|degradation)"
        ),
    ) {
        LIKELY
    } else if re!(r"^[^a-z]*compared (?:to|with)$").is_match(lead) {
        -HINT
    } else if lead.ends_with("name and") {
        HINT
    } else {
        0
    }
}

/// Whether the words between two versions make a range of them, and whether they order it.
fn range(lead: &str, between: &str) -> Option<bool> {
    let between = re!(r"^\.[x*]|\([^()]*\)|[()‵]").replace_all(between, " ");
    let link = match self::lead(&between).trim() {
        "" => between.trim(),
        words => words,
    };
    match link {
        "->" | "→" | "=>" | "-->" | ".." | "..." | "to" | "升级到" | "到" => {
            Some(!re!(r"downgrad|revert|back").is_match(lead))
        }
        "and" if lead.ends_with("between") => Some(true),
        "vs" | "versus" | "compared to" | "compared with" => Some(false),
        _ => None,
    }
}

/// `Before (abc1234)` names the good side, where `before abc1234` blames that commit.
fn side_named(before: &str) -> Option<i32> {
    let heading = re!(
        r"^[^a-z]*(before|after)(?: the (?:pr|change|upgrade|update|merge|regression))? *[(:][ (‵]*(?:commit|build|version)?[ :‵]*$"
    );
    let side = heading.captures(before)?;
    Some(if &side[1] == "before" {
        -LIKELY
    } else {
        LIKELY
    })
}

/// Whether the range that follows is one in which nothing got slower.
fn clears(before: &str) -> bool {
    re!(r"(?:\b(?:no|not)|n['’]t) (?:\w+ ){0,3}(?:regression|slowdown|difference|drop|change|degradation)s? (?:between|from)$")
        .is_match(lead(before))
}

fn is_acquitted(before: &str, after: &str) -> bool {
    re!(r"(?:\bnot|n['’]t) (?:caused by|introduced (?:by|in)|due to|because of)$").is_match(lead(before))
        || re!(r"^[ ‵)\]]*(?:\w+ )?(?:(?:is|was|does|did) ?n[o'’]t (?:the )?(?:caus|culprit|help|change)|ma(?:de|kes) no difference|ha[sd] no effect)").is_match(after)
}

fn is_blamed(before: &str, after: &str) -> bool {
    re!(
        r"\b(?:regression(?: point)?|culprit|offending|suspects?|suspected|first bad|since|after|before|due to|because of|revert\w*|blame|prior to|parent of)$",
        r"|\b(?:caused|introduced|triggered) (?:by|in|with)$|\b(?:bisect\w*|traced|narrowed|tracked)\b.{0,40}\b(?:to|at|found)$|\b(?:drop\w*|regress\w*|slow\w*) (?:with|from|by)$"
    )
    .is_match(lead(before))
        || re!(r"^[ ‵)\]]*(?:\([^()]*\) *)?(?:\w+ ){0,4}(?:caus|introduc|reduc|slow|degrad|regress|culprit|first bad|hurt)").is_match(after)
}

/// A sentence about a search or a cause that ends in a commit, however long it is.
fn concludes_with(before: &str) -> bool {
    re!(r"\b(?:bisect|introduc|culprit|offending|caus)").is_match(before)
        && !re!(r"\b(?:good|last|before|prior|previous|parent|between|not|fix\w*|from)\b|n['’]t")
            .is_match(before)
        && re!(r":[ ‵\[]*$").is_match(before)
}

fn is_a_fix(before: &str, after: &str) -> bool {
    re!(r"\b(?:fix|fixes|patch|tried|applied|applying|cherry-pick\w*)$|\b(?:fix\w*|addressed|resolved|solved) (?:by|in|with)$").is_match(lead(before))
        || re!(r"^[ ‵)\]]*(?:\w+ ){0,2}(?:fix|resolv|recover|restor)").is_match(after)
}

impl Votes {
    pub fn count(document: &Document, mentions: &[Mention]) -> Self {
        let mut votes = Self::default();
        for line in mentions.chunk_by(|one, next| one.index == next.index) {
            if document.lines[line[0].index].kind != Kind::Prose || line[0].is_installed {
                continue;
            }
            let mut ranged = false;
            for (
                at,
                Mention {
                    version,
                    index,
                    span,
                    ..
                },
            ) in line.iter().enumerate()
            {
                let (before, after) = context(document, line, at);
                let range = line.get(at + 1).and_then(|next| {
                    let between = &document.lines[*index].lower[span.end..next.span.start];
                    let in_order = range(lead(before), between)?;
                    let next = &next.version;
                    match version.order(next) {
                        _ if version.is(next) => None,
                        Some(order) if order.is_gt() => Some([next, version]),
                        Some(_) => Some([version, next]),
                        None => in_order.then_some([version, next]),
                    }
                });
                if let Some([good, bad]) = range {
                    votes.add(good, -SURE);
                    votes.add(bad, if clears(before) { -LIKELY } else { SURE });
                } else if ranged {
                } else if let Some(weight) = side_named(before)
                    && version.form != Form::PullRequest
                {
                    votes.add(version, weight);
                } else if version.form != Form::Tip
                    && is_a_fix(before, after)
                    && version.is_a_change()
                {
                    push_new(&mut votes.fixes, version);
                } else if version.is_a_change()
                    && (is_blamed(before, after) || concludes_with(before))
                    && !is_acquitted(before, after)
                {
                    push_new(&mut votes.suspects, version);
                    if version.form != Form::PullRequest {
                        votes.add(version, LIKELY);
                    }
                } else if version.form != Form::PullRequest && !is_a_fix(before, "") {
                    votes.add(version, cue(before, after));
                }
                ranged = range.is_some();
            }
        }
        votes
    }

    fn add(&mut self, version: &Version, weight: i32) {
        match self.tally.iter_mut().find(|it| it.0.is(version)) {
            Some((_, sum)) => *sum += weight,
            None => self.tally.push((version.clone(), weight)),
        }
    }

    /// 1 for a version that is called bad, -1 for one called good.
    pub fn leaning(&self, version: &Version) -> i32 {
        let vote = self.tally.iter().find(|it| it.0.is(version));
        vote.map_or(0, |it| it.1.signum())
    }

    /// The narrowest range that the words support.
    pub fn said(&self) -> [Option<Version>; 2] {
        let called = |sign: i32| {
            let mut called: Vec<_> = self.tally.iter().filter(|it| it.1 * sign > 0).collect();
            called.sort_by_key(|it| -it.1.abs());
            called
        };
        let (goods, bads) = (called(-1), called(1));
        let mut good = goods.first().map(|it| &it.0);
        let fits = |bad: &Version| good.is_none_or(|good| !bad.is_before(good));
        let mut bad = bads.iter().map(|it| &it.0).find(|it| fits(it));
        for (other, _) in bads.iter().filter(|it| it.1 >= LIKELY) {
            if bad.is_some_and(|bad| other.is_before(bad)) && fits(other) {
                bad = Some(other);
            }
        }
        for (other, _) in goods.iter().filter(|it| it.1 <= -LIKELY) {
            if good.is_some_and(|good| good.is_before(other))
                && bad.is_none_or(|bad| other.is_before(bad))
            {
                good = Some(other);
            }
        }
        [good.cloned(), bad.cloned()]
    }

    /// The versions of the measured results come first, then the words, then what is left.
    pub fn ends(
        &self,
        measured: [Option<Version>; 2],
        document: &Document,
        mentions: &[Mention],
    ) -> [Option<Version>; 2] {
        let [said_good, said_bad] = self.said();
        // A label often shortens the `v0.4.6.post5` that a sentence spells out.
        let in_full = |measured: Option<Version>, said: &Option<Version>| match (measured, said) {
            (Some(short), Some(full))
                if full.version.starts_with(&format!("{}.", short.version))
                    && self.leaning(&short) == 0 =>
            {
                Some(full.clone())
            }
            (measured, _) => measured,
        };
        let [good, bad] = measured;
        let [good, bad] = [in_full(good, &said_good), in_full(bad, &said_bad)];
        let differs =
            |one: &Version, other: &Option<Version>| other.as_ref().is_none_or(|it| !it.is(one));
        let mut bad = bad.or(said_bad.filter(|it| differs(it, &good)));
        let mut good = good.or(said_good.filter(|it| differs(it, &bad)));
        let spoken: Vec<Mention> = (0..document.lines.len())
            .flat_map(|index| on_line(mentions, index))
            .filter(|it| !it.is_installed && !self.fixes.iter().any(|fix| fix.is(&it.version)))
            .cloned()
            .collect();
        let named = distinct(&spoken);
        let only = |fits: &dyn Fn(&Version) -> bool| {
            let mut fitting = named.iter().filter(|it| fits(it));
            fitting.next().filter(|_| fitting.next().is_none()).cloned()
        };
        if speaks_of_a_change(document) {
            match (&good, &bad) {
                (Some(good), None) => bad = only(&|it| good.is_before(it) && self.leaning(it) >= 0),
                (None, Some(bad)) => good = only(&|it| it.is_before(bad) && self.leaning(it) <= 0),
                (None, None) if named.len() == 2 => {
                    good = only(&|it| named.iter().any(|other| it.is_before(other)));
                    bad = only(&|it| named.iter().any(|other| other.is_before(it)));
                }
                _ => {}
            }
        }
        // `v0.9.x` sums up the `v0.9.2` that was run.
        for end in [&mut good, &mut bad].into_iter().flatten() {
            let series = format!("{}.", end.version);
            if series.matches('.').count() == 2
                && let Some(full) = only(&|it| it.version.starts_with(&series))
            {
                *end = full;
            }
        }
        if let [suspect] = &self.suspects[..] {
            bad = bad.or(Some(suspect.clone()).filter(|it| differs(it, &good)));
            good = good.or(Some(suspect.parent()));
        }
        match (&good, &bad) {
            (Some(one), Some(other)) if one.is(other) => [None, bad],
            (Some(one), Some(other)) if other.is_before(one) => [None, bad],
            _ => [good, bad],
        }
    }
}

fn push_new(versions: &mut Vec<Version>, version: &Version) {
    if !versions.iter().any(|it| it.is(version)) {
        versions.push(version.clone());
    }
}
