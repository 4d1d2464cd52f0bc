//! The appliers' owners as the server holds them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arc_swap::ArcSwap;

use crate::declared::Owners;

/// Readers take no lock.
pub struct OwnerCache {
    current: ArcSwap<Owners>,
    writing: Mutex<()>,
    is_ready: AtomicBool,
}

impl OwnerCache {
    /// `will_be_filled` says that there are owners to wait for.
    pub fn new(will_be_filled: bool) -> Self {
        Self {
            current: ArcSwap::default(),
            writing: Mutex::default(),
            is_ready: AtomicBool::new(!will_be_filled),
        }
    }

    pub fn load(&self) -> Arc<Owners> {
        self.current.load_full()
    }

    pub fn update(&self, change: impl FnOnce(&mut Owners)) {
        let _writing = self.writing.lock().unwrap_or_else(PoisonError::into_inner);
        let mut owners = Owners::clone(&self.current.load());
        change(&mut owners);
        self.current.store(Arc::new(owners));
    }

    /// Once every kind has been tried, and from then on.
    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Acquire)
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Release);
    }
}
