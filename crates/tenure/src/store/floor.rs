//! The highest epoch that was ever pruned. A role without a record starts above it, whatever the clock says.

use serde::{Deserialize, Serialize};

use super::Store;
use super::parts::RoleParts;
use crate::error::Error;
use crate::record::json;
use crate::record::key::{Part, Stem};

#[derive(Deserialize, Serialize)]
struct Floor {
    epoch: u64,
}

/// A damaged one leaves it to the clock, as a deleted record does.
fn epoch_in(document: Option<&[u8]>) -> u64 {
    let floor = document.and_then(|it| json::decode::<Floor>(it).ok());
    floor.map_or(0, |floor| floor.epoch)
}

fn parts(store: &Store) -> RoleParts {
    let stem = Stem::of_store();
    store.parts_at(&stem, stem.role(None))
}

pub(crate) fn read(store: &Store) -> Result<u64, Error> {
    Ok(epoch_in(parts(store).read(Part::Floor)?.as_deref()))
}

pub(crate) fn raise(store: &Store, epoch: u64) -> Result<(), Error> {
    let parts = parts(store);
    parts.update(Part::Floor, |document| {
        Ok((epoch_in(document) < epoch).then(|| parts.encode(&Floor { epoch })))
    })
}
