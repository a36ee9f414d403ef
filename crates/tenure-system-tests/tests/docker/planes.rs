//! A container and its host on one bind mount.

use std::fs;

use tenure_testkit::{Arena, contents, eventually};

use crate::engine::{Container, Image, docker};

const WRITER: &str =
    "sh -c 'while echo $TENURE_EPOCH | tenure write /data/state; do sleep 0.05; done; exit 76'";

fn state(arena: &Arena) -> String {
    fs::read_to_string(arena.path("store/state")).unwrap_or_default()
}

/// Does `action`, and waits until a new tenure has written.
fn await_new_tenure<T>(arena: &Arena, action: impl FnOnce() -> T) -> T {
    let before = state(arena);
    let result = action();
    eventually("a new tenure writes", || state(arena) != before);
    result
}

fn plane(arena: &Arena, image: &Image, options: &str, command: &str) -> Container {
    let run = format!("run container-plane {options} -- {command}");
    await_new_tenure(arena, || image.start(arena, &run))
}

#[test]
fn the_host_is_refused_without_a_write_while_its_own_role_coexists() {
    let arena = Arena::new();
    let image = Image::build(&arena);
    let idle = "sh -c 'hostname | tenure write /data/state; sleep 600'";
    let container = plane(&arena, &image, "--ttl 1h --pulse 20m", idle);
    let store = arena.path("store");
    eventually("the write is over, and the holder listens", || {
        // The socket, the record and the state.
        store.join(".authority-lease-container-plane.wake").exists()
            && fs::read_dir(&store).unwrap().count() == 3
    });
    let look = || {
        (
            contents(&store),
            store.metadata().unwrap().modified().unwrap(),
        )
    };
    let before = look();

    let refusal = arena
        .expect(75, "run container-plane --pidfile store/pid -- true")
        .stderr;
    assert!(
        refusal.contains(&format!("@{} (pid 1, sh)", state(&arena).trim())),
        "{refusal}"
    );
    assert_eq!(look(), before);
    arena.expect(0, "run host-edge -- true");
    arena.expect(3, "status container-plane --here");
    docker(&[
        "exec",
        &container.0,
        "tenure",
        "status",
        "container-plane",
        "--here",
    ]);
    let private = docker(&["exec", &container.0, "tenure", "doctor", "--store", "/bin"]);
    assert!(private.contains("private to this container"), "{private}");
}

#[test]
fn a_paused_container_is_replaced_and_then_cannot_write() {
    let arena = Arena::new();
    let image = Image::build(&arena);
    let container = plane(&arena, &image, "--ttl 3s", WRITER);
    let record = tenure_testkit::json(&arena.read("store/.authority-lease-container-plane"));
    container.order("pause");
    let host = r#"run container-plane --wait -- sh -c 'echo host | "$TENURE" write store/state'"#;
    arena.expect(0, host);
    container.order("unpause");
    assert_eq!(container.order("wait"), "76");
    let late = format!(
        "TENURE_ROLE=container-plane TENURE_TOKEN={}",
        record["ownerToken"]
    );
    let late = format!(
        r#"docker run --rm --network none -v "$ARENA/store:/data" -e TENURE_STORE=/data -e {} {} tenure write /data/state"#,
        late.replace(' ', " -e "),
        image.0
    );
    arena.expect_of(76, &late);
    assert_eq!(state(&arena), "host\n");
}

#[test]
fn a_killed_container_holds_the_role_on_its_first_try_whether_restarted_or_recreated() {
    let arena = Arena::new();
    let image = Image::build(&arena);
    let container = plane(&arena, &image, "--ttl 1h", WRITER);
    container.order("kill");
    container.order("wait");
    await_new_tenure(&arena, || container.order("start"));
    container.order("kill");
    container.order("wait");
    plane(&arena, &image, "--ttl 1h", WRITER);
}
