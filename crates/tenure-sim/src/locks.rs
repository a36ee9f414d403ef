//! `flock`, and shared locks on single bytes. Each machine has its own locks, which no other sees.

use tenure::internals::{Lock, Wakeup};

use crate::disk::FileId;

/// An open file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Descriptor {
    pub number: u64,
    pub file: FileId,
    pub machine: usize,
    pub process: usize,
}

#[derive(Default)]
pub struct Locks {
    held: Vec<(Descriptor, Lock)>,
    bytes: Vec<(Descriptor, u64)>,
    /// They only want to hear that the lock is free.
    waiting: Vec<(Descriptor, Wakeup)>,
}

impl Locks {
    fn is_free(&self, wanted: Descriptor, lock: Lock) -> bool {
        self.held.iter().all(|(other, held)| {
            (other.file, other.machine) != (wanted.file, wanted.machine)
                || (lock, *held) == (Lock::Shared, Lock::Shared)
        })
    }

    pub fn try_lock(&mut self, descriptor: Descriptor, lock: Lock) -> bool {
        self.unlock(descriptor);
        let is_free = self.is_free(descriptor, lock);
        self.held.extend(is_free.then_some((descriptor, lock)));
        is_free
    }

    pub fn lock_byte(&mut self, descriptor: Descriptor, offset: u64, is_locked: bool) {
        self.bytes.retain(|it| *it != (descriptor, offset));
        self.bytes.extend(is_locked.then_some((descriptor, offset)));
    }

    pub fn is_byte_locked(&self, asking: Descriptor, offset: u64) -> bool {
        let place = (asking.file, asking.machine, offset);
        let mut others = self.bytes.iter().filter(|(other, _)| *other != asking);
        others.any(|(other, offset)| (other.file, other.machine, *offset) == place)
    }

    pub fn unlock(&mut self, descriptor: Descriptor) {
        self.held.retain(|(other, _)| *other != descriptor);
    }

    pub fn wait(&mut self, descriptor: Descriptor, wakeup: &Wakeup) {
        self.waiting.push((descriptor, wakeup.clone()));
    }

    pub fn release(&mut self, is_gone: impl Fn(Descriptor) -> bool) {
        self.held.retain(|(other, _)| !is_gone(*other));
        self.bytes.retain(|(other, _)| !is_gone(*other));
    }

    /// The wakeups of the waiters whose lock has come free.
    pub fn grant(&mut self) -> Vec<Wakeup> {
        let waiting = std::mem::take(&mut self.waiting).into_iter();
        let (served, rest): (Vec<_>, _) = waiting.partition(|it| self.is_free(it.0, Lock::Shared));
        self.waiting = rest;
        served.into_iter().map(|(_, wakeup)| wakeup).collect()
    }
}
