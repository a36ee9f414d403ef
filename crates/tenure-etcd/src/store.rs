//! The roles under a prefix.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenure::Error;
use tenure::internals::{Backend, Document, Listed, Part, RecordHandle, RoleName, Stem, Tickets};

use crate::gateway::{Entry, Gateway};
use crate::layout;
use crate::role::RoleKeys;
use crate::tickets::TicketKeys;

#[derive(Debug)]
pub(crate) struct Etcd(pub(crate) Gateway);

impl Etcd {
    fn keys<'a>(&'a self, name: RoleName<'a>) -> RoleKeys<'a> {
        let gateway = &self.0;
        RoleKeys { gateway, name }
    }
}

impl Backend for Etcd {
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(self.keys(name).record_of(slot))
    }

    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        Some(Box::new(TicketKeys::new(
            &self.0,
            self.keys(name).queue_prefix(),
        )))
    }

    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error> {
        self.keys(name).get(part)
    }

    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        self.keys(name).replace(part, seen, bytes)
    }

    fn append(&self, name: RoleName<'_>, line: &[u8], _is_alone: bool) -> Option<u64> {
        Some(self.keys(name).history().append(line, &[], &[]).ok()??.1)
    }

    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        let wanted = name.map(|it| it.stem);
        let prefix = &self.0.address().prefix;
        let mut records = BTreeMap::<(Stem, u16), Vec<Entry>>::new();
        for range in layout::record_ranges(prefix, wanted) {
            for entry in self.0.range_of(&range, true)?.0 {
                if let Some(whose) = layout::record_of(prefix, &entry.key) {
                    records.entry(whose).or_default().push(entry);
                }
            }
        }
        let mut listed = Vec::new();
        for ((stem, slot), entries) in records {
            let role = &stem.role(None);
            let handle = self.keys(RoleName { stem: &stem, role }).record_of(slot);
            let found = handle.keys.pick(&entries);
            if found.record.is_some() {
                listed.push(Listed {
                    stem,
                    part: Part::Record(slot),
                    reading: Some(handle.dated(&found)?.into()),
                });
            }
        }
        let others = self
            .0
            .range_of(&layout::parts_range(prefix, wanted), false)?
            .0;
        let mut others = Vec::from_iter(
            others
                .iter()
                .filter_map(|it| layout::part_of(prefix, &it.key)),
        );
        others.dedup();
        listed.extend(others.into_iter().map(|(stem, part)| Listed {
            stem,
            part,
            reading: None,
        }));
        Ok(listed)
    }

    /// No one range has all the keys of a role and none of a role whose name begins alike.
    fn watch(&self, wanted: Option<&Stem>, limit: Duration, tell: &mut dyn FnMut() -> bool) {
        let prefix = &self.0.address().prefix;
        let mut ranges = layout::record_ranges(prefix, wanted);
        ranges.push(layout::parts_range(prefix, wanted));
        let is_wanted = |key: &[u8]| ranges.iter().any(|it| it.contains(&key.to_vec()));
        self.0
            .follow((&format!("{prefix}/"), is_wanted), limit, tell);
    }
}
