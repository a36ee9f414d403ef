//! The host and a guest, with the store shared over 9p. Locks and caches do not cross between them.

use rustix::process::{Signal, kill_process_group};
use tenure_system_tests::guest::{Guest, take_turn};
use tenure_testkit::{Arena, eventually};

const TTL: &str = "--ttl 5s";

fn refusal_takeover_and_fencing_in_both_directions(cache: &str) {
    let (_turn, arena) = (take_turn(), Arena::new());
    let store = arena.path("store");
    let share = format!(
        "local,path={},mount_tag=store,security_model=none",
        store.display()
    );
    let mut guest = Guest::boot(&["-virtfs", &share]);
    guest.expect(
        0,
        &format!("mkdir /store; mount -t 9p -o cache={cache} store /store"),
    );
    guest.prelude = "export TENURE_STORE=/store".into();
    let state = || std::fs::read_to_string(arena.path("store/state")).unwrap_or_default();

    let script = "export -p | grep TENURE_ > saved; work A";
    let mut host = arena.holder(&format!("{TTL} --owner host"), script);
    let refusal = guest.expect(75, "tenure run job --wait=7s -- true");
    assert!(refusal.contains("held by host"), "{refusal}");

    kill_process_group(host.pid(), Signal::STOP).unwrap();
    let work = "export -p > /saved; echo guest | tenure write /store/state; exec sleep 600";
    guest.start(
        "holder",
        &format!("tenure run job {TTL} --wait --owner guest -- sh -c '{work}'"),
    );
    eventually("the guest has written", || state() == "guest\n");
    kill_process_group(host.pid(), Signal::CONT).unwrap();
    host.assert_exit(76);
    arena.expect_of(76, r#". ./saved; echo late | "$TENURE" write store/state"#);
    assert!(
        arena
            .expect(75, "run job --wait=7s -- true")
            .stderr
            .contains("held by guest")
    );

    guest.set_frozen("holder", true);
    let write = r#"echo host | "$TENURE" write store/state; work B"#;
    let _successor = arena.start(&format!("{TTL} --wait"), write);
    arena.await_word("B");
    guest.expect(76, "(. /saved; echo late | tenure write /store/state)");
    guest.set_frozen("holder", false);
    guest.await_exit("holder", 76);
    assert_eq!(state(), "host\n");
    arena.await_work("B");

    guest.expect(0, "tenure stop job && tenure run job -- true");
    assert!(guest.expect(0, "tenure doctor").contains("9p, a share"));
    assert!(
        arena
            .expect(0, "doctor")
            .stdout
            .contains("saw this store as /store")
    );
}

#[test]
fn without_caches() {
    refusal_takeover_and_fencing_in_both_directions("none");
}

#[test]
fn with_a_page_cache() {
    refusal_takeover_and_fencing_in_both_directions("mmap");
}
