//! Lets a key run again.

use crate::error::Error;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::Once;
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
        let parts = self.parts(role);
        let Some(once) = key else {
            return parts.forget(None);
        };
        let key = parts.key_of(once, "", false)?;
        let was_known = parts.forget(Some(&key.text))?;
        // A period can also count through the key of another zone.
        match parts.state_of(&key, &parts.keys(Part::Keys)?, None)?.0 {
            KeyState::Done(other, _) | KeyState::UsedUp(other, _) if other != key.text => {
                parts.forget(Some(&other))
            }
            _ => Ok(was_known),
        }
    }
}
