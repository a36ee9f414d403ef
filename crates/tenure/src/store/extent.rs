//! How many of a role's slots may be in use, so that a claim has to read only those.
//!
//! Whoever has written a slot's record sees to it that the extent covers that slot, before any work begins.
//! Lowering it takes two writes. The first closes the upper slots, so that their next claimant writes too.
//! The second follows if all of them are free, and fails if anybody has written in between.

use serde::{Deserialize, Serialize};

use super::interface::{Care, Content, Evidence};
use super::parts::RoleParts;
use crate::error::Error;
use crate::record::json;
use crate::record::key::{MAX_SLOTS, Part};

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Extent {
    /// No tenure has begun in this slot or above, unless it is over.
    slots: u16,
    /// A claimant of a slot below this does not have to write.
    open: u16,
}

impl Extent {
    /// Without a document there is one slot. With one that cannot be understood, there may be any.
    fn of(document: Option<&[u8]>) -> Self {
        let is_possible = |it: &Self| (1..=it.slots).contains(&it.open) && it.slots <= MAX_SLOTS;
        let decode = |it| {
            json::decode(it)
                .ok()
                .filter(is_possible)
                .unwrap_or(Self::just(MAX_SLOTS))
        };
        document.map_or(Self::just(1), decode)
    }

    fn just(slots: u16) -> Self {
        Self { slots, open: slots }
    }
}

impl RoleParts {
    pub(crate) fn extent(&self) -> Result<u16, Error> {
        Ok(Extent::of(self.read(Part::Extent)?.as_deref()).slots)
    }

    /// Gives the extent once it covers `slot`. It leaves room below `bound` for a crowd that follows.
    pub(crate) fn cover(&self, slot: u16, bound: u16) -> Result<u16, Error> {
        let mut slots = 0;
        self.update(Part::Extent, |document| {
            let extent = Extent::of(document);
            let open = (slot + 1).next_power_of_two().min(bound).max(slot + 1);
            let is_covered = slot < extent.open;
            slots = extent.slots.max(if is_covered { 0 } else { open });
            Ok((!is_covered).then(|| self.encode(&Extent { slots, open })))
        })?;
        Ok(slots)
    }

    /// Lowers the extent to `slots`, unless a slot from there on is in use.
    pub(crate) fn lower_extent(&self, slots: u16) -> Result<(), Error> {
        self.update(Part::Extent, |document| {
            let (extent, open) = (Extent::of(document), slots);
            Ok((extent.open > open).then(|| self.encode(&Extent { open, ..extent })))
        })?;
        let closed = self.get(Part::Extent)?;
        let extent = Extent::of(closed.as_ref().map(|it| &*it.bytes));
        for slot in extent.open..extent.slots {
            let handle = self.record(slot);
            let seen = handle.look(Care::Fresh)?;
            match &seen.content {
                _ if seen.evidence == Evidence::Displaced => return Ok(()),
                Content::Record(record) if record.released => handle.evict_writers(record)?,
                Content::Absent => {}
                _ => return Ok(()),
            }
        }
        let lowered = self.encode(&Extent::just(extent.open));
        let is_lower = extent.open < extent.slots;
        let written = is_lower.then(|| self.replace(Part::Extent, closed.as_ref(), Some(&lowered)));
        written.transpose().map(drop)
    }

    /// Removes the document, unless a slot after the first is in use.
    pub(crate) fn remove_extent(&self) -> Result<(), Error> {
        self.lower_extent(1)?;
        let lowered = self
            .get(Part::Extent)?
            .filter(|it| Extent::of(Some(&it.bytes)).slots == 1);
        lowered.map_or(Ok(()), |it| self.remove(Part::Extent, &it).map(drop))
    }
}
