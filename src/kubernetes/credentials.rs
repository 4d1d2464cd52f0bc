//! Which values must never be shown or copied: a Secret's, and any text that looks like a credential.

use serde::{Serialize, Serializer};

use crate::json::{Json, Path, Side, Step};

/// What is shown in place of such a value.
pub const HIDDEN: &str = "(hidden)";

/// A name is a credential's if one of its words ends in one of these, as `PGPASSWORD` does.
const ENDINGS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "credential",
    "credentials",
    "connectionstring",
];
/// Or is one of these, which are too short to look for inside a word.
const WORDS: &[&str] = &["pass", "pwd", "dsn", "authorization", "bearer"];
/// Or is `key` after one of these.
const KINDS_OF_KEY: &[&str] = &[
    "api",
    "access",
    "private",
    "signing",
    "encryption",
    "license",
    "master",
    "auth",
    "account",
    "app",
    "session",
    "ssh",
    "tls",
    "client",
];
/// A name that ends in one of these words refers to a credential or configures it, as `secretName` does.
const REFERENCES: &[&str] = &[
    "name",
    "names",
    "namespace",
    "ref",
    "refs",
    "path",
    "file",
    "dir",
    "url",
    "uri",
    "endpoint",
    "type",
    "id",
    "arn",
    "ttl",
    "timeout",
    "seconds",
    "expiry",
    "expiration",
    "lifetime",
    "length",
    "policy",
    "enabled",
    "mode",
    "method",
    "provider",
    "store",
    "class",
    "header",
    "audience",
    "issuer",
    "version",
    "hash",
    "checksum",
];
/// The same for a name that begins with one of these, as `existingSecret` does.
const REFERENCE_PREFIXES: &[&str] = &["existing", "checksum", "automount", "enable", "use"];
/// No longer text is taken for a name, so that looking at one is quick.
const MAX_NAME: usize = 256;

/// What the way to a value tells about it, from least to most sensitive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sensitivity {
    /// Only the text itself can show that it holds a credential.
    Plain,
    /// Its name says that it is a credential.
    Credential,
    SecretObject,
    SecretMetadata,
    /// Includes a Secret's annotations, where tools keep copies of the whole Secret.
    SecretValue,
}

impl Sensitivity {
    pub fn of_object(is_secret: bool) -> Self {
        if is_secret { Self::SecretObject } else { Self::Plain }
    }

    /// Of the value at `path` below `root`.
    pub fn at(self, root: &Json<'_>, path: &Path<'_>, side: Side) -> Self {
        let (mut sensitivity, mut node) = (self, root);
        for step in &path.0 {
            sensitivity = match step {
                Step::Key(key) => sensitivity.of_member(node, key),
                Step::Item(item) => sensitivity.of_entry(node.entries(), item.index(side).unwrap_or(0)),
            };
            node = step.follow(node, side).unwrap_or(&Json::Null);
        }
        sensitivity
    }

    pub fn of_member(self, map: &Json<'_>, key: &str) -> Self {
        // `{name: DB_PASSWORD, value: ...}`, as in `env`.
        let is_named = || ["name", "key"].iter().filter_map(|key| map.text_at(&[key])).any(names_credential);
        match (self, key) {
            (Self::SecretObject, "type" | "immutable" | "apiVersion" | "kind") => Self::Plain,
            (Self::SecretObject, "metadata") => Self::SecretMetadata,
            (Self::SecretMetadata, "labels" | "name" | "namespace") => Self::Plain,
            (Self::SecretObject | Self::SecretMetadata | Self::SecretValue, _) => Self::SecretValue,
            (_, "value") if self == Self::Credential || is_named() => Self::Credential,
            _ if names_credential(key) => Self::Credential,
            _ => Self::Plain,
        }
    }

