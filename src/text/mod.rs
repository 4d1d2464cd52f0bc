//! Text that people write and read: names and patterns, places in files, and wording.

mod encoding;
mod pattern;
mod problem;
mod url;

use std::borrow::Cow;
use std::time::Duration;

pub use encoding::{decode, encode_like};
pub use pattern::Pattern;
pub use problem::{Place, Problem};
pub use url::without_credentials;

/// Cuts `text` to at most `limit` bytes, ending in `...` if anything was cut.
pub fn shorten(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub(3)));
        text.push_str("...");
    }
    text
}

/// Replaces control characters, which could forge a line of output and make the API server drop a warning.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) { text.replace(char::is_control, " ").into() } else { text.into() }
}

/// `text` on one line of at most `limit` bytes.
pub fn short_line(text: &str, limit: usize) -> String {
    shorten(one_line(text).into_owned(), limit)
}

/// `text` as one argument in a command that is there to be pasted.
pub fn shell_word(text: &str) -> String {
    match text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte)) {
        true => text.to_owned(),
        false => format!("'{}'", one_line(text).replace('\'', r"'\''")),
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn near_miss<'c>(word: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let word = word.to_lowercase();
    let tolerance = (word.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// `what` is `key` or `value`.
pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
    match near_miss(word, known.iter().copied()) {
        Some(meant) => format!("unknown {what} `{word}`; did you mean `{meant}`?"),
        None => format!("unknown {what} `{word}`; expected one of {}", known.join(", ")),
    }
}

/// A duration to the second, such as `3m 20s`.
pub fn age(duration: Duration) -> String {
    humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string()
}

/// `1 field` or `2 fields`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a, b, c`, or the first ten `and 5 more`.
pub fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(10).map(|name| one_line(name.as_ref()).into_owned()).collect();
    match names.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_characters_whole() {
        assert_eq!(shorten("ééééé".into(), 8), "éé...");
        assert_eq!(shorten("short".into(), 8), "short");
    }

    #[test]
    fn only_close_words_are_suggested() {
        assert_eq!(near_miss("repoUrl", ["path", "repoURL"]), Some("repoURL"));
        assert_eq!(near_miss("colour", ["path", "repoURL"]), None);
    }
}
