//! One contender on the store, and one on a FUSE mount of it, with the mount's caches on and off.

use rustix::process::{Signal, kill_process_group};
use tenure_system_tests::need_program;
use tenure_system_tests::share::{CACHED, Share, UNCACHED};
use tenure_testkit::{Arena, LONG, SHORT, eventually, json};

fn refusal_takeover_and_fencing(options: &str, [first, second]: [&str; 2]) {
    let arena = Arena::new();
    let _share = Share::mount(&arena, options);
    let write = |text| format!(r#"echo {text} | "$TENURE" write "$TENURE_STORE/state""#);
    let script = format!(
        "export -p | grep TENURE_ > saved; {}; work A",
        write("first")
    );
    let mut holder = arena.holder(&format!("{SHORT} --store {first}"), &script);
    arena.expect(75, &format!("run job --store {second} --wait=4s -- true"));
    assert_eq!(holder.stderr(), "");

    kill_process_group(holder.pid(), Signal::STOP).unwrap();
    let script = format!("{}; work B", write("second"));
    let successor = arena.start(&format!("{SHORT} --store {second} --wait"), &script);
    arena.assert_clean_takeover();
    arena.expect_of(76, &format!(". ./saved; {}", write("late")));
    kill_process_group(holder.pid(), Signal::CONT).unwrap();
    holder.assert_exit(76);
    assert_eq!(arena.read("store/state"), "second\n");
    arena.assert_clean_takeover();

    drop(successor);
    arena.expect(0, &format!("run job --store {first} --wait -- true"));
    arena.expect(0, &format!("run job --store {second} -- true"));
}

#[test]
fn uncached_from_the_share_to_the_host() {
    refusal_takeover_and_fencing(UNCACHED, ["share", "store"]);
}

#[test]
fn uncached_from_the_host_to_the_share() {
    refusal_takeover_and_fencing(UNCACHED, ["store", "share"]);
}

#[test]
fn cached_from_the_share_to_the_host() {
    refusal_takeover_and_fencing(CACHED, ["share", "store"]);
}

#[test]
fn cached_from_the_host_to_the_share() {
    refusal_takeover_and_fencing(CACHED, ["store", "share"]);
}

#[test]
fn a_late_write_leaves_an_open_destination_under_its_name() {
    need_program("strace");
    let arena = Arena::new();
    let _share = Share::mount(&arena, CACHED);
    let script = "echo old > share/state; export -p | grep TENURE_ > saved; work A";
    let _holder = arena.holder(&format!("{LONG} --store share"), script);
    let reader = std::fs::File::open(arena.path("share/state")).unwrap();
    // It stops before its rename out of the guard. The first rename took it in.
    let renames = "?rename,?renameat,?renameat2";
    let delayed =
        format!("strace -o trace -e trace={renames} -e inject={renames}:delay_enter=5s:when=2");
    let script = format!(r#". ./saved; echo late | {delayed} "$TENURE" write share/state"#);
    let mut writer = tenure_testkit::Run::spawn(&mut arena.shell(&script));
    eventually("it is about to commit", || {
        std::fs::read_to_string(arena.path("trace")).is_ok_and(|it| it.contains("/state"))
    });
    arena.expect(0, "stop job");
    writer.assert_exit(76);
    drop(reader);
    assert_eq!(arena.read("store/state"), "old\n");
}

#[test]
fn doctor_sees_one_store_and_two_clocks() {
    need_program("faketime");
    let arena = Arena::new();
    let _share = Share::mount(&arena, UNCACHED);
    let slow = "DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 faketime -f -120s";
    let guest = arena.expect_of(0, &format!(r#"{slow} "$TENURE" doctor --store share"#));
    assert!(guest.stdout.contains("a TTL after a crash") && guest.stdout.contains("fuse"));

    let host = json(&arena.expect(0, "doctor --json").stdout);
    assert!(
        guest
            .stdout
            .contains(host["visits"]["storeId"].as_str().unwrap())
    );
    let ahead = |side: usize| {
        host["visits"]["sides"][side]["clockAheadMs"]
            .as_i64()
            .unwrap()
    };
    assert!(
        (110_000..130_000).contains(&(ahead(0) - ahead(1))),
        "{host}"
    );
    assert!(host.to_string().contains("behind this one. Set the clocks"));
}
