//! A forked child has copies of its parent's values. This file has one test, so that no other thread
//! can hold a lock at the fork.

use rustix::process::{Pid, WaitOptions, waitpid};
use tenure::internals::PidFile;
use tenure::{Error, Pulse, Role, Store};
use tenure_testkit::contents;

#[test]
#[expect(unsafe_code, reason = "there is no safe fork")]
fn a_lease_and_a_pid_file_that_a_forked_child_drops_stay_its_parents() {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::directory(&directory).unwrap();
    let role = Role::new("job").unwrap();
    let mut lease = store.claim(&role).acquire().unwrap();
    let pid_file = PidFile::create(&lease, directory.path().join("job.pid")).unwrap();
    let before = contents(directory.path());

    // SAFETY: the only other thread is the harness's, which waits for this one and holds no lock.
    let Some(child) = Pid::from_raw(unsafe { libc::fork() }) else {
        let is_lost = matches!(lease.pulse(), Pulse::Lost(_));
        drop((pid_file, lease));
        // SAFETY: this ends the process, and skips the destructor that would remove the directory.
        unsafe { libc::_exit(i32::from(!is_lost)) }
    };
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0));

    assert_eq!(contents(directory.path()), before);
    assert!(matches!(store.claim(&role).acquire(), Err(Error::Held(_))));
    assert!(matches!(lease.pulse(), Pulse::Held));
}
