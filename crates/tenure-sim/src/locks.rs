//! `flock`. Each machine has its own locks, which no other sees.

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
    /// A shared waiter only wants to hear that the lock is free.
    waiting: Vec<(Descriptor, Lock, Wakeup)>,
}

impl Locks {
    fn is_free(&self, wanted: Descriptor, lock: Lock) -> bool {
        self.held.iter().all(|(other, held)| {
            (other.file, other.machine) != (wanted.file, wanted.machine)
                || (lock, *held) == (Lock::Shared, Lock::Shared)
        })
    }

    pub fn try_lock(&mut self, descriptor: Descriptor, lock: Lock) -> bool {
        self.release(|other| other == descriptor);
        let is_free = self.is_free(descriptor, lock);
        self.held.extend(is_free.then_some((descriptor, lock)));
        is_free
    }

    pub fn has(&self, descriptor: Descriptor) -> bool {
        self.held.iter().any(|(other, _)| *other == descriptor)
    }

    pub fn wait(&mut self, descriptor: Descriptor, lock: Lock, wakeup: &Wakeup) {
        self.waiting.push((descriptor, lock, wakeup.clone()));
    }

    pub fn release(&mut self, is_gone: impl Fn(Descriptor) -> bool) {
        self.held.retain(|(other, _)| !is_gone(*other));
        self.waiting
            .retain(|(other, lock, _)| *lock == Lock::Shared || !is_gone(*other));
    }

    /// Serves the waiters whose turn it is, and gives their wakeups.
    pub fn grant(&mut self) -> Vec<Wakeup> {
        let mut wakeups = Vec::new();
        let has_turn = |locks: &Self| {
            let mut waiting = locks.waiting.iter();
            waiting.position(|(descriptor, lock, _)| locks.is_free(*descriptor, *lock))
        };
        while let Some(index) = has_turn(self) {
            let (descriptor, lock, wakeup) = self.waiting.remove(index);
            self.held
                .extend((lock == Lock::Exclusive).then_some((descriptor, lock)));
            wakeups.push(wakeup);
        }
        wakeups
    }
}
