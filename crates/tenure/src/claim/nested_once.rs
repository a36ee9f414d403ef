//! Work that runs once inside a tenure that is held already.

use super::refusals::Request;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::record::once::{KeyState, Once};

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
    /// slot other than 0, and those of [`Fence::check`].
    pub fn begin(&self, once: &Once) -> Result<bool, Error> {
        if self.slot() != 0 {
            return Err(Error::invalid(
                "a key runs once only in a role with one slot",
            ));
        }
        let (parts, is_own) = (
            self.parts(),
            self.record().key.as_deref() == Some(once.as_str()),
        );
        let state = match is_own {
            true if parts.keys()?.state(once) != KeyState::Done => return Ok(false),
            true => KeyState::Done,
            false => self.count_attempt(once, &parts.environment.tokens.draw())?,
        };
        match state {
            KeyState::Open => Ok(true),
            KeyState::Done => Err(Error::already_done(self.role(), once)),
            KeyState::UsedUp(made) => {
                let request = Request {
                    parts,
                    draft: self.record(),
                };
                Err(request.used_up(once, made, None, self.clock().wall()))
            }
        }
    }
}