    pub fn of_entry(self, list: &[Json<'_>], index: usize) -> Self {
        // `[--password, ...]`, as in `args`.
        let previous = index.checked_sub(1).and_then(|previous| list.get(previous)?.text());
        let follows_flag = previous
            .is_some_and(|flag| flag.starts_with('-') && !flag.contains('=') && names_credential(flag));
        if self == Self::Plain && follows_flag { Self::Credential } else { self }
    }

    /// Whether `value` itself is to be hidden. A list or map is not, though values in it may be.
    pub fn hides(self, value: &Json<'_>) -> bool {
        match (self, value) {
            (_, Json::List(_) | Json::Map(_) | Json::Unknown) => false,
            (Self::Plain, Json::Text(text)) => holds_credential(text),
            (Self::Credential, Json::Text(text)) => !is_placeholder(text),
            (Self::Plain | Self::Credential, _) => false,
            (Self::SecretValue, Json::Text(text)) => !super::fields::is_blank_secret(text),
            _ => true,
        }
    }

    /// Whether `value` or anything in it is to be hidden.
    pub fn hides_part_of(self, value: &Json<'_>) -> bool {
        let entries = value.entries();
        self.hides(value)
            || value.members().iter().any(|(key, member)| self.of_member(value, key).hides_part_of(member))
            || entries
                .iter()
                .enumerate()
                .any(|(index, entry)| self.of_entry(entries, index).hides_part_of(entry))
    }

    /// Serializes as `value` does, with [`HIDDEN`] for all that is to be hidden.
    pub fn redact<'v>(self, value: &'v Json<'v>) -> impl Serialize + 'v {
        Redacted(self, value)
    }
}

struct Redacted<'v>(Sensitivity, &'v Json<'v>);

impl Serialize for Redacted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(sensitivity, value) = *self;
        match value {
            Json::Map(members) => serializer.collect_map(
                members.iter().map(|(key, member)| (key, Self(sensitivity.of_member(value, key), member))),
            ),
            Json::List(entries) => serializer.collect_seq(
                entries
                    .iter()
                    .enumerate()
                    .map(|(index, entry)| Self(sensitivity.of_entry(entries, index), entry)),
            ),
            _ if sensitivity.hides(value) => serializer.serialize_str(HIDDEN),
            _ => value.serialize(serializer),
        }
    }
}

fn names_credential(name: &str) -> bool {
    if name.len() > MAX_NAME {
        return false;
    }
    let spaced = spaced_words(name);
    let words: Vec<_> = spaced.split_ascii_whitespace().collect();
    let is_in = |table: &[&str], word: Option<&&str>| word.is_some_and(|word| table.contains(word));
    let says_so = |word: &&str| WORDS.contains(word) || ENDINGS.iter().any(|ending| word.ends_with(ending));
    let is_key = |pair: &[&str]| match pair {
        [kind, "key"] => KINDS_OF_KEY.contains(kind),
        _ => pair == ["connection", "string"],
    };
    (words.iter().any(says_so) || words.windows(2).any(is_key))
        && !is_in(REFERENCES, words.last())
        && !is_in(REFERENCE_PREFIXES, words.first())
}

