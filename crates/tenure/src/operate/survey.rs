//! Reads all that a store has on a role, and can remove just that.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::claim::queue::{self, Queued};
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::Record;
use crate::record::damage::Damage;
use crate::record::json;
use crate::record::key::{Part, Stem};
use crate::record::pause::PauseDocument;
use crate::record::role::Role;
use crate::record::ticket::Place;
use crate::store::Store;
use crate::store::backend::{Document, Listed};
use crate::store::interface::{Content, Reading};
use crate::store::parts::RoleParts;

const BATCH: usize = 1000;

pub(crate) struct Survey {
    pub(crate) parts: RoleParts,
    /// By slot, beginning with slot 0 whether or not it has a record.
    pub(crate) records: Vec<Judged>,
    /// The parts that the listing showed.
    pub(crate) listed: Vec<Part>,
}

impl Survey {
    pub(crate) fn of_role(store: &Store, role: &Role) -> Result<Self, Error> {
        let survey = Self::of_stem(store, &Stem::of(role), role)?;
        // A role whose name was lost with its record is listed by its stem, and answers to that.
        match Stem::parse(role.as_str()) {
            Some(stem) if !stem.is_plain() && survey.listed.is_empty() => {
                Self::of_stem(store, &stem, role)
            }
            _ => Ok(survey),
        }
    }

    pub(crate) fn of_stem(store: &Store, stem: &Stem, role: &Role) -> Result<Self, Error> {
        let (parts, began) = (
            store.parts_at(stem, role.clone()),
            store.environment.clock.wall(),
        );
        let listed = match parts.list() {
            // A directory that may be entered but not listed still shows its first slot.
            Err(Error::Io { cause, .. })
                if cause.kind() == std::io::ErrorKind::PermissionDenied =>
            {
                Vec::new()
            }
            listed => listed?,
        };
        Self::complete(parts, listed, began, Err)
    }

    /// Visits all roles in batches, so that memory does not grow with their content. A batch is in the order
    /// of the names, and the batches are about in that of the stems.
    pub(crate) fn of_store(
        store: &Store,
        mut visit: impl FnMut(Vec<Self>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut after, mut unfinished) = (Some(String::new()), Vec::new());
        while let Some(last) = &after {
            let began = store.environment.clock.wall();
            let mut page;
            (page, after) = store.backend.list_page(last)?;
            page.append(&mut unfinished);
            // Every key of a role sorts before its stem and a slash.
            let may_go_on = |it: &mut Listed| {
                after
                    .as_ref()
                    .is_some_and(|last| format!("{}/", it.stem) > *last)
            };
            unfinished = page.extract_if(.., may_go_on).collect();
            page.sort_unstable_by(|one, other| {
                (&one.stem, one.part).cmp(&(&other.stem, other.part))
            });
            let mut parts = page.into_iter().peekable();
            let mut roles = std::iter::from_fn(|| {
                let mut listed = vec![parts.next()?];
                while let Some(next) = parts.next_if(|it| it.stem == listed[0].stem) {
                    listed.push(next);
                }
                Some(Self::of_listed(store, listed, began))
            });
            loop {
                let mut batch: Vec<_> = roles.by_ref().take(BATCH).collect::<Result<_, _>>()?;
                if batch.is_empty() {
                    break;
                }
                batch.sort_by(|one, other| one.parts.role.cmp(&other.parts.role));
                visit(batch)?;
            }
        }
        Ok(())
    }

    fn of_listed(store: &Store, listed: Vec<Listed>, began: Timestamp) -> Result<Self, Error> {
        let stem = listed[0].stem.clone();
        // One unreadable record must not hide the others.
        let unreadable = |error: Error| match error {
            Error::Io { .. } => Ok(Reading {
                content: Content::Unjudgeable(Damage::untouchable(error.to_string())),
                ..Reading::absent()
            }),
            other => Err(other),
        };

        let mut survey = Self::complete(
            store.parts_at(&stem, stem.role(None)),
            listed,
            began,
            unreadable,
        )?;
        if !stem.is_plain() {
            survey.parts = store.parts_at(&stem, stem.role(survey.stored_name().as_deref()));
        }
        Ok(survey)
    }

