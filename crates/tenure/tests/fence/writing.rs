use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::thread;

use tenure::{Pulse, Store};
use tenure_testkit::{Stage, contents, role};

#[test]
fn a_file_is_replaced_whole_and_keeps_its_mode() {
    let stage = Stage::default();
    let (lease, path) = (stage.claim().acquire().unwrap(), stage.path("state"));
    for mode in [0o600, 0o755, 0o444] {
        let _ = fs::remove_file(&path);
        fs::write(&path, "a longer, older content").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        lease.fence().write(&path, &b"new"[..]).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o7777, mode);
    }
}

#[test]
fn the_content_is_synced_before_the_rename_and_the_directory_after() {
    let stage = Stage::default();
    let holder = stage.contender();
    let lease = holder.claim().acquire().unwrap();
    fs::create_dir(stage.path("sub")).unwrap();
    let write = || lease.fence().write(stage.path("sub/state"), &b"x"[..]);
    let syncs_record = |calls: &[tenure_testkit::Call]| {
        calls
            .iter()
            .any(|it| it.name == "sync" && it.path == stage.record_path())
    };
    // The first also makes sure that a power cut does not bring the tenure before back.
    assert!(syncs_record(&holder.fs.calls_of(|| write().unwrap())));
    let mut calls = holder.fs.calls_of(|| write().unwrap());
    calls.retain(|call| call.name == "sync" || call.path.ends_with("state") && call.mutates());
    let names = Vec::from_iter(calls.iter().map(|call| call.name));
    assert_eq!(names, ["sync", "rename", "sync"]);
    assert!(calls[2].path.ends_with("sub"));
}

#[test]
fn content_that_fails_half_way_changes_nothing() {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("the source broke"))
        }
    }
    let stage = Stage::default();
    let (lease, path) = (stage.claim().acquire().unwrap(), stage.path("state"));
    fs::write(&path, "old").unwrap();
    let before = contents(stage.directory());
    let content = io::repeat(1).take(1 << 20).chain(Broken);
    let why = lease.fence().write(&path, content).unwrap_err().to_string();
    assert!(why.contains("the source broke"), "{why}");
    assert_eq!(contents(stage.directory()), before);
}

#[test]
fn what_is_not_a_regular_file_of_the_callers_is_refused() {
    let stage = Stage::default();
    let lease = stage.claim().acquire().unwrap();
    fs::write(stage.path("real"), "old").unwrap();
    symlink("real", stage.path("link")).unwrap();
    fs::create_dir(stage.path("directory")).unwrap();
    let before = contents(stage.directory());
    for (name, expected) in [
        ("link", "a symbolic link"),
        ("directory", "a directory"),
        ("real/", "names no file"),
        ("missing/state", "No such file"),
        (".authority-lease-job", "belongs to the store"),
        ("directory/../.authority-lease-x", "belongs to the store"),
        ("/dev/null", "same mount"),
    ] {
        let refused = lease.fence().write(stage.path(name), &b"new"[..]);
        let why = refused.unwrap_err().to_string();
        assert!(why.contains(expected), "{name}: {why}");
    }
    assert_eq!(contents(stage.directory()), before);
}

#[test]
fn concurrent_writers_neither_lose_writes_nor_starve_the_pulse() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::directory(&directory).unwrap();
    let mut lease = store.claim(&role()).acquire().unwrap();
    let writers = [0, 1, 2, 3, 4, 5].map(|writer| {
        let (fence, path) = (lease.fence(), directory.path().join(writer.to_string()));
        thread::spawn(move || {
            for round in (0..40).map(|round| round.to_string()) {
                fence.write(&path, round.as_bytes()).unwrap();
                assert_eq!(fs::read_to_string(&path).unwrap(), round);
            }
        })
    });
    while !writers.iter().all(|writer| writer.is_finished()) {
        let pulse = lease.pulse();
        assert!(matches!(pulse, Pulse::Held), "{pulse:?}");
        thread::yield_now();
    }
    writers.into_iter().for_each(|it| it.join().unwrap());
    lease.release().unwrap();
    let (targets, record_and_history) = (6, 2);
    assert_eq!(
        contents(directory.path()).len(),
        targets + record_and_history
    );
}

#[test]
fn content_is_private_while_it_streams_and_a_new_file_ends_up_like_any_other() {
    let stage = Stage::default();
    let holder = stage.contender();
    let lease = holder.claim().acquire().unwrap();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let (sender, modes) = std::sync::mpsc::channel();
    holder.fs.before_each(move |call| {
        if call.name == "write_at" && call.path.to_string_lossy().contains("write-") {
            sender.send(mode(&call.path)).unwrap();
        }
        Ok(())
    });
    lease
        .fence()
        .write(stage.path("fenced"), &b"secret"[..])
        .unwrap();
    assert_eq!(Vec::from_iter(modes.try_iter()), [0o600]);
    fs::write(stage.path("plain"), "").unwrap();
    assert_eq!(mode(&stage.path("fenced")), mode(&stage.path("plain")));
}
