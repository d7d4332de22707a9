//! Tells apart the results of one version under one load, such as with and without speculation,
//! so that each is compared with its like on the other version.

use crate::readings::Reading;
use crate::sides::is_alike;

/// A caption's words, less those that say which side it is.
fn wording(reading: &Reading) -> String {
    let mut label = (reading.row.clone().or(reading.result.label.clone())).unwrap_or_default();
    label.make_ascii_lowercase();
    if let Some(version) = &reading.version {
        label = label.replace(&version.given.to_ascii_lowercase(), " ");
    }
    let side = re!(
        r"^(?:before|after|old|new|good|bad|baseline|current|latest|vllm|sglang|version|commit|results?|on|with|the|for|and)$"
    );
    let words = label.split(|it: char| !it.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && !side.is_match(word));
    words.collect::<Vec<_>>().join(" ")
}

fn is_same_side(one: &Reading, other: &Reading) -> bool {
    match (&one.version, &other.version) {
        (Some(one), Some(other)) => one.is(other) && one.variant == other.variant,
        (None, None) => one.called == other.called,
        _ => false,
    }
}

/// Cases match by their captions, or else by their order where both sides have as many.
pub(crate) fn assign(readings: &mut [Reading]) {
    let wordings: Vec<String> = readings.iter().map(wording).collect();
    let has_side = |it: &Reading| it.version.is_some() || it.called.is_some();
    let peers = |at: usize| -> (Vec<usize>, Vec<usize>) {
        let own = &readings[at];
        let is_peer = |it: &Reading| {
            let is_other_metric = it.in_prose && !it.metrics().keys().eq(own.metrics().keys());
            has_side(it) && it.group == own.group && !is_other_metric && is_alike(own, it)
        };
        let alike = (0..readings.len()).filter(|&it| is_peer(&readings[it]));
        alike.partition(|&it| is_same_side(&readings[at], &readings[it]))
    };
    let peers: Vec<_> = (0..readings.len()).map(peers).collect();
    let is_unique = |at: usize| {
        let mut own = peers[at].0.iter();
        own.all(|&it| it == at || wordings[it] != wordings[at])
    };
    let is_matched: Vec<bool> = (peers.iter().enumerate())
        .map(|(at, (own, others))| {
            let is_twin = |&it: &usize| {
                wordings[it] == wordings[at] && (own.len() > 1 || peers[it].0.len() > 1)
            };
            is_unique(at) && others.iter().any(is_twin)
        })
        .collect();
    for (at, (own, others)) in peers.iter().enumerate() {
        let turn = own.iter().position(|&it| it == at);
        let has_as_many = own.len() > 1 && others.iter().any(|&it| peers[it].0.len() == own.len());
        let goes_by_caption = own.iter().any(|&it| is_matched[it]);
        readings[at].turn = turn.unwrap_or(0);
        readings[at].case = match turn {
            Some(_) if is_matched[at] => Some(wordings[at].clone()),
            Some(turn) if has_as_many || goes_by_caption => Some(format!("#{turn}")),
            _ => None,
        };
    }
}
