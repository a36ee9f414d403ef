use std::time::Duration;

use tenure::{Error, Fence, Pulse};
use tenure_testkit::{LOCAL, SHARED, Stage, role};

#[test]
fn a_fence_can_go_to_any_thread() {
    let stage = Stage::default();
    let lease = stage.claim().acquire().unwrap();
    let fence: Fence = lease.fence();
    let shared = || fence.clone().check();
    std::thread::scope(|scope| scope.spawn(shared).join().unwrap()).unwrap();
}

#[test]
fn a_holder_that_slept_past_its_ttl_does_not_pass_until_it_has_pulsed() {
    let stage = Stage::default();
    let mut lease = stage.claim().acquire().unwrap();
    let joined = stage.contender().store.fence(&role(), lease.token());
    let fences = [lease.fence(), joined.unwrap()];
    stage.clock.suspend(Duration::from_secs(60));
    for fence in &fences {
        assert!(matches!(fence.check(), Err(Error::Unverified { .. })));
        let written = fence.write(stage.path("state"), &b"x"[..]);
        assert!(matches!(written, Err(Error::Unverified { .. })));
    }
    assert!(!stage.path("state").exists());
    assert!(matches!(lease.pulse(), Pulse::Held));
    fences.iter().try_for_each(Fence::check).unwrap();
}

#[test]
fn a_check_finds_a_loss_before_any_pulse_does_and_that_is_final() {
    let stage = Stage::default();
    let mut lease = stage.claim().acquire().unwrap();
    let aside = stage.path("aside");
    std::fs::rename(stage.record_path(), &aside).unwrap();
    assert!(matches!(lease.fence().check(), Err(Error::Lost { .. })));
    std::fs::rename(&aside, stage.record_path()).unwrap();
    assert!(matches!(lease.pulse(), Pulse::Lost(_)));
    assert!(matches!(
        pollster::block_on(lease.fence().ended()),
        Error::Lost { .. }
    ));
}

#[test]
fn a_child_of_a_holder_that_has_died_does_not_pass() {
    let stage = Stage::default();
    let holder = stage.contender();
    let lease = holder.claim().acquire().unwrap();
    let child = stage.contender().store.fence(&role(), lease.token());
    holder.crash(lease);
    assert!(matches!(child.unwrap().check(), Err(Error::Lost { .. })));
}

#[test]
fn a_release_also_ends_a_copy_that_an_editor_put_in_the_records_place() {
    for mount in [LOCAL, SHARED] {
        let stage = Stage::on(mount);
        let lease = stage.claim().acquire().unwrap();
        let child = stage
            .contender()
            .store
            .fence(&role(), lease.token())
            .unwrap();
        std::fs::copy(stage.record_path(), stage.path("copy")).unwrap();
        std::fs::rename(stage.path("copy"), stage.record_path()).unwrap();
        lease.release().unwrap();
        assert!(matches!(child.check(), Err(Error::Lost { .. })));
        assert_eq!(stage.record()["released"], true);
    }
}
