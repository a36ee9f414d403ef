//! The thread that has the lease while the caller works. The store may hang, so no other calls it.

use std::mem::ManuallyDrop;
use std::sync::mpsc::{self, Sender};

use tenure::internals::{self, PidFile};
use tenure::{Error, PulsedLease};

use super::sources::{Input, spawn};
use crate::exit::Failure;

enum Task {
    RecordSuccess,
    Release { was_told_to_stop: bool },
}

/// Dropping it releases nothing: the caller may be at work, so the TTL has to run out.
pub struct Keeper(Sender<Task>);

impl Keeper {
    pub fn start(
        lease: PulsedLease,
        pid_file: Option<PidFile>,
        inputs: Sender<Input>,
    ) -> Result<Self, Failure> {
        let (held, (sender, tasks)) = (ManuallyDrop::new((lease, pid_file)), mpsc::channel());
        spawn(move || {
            for task in tasks {
                let Task::Release { was_told_to_stop } = task else {
                    let _ = inputs.send(Input::Recorded(held.0.succeeded()));
                    continue;
                };
                let (lease, pid_file) = ManuallyDrop::into_inner(held);
                // To learn whether the caller overlapped a successor.
                let loss = lease
                    .fence()
                    .check()
                    .err()
                    .filter(|it| matches!(it, Error::Lost { .. }));
                drop(pid_file);
                let released = internals::conclude(lease, None, was_told_to_stop);
                return drop(inputs.send(Input::Released(loss.map_or(released, Err))));
            }
        })?;
        Ok(Self(sender))
    }

    pub fn record_success(&self) {
        let _ = self.0.send(Task::RecordSuccess);
    }

    pub fn release(&self, was_told_to_stop: bool) {
        let _ = self.0.send(Task::Release { was_told_to_stop });
    }
}
