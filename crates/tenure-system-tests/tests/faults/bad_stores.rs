//! Stores that are read-only or full, and local file systems other than the temporary directory's.

use tenure_system_tests::{need_program, need_root};
use tenure_testkit::{Arena, Ran};

/// Runs a script in a mount namespace of its own, so that its mounts go with it.
#[track_caller]
fn with_mounts(code: i32, script: &str) -> Ran {
    need_root();
    let arena = Arena::new();
    arena.script("script", &format!("set -e; {script}"));
    arena.expect_of(code, "unshare --mount ./script")
}

#[test]
fn a_read_only_or_full_store_has_its_own_error_and_runs_nothing() {
    for (options, expected) in [
        ("ro", "Read-only file system"),
        ("nr_inodes=2", "No space left"),
        ("size=4k", "No space left"),
    ] {
        let script = format!(
            r#"mount -t tmpfs -o {options} none store; (echo > store/filler) 2> /dev/null || true
            "$TENURE" run job -E 0 -- echo ran"#
        );
        let failed = with_mounts(74, &script);
        assert!(
            failed.stderr.contains(expected) && failed.stdout.is_empty(),
            "{failed:?}"
        );
    }
}

#[test]
fn a_full_disk_does_not_unseat_a_holder() {
    let ran = with_mounts(
        0,
        r#"mount -t tmpfs -o size=64k,nr_inodes=16 none store
        "$TENURE" run job --pulse 20ms -- sh -c '
            cat /dev/zero > store/fill; touch $(seq -f store/fill%g 20)
            until grep -q "beat\":[3-9][0-9]" store/.authority-lease-job; do sleep 0.02; done
            "$TENURE" check' 2> /dev/null
        "$TENURE" status"#,
    );
    assert!(ran.stdout.contains("succeeded"));
}

/// A holder on a new file system pulses on while it is filled, after `before` has run.
fn holder_outlasts_filling(kind: &str, before: &str) {
    need_program(&format!("mkfs.{kind}"));
    let script = format!(
        r#"truncate -s 300M image; mkfs.{kind} -q image; mount -o loop image store
        record=store/.authority-lease-job
        pulses() {{ for _ in 1 2 3; do
            seen=$(cat $record); while [ "$(cat $record)" = "$seen" ]; do kill -0 $holder; sleep 0.02; done
        done; }}
        "$TENURE" run job --ttl 20s --pulse 50ms -- sh -c '. ./prelude; touch started; await done' &
        holder=$!; await started; sync -f store; {before}
        fallocate -l 150M store/bulk
        for size in 1M 4k 4k; do ! dd if=/dev/zero bs=$size >> store/fill; sync -f store; pulses; done
        touch done; wait $holder; "$TENURE" status"#
    );
    let ran = with_mounts(0, &script);
    assert!(
        ran.stderr.contains("No space left") && ran.stdout.contains("succeeded"),
        "{ran:?}"
    );
}

#[test]
fn a_full_btrfs_does_not_unseat_a_holder() {
    holder_outlasts_filling("btrfs", "true");
}

#[test]
fn a_full_xfs_does_not_unseat_a_holder_that_has_pulsed_since_a_reflink() {
    holder_outlasts_filling("xfs", "cp --reflink=always $record store/copy; pulses");
}

#[test]
fn a_crash_is_taken_over_at_once_on_each_local_file_system() {
    for mount in [
        "mount -t tmpfs none store",
        "mkdir l u w; mount -t overlay -o lowerdir=l,upperdir=u,workdir=w none store",
    ] {
        with_mounts(
            0,
            &format!(
                r#"{mount}
            "$TENURE" run job --ttl 10m -- sh -c 'touch started; exec sleep 600' & await started
            "$TENURE" run job -E 0 -- false
            kill -9 $!
            "$TENURE" run job --wait=30s -- "$TENURE" write store/state"#
            ),
        );
    }
}

#[test]
fn an_operator_is_not_locked_out_of_a_full_store() {
    for mount in [
        "mount -t tmpfs -o size=256k none store",
        "mount -t tmpfs -o size=256k,nr_inodes=64 none store",
        "truncate -s 2M image; mkfs.ext4 -q -m 0 -N 128 image; mount -o loop image store",
    ] {
        let script = format!(
            r#"{mount}
            fill() {{
                for size in 4k 1k 1; do ! dd if=/dev/zero bs=$size >> store/fill; sync -f store; done
                touch $(seq -f store/fill%g 200) || true
            }} 2> /dev/null
            for role in 1 2 3 4 5 6; do "$TENURE" run old-$role -- true; done
            for key in a b c; do "$TENURE" run keyed --once $key -- true; done
            "$TENURE" pause paused
            "$TENURE" run job --ttl 10m -- sh -c 'touch started; exec sleep 300' & await started
            fill; "$TENURE" stop job -w 50; wait
            fill; "$TENURE" resume paused
            fill; "$TENURE" forget keyed b
            fill; "$TENURE" prune --older-than 0s
            rm store/fill*; test -z "$(ls -A store | grep 'old-\|stop')"
            "$TENURE" run paused -- true
            for key in a b c; do "$TENURE" run keyed --once $key -- echo ran $key; done
            fill; "$TENURE" forget keyed --all; rm store/fill*
            "$TENURE" run keyed --once a -- echo ran again"#
        );
        let said = with_mounts(0, &script).stdout;
        let ran = Vec::from_iter(said.lines().filter(|it| it.starts_with("ran")));
        assert_eq!(ran, ["ran b", "ran again"], "{mount}");
        assert_eq!(said.matches("removed old-").count(), 6, "{said}");
    }
}
