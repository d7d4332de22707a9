//! A tokenizer with no table. A space and up to six lower-case letters are one token, numbered in
//! bijective base 26; any other character is a token of its own. Every text survives a round trip,
//! and so does every list of ids drawn from a real model's vocabulary.

const WORD_LETTERS: usize = 6;
/// The number of words: 26 + 26² + ... + 26⁶.
const FIRST_CHARACTER_ID: u32 = 321_272_406;

const REPLY_WORDS: [&str; 16] = [
    " the", " a", " model", " token", " cache", " reads", " writes", " each", " batch", " fast",
    " slow", " and", " then", " of", " layer", " step",
];

pub fn encode(text: &str) -> Vec<u32> {
    let mut ids = Vec::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let mut word = 0;
        if character == ' ' {
            for _ in 0..WORD_LETTERS {
                let Some(letter) = characters.next_if(char::is_ascii_lowercase) else {
                    break;
                };
                word = word * 26 + u32::from(letter) - u32::from('a') + 1;
            }
        }
        ids.push(
            word.checked_sub(1)
                .unwrap_or(FIRST_CHARACTER_ID + u32::from(character)),
        );
    }
    ids
}

/// `None` when an id is outside the vocabulary.
pub fn decode(ids: &[u32]) -> Option<String> {
    let mut text = String::new();
    for &id in ids {
        if let Some(code) = id.checked_sub(FIRST_CHARACTER_ID) {
            text.push(char::from_u32(code)?);
            continue;
        }
        text.push(' ');
        let start = text.len();
        let mut word = id + 1;
        while word > 0 {
            text.insert(start, char::from(b'a' + ((word - 1) % 26) as u8));
            word = (word - 1) / 26;
        }
    }
    Some(text)
}

/// The text of a reply's token, which needs no escaping in JSON.
pub fn reply_word(reply_seed: u64, position: u32) -> &'static str {
    REPLY_WORDS[mix(reply_seed, position.into()) as usize % REPLY_WORDS.len()]
}

/// A hash step that, unlike the standard library's, is the same in every Rust release.
pub fn mix(state: u64, value: u64) -> u64 {
    let product = (state.rotate_left(23) ^ value)
        .wrapping_add(1)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_a_round_trip() {
        let alphabet = [' ', ' ', 'a', 'm', 'z', 'z', 'z', 'Q', '\n', 'é', '🦀'];
        for seed in 0..500 {
            let text: String = (0..40)
                .map(|at| alphabet[mix(seed, at) as usize % alphabet.len()])
                .collect();
            assert_eq!(decode(&encode(&text)).unwrap(), text);
        }
    }

    #[test]
    fn ids_of_a_real_vocabulary_survive_a_round_trip() {
        let ids: Vec<u32> = (0..260_000).chain([FIRST_CHARACTER_ID - 1]).collect();
        assert_eq!(encode(&decode(&ids).unwrap()), ids);
        assert_eq!(
            decode(&[0, 26, FIRST_CHARACTER_ID - 1]).unwrap(),
            " a aa zzzzzz"
        );
        assert_eq!(decode(&[u32::MAX]), None);
    }

    #[test]
    fn a_reply_word_is_one_token() {
        assert_eq!(encode(&REPLY_WORDS.concat()).len(), REPLY_WORDS.len());
    }
}
