//! Replaces a record that cannot be understood with a released one.

use std::time::Duration;

use super::status::Status;
use super::survey::Survey;
use crate::claim::judge::{OnCorrupt, Verdict, Watch, judge};
use crate::claim::slots::{Judged, look};
use crate::claim::vacate::vacate;
use crate::error::Error;
use crate::record::role::Role;
use crate::store::Store;
use crate::store::interface::Content;

const MAX_RACES: u32 = 1000;

/// How a [repair](Store::repair) ended.
#[derive(Debug)]
pub enum Repair {
    /// The role is free, and the damaged record is kept at this place.
    Replaced(String),
    /// Its records can be understood, and were left alone.
    Healthy(Box<Status>),
}

impl Store {
    /// Watches a damaged record for `ttl` and, if it stays unchanged, keeps a copy and frees it. Give
    /// the TTL that the role's holders use. `on_watch` is told how long the watch takes. Of several
    /// slots, it repairs the first that is damaged.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenure::{Repair, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
    /// # std::fs::write(directory.path().join(".authority-lease-api"), "oops")?;
    /// let repair = store.repair(&role, Duration::from_millis(100), |_| {})?;
    /// assert!(matches!(repair, Repair::Replaced(_)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unjudgeable`] for what is never replaced, and [`Error::Unverified`] if the record changes.
    pub fn repair(
        &self,
        role: &Role,
        ttl: Duration,
        on_watch: impl FnOnce(Duration),
    ) -> Result<Repair, Error> {
        let mut claim = self.claim(role).ttl(ttl)?.on_corrupt(OnCorrupt::Reclaim);
        let survey = Survey::of_role(self, role)?;
        // The role may have been named by its stem.
        claim.lock_file = Some(survey.parts.handle.clone());
        let damaged = survey
            .records
            .iter()
            .find(|it| matches!(it.seen.content, Content::Unjudgeable(_)));
        let slot = damaged.map_or(0, |it| it.slot);
        let (handle, clock) = (survey.parts.handle.record(slot), &*self.environment.clock);
        let (mut watch, mut on_watch) = (Watch::default(), Some(on_watch));
        let (mut copy, mut races) = (None, 0..MAX_RACES);
        loop {
            let (seen, now) = look(&*handle, clock, &mut watch)?;
            let Content::Unjudgeable(damage) = &seen.content else {
                let healthy = || Ok(Repair::Healthy(self.status(role)?.into()));
                return copy.map_or_else(healthy, |copy| Ok(Repair::Replaced(copy)));
            };
            match judge(&seen, &watch, claim.policy, None, now) {
                Verdict::Watch(_, left) => {
                    on_watch.take().into_iter().for_each(|tell| tell(left));
                    clock.sleep(left.min(claim.policy.liveness.pace().pulse()));
                }
                verdict @ Verdict::Claim(_) if races.next().is_some() => {
                    if copy.is_none() {
                        copy = Some(handle.keep_copy(&seen)?);
                    }
                    vacate(
                        &claim,
                        &Judged {
                            slot,
                            seen,
                            verdict,
                            now,
                        },
                    )?;
                }
                _ if !damage.replaceable => return Err(survey.parts.refusing(damage, &*handle)),
                _ => {
                    return Err(Error::unverified(format!(
                        "something still holds {}, or writes to it: end that first",
                        handle.describe()
                    )));
                }
            }
        }
    }
}
