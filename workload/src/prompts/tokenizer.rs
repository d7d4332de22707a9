//! A Hugging Face `tokenizer.json`, for servers that cannot count tokens.

use std::path::Path;

use crate::Error;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct LocalTokenizer(tokenizers::Tokenizer);

impl LocalTokenizer {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file = if path.is_dir() {
            path.join("tokenizer.json")
        } else {
            path.to_owned()
        };
        let invalid = |error: tokenizers::Error| {
            Error::Invalid(format!(
                "cannot read the tokenizer {} ({error}): give a model's tokenizer.json, or its folder",
                file.display()
            ))
        };
        let text = text::read_file(&file, MAX_FILE_BYTES).and_then(text::Decoded::exact);
        let text = text.map_err(|cause| invalid(cause.into()))?;
        let mut tokenizer = tokenizers::Tokenizer::from_bytes(text).map_err(invalid)?;
        // Either setting would make every long prompt count the same.
        tokenizer
            .with_padding(None)
            .with_truncation(None)
            .map_err(invalid)?;
        Ok(Self(tokenizer))
    }

    pub fn count(&self, text: &str, special: bool) -> Option<u32> {
        let encoding = self.0.encode_fast(text, special).ok()?;
        u32::try_from(encoding.len())
            .ok()
            .filter(|&count| count > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_is_counted_whole_though_the_file_truncates_and_pads() {
        let folder = tempfile::tempdir().unwrap();
        let file = serde_json::json!({
            "truncation": {"max_length": 4, "strategy": "LongestFirst", "stride": 0},
            "padding": {"strategy": {"Fixed": 4}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "?"},
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": {"?": 0, "a": 1}, "unk_token": "?"},
        });
        std::fs::write(folder.path().join("tokenizer.json"), file.to_string()).unwrap();
        let tokenizer = LocalTokenizer::load(folder.path()).unwrap();
        assert_eq!(
            ["a", "a b a b a b"].map(|text| tokenizer.count(text, false)),
            [Some(1), Some(6)]
        );
    }
}
