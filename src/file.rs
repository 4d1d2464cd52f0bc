//! Reads a file that a user gives us, within a limit of size. `name` is what errors call it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::MIB;
use crate::problem::{Place, Problem};

pub fn read_text(path: &Path, name: &Arc<str>, limit: usize) -> Result<String, Problem> {
    decode(&read_bytes(path, name, limit)?, name)
}

pub fn read_bytes(path: &Path, name: &Arc<str>, limit: usize) -> Result<Vec<u8>, Problem> {
    let place = Place::new(name, 0);
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(|error| place.problem(error))?;
    file.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| place.problem(error))?;
    if bytes.len() > limit {
        return Err(too_large(name, limit));
    }
    Ok(bytes)
}

pub fn too_large(name: &Arc<str>, limit: usize) -> Problem {
    Place::new(name, 0).problem(format_args!("larger than the limit of {} MiB", limit / MIB))
}

/// UTF-8, or UTF-16 with a byte order mark: what kubectl accepts.
pub fn decode(bytes: &[u8], name: &Arc<str>) -> Result<String, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let line = text.lines().zip(1..).find(|(line, _)| line.contains(char::REPLACEMENT_CHARACTER));
        return Err(Place::new(name, line.map_or(0, |(_, number)| number)).problem("not UTF-8 text"));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_order_marks_are_understood() {
        let utf16: Vec<u8> = "\u{feff}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["\u{feff}a: é".as_bytes(), &utf16] {
            assert_eq!(decode(bytes, &"a.yaml".into()).unwrap(), "a: é");
        }
        assert_eq!(
            decode(b"a: 1\nb: \xe9", &"a.yaml".into()).unwrap_err().to_string(),
            "a.yaml:2: not UTF-8 text"
        );
    }
}
