//! Moves a role from an earlier default store into the present one.
//!
//! It first adds all that the role has there, which can be repeated, and then removes that. The
//! removal of the record fails if somebody has claimed it meanwhile.

use std::time::Duration;

use crate::claim::slots::Judged;
use crate::error::Error;
use crate::operate::survey::Survey;
use crate::record::Record;
use crate::record::ending::Report;
use crate::record::history::{self, Outcome, Tenure};
use crate::record::key::Part;
use crate::record::pause::Pause;
use crate::store::backend::Document;
use crate::store::parts::RoleParts;
use crate::store::{Store, floor};
use crate::sys::clock::system_time;

const MAX_RACES: u32 = 8;

/// Says whether nothing of the role is left in the earlier store. It stays while it may be held
/// there, or is waited for.
pub(super) fn bring_in(survey: &mut Survey, earlier: &Store, home: &Store) -> Result<bool, Error> {
    // Others may be bringing it in too.
    for _ in 0..MAX_RACES {
        if !survey.records.iter().all(Judged::is_free) || !survey.standbys().is_empty() {
            break;
        }
        // A queue's directory stays while it has anything that is no ticket.
        if survey.listed.iter().all(|it| *it == Part::Queue) && survey.tenures().next().is_none() {
            survey.remove(&[])?;
            return Ok(true);
        }
        copy_and_remove(survey, earlier, home)?;
        *survey = Survey::of_stem(earlier, &survey.parts.stem, &survey.parts.role)?;
    }
    Ok(false)
}

fn copy_and_remove(survey: &Survey, earlier: &Store, home: &Store) -> Result<(), Error> {
    let parts = home.parts_at(&survey.parts.stem, survey.parts.role.clone());
    let documents = survey.documents()?;
    for (part, document) in &documents {
        add(&parts, *part, &survey.parts, document)?;
    }
    let epochs = survey.tenures().map(|it| it.epoch.max(it.epoch_floor));
    floor::raise(home, epochs.fold(floor::read(earlier)?, u64::max))?;
    for found in &survey.records {
        if let Some(record) = found.seen.record() {
            carry_over(&parts, found.slot, record)?;
        }
    }
    survey.remove(&documents).map(drop)
}

/// Moves what the role has in the default store to the earlier one, in which it is read while it
/// stays there. It all comes back with the role.
pub(super) fn gather(staying: &Survey, home: &Store) -> Result<(), Error> {
    let at_home = Survey::of_stem(home, &staying.parts.stem, &staying.parts.role)?;
    for (part, document) in at_home.documents()? {
        add(&staying.parts, part, &at_home.parts, &document)?;
        at_home.parts.remove(part, &document)?;
    }
    Ok(())
}

/// Adds a document that was read in `from`, unless it has changed there since. Another caller may
/// have moved it, and what an operator has undone after that must not come back.
fn add(to: &RoleParts, part: Part, from: &RoleParts, document: &Document) -> Result<(), Error> {
    let (bytes, now) = (&document.bytes[..], to.environment.clock.wall());
    let is_current = || Ok(from.get(part)?.as_ref() == Some(document));
    if let Part::Keys | Part::OlderKeys(_) = part {
        let keys = from.keys_in(part, Some(bytes))?.forget(None);
        return to.add_keys(part, &keys, is_current);
    }
    let lasts = |pause: &[u8]| {
        let until = Pause::in_force(pause, now)?.until;
        let left = until.map(|it| it.duration_since(system_time(now)).unwrap_or_default());
        Some(left.unwrap_or(Duration::MAX))
    };
    to.update(part, |own| {
        Ok(match part {
            _ if !is_current()? => None,
            Part::History => {
                let both = [own.unwrap_or_default(), b"\n", bytes].concat();
                let tenures = history::merged(&both, []);
                Some(tenures.iter().rev().flat_map(Tenure::line).collect())
            }
            Part::Pause => {
                (own.is_none() || lasts(bytes) > own.and_then(lasts)).then(|| bytes.into())
            }
            _ => own.is_none().then(|| bytes.into()),
        })
    })
}

/// The later of two records that are over stays, so that epochs go on from it whatever the clock says.
fn carry_over(home: &RoleParts, slot: u16, record: &Record) -> Result<(), Error> {
    Tenure::ended(record).inspect(|tenure| home.add_to_history(tenure));
    let copy = Record {
        released: true,
        // The history has the tenure already, and the store may give the copy another epoch.
        report: Report::unused(Outcome::before(record)),
        witness: None,
        ..record.clone()
    };
    let handle = home.record(slot);
    let mut attempt = handle.clone().attempt(false);
    for _ in 0..MAX_RACES {
        let (seen, now) = (handle.read()?, home.environment.clock.wall());
        let found = Judged::at_a_glance(slot, seen, now);
        let own = found.seen.record();
        if !found.is_free() || own.is_some_and(|it| it.epoch >= record.epoch) {
            break;
        }
        (own.and_then(Tenure::ended)).inspect(|tenure| home.add_to_history(tenure));
        if let Some(mut held) = attempt.replace(&found.seen, &copy, Default::default())? {
            let _ = held.release(copy.last_pulse, copy.report);
            break;
        }
    }
    Ok(())
}
