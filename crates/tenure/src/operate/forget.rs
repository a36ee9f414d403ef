//! Lets a key run again.

use crate::error::Error;
use crate::record::key::Part;
use crate::record::once::{KeyList, Once};
use crate::record::role::Role;
use crate::store::Store;

impl Store {
    /// Forgets one key's success and its attempts, or with `None` those of all the role's keys. It
    /// says whether there was anything to forget.
    ///
    /// ```
    /// # use tenure::{Ending, Once, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("migrate")?);
    /// let once = Once::key("schema-42")?;
    /// store.claim(&role).once(once.clone()).acquire()?.finish(Ending::Succeeded, None)?;
    /// assert!(store.forget(&role, Some(&once))?);
    /// let again = store.claim(&role).once(once).acquire()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot be changed.
    pub fn forget(&self, role: &Role, key: Option<&Once>) -> Result<bool, Error> {
        let (parts, mut was_known) = (self.parts(role), false);
        parts.update(Part::Keys, |document| {
            let keys = match (key, parts.keys_in(document)) {
                (Some(key), keys) => {
                    Some(keys?).and_then(|mut keys| keys.forget(key).then_some(keys))
                }
                (None, Ok(keys)) if keys.is_empty() => None,
                (None, _) => Some(KeyList::default()),
            };
            was_known |= keys.is_some();
            Ok(keys.map(|keys| parts.encode(&keys)))
        })?;
        Ok(was_known)
    }
}
