//! A quick hash for use inside one process, and SHA-256 for all that is shown or stored.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use aws_lc_rs::digest::{Context, SHA256};

/// It may change with any release of Rust, so it must never leave the process.
pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The SHA-256 of `parts`, one after another, in hexadecimal.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut context = Context::new(&SHA256);
    parts.into_iter().for_each(|part| context.update(part.as_ref()));
    hex(context.finish().as_ref())
}

pub fn hex(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}
