//! Work that runs once inside a tenure that is held already.

use super::refusals::Request;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::{Key, Once};

impl Fence {
    /// Counts an attempt at one more piece of work under this tenure. Call [`Fence::succeeded`] after it.
    ///
    /// It answers `false`, and counts nothing, for the key with which the tenure itself was claimed:
    /// its holder records that success.
    ///
    /// ```
    /// # use tenure::{Error, Once, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let lease = Store::directory(&directory)?.claim(&Role::new("mailer")?).acquire()?;
    /// let (fence, invoice) = (lease.fence(), Once::key("invoice-7")?);
    /// fence.begin(&invoice)?;
    /// // Send it here.
    /// fence.succeeded(&invoice)?;
    /// assert!(matches!(fence.begin(&invoice), Err(Error::AlreadyDone { .. })));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::AlreadyDone`], [`Error::Held`] if the attempts are used up, [`Error::Invalid`] in a
    /// shared tenure or a slot other than 0, and those of [`Fence::check`].
    pub fn begin(&self, once: &Once) -> Result<bool, Error> {
        self.admit_keys()?;
        let (parts, key) = (self.parts(), self.key_of(once)?);
        if self.is_working_on(&key, [self.record().key.as_deref()])? {
            return Ok(false);
        }
        let state = self.count_attempt(None, &key, &parts.environment.tokens.draw())?;
        let request = Request {
            parts,
            draft: self.record(),
        };
        (request.heed(&key, state, None, self.clock().wall())).map(|()| true)
    }

    pub(super) fn admit_keys(&self) -> Result<(), Error> {
        match (self.slot(), self.record().shared) {
            (0, false) => Ok(()),
            _ => Err(Error::invalid(
                "a key runs once only in a role with one slot",
            )),
        }
    }

    /// Whether the key is one of those `begun` around the caller, and has not succeeded yet.
    pub(super) fn is_working_on<'a>(
        &self,
        key: &Key,
        begun: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Result<bool, Error> {
        let parts = self.parts();
        let state = || Ok::<_, Error>(parts.state_of(key, &parts.keys(Part::Keys)?, None)?.0);
        Ok(begun.into_iter().any(|it| it == Some(&key.text))
            && !matches!(state()?, KeyState::Done(..)))
    }
}
