//! Lets a key run again.

use crate::error::Error;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::Once;
use crate::record::role::Role;
use crate::store::Store;

pub(crate) fn forget(store: &Store, role: &Role, key: Option<&Once>) -> Result<bool, Error> {
    let parts = store.parts(role);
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
