//! Keeps a forked child away from its parent's values.

/// A value that only the process that made it may use or drop.
///
/// A forked child has none of its parent's threads, and may have their locks in a locked state.
/// Even a destructor could wait for those, or say goodbye on the parent's connection.
pub struct ProcessBound<T> {
    value: Option<T>,
    pid: u32,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Some(value),
            pid: std::process::id(),
        }
    }

    /// Also in a forked child, for what takes no lock and does no I/O.
    pub fn to_look_at(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// `None` in a forked child.
    pub fn get(&self) -> Option<&T> {
        let is_ours = self.pid == std::process::id();
        self.value.as_ref().filter(|_| is_ours)
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.get().is_none() {
            std::mem::forget(self.value.take());
        }
    }
}
