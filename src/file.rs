//! Reads a file that a user gives us, within a limit of size. `name` is what errors call it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::MIB;
use crate::text::decode;
use crate::text::{Place, Problem};

pub fn read_text(path: &Path, name: &Arc<str>, limit: usize) -> Result<String, Problem> {
    decode(&read_bytes(path, name, limit)?, name)
}

pub fn read_bytes(path: &Path, name: &Arc<str>, limit: usize) -> Result<Vec<u8>, Problem> {
    let file = File::open(path).map_err(|error| Place::new(name, 0).problem(error))?;
    read_all(file, name, limit)
}

pub fn read_stdin(name: &Arc<str>, limit: usize) -> Result<String, Problem> {
    decode(&read_all(std::io::stdin(), name, limit)?, name)
}

fn read_all(reader: impl Read, name: &Arc<str>, limit: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    reader
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| Place::new(name, 0).problem(error))?;
    if bytes.len() > limit {
        return Err(too_large(name, limit));
    }
    Ok(bytes)
}

pub fn too_large(name: &Arc<str>, limit: usize) -> Problem {
    Place::new(name, 0).problem(format_args!("larger than the limit of {} MiB", limit / MIB))
}
