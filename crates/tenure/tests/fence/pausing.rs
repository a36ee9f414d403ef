//! A writer is paused before each of its file system calls in turn, while its tenure ends.

use std::fs;
use std::sync::mpsc::channel;

use tenure::{Error, Lease};
use tenure_testkit::{LOCAL, NFS, SHARED, SMB, Stage, role};

fn no_late_write_lands(end_tenure: fn(&Stage, Lease) -> Vec<Lease>) {
    for mount in [LOCAL, SHARED, NFS, SMB] {
        let mut outcomes = [0, 0];
        for pause in 0.. {
            let stage = Stage::on(mount);
            let (target, writer) = (stage.path("state"), stage.contender());
            let lease = stage.claim().acquire().unwrap();
            fs::write(&target, "old").unwrap();
            let fence = writer.store.fence(&role(), lease.token()).unwrap();

            let (sender, at_the_end) = channel();
            let (others, path) = (stage.clone(), target.clone());
            writer.fs.before_call(pause, move || {
                let leases = end_tenure(&others, lease);
                let content = fs::read_to_string(path).unwrap();
                sender.send((leases, content)).unwrap();
            });
            let written = fence.write(&target, &b"new"[..]);
            let Ok((leases, content)) = at_the_end.try_recv() else {
                break;
            };
            let at = format!("on {mount}, paused before call {pause}: {written:?}");
            assert_eq!(fs::read_to_string(&target).unwrap(), content, "late {at}");
            match written {
                Ok(()) => assert_eq!(content, "new", "{at}"),
                Err(Error::Lost { .. } | Error::Unverified { .. }) => {
                    assert_eq!(content, "old", "{at}")
                }
                Err(_) => panic!("neither written nor fenced {at}"),
            }
            outcomes[usize::from(content == "new")] += 1;
            drop(leases);
            drop(stage.claim().acquire().unwrap());
            assert_eq!(stage.names(), [".authority-lease-job", "state"], "{at}");
        }
        assert!(outcomes[0] > 20 && outcomes[1] > 0, "{outcomes:?}");
    }
}

#[test]
fn across_a_takeover() {
    no_late_write_lands(|stage, old| {
        stage.clock.advance(std::time::Duration::from_secs(60));
        vec![stage.take_over(), old]
    });
}

#[test]
fn across_a_release() {
    no_late_write_lands(|_, lease| {
        lease.release().unwrap();
        Vec::new()
    });
}
