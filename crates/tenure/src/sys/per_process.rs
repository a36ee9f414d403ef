//! State that a forked child must not share with its parent.

use once_cell::race::OnceBox;

/// Gives each process a value of its own. A forked child has none of its parent's threads, and one of
/// those may have held a lock in the parent's value, so the child never touches that.
#[derive(Debug)]
pub struct PerProcess<T>(OnceBox<Generation<T>>);

#[derive(Debug)]
struct Generation<T> {
    pid: u32,
    value: T,
    next: PerProcess<T>,
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> PerProcess<T> {
    /// One whose values are made when they are first used.
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }
}

impl<T: Default> PerProcess<T> {
    /// This process's value.
    pub fn get(&self) -> &T {
        let (pid, mut link) = (std::process::id(), self);
        loop {
            let new = || {
                Box::new(Generation {
                    pid,
                    value: T::default(),
                    next: Self::new(),
                })
            };
            let generation = link.0.get_or_init(new);
            // A dead ancestor may have had this pid.
            if generation.pid == pid && generation.next.0.get().is_none() {
                return &generation.value;
            }
            link = &generation.next;
        }
    }
}
