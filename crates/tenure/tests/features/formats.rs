//! The parts beside a record, as they have been stored. Every later version must read these files: never edit them.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;

use tenure::{Outcome, Role};

use super::*;

fn stored() -> Stage {
    let stage = Stage::default();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1-parts");
    for file in fs::read_dir(fixtures).unwrap().flatten() {
        fs::copy(file.path(), stage.directory().join(file.file_name())).unwrap();
    }
    stage
}

#[test]
fn keys_and_history() {
    let stage = stored();
    let history = stage.contender().store.history(&role()).unwrap();
    let endings = Vec::from_iter(history.iter().map(|it| (it.outcome, it.exit_code)));
    let (failed, succeeded) = (Some(Outcome::Failed), Some(Outcome::Succeeded));
    assert_eq!(endings, [(failed, Some(1)), (succeeded, Some(0))]);
    let done = stage.claim().once(key()).acquire();
    assert!(matches!(done, Err(Error::AlreadyDone { .. })), "{done:?}");
    let tried = Once::key("tried").unwrap().attempts(NonZeroU32::MIN);
    let used_up = stage.claim().once(tried).acquire();
    assert!(matches!(used_up, Err(Error::Held(_))), "{used_up:?}");
}

#[test]
fn a_pause_of_a_role_with_a_free_name() {
    let (stage, role) = (stored(), Role::named("Büro 2").unwrap());
    let status = stage.contender().store.status(&role).unwrap();
    assert_eq!(status.paused.unwrap().reason.as_deref(), Some("moving"));
}

#[test]
fn the_floor_that_pruning_left() {
    let stage = stored();
    let clock = std::sync::Arc::new(stage.clock.skewed(-300_000_000));
    let store = stage.contender_with(|it| it.clock = clock).store;
    let lease = store.claim(&Role::new("pruned").unwrap()).acquire();
    assert!(lease.unwrap().epoch() > 1_790_000_000_000_000);
}
