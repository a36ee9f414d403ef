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
