//! The directory store.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tenure::{Role, Store};

use crate::fixture::Fixture;

pub struct Directory(TempDir);

impl Directory {
    fn record(&self, role: &Role) -> PathBuf {
        self.0.path().join(format!(".authority-lease-{role}"))
    }
}

impl Fixture for Directory {
    const FENCES_WRITES: bool = true;

    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn open(&self) -> Store {
        Store::directory(&self.0).unwrap()
    }

    fn delete(&self, role: &Role) {
        fs::remove_file(self.record(role)).unwrap();
    }

    fn damage(&self, role: &Role) {
        fs::write(self.record(role), "not a record").unwrap();
    }

    fn copy_at(&self, place: &str) -> String {
        fs::read_to_string(place).unwrap()
    }
}

lease_conformance!(Directory);

#[test]
fn all_that_the_first_release_stored_opens() {
    crate::conformance::releases::all_that_the_first_release_stored_opens::<Directory>();
}
