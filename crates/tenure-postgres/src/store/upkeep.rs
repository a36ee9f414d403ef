//! Makes the tables, brings their functions up to date, and tries the fence.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tenure::Error;

use super::{FIRST_LOCK_WAIT, PATIENCE, Postgres};
use crate::failure::code;
use crate::schema::{self, Survey, advice};
use crate::shared_connection::Kind;
use crate::statements::in_transaction;

impl Postgres {
    pub(super) fn make_tables(&self, deadline: Instant) -> Result<(), Error> {
        let settings = self.settings();
        // Those who lose the race wait for the winner's commit, and have nothing else to do.
        let patience = deadline.saturating_duration_since(Instant::now());
        let sql = in_transaction(patience, &schema::creation(&settings.schema));
        let Err(failure) = self.0.connection.query(&sql, Kind::Write, deadline) else {
            return Ok(());
        };
        match failure.code() {
            Some(found) if code::MADE_MEANWHILE.contains(&found) => Ok(()),
            Some(code::NO_PRIVILEGE) => Err(advice::may_not_create(settings, &failure)),
            Some(code::SECOND_STORE) => Err(advice::would_be_a_second_store(settings, &failure)),
            Some(code::PUBLISHED) => Err(advice::would_be_published(settings, &failure)),
            _ => Err(self.error(failure)),
        }
    }

    /// `None` if there is no table.
    pub(super) fn survey(&self, deadline: Instant) -> Result<Option<Survey>, Error> {
        let sql = schema::survey(&self.settings().schema);
        let rows = self.run(&sql, Kind::Read, deadline);
        let rows = rows.map_err(|it| self.error(it))?;
        Ok(rows.first().map(|row| Survey::of(row)))
    }

    /// Older functions keep no role from being claimed, so a failure only leaves them for a later write.
    pub(super) fn mend_once(&self, deadline: Instant) -> Result<(), Error> {
        if self.0.is_surveyed.load(Relaxed) {
            return Ok(());
        }
        if let Some(survey) = self.survey(deadline)?.filter(|it| !it.is_up_to_date()) {
            let sql = in_transaction(FIRST_LOCK_WAIT, &schema::mending(&self.settings().schema));
            let mend = || self.0.connection.query(&sql, Kind::Write, deadline);
            match survey.may_mend.then(mend) {
                Some(Ok(_)) => {}
                Some(Err(failure)) if failure.has_code(code::LOCK_TIMEOUT) => return Ok(()),
                _ if survey.has_version => {}
                Some(Err(failure)) if !failure.needs_a_person() => return Err(self.error(failure)),
                _ => {
                    let fault = "they lack their functions";
                    return Err(advice::needs_mending(self.settings(), fault));
                }
            }
        }
        self.0.is_surveyed.store(true, Relaxed);
        Ok(())
    }

    /// With the role and the token of a current tenure.
    pub(super) fn examine(&self, role: &str, token: &str) -> Result<(), Error> {
        let (settings, deadline) = (self.settings(), Instant::now() + PATIENCE);
        let call = |token| self.0.statements.fence(role, token);
        let committed = |token| format!("BEGIN; {}; COMMIT", call(token));
        let fault = |fault: &str| Err(advice::needs_mending(settings, fault));
        // Each with the error that it must end in.
        for (sql, refusal, what) in [
            (committed(token), None, "a current tenure"),
            (committed("wrong"), Some(code::NOT_CURRENT), "a wrong token"),
            (
                call(token),
                Some(code::NO_TRANSACTION),
                "a call under autocommit",
            ),
        ] {
            match self.run(&sql, Kind::Read, deadline) {
                Ok(_) if refusal.is_some() => {
                    return fault(&format!("tenure_fence accepts {what}"));
                }
                Ok(_) => {}
                Err(it) if refusal.is_some_and(|code| it.has_code(code)) => {}
                Err(it) if it.code().is_none() => return Err(self.error(it)),
                Err(it) => return fault(&format!("tenure_fence fails for {what}: {it}")),
            }
        }
        let openings = self.run(&schema::openings(&settings.schema), Kind::Read, deadline);
        if let Some([Some(table), Some(grantee)]) =
            (openings.map_err(|it| self.error(it))?.first()).map(Vec::as_slice)
        {
            return fault(&format!(
                "a grant to {grantee} opens {table} to a public API"
            ));
        }
        match self.survey(deadline)?.is_some_and(Survey::is_up_to_date) {
            true => Ok(()),
            false => fault("their functions are out of date"),
        }
    }
}
