//! A role's recent tenures.

use std::collections::HashSet;
use std::time::SystemTime;

use super::survey::Survey;
use crate::claim::judge::{Policy, Verdict, Watch, judge};
use crate::error::Error;
use crate::record::history::{self, Outcome, Tenure};
use crate::record::key::Part;
use crate::record::role::Role;
use crate::store::Store;

impl Store {
    /// The role's last 50 tenures, the newest first. The last that succeeded is there however old it
    /// is, and so is every one that still lasts. This writes nothing.
    ///
    /// ```
    /// # use tenure::{Ending, Outcome, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
    /// store.claim(&role).acquire()?.finish(Ending::Failed, Some(9))?;
    /// let last = &store.history(&role)?[0];
    /// assert_eq!((last.outcome, last.exit_code), (Some(Outcome::Failed), Some(9)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn history(&self, role: &Role) -> Result<Vec<Tenure>, Error> {
        let survey = Survey::of_role(self, role)?;
        let current = survey.records.iter().filter_map(|it| {
            match judge(&it.seen, &Watch::default(), Policy::default(), None, it.now) {
                Verdict::Claim(_) => Tenure::ended(it.seen.record()?),
                Verdict::Watch(reason, _) if reason.suggests_death() => {
                    Tenure::ended(it.seen.record()?)
                }
                _ => Tenure::of(it.seen.record()?),
            }
        });
        let past = survey.parts.read(Part::History)?.unwrap_or_default();
        Ok(history::merged(&past, current))
    }

    /// When a tenure of the role last succeeded, by its holder's clock. It is quicker than
    /// [`Store::history`], and writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn last_success(&self, role: &Role) -> Result<Option<SystemTime>, Error> {
        let parts = self.parts(role);
        let current = parts.handle.record(0).read()?.record().and_then(Tenure::of);
        let tenures = history::merged(&parts.read(Part::History)?.unwrap_or_default(), current);
        // In one slot the epoch says which came last, whatever the clocks were.
        let mut slots = HashSet::new();
        let successes = tenures
            .into_iter()
            .filter(|it| it.outcome == Some(Outcome::Succeeded) && slots.insert(it.holder.slot));
        Ok(successes.filter_map(|tenure| tenure.ended_at).max())
    }
}
