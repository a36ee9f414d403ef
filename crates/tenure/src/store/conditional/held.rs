//! A holder's side. Each write replaces the entry of the last, so none can touch a successor, and no
//! rival that missed a pulse can claim.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::interface::{Entry, Put};
use super::listening::Listening;
use super::record::{PATIENCE, RecordKey};
use super::value;
use crate::error::Error;
use crate::record::Record;
use crate::record::ending::Report;
use crate::record::key::Part;
use crate::store::interface::{HeldRecord, Renewal};
use crate::sys::wakeup::Wakeup;

const MIN_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct HeldKey {
    key: Arc<RecordKey>,
    record: Record,
    /// Unknown after a write that went unanswered.
    entry: Option<Entry>,
    /// Whether the last pulse failed, or took much of the usual limit.
    is_slow: bool,
    asked_to_stop: bool,
    listening: Listening,
}

impl HeldKey {
    pub(super) fn new(key: &Arc<RecordKey>, record: &Record, entry: Option<Entry>) -> Self {
        Self {
            key: key.clone(),
            record: record.clone(),
            entry,
            is_slow: false,
            asked_to_stop: false,
            listening: Listening::default(),
        }
    }

    /// Gives the history's length if it has added the `line` to that.
    fn write(
        &mut self,
        now: Timestamp,
        limit: Duration,
        line: Option<&[u8]>,
    ) -> Result<Option<u64>, Error> {
        let (key, mut length) = (&*self.key, None);
        let send = |put: &Put<'_>| match line.zip(key.shared.entries.transactions()) {
            Some((line, store)) => {
                let written;
                (written, length) = store
                    .put_and_append(put, &key.stem.key(Part::History), line)?
                    .unzip();
                Ok(written)
            }
            None => key.shared.entries.put(put),
        };

        (self.record.last_pulse, self.record.beat) = (now, self.record.beat.wrapping_add(1));
        let (record, asked, token) = (
            &mut self.record.clone(),
            &mut self.asked_to_stop,
            &*self.record.token,
        );
        let how = (!record.released, limit);
        let written = self.key.amend(
            (token, self.entry.take()),
            how,
            |found, is_asked| {
                *asked |= is_asked;
                if found.is_turn {
                    // Another process may have made it longer.
                    record.liveness = found.liveness;
                }
                Some(value::encode_value(record, *asked))
            },
            send,
        );
        self.entry = Some(written?);
        Ok(length)
    }
}

impl HeldRecord for HeldKey {
    fn record(&self) -> &Record {
        &self.record
    }

    fn pulse(&mut self, now: Timestamp, _after_gap: bool) -> Result<Renewal, Error> {
        // Short enough to try again on a new connection within the TTL, and then long enough for a slow server.
        let ttl = self.record.liveness.pace().ttl();
        let usual = (ttl / 4).min(PATIENCE);
        let limit = if self.is_slow { 2 * usual } else { usual };
        let clock = self.key.shared.environment.clock.clone();
        let began = clock.awake();
        let written = self.write(now, limit.max(MIN_PATIENCE), None);
        self.is_slow = written.is_err() || clock.awake().saturating_sub(began) > usual / 2;
        written.map(|_| Renewal {
            asked_to_stop: self.asked_to_stop,
        })
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        (self.record.released, self.record.report) = (true, report);
        self.write(now, PATIENCE, None).map(drop)
    }

    fn release_with_history(
        &mut self,
        now: Timestamp,
        report: Report,
        line: &[u8],
    ) -> Result<Option<u64>, Error> {
        (self.record.released, self.record.report) = (true, report);
        let length = self.write(now, PATIENCE, Some(line))?;
        if let Some(entry) = self.entry.take().filter(|_| self.record.bound == Some(1)) {
            self.key.shared.last_releases.note(&self.key.key, entry);
        }
        Ok(length)
    }

    fn wake_on_stop(&mut self, wakeup: &Wakeup) {
        if !self.asked_to_stop && !self.is_slow {
            let is_news =
                |entry: Option<&Entry>| entry.is_some_and(|it| value::asks_to_stop(&it.value));
            self.listening
                .wake_on((&self.key.shared, &self.key.key, wakeup), is_news, |_| true);
        }
    }
}
