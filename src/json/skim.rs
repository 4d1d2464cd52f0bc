//! Values that are checked and passed over, to be built only if a verdict needs them.

use serde::de::{Deserialize, IgnoredAny, MapAccess};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::{Object, ObjectReader};

/// Holds the text from the value on. `RawValue` would tell where it ends, but scans it twice.
#[derive(Debug, Clone, Copy)]
pub struct Skimmed<'a>(&'a str);

impl<'a> Skimmed<'a> {
    /// Passes over the value of the `key` that `access` has just read from `text`. Null is `None`.
    pub fn value_of<A: MapAccess<'a>>(
        key: &str,
        text: &'a str,
        access: &mut A,
    ) -> Result<Option<Self>, A::Error> {
        let offset = key.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        Ok(match text.get(offset..).and_then(|rest| rest.get(key.len()..)?.split_once(':')) {
            Some((_, rest)) => access.next_value::<Option<IgnoredAny>>()?.map(|_| Self(rest)),
            // A key with escapes is a copy, which does not show where it was.
            None => access.next_value::<Option<&RawValue>>()?.map(|raw| Self(raw.get())),
        })
    }

    pub fn read<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        T::deserialize(&mut Deserializer::from_str(self.0))
    }

    pub fn object(self) -> serde_json::Result<Object<'a>> {
        ObjectReader(self.0).first().map(|(object, _)| object)
    }

    /// The first `limit` entries of a list, each with its text. One that cannot be read as a `T` is passed over, so that
    /// nobody can hide the others by adding it.
    pub fn entries<T: Deserialize<'a>>(self, limit: usize) -> Vec<(T, &'a str)> {
        let (mut entries, mut rest) = (Vec::new(), self.0.trim_start().strip_prefix('[').unwrap_or_default());
        for _ in 0..limit {
            let after = match split_first(rest) {
                Some((entry, text, after)) => {
                    entries.push((entry, text));
                    after
                }
                None => match split_first::<IgnoredAny>(rest) {
                    Some((.., after)) => after,
                    None => break,
                },
            };
            let Some(next) = after.trim_start().strip_prefix(',') else { break };
            rest = next;
        }
        entries
    }

    /// Whether `other` begins with the same bytes, to the end of `entry`, which is one of [`Self::entries`].
    pub fn agrees_through(self, other: Self, entry: &str) -> bool {
        let end = entry.as_ptr().addr().wrapping_sub(self.0.as_ptr().addr()).saturating_add(entry.len());
        self.0.get(..end).is_some_and(|start| other.0.starts_with(start))
    }

    /// `false` only if `word` is not spelled out anywhere in the value.
    pub fn may_contain(self, word: &str) -> bool {
        self.0.contains(word)
    }
}

/// The value that `text` begins with, its text, and what follows.
fn split_first<'a, T: Deserialize<'a>>(text: &'a str) -> Option<(T, &'a str, &'a str)> {
    let mut stream = Deserializer::from_str(text).into_iter();
    let value = stream.next()?.ok()?;
    let (own, after) = text.split_at_checked(stream.byte_offset())?;
    Some((value, own, after))
}

#[cfg(test)]
mod tests {
    use super::Skimmed;
    use crate::json::{Json, Object};

    #[test]
    fn a_skimmed_value_reads_back_however_it_is_spaced_or_its_key_is_spelled() {
        for member in [
            r#""managedFields":[{"a":":"}]"#,
            "\"managedFields\" \n:\t[{\"a\": \":\"}] ",
            r#""managed\u0046ields":[{"a":":"}]"#,
        ] {
            let text = format!(r#"{{"metadata":{{{member},"name":"web"}},"spec":{{}}}}"#);
            let object = Object::parse(&text).unwrap();
            assert_eq!(
                object.managed_fields.unwrap().read::<Json<'_>>().unwrap().to_string(),
                r#"[{"a":":"}]"#
            );
            assert_eq!(object.tree.to_string(), r#"{"metadata":{"name":"web"},"spec":{}}"#);
        }
    }

    #[test]
    fn a_list_gives_each_entry_that_can_be_read_with_its_text() {
        let entries = |text: &str| -> Vec<String> {
            let entries = Skimmed(text).entries::<Json<'_>>(3);
            entries.iter().map(|(tree, text)| format!("{tree} from {}", text.trim())).collect()
        };
        let too_deep = "[".repeat(200) + &"]".repeat(200);
        assert_eq!(
            entries(&format!(" [ {{\"a\": \"]\"}} , {too_deep},\n{{}} ], \"next\": [1]")),
            [r#"{"a":"]"} from {"a": "]"}"#, "{} from {}"]
        );
        assert_eq!(entries("[{}, {}, {}, {}]").len(), 3);
        assert!(entries("[ ]").is_empty() && entries("{}").is_empty());
    }

    #[test]
    fn agreement_reaches_to_the_end_of_the_entry() {
        let ours = r#"[{"set":{"a":{}},"by":"x"},{"by":"y"}]"#;
        for (theirs, agrees) in [
            (r#"[{"set":{"a":{}},"by":"x"}]"#, true),
            (r#"[{"set":{"a":{}},"by":"z"},{"by":"y"}]"#, false),
            (r#"[{"set":{"a":{}},"by":"x","via":"status"}]"#, false),
        ] {
            let (_, first) = Skimmed(ours).entries::<Json<'_>>(1)[0];
            assert_eq!(Skimmed(ours).agrees_through(Skimmed(theirs), first), agrees, "{theirs}");
        }
    }

    #[test]
    fn what_is_skimmed_must_still_be_json() {
        assert!(Object::parse(r#"{"metadata":{"managedFields":null}}"#).unwrap().managed_fields.is_none());
        for text in [r#"{"metadata":{"managedFields":[{]}}"#, r#"{"metadata":{"managedFields":[]}} x"#] {
            assert!(Object::parse(text).is_err(), "{text}");
        }
    }
}
