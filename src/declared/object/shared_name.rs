//! Groups, kinds and namespaces are held once, however many objects have them.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// Past this many, the shared names are forgotten and gathered anew.
const MAX_SHARED_NAMES: usize = 4096;

/// It takes half the memory of an `Arc<str>` in each object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SharedName(Arc<String>);

impl Deref for SharedName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SharedName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self)
    }
}

impl Borrow<str> for SharedName {
    fn borrow(&self) -> &str {
        self
    }
}

pub fn shared(name: &str) -> SharedName {
    thread_local!(static NAMES: RefCell<HashSet<SharedName>> = RefCell::default());
    NAMES.with_borrow_mut(|names| {
        names.get(name).cloned().unwrap_or_else(|| {
            if names.len() == MAX_SHARED_NAMES {
                names.clear();
            }
            let name = SharedName(Arc::new(name.into()));
            // No valid name is longer, and these outlive their objects.
            names.extend((name.len() <= 253).then(|| name.clone()));
            name
        })
    })
}
