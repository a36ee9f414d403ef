//! For tests of your own code: a store that is thrown away, and the two things that can befall a lease.
//!
//! ```
//! use tenure::{Role, testing};
//!
//! let store = testing::TestStore::new()?;
//! let lease = store.claim(&Role::new("api")?).acquire()?.keep_pulsing()?;
//! testing::ask_to_stop(&lease.fence());
//! assert!(lease.asked_to_stop());
//! testing::lose(&lease.fence());
//! assert!(lease.fence().check().is_err());
//! # Ok::<(), tenure::Error>(())
//! ```

use crate::{Error, Fence, Store};

/// A [`Store`] in a new directory, which goes when this is dropped.
#[derive(Debug)]
pub struct TestStore {
    store: Store,
    _directory: tempfile::TempDir,
}

impl TestStore {
    /// Makes the directory.
    ///
    /// # Errors
    /// [`Error::Io`] if there is no room for temporary files.
    pub fn new() -> Result<Self, Error> {
        let _directory = tempfile::tempdir()
            .map_err(|why| Error::io("make a store in", &std::env::temp_dir(), why))?;
        Ok(Self {
            store: Store::directory(&_directory)?,
            _directory,
        })
    }
}

impl std::ops::Deref for TestStore {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

/// Makes the holder find its tenure lost, as after a takeover. The role comes free when it lets go.
pub fn lose(tenure: &Fence) {
    tenure.state().end("a test has ended it");
}

/// Asks the holder to step down, as `tenure stop` does, and returns at once.
pub fn ask_to_stop(tenure: &Fence) {
    tenure.state().ask_to_stop();
}
