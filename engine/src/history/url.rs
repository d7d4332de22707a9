//! Repository URLs: telling them from paths, and keeping their credentials out of sight.

/// `scheme://...`, or ssh's short form `host:path`.
pub(super) fn is_url(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(start, _)| !start.is_empty() && !start.contains('/'))
}

/// Removes the user and password from every URL in `text`. An ssh URL keeps its user, which is no
/// secret and is needed to connect; over HTTP the user is often the token.
pub fn without_credentials(text: &str) -> String {
    let mut clean = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("://") {
        clean.extend([before, "://"]);
        let authority = after
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or("");
        rest = after;
        if let Some((credentials, _)) = authority.rsplit_once('@') {
            if before.ends_with("ssh") {
                clean.extend([credentials.split(':').next().unwrap_or(""), "@"]);
            }
            rest = &after[credentials.len() + 1..];
        }
    }
    clean + rest
}

/// `scheme://authority/`, the part that credentials apply to.
pub(super) fn site(url: &str) -> Option<&str> {
    let start = url.find("://")? + 3;
    Some(&url[..=start + url[start..].find('/')?])
}

/// The same for the usual spellings of one URL.
pub(super) fn normalised(url: &str) -> &str {
    url.trim_end_matches('/')
        .trim_end_matches(".git")
        .trim_end_matches('/')
}

/// The project's page, on hosts that show a commit under `/commit/HASH`.
pub(super) fn web_page(url: &str) -> Option<String> {
    let url = normalised(url);
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|_| is_url(url))?,
    };
    let host = authority.rsplit('@').next()?;
    let host = if url.starts_with("https://") {
        host
    } else {
        host.split(':').next()?
    };
    let known = host
        .split('.')
        .any(|label| ["github", "gitlab", "codeberg", "gitee"].contains(&label));
    let plain = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._/:".contains(c))
    };
    let host = host.strip_prefix("ssh.").unwrap_or(host);
    (known && plain(host) && plain(path))
        .then(|| format!("https://{host}/{}", path.trim_start_matches('/')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_removed() {
        for (given, clean) in [
            ("https://me:p@ss@h.test/a@b", "https://h.test/a@b"),
            (
                "'http://token@h.test' and http://u:p@g.test/x",
                "'http://h.test' and http://g.test/x",
            ),
            ("ssh://git:pw@h.test/a", "ssh://git@h.test/a"),
            ("git@h.test:a/b.git", "git@h.test:a/b.git"),
        ] {
            assert_eq!(without_credentials(given), clean);
        }
    }

    #[test]
    fn every_spelling_of_a_remote_has_one_page() {
        for url in [
            "https://github.com/o/r.git",
            "git@github.com:o/r",
            "ssh://git@ssh.github.com:443/o/r.git/",
        ] {
            assert_eq!(
                web_page(url).as_deref(),
                Some("https://github.com/o/r"),
                "{url}"
            );
        }
        for url in [
            "/srv/github.com/o/r",
            "https://h.test/o/r",
            "https://github.com/o/r\"><b>",
        ] {
            assert_eq!(web_page(url), None, "{url}");
        }
    }
}
