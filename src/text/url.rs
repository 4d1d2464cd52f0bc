//! A repository's URL as it may be shown.

/// A token may stand before the host or in the query. Only ssh's `git@host:path` keeps its user.
pub fn without_credentials(url: &str) -> String {
    let (scheme, rest) = url.find("://").map_or(("", url), |end| url.split_at(end + 3));
    let rest = match rest.rsplit_once('@') {
        Some(("git", _)) | None => rest,
        // An `@` in the query leaves no host that we could tell from a secret.
        Some((before, _)) if before.contains('/') && before.contains('?') => "",
        Some((_, after)) => after,
    };
    [scheme, rest.split(['?', '#']).next().unwrap_or_default()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_url_keeps_a_credential() {
        for (url, shown) in [
            ("https://example.com/a.git", "https://example.com/a.git"),
            ("https://user:token@example.com/a.git", "https://example.com/a.git"),
            ("https://to/k@en@example.com/a.git", "https://example.com/a.git"),
            ("https://example.com/a.git?access_token=token#x", "https://example.com/a.git"),
            ("https://example.com/a.git?user=a@b&token=token", "https://"),
            ("ssh://git@example.com/a.git", "ssh://git@example.com/a.git"),
            ("git@example.com:a.git", "git@example.com:a.git"),
            ("user:token@example.com:a.git", "example.com:a.git"),
        ] {
            assert_eq!(without_credentials(url), shown);
        }
    }
}
