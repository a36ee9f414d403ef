//! Lists and watches the roles under a prefix.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use tenure::internals::{Backend, Listed, Pace, Part, RoleHandle, Stem};
use tenure::{Error, Role};

use crate::gateway::{Entry, Gateway};
use crate::layout;
use crate::role::RoleKeys;

#[derive(Debug)]
pub(crate) struct Etcd(pub(crate) Gateway);

impl Backend for Etcd {
    fn location(&self) -> &OsStr {
        self.0.address().url.as_ref()
    }

    fn pace(&self) -> Pace {
        Pace {
            checks_claim: true,
            ..Pace::SERVER
        }
    }

    fn role(&self, stem: &Stem, role: &Role) -> Arc<dyn RoleHandle> {
        Arc::new(RoleKeys::new(&self.0, stem, role))
    }

    fn list(&self, wanted: Option<&Stem>) -> Result<Vec<Listed>, Error> {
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
            let handle = RoleKeys::new(&self.0, &stem, &stem.role(None)).record_of(slot);
            let found = handle.keys.pick(&entries);
            if found.record.is_some() {
                listed.push(Listed {
                    stem,
                    part: Part::Record(slot),
                    reading: Some(handle.dated(&found)?),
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