/// `DB_PASSWORD`, `db.password` and `dbPassword2` all have the words `db password`.
fn spaced_words(name: &str) -> String {
    let (mut words, mut previous) = (String::with_capacity(2 * name.len()), ' ');
    for letter in name.chars() {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    words
}

/// Text that stands where a credential would, and is none: a switch, or a variable such as `$(TOKEN)`.
fn is_placeholder(text: &str) -> bool {
    let is_variable = |open, close| {
        text.strip_prefix(open).is_some_and(|rest: &str| rest.find(close) == rest.len().checked_sub(1))
    };
    matches!(text, "" | "true" | "false") || is_variable("$(", ')') || is_variable("${", '}')
}

/// The same for the first word of `text`. A longer word is none, or a text of many settings would be read once for each.
fn starts_with_placeholder(text: &str) -> bool {
    let end = text.bytes().take(MAX_NAME).position(|byte| matches!(byte, b' ' | b'\n' | b'"' | b'\''));
    let word = &text[..end.unwrap_or(text.len())];
    word.len() <= MAX_NAME && is_placeholder(word)
}

/// Whether the text has a URL with a password, or a setting such as `password=...` or `"token": ...`.
fn holds_credential(text: &str) -> bool {
    let has_url_password = text.split("://").skip(1).any(|rest| {
        let url =
            rest.split(|letter: char| letter.is_whitespace() || letter == '"').next().unwrap_or_default();
        let user_info = url.rsplit_once('@').and_then(|(user_info, _)| user_info.split_once(':'));
        // In `host:5000/image@sha256:...` the colon comes before a port.
        user_info.is_some_and(|(user, password)| {
            let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            !user.contains('/') && !is_port && !is_placeholder(password)
        })
    });
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-' | '.');
    let has_setting = text.match_indices(['=', ':']).any(|(at, sign)| {
        let (before, after) = (text[..at].trim_end_matches([' ', '"', '\'']), &text[at + 1..]);
        // `external-secret:1.2` is an image with its tag.
        let is_setting = sign == "=" || after.starts_with([' ', '"']);
        is_setting
            && before.rsplit(|letter| !is_in_name(letter)).next().is_some_and(names_credential)
            && !starts_with_placeholder(after.trim_start_matches([' ', '"', '\'']))
    });
    // `mysql --password ...` in a shell command.
    let words = || text.split_ascii_whitespace();
    let has_flag = words().zip(words().skip(1)).any(|(flag, value)| {
        flag.starts_with("--")
            && !flag.contains('=')
            && !value.starts_with('-')
            && names_credential(flag)
            && !is_placeholder(value)
    });
    has_url_password || has_setting || has_flag
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_credentials_are_told_from_references_to_them() {
        let credentials = "password DB_PASSWORD PGPASSWORD db.password adminPassword2 SMTP_PASS api-key apiKey \
            AWS_SECRET_ACCESS_KEY GITHUB_TOKEN clientSecret SENTRY_DSN --auth-token tls.key ConnectionString";
        let others = "secretName secretKeyRef TOKEN_URL PASSWORD_FILE existingSecret checksum/secret key \
            topologyKey bypass passthrough automountServiceAccountToken AWS_ACCESS_KEY_ID tokenizer LOG_LEVEL";
        for name in credentials.split_whitespace() {
            assert!(names_credential(name), "{name}");
        }
        for name in others.split_whitespace() {
            assert!(!names_credential(name), "{name}");
        }
    }

    #[test]
    fn a_credential_is_found_inside_text() {
        for (text, expected) in [
            ("postgres://shop:made-up@db:5432/shop", true),
            ("redis://:made/up@cache", true),
            ("--db-password=made-up", true),
            ("host: db\npassword: made-up\n", true),
            (r#"{"token":"made-up"}"#, true),
            ("Server=db;Pwd=made-up", true),
            ("mysql --password made-up", true),
            ("https://example.com/hook?token=made-up", true),
            ("postgres://shop:$(PASSWORD)@db", false),
            ("oci://registry:5000/shop@sha256:00", false),
            ("ssh://git@example.com:22/shop", false),
            ("example.com/external-secret:1.2", false),
            ("--token-file=/run/token", false),
            ("--token=$(TOKEN) --verbose", false),
            (&("token=$(".repeat(100) + ")"), true),
        ] {
            assert_eq!(holds_credential(text), expected, "{text}");
        }
    }

    #[test]
    fn only_the_credentials_in_a_value_are_hidden() {
        let value = r#"{"args":["--token","a","b"],"env":[{"name":"PASSWORD","value":"c"},{"name":"D","value":"d"}]}"#;
        let shown = serde_json::to_string(&Sensitivity::Plain.redact(&Json::parse(value).unwrap())).unwrap();
        assert_eq!(shown, value.replace(r#""a""#, r#""(hidden)""#).replace(r#""c""#, r#""(hidden)""#));
    }
}
