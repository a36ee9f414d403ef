//! The steps in `docs/stores.md` that move a role from one store to another.

use tenure_testkit::{Arena, LONG, Run};

use crate::etcd::Prefix;
use crate::fixture::Fixture;

#[test]
fn a_role_moves_by_way_of_a_holder_of_both_stores() {
    let (arena, new) = (Arena::new(), Prefix::new().open());
    let new = format!("--store {}", new.location().display());
    let _old = arena.holder(LONG, "echo $TENURE_EPOCH > first; work A");
    arena.script("second", "echo $TENURE_EPOCH > second-epoch; work B");
    let both =
        format!(r#"run job {LONG} --wait -- "$TENURE" run job {LONG} {new} --wait -- ./second"#);
    let _both = Run::spawn(&mut arena.tenure(&both));
    arena.expect(0, "stop job");
    arena.assert_clean_takeover();

    let _new = arena.start(
        &format!("{LONG} {new} --wait"),
        "echo $TENURE_EPOCH > third; work C",
    );
    arena.await_work("B");
    assert_eq!(arena.count("C"), 0);
    arena.expect(0, &format!("stop job {new}"));
    arena.await_work("C");
    assert!(arena.log().is_sorted());
    let epoch = |name| arena.read(name).trim().parse::<u64>().unwrap();
    assert!(["first", "second-epoch", "third"].map(epoch).is_sorted());
}

#[test]
fn epochs_grow_when_a_contender_that_has_not_moved_comes_next() {
    let (arena, new) = (Arena::new(), Prefix::new().open());
    let new = format!("--store {}", new.location().display());
    arena.script("moved", "echo $TENURE_EPOCH > first; work B");
    // The new store is claimed only after the contender on the old one has long been ready.
    let inner = format!(r#""$TENURE" run job {LONG} {new} --wait -- ./moved"#);
    let both = format!("until [ -e go ]; do say A; sleep 0.02; done; exec {inner}");
    let _both = arena.holder(LONG, &both);
    let stays = arena.start(
        &format!("{LONG} --wait"),
        "echo $TENURE_EPOCH > second; work C",
    );
    stays.await_standing_by();
    arena.await_work("A");
    arena.touch("go");
    arena.await_work("B");
    assert_eq!(arena.count("C"), 0);

    arena.expect(0, "stop job");
    arena.await_work("C");
    assert!(arena.log().is_sorted());
    let epoch = |name| arena.read(name).trim().parse::<u64>().unwrap();
    assert!(epoch("first") < epoch("second"));
}
