//! A Hugging Face `tokenizer.json`, for servers that cannot count tokens.

use std::path::Path;

use crate::Error;

pub struct LocalTokenizer(tokenizers::Tokenizer);

impl LocalTokenizer {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let file = if path.is_dir() {
            path.join("tokenizer.json")
        } else {
            path.to_owned()
        };
        let invalid = |error| {
            Error::Invalid(format!(
                "cannot read the tokenizer {} ({error}): give a model's tokenizer.json, or its folder",
                file.display()
            ))
        };
        let mut tokenizer = tokenizers::Tokenizer::from_file(&file).map_err(invalid)?;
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
