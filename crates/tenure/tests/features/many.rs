//! Many claims and leases in one process.

use std::time::Duration;

use tenure::{Error, Role, Store, Timing, testing};
use tenure_testkit::{LOCAL, Stage, eventually, role};

#[test]
fn more_waiters_than_have_tickets_are_served_by_priority_and_then_in_order() {
    let store = testing::TestStore::new().unwrap();
    let holder = store.claim(&role()).acquire().unwrap();
    let mut waiting = Vec::from_iter((0..100).map(|_| store.claim(&role()).wait().start()));
    eventually("the first have tickets", || {
        store.status(&role()).unwrap().standbys.len() == 32
    });
    let brief = store
        .claim(&role())
        .wait_for(Duration::from_millis(10))
        .acquire();
    assert!(matches!(brief, Err(Error::Held(_))));
    waiting.insert(0, store.claim(&role()).priority(1).wait().start());
    eventually("the urgent one has a ticket", || {
        store.status(&role()).unwrap().standbys.len() == 33
    });
    waiting.remove(60).cancel();
    drop(holder);
    for next in waiting {
        pollster::block_on(next).unwrap().release().unwrap();
    }
}

#[test]
fn a_store_that_hangs_delays_no_other_stores_pulses_and_no_deadline() {
    let timing = Timing::from_ttl(Duration::from_secs(2)).unwrap();
    let hold = |store: &Store, number: u32| {
        let claim = store
            .claim(&Role::new(&format!("r{number}")).unwrap())
            .timing(timing);
        claim.acquire().unwrap().keep_pulsing().unwrap()
    };
    let (stage, well) = (Stage::on(LOCAL), testing::TestStore::new().unwrap());
    let real_time = |it: &mut tenure::internals::Environment| {
        it.clock = std::sync::Arc::new(tenure::internals::SystemClock)
    };
    let contenders = Vec::from_iter((0..8).map(|_| stage.contender_with(real_time)));
    let hung = Vec::from_iter(
        contenders
            .iter()
            .zip(0..)
            .map(|(it, number)| hold(&it.store, number)),
    );
    let (lease, gate) = (
        hold(&well, 0),
        std::sync::Arc::new(std::sync::RwLock::new(())),
    );
    let closed = gate.write().unwrap();
    for contender in &contenders {
        let gate = gate.clone();
        contender.fs.before_each(move |_| {
            drop(gate.read());
            Ok(())
        });
    }
    assert!(hung.iter().all(|it| it.events().next().is_some()));
    lease.fence().check().unwrap();
    drop(closed);
}

#[test]
fn the_counts_of_outcomes_outlast_the_history_and_each_batch_of_roles_is_listed() {
    let directory = tempfile::tempdir().unwrap();
    let (store, role) = (
        tenure::Store::directory(&directory).unwrap(),
        tenure::Role::new("job").unwrap(),
    );
    for _ in 0..300 {
        store
            .claim(&role)
            .acquire()
            .unwrap()
            .finish(tenure::Ending::Failed, None)
            .unwrap();
    }
    let record = directory.path().join(".authority-lease-job");
    for number in 0..2500 {
        std::fs::copy(
            &record,
            record.with_file_name(format!(".authority-lease-copy-{number}")),
        )
        .unwrap();
    }
    let mut counts = Vec::new();
    tenure::internals::each_status(&store, None, true, |batch| {
        counts.extend(batch.iter().map(|it| it.1.ended[1]))
    })
    .unwrap();
    assert_eq!(
        (
            counts.len(),
            counts.last(),
            store.history(&role).unwrap().len()
        ),
        (2501, Some(&300), 50)
    );
}
