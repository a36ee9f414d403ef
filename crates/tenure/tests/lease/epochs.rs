//! A standby syncs its record early, and still publishes an epoch of the moment.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;

#[test]
fn a_standby_publishes_a_fresh_epoch_without_syncing_its_record_at_the_takeover() {
    let stage = Stage::default();
    let mut holder = Some(stage.claim().without_witness().acquire().unwrap());
    let (standby, syncs) = (stage.contender(), Arc::new(AtomicUsize::new(0)));
    let (counted, reset, clock) = (syncs.clone(), syncs.clone(), stage.clock.clone());
    standby.fs.before_each(move |call| {
        let is_staged = call.path.to_string_lossy().contains("/claim-");
        counted.fetch_add(usize::from(call.name == "sync" && is_staged), SeqCst);
        Ok(())
    });
    // For long enough that the first ceiling has passed.
    stage
        .clock
        .on_wait(move || match holder.take_if(|_| clock.awake() > 5 * TTL) {
            Some(holder) => {
                holder.release().unwrap();
                assert!((2..20).contains(&reset.swap(0, SeqCst)));
            }
            None => holder.iter_mut().for_each(assert_held),
        });

    let lease = standby.claim().wait().acquire().unwrap();
    assert_eq!(lease.epoch(), stage.clock.wall().as_microsecond() as u64);
    assert_eq!(stage.record()["epoch"], lease.epoch());
    assert_eq!(syncs.load(SeqCst), 0);
}
