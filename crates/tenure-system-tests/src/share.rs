//! A second mount of an arena's store, through FUSE. Kernel locks do not cross it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;
use tenure_testkit::{Arena, Run, await_stopped, eventually};

use crate::{need_program, need_root};

/// Mount options under which the kernel remembers nothing.
pub const UNCACHED: &str = "attr_timeout=0,entry_timeout=0";
/// Mount options under which it remembers names, attributes and pages for longer than a test.
pub const CACHED: &str = "attr_timeout=60,entry_timeout=60,kernel_cache";

/// It appears as `share` in the arena. Declare it after the runs that use it: they cannot be reaped
/// while it hangs.
pub struct Share {
    server: Run,
    point: PathBuf,
}

impl Share {
    /// Mounts it with these options.
    pub fn mount(arena: &Arena, options: &str) -> Self {
        need_root();
        need_program("bindfs");
        let point = arena.path("share");
        fs::create_dir(&point).unwrap();
        let device = || fs::metadata(&point).unwrap().dev();
        let before = device();
        let bindfs = format!("exec bindfs -f -o {options} store share");
        let server = Run::spawn(&mut arena.shell(&bindfs));
        eventually("bindfs has mounted", || device() != before);
        Self { server, point }
    }

    /// Makes every call on it block.
    pub fn hang(&self) {
        self.server.signal(Signal::STOP);
        await_stopped(self.server.pid());
    }

    /// Lets them go on.
    pub fn recover(&self) {
        self.server.signal(Signal::CONT);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let _ = self.server.child.kill();
        let _ = Command::new("umount").arg("-l").arg(&self.point).status();
    }
}
