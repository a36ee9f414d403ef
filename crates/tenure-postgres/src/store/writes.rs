//! The conditional write, alone or with what a claim and a release need beside it.

use std::time::Instant;

use tenure::Error;
use tenure::conditional::{Entry, Put, Transactions};
use tenure::internals::Stem;

use super::{Postgres, has_written, text};
use crate::batch::Rows;
use crate::failure::code;
use crate::shared_connection::Kind;
use crate::statements::{Beside, in_ascii};

impl Postgres {
    pub(super) fn write(
        &self,
        put: &Put<'_>,
        beside: Beside<'_>,
    ) -> Result<Option<(Entry, Rows)>, Error> {
        let deadline = Instant::now() + put.limit;
        let kind = if put.is_pulse {
            Kind::Pulse
        } else {
            self.mend_once(deadline)?;
            Kind::Write
        };
        // Each part of a role is JSON. Any other value is a copy of what this database has held.
        let value = match self.0.servers.holds_any_text() || Stem::split(put.key).is_none() {
            true => text(put.value)?.to_owned(),
            false => in_ascii(text(put.value)?),
        };
        let old = put.replaces.map(|it| text(&it.value)).transpose()?;
        let write_with = |spell: fn(&str) -> String| {
            let request = self.0.statements.put(put, (&value, old), spell, beside);
            self.request(request, kind, true, Instant::now() + put.limit)
        };
        let write = || match write_with(str::to_owned) {
            Err(it) if it.has_code(code::UNTRANSLATABLE) => write_with(in_ascii),
            answer => answer,
        };
        let answer = match write() {
            Err(it) if it.has_code(code::NO_TABLE) && old.is_some() => return Ok(None),
            Err(it) if it.has_code(code::NO_TABLE) => {
                self.make_tables(Instant::now() + put.limit)?;
                write()
            }
            answer => answer,
        };
        let rows = answer.map_err(|it| self.error(it))?;
        Ok(has_written(&rows, put.key).then(|| (Entry::new(value, ""), rows)))
    }
}

impl Transactions for Postgres {
    fn put_unless(
        &self,
        put: &Put<'_>,
        pause: &str,
        queue: Option<&str>,
    ) -> Result<Option<Entry>, Error> {
        let Some((
            entry,
            Rows {
                read: Some(read), ..
            },
        )) = self.write(put, Beside::Unless { pause, queue })?
        else {
            return Ok(None);
        };
        Ok(self.entries_in(read)?.is_empty().then_some(entry))
    }

    fn put_and_append(
        &self,
        put: &Put<'_>,
        key: &str,
        line: &[u8],
    ) -> Result<Option<(Entry, u64)>, Error> {
        let written = self.write(
            put,
            Beside::Append {
                key,
                line: &in_ascii(text(line)?),
            },
        )?;
        let length = |rows: Rows| rows.written.last()?.get(1)?.as_ref()?.parse().ok();
        Ok(written.map(|(entry, rows)| (entry, length(rows).unwrap_or(0))))
    }
}
