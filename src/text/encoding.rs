//! A file's bytes as text, and edited text as that file's bytes again.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Place, Problem};

/// UTF-8, or UTF-16 with a byte order mark: what kubectl accepts.
pub fn decode(bytes: &[u8], name: &Arc<str>) -> Result<String, Problem> {
    let (text, _, malformed) = UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().zip(1..).find(|(line, _)| line.contains(char::REPLACEMENT_CHARACTER));
        return Err(Place::new(name, line.map_or(0, |(_, number)| number)).problem("not UTF-8 text"));
    }
    Ok(text.into_owned())
}

/// `edited`, whose lines end in `\n`, with the encoding and the line ends of the `original` that it was made from.
pub fn encode_like(original: &[u8], edited: &str) -> Vec<u8> {
    let old = UTF_8.decode(original).0;
    let line_end = if old.matches("\r\n").count() * 2 > old.matches('\n').count() { "\r\n" } else { "\n" };
    let (old_lines, new_lines) = (Vec::from_iter(old.lines()), Vec::from_iter(edited.lines()));
    let (whole_lines, mut text) = (Vec::from_iter(old.split_inclusive('\n')), String::new());
    for run in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
        for (offset, line) in new_lines[run.new_range()].iter().enumerate() {
            let kept =
                whole_lines.get(run.old_range().start + offset).filter(|_| run.tag() == DiffTag::Equal);
            text.extend(
                kept.filter(|kept| kept.ends_with('\n')).map_or([*line, line_end], |kept| [*kept, ""]),
            );
        }
    }
    if !old.is_empty() && !old.ends_with('\n') && !edited.ends_with('\n') {
        text.truncate(text.trim_end_matches(['\r', '\n']).len());
    }
    let (encoding, mark) = Encoding::for_bom(original).unwrap_or((UTF_8, 0));
    let body = match encoding {
        _ if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    };
    [&original[..mark], &body].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str) -> Vec<u8> {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn byte_order_marks_are_understood() {
        for bytes in ["\u{feff}a: é".as_bytes(), &utf16("\u{feff}a: é")] {
            assert_eq!(decode(bytes, &"a.yaml".into()).unwrap(), "a: é");
        }
        assert_eq!(
            decode(b"a: 1\nb: \xe9", &"a.yaml".into()).unwrap_err().to_string(),
            "a.yaml:2: not UTF-8 text"
        );
    }

    #[test]
    fn an_edit_keeps_the_encoding_and_each_line_end() {
        for (original, edited, expected) in [
            ("\u{feff}a\r\nb\r\n", "a\nc\nb\n", "\u{feff}a\r\nc\r\nb\r\n"),
            ("a\r\nb\nc\nd\n", "a\nb\ne\nd\n", "a\r\nb\ne\nd\n"),
            ("a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
        ] {
            assert_eq!(encode_like(original.as_bytes(), edited), expected.as_bytes());
        }
        assert_eq!(encode_like(&utf16("\u{feff}a\r\n"), "é\n"), utf16("\u{feff}é\r\n"));
    }
}
