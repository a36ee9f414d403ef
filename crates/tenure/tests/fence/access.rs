//! Who may read a file during a fenced write, and after it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::mpsc::channel;

use rustix::fs::{XattrFlags, getxattr, setxattr};
use tenure_testkit::{LOCAL, NFS, Stage, contents};

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";

/// Lets the owner and this user in, and not the group.
fn set_acl(path: &Path, name: &str, user: u32) {
    let mut acl = 2_u32.to_le_bytes().to_vec();
    for (tag, may, id) in [
        (1, 7, !0),
        (2, 7, user),
        (4, 0, !0),
        (16, 7, !0),
        (32, 0, !0),
    ] {
        acl.extend([tag, 0, may, 0].into_iter().chain(u32::to_le_bytes(id)));
    }
    setxattr(path, name, &acl, XattrFlags::empty()).unwrap();
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn access(path: &Path) -> (u32, Vec<u8>) {
    let mut acl = [0; 256];
    let length = getxattr(path, ACCESS, &mut acl).unwrap_or(0);
    let mode = path.metadata().unwrap().permissions().mode() & 0o7777;
    (mode, acl[..length].into())
}

#[test]
fn a_file_keeps_its_acl_and_gains_none_from_the_stores_default() {
    let stage = Stage::default();
    let (with, without) = (stage.path("with"), stage.path("without"));
    for path in [&with, &without] {
        fs::write(path, "old").unwrap();
        set_mode(path, 0o640);
    }
    set_acl(&with, ACCESS, 1234);
    set_acl(stage.directory(), DEFAULT, 4321);
    let lease = stage.claim().acquire().unwrap();
    for path in [&with, &without] {
        let before = access(path);
        lease.fence().write(path, &b"new"[..]).unwrap();
        assert_eq!(access(path), before);
    }
}

#[test]
fn a_new_file_follows_the_default_of_its_own_directory() {
    let stage = Stage::default();
    for name in ["plain", "shared"] {
        fs::create_dir(stage.path(name)).unwrap();
    }
    set_acl(&stage.path("shared"), DEFAULT, 1234);
    set_acl(stage.directory(), DEFAULT, 4321);
    let lease = stage.claim().acquire().unwrap();
    for directory in ["plain", "shared"].map(|name| stage.path(name)) {
        let (fenced, usual) = (directory.join("fenced"), directory.join("usual"));
        lease.fence().write(&fenced, &b"new"[..]).unwrap();
        fs::write(&usual, "new").unwrap();
        assert_eq!(access(&fenced), access(&usual));
        assert_eq!(contents(&directory).len(), 2);
    }
}

#[test]
fn where_the_acl_cannot_be_kept_nothing_is_written() {
    for directory_mode in [0o755, 0o700] {
        let stage = Stage::default();
        let (holder, path) = (stage.contender(), stage.path("sub/state"));
        set_mode(stage.directory(), 0o755);
        fs::create_dir(stage.path("sub")).unwrap();
        set_mode(&stage.path("sub"), directory_mode);
        fs::write(&path, "old").unwrap();
        set_acl(&path, ACCESS, 1234);
        let lease = holder.claim().acquire().unwrap();
        holder.fs.before_each(|call| match call.name {
            "set_attribute" => Err(rustix::io::Errno::NOSPC.into()),
            _ => Ok(()),
        });
        let why = lease.fence().write(&path, &b"new"[..]).unwrap_err();
        assert!(why.to_string().contains("cannot be kept"), "{why}");
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }
}

#[test]
fn those_whom_a_directory_keeps_out_cannot_read_the_content_in_the_store() {
    let cases = [
        (0o700, false, 0o600),
        (0o750, false, 0o640),
        (0o750, true, 0o700),
        (0o755, false, 0o644),
    ];
    for (mount, (directory_mode, has_acl, widest)) in [LOCAL, NFS]
        .into_iter()
        .flat_map(|it| cases.map(|case| (it, case)))
    {
        let stage = Stage::on(mount);
        let (holder, path) = (stage.contender(), stage.path("outer/inner/state"));
        fs::create_dir_all(stage.path("outer/inner")).unwrap();
        fs::write(&path, "old").unwrap();
        for (name, mode) in [
            ("", 0o755),
            ("outer", directory_mode),
            ("outer/inner", 0o755),
        ] {
            set_mode(&stage.path(name), mode);
        }
        set_mode(&path, 0o644);
        if has_acl {
            set_acl(&path, ACCESS, 1234);
        }
        let (lease, before) = (holder.claim().acquire().unwrap(), access(&path));
        let ((sender, modes), store) = (channel(), stage.clone());
        holder.fs.before_each(move |_| {
            for (name, bytes) in contents(store.directory()) {
                if bytes == b"secret" && !name.starts_with("outer") {
                    let _ = sender.send(access(&store.directory().join(name)).0);
                }
            }
            Ok(())
        });
        lease.fence().write(&path, &b"secret"[..]).unwrap();
        assert_eq!(modes.try_iter().fold(0, |all, mode| all | mode), widest);
        assert_eq!(access(&path), before);
    }
}

#[test]
fn a_writer_does_not_copy_the_narrow_mode_of_one_that_has_just_landed() {
    let stage = Stage::default();
    let (holder, path) = (stage.contender(), stage.path("closed/state"));
    set_mode(stage.directory(), 0o755);
    fs::create_dir(stage.path("closed")).unwrap();
    set_mode(&stage.path("closed"), 0o700);
    let landed = fs::File::create(&path).unwrap();
    set_mode(&path, 0o600);
    landed.lock().unwrap();
    let (lease, later) = (holder.claim().acquire().unwrap(), path.clone());
    let mut landed = Some(landed);
    stage.clock.on_wait(move || {
        landed
            .take()
            .into_iter()
            .for_each(|_| set_mode(&later, 0o644))
    });
    lease.fence().write(&path, &b"new"[..]).unwrap();
    assert_eq!(access(&path).0, 0o644);
}
