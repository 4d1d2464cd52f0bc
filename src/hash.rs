//! A hash that is the same in every replica, for telling values apart. It is not for secrets.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// The hash in hexadecimal.
pub fn digest(value: impl Hash) -> String {
    format!("{:016x}", hash(value))
}
