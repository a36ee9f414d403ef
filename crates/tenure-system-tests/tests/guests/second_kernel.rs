//! The host and a guest, with the store shared over 9p or virtiofs. Locks and caches do not cross between them.

use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process_group};
use tenure_system_tests::guest::{Guest, take_turn};
use tenure_system_tests::need_root;
use tenure_testkit::{Arena, Run, eventually};

const TTL: &str = "--ttl 5s";

/// `kind` is the file system's name, which the guest mounts with these options.
fn refusal_takeover_and_fencing_in_both_directions(
    arena: &Arena,
    mut guest: Guest,
    kind: &str,
    options: &str,
) {
    let mount = format!("mkdir /store; mount -t {kind} -o {options} store /store");
    guest.expect(0, &mount);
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
    claims_in_place_and_from_the_guest_never_overlap(arena, &mut guest);
    let report = guest.expect(0, "tenure doctor");
    assert!(report.contains(&format!("{kind}, a share")), "{report}");
    assert!(
        arena
            .expect(0, "doctor")
            .stdout
            .contains("saw this store as /store")
    );
}

/// Each tenure writes its epoch, and then must find no older one. The host's are killed and frozen at random.
fn claims_in_place_and_from_the_guest_never_overlap(arena: &Arena, guest: &mut Guest) {
    let turn =
        |tenure: &str| format!(r#"echo $TENURE_EPOCH | {tenure} write "$TENURE_STORE/mixed""#);
    let rounds = format!(
        "while [ ! -e /stop ]; do tenure run mixed --ttl 2s -- sh -c '{} && echo $TENURE_EPOCH >> /epochs'; done; true",
        turn("tenure")
    );
    guest.start("mixed", &rounds);
    let epoch = || {
        std::fs::read_to_string(arena.path("store/mixed"))
            .map_or(0, |it| it.trim().parse::<u64>().unwrap())
    };
    let (mut random, mut newest, mut faults) = (fastrand::Rng::with_seed(1), 0, 0);
    let mut watch = |time: Duration| {
        let began = Instant::now();
        while began.elapsed() < time {
            let before = std::mem::replace(&mut newest, epoch());
            assert!(newest >= before, "a late write landed, or an epoch shrank");
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    eventually("both have had their turns", || {
        for _ in 0..8 {
            let mut run = arena.tenure(r#"run mixed --ttl 300ms -w 1s -c "$0" 2> /dev/null"#);
            let run = Run::spawn(run.arg(turn(r#""$TENURE""#)));
            watch(Duration::from_millis(random.u64(..80)));
            let _ = kill_process_group(
                run.pid(),
                [Signal::KILL, Signal::STOP, Signal::CONT][random.usize(..3)],
            );
            watch(Duration::from_millis(random.u64(..400)));
            let _ = kill_process_group(run.pid(), Signal::CONT);
            watch(Duration::from_millis(20));
            faults += 1;
        }
        faults >= 32 && guest.run("[ $(wc -l < /epochs) -ge 3 ]").0 == 0
    });
    guest.expect(0, "touch /stop");
    guest.await_exit("mixed", 0);
    guest.expect(0, "sort -nuc /epochs");
}

fn over_9p(cache: &str) {
    let (_turn, arena) = (take_turn(), Arena::new());
    let share = format!(
        "local,path={},mount_tag=store,security_model=none",
        arena.path("store").display()
    );
    let guest = Guest::boot(&["-virtfs", &share]);
    refusal_takeover_and_fencing_in_both_directions(&arena, guest, "9p", cache);
}

#[test]
fn over_9p_without_caches() {
    over_9p("cache=none");
}

#[test]
fn over_9p_with_a_page_cache() {
    over_9p("cache=mmap");
}

#[test]
fn over_virtiofs() {
    need_root();
    let (_turn, arena) = (take_turn(), Arena::new());
    let _server = Run::spawn(&mut arena.shell(
        r#"exec /usr/lib/qemu/virtiofsd --socket-path=socket -o "source=$PWD/store,sandbox=chroot,cache=auto""#,
    ));
    let socket = arena.path("socket");
    eventually("virtiofsd listens", || socket.exists());
    let socket = format!("socket,id=store,path={}", socket.display());
    let options = [
        ["-chardev", &socket],
        ["-device", "vhost-user-fs-pci,chardev=store,tag=store"],
        // The server reads the guest's memory.
        ["-object", "memory-backend-memfd,id=memory,size=1G,share=on"],
        ["-numa", "node,memdev=memory"],
    ];
    let guest = Guest::boot(options.as_flattened());
    refusal_takeover_and_fencing_in_both_directions(&arena, guest, "virtiofs", "rw");
}
