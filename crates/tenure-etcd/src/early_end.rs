//! Notices that a holder's lease has ended before its time. No I/O.
//!
//! Somebody may revoke it, and so may an old leader that wakes from a stall. Its holder goes on, and
//! takes the role up again or stops at its deadline. A standby that can tell gives it a TTL for that.

use std::time::Duration;

use tenure::internals::Record;

#[derive(Clone, Debug, Default)]
pub(crate) struct EarlyEnd {
    token: String,
    /// Before this, the lease of the tenure with that token cannot run out.
    due: Duration,
    /// Until when that tenure's holder may be at work without a lease.
    barred_until: Option<Duration>,
}

impl EarlyEnd {
    /// Takes note of a tenure whose lease lives, and will until `due` at least.
    pub(crate) fn saw_lease(&mut self, record: &Record, due: Duration) {
        (self.token, self.due, self.barred_until) = (record.token.clone(), due, None);
    }

    /// Takes note of a read that found no lease.
    pub(crate) fn saw_none(&mut self, record: Option<&Record>, now: Duration) {
        match record.filter(|it| it.token == self.token && !it.released) {
            Some(record) if now < self.due => {
                let ttl = record.liveness.pace().ttl();
                self.barred_until.get_or_insert(now + ttl);
            }
            Some(_) => {}
            None => *self = Self::default(),
        }
    }

    pub(crate) fn bars_claim(&self, now: Duration) -> bool {
        self.barred_until.is_some_and(|then| now < then)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lease_that_ends_early_and_unreleased_bars_a_claim_and_for_one_ttl() {
        let (at, held) = (
            Duration::from_secs,
            Record::blank("a".into(), Default::default()),
        );
        let released = Record {
            released: true,
            ..held.clone()
        };
        for (record, gone_at, is_barred) in [
            (&held, 49, true),
            (&held, 50, false),
            (&released, 49, false),
        ] {
            let mut guard = EarlyEnd::default();
            guard.saw_lease(&held, at(50));
            guard.saw_none(Some(record), at(gone_at));
            guard.saw_none(Some(record), at(70));
            assert_eq!(guard.bars_claim(at(108)), is_barred);
            assert!(!guard.bars_claim(at(109)));
        }
    }
}
