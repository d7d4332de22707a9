//! A package's page on an index, in HTML or JSON.
#![no_main]

#[path = "../../engine/src/supply/page.rs"]
mod page;

use formats::pins::package_name;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let releases = page::files_on(text).into_iter();
    let releases = releases.filter_map(|file| page::release_in(&file, "fast-ops"));
    for release in std::collections::BTreeSet::from_iter(releases) {
        release.to_string();
    }
});