    fn complete(
        parts: RoleParts,
        listed: Vec<Listed>,
        began: Timestamp,
        unreadable: fn(Error) -> Result<Reading, Error>,
    ) -> Result<Self, Error> {
        let names = listed.iter().map(|it| it.part).collect();
        let mut slots = BTreeMap::from([(0, None)]);
        for Listed { part, reading, .. } in listed {
            if let Part::Record(slot) = part {
                slots.insert(slot, reading.map(|it| *it));
            }
        }
        let mut records = Vec::new();
        for (slot, reading) in slots {
            let seen = reading.map_or_else(|| parts.record(slot).read().or_else(unreadable), Ok)?;
            let now = seen.moment(began, parts.environment.clock.wall());
            records.push(Judged::at_a_glance(slot, seen, now));
        }
        Ok(Self {
            parts,
            records,
            listed: names,
        })
    }

    fn stored_name(&self) -> Option<String> {
        let in_pause = || json::decode::<PauseDocument>(&self.parts.read(Part::Pause).ok()??).ok();
        let in_record = self.tenures().next().map(|record| record.role.clone());
        in_record.or_else(|| in_pause().map(|it| it.role))
    }

    pub(crate) fn tenures(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().filter_map(|it| it.seen.record())
    }

    pub(crate) fn has(&self, part: Part) -> bool {
        self.listed.contains(&part)
    }

    /// The parts that are neither a record nor the queue, as they are now.
    pub(crate) fn documents(&self) -> Result<Vec<(Part, Document)>, Error> {
        let is_document = |it: &Part| !matches!(it, Part::Record(_) | Part::Queue);
        let mut documents = Vec::new();
        for part in self.listed.iter().copied().filter(is_document) {
            documents.extend(self.parts.get(part)?.map(|it| (part, it)));
        }
        Ok(documents)
    }

    /// Removes the role, unless a record has changed. Each document goes only if it is as it was.
    pub(crate) fn remove(&self, documents: &[(Part, Document)]) -> Result<bool, Error> {
        let parts = &self.parts;
        let records = self.records.iter().rev();
        for found in records.filter(|it| it.seen.content != Content::Absent) {
            if !parts.record(found.slot).remove(&found.seen)? {
                return Ok(false);
            }
        }
        for (part, document) in documents {
            match part {
                Part::Extent => parts.remove_extent()?,
                _ => _ = parts.remove(*part, document)?,
            }
        }
        if let Some(mut tickets) = parts.tickets().filter(|_| self.has(Part::Queue)) {
            // A standby that has come meanwhile writes its ticket again.
            let names = tickets.list(false).unwrap_or_default().into_iter();
            let _ = tickets.change(None, &Vec::from_iter(names.map(|it| it.name)));
            // Where the whole queue is one key.
            if let Ok(Some(queue)) = parts.get(Part::Queue) {
                let _ = parts.remove(Part::Queue, &queue);
            }
        }
        Ok(true)
    }

    /// The tickets of all who are not known to be dead or served, in the order of service.
    pub(crate) fn tickets(&self) -> Vec<Queued> {
        if !self.has(Part::Queue) {
            return Vec::new();
        }
        let mut queued = queue::read(&self.parts);
        let holding = self.tenures().filter(|record| !record.released);
        let served = BTreeSet::from_iter(holding.map(Place::id_of_holder));
        queued.retain(|it| !served.contains(&it.place.id));
        queued
    }

    /// Those of them who seem to live.
    pub(crate) fn standbys(&self) -> Vec<Queued> {
        Vec::from_iter(self.tickets().into_iter().filter(|it| it.seems_alive))
    }
}
