//! Notices that the cluster was restored from a snapshot. No I/O.
//!
//! A restore forgets the tenures that began after the snapshot, but their holder goes on until its
//! next pulse or its deadline. A standby that saw that holder gives it a TTL to stop.

use std::time::Duration;

use tenure::internals::Record;

use crate::gateway::Revision;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RollbackGuard {
    /// The highest that was seen.
    epoch: u64,
    /// The TTL of the tenure with that epoch, or zero once it was seen released.
    ttl: Duration,
    revision: Revision,
    /// When the cluster was first seen to have forgotten that tenure.
    noticed_at: Option<Duration>,
}

impl RollbackGuard {
    /// Takes note of a read.
    pub(crate) fn observe(&mut self, record: Option<&Record>, revision: Revision, now: Duration) {
        match record {
            Some(record) if record.epoch >= self.epoch => {
                (self.epoch, self.revision, self.noticed_at) = (record.epoch, revision, None);
                self.ttl = match record.released {
                    true => Duration::ZERO,
                    false => record.liveness.pace().ttl(),
                };
            }
            // It was deleted or damaged, in a cluster that has moved on.
            None if revision >= self.revision => {}
            _ => self.noticed_at = self.noticed_at.or(Some(now)),
        }
    }

    /// Whether a forgotten holder may still be at work.
    pub(crate) fn bars_claim(&self, now: Duration) -> bool {
        self.noticed_at.is_some_and(|then| now < then + self.ttl)
    }

    /// The least epoch that is above all that were seen.
    pub(crate) fn next_epoch(&self) -> u64 {
        self.epoch.saturating_add(1).min(i64::MAX as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenure(epoch: u64) -> Record {
        Record {
            epoch,
            ..Record::blank("token".into(), jiff::Timestamp::default())
        }
    }

    #[test]
    fn a_forgotten_holder_gets_its_ttl_from_when_that_was_noticed() {
        let at = Duration::from_secs;
        for restored in [Some(tenure(3)), None] {
            let mut guard = RollbackGuard::default();
            guard.observe(Some(&tenure(7)), 20, at(0));
            assert!(!guard.bars_claim(at(0)));
            guard.observe(restored.as_ref(), 10, at(100));
            guard.observe(restored.as_ref(), 30, at(150));
            assert!(guard.bars_claim(at(159)) && !guard.bars_claim(at(160)));
            assert_eq!(guard.next_epoch(), 8);
        }
    }

    #[test]
    fn a_deletion_is_no_restore() {
        let mut guard = RollbackGuard::default();
        guard.observe(Some(&tenure(7)), 20, Duration::ZERO);
        guard.observe(None, 21, Duration::ZERO);
        assert!(!guard.bars_claim(Duration::ZERO));
    }
}
