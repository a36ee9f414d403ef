//! A write on a share that fails or comes too late. The system suite has the real shares.

use std::{fs, io};

use tenure::Error;
use tenure_testkit::{NFS, SHARED, SMB, Stage, role};

#[test]
fn a_late_rename_that_hides_its_destination_gives_it_back() {
    for (mount, hidden_name) in [(NFS, ".nfs00000001"), (SHARED, ".fuse_hidden00000001")] {
        for latest in ["old", "the successor's"] {
            let stage = Stage::on(mount);
            let (holder, path) = (stage.contender(), stage.path("state"));
            let lease = holder.claim().acquire().unwrap();
            fs::write(&path, "old").unwrap();
            let others = stage.clone();
            holder.fs.before_each(move |call| {
                if call.name == "rename" && call.path.ends_with("state") {
                    let successor = others.take_over();
                    if latest != "old" {
                        successor
                            .fence()
                            .write(&call.path, latest.as_bytes())
                            .unwrap();
                    }
                    fs::rename(&call.path, others.path(hidden_name))?;
                }
                Ok(())
            });
            let written = lease.fence().write(&path, &b"late"[..]);
            assert!(matches!(written, Err(Error::Lost { .. })), "{written:?}");
            assert_eq!(fs::read_to_string(&path).unwrap(), latest);
        }
    }
}

#[test]
fn wherever_a_writer_on_smb_fails_or_dies_the_next_holder_finds_the_file() {
    for dies in [false, true] {
        let mut absences = 0;
        for index in 0.. {
            let stage = Stage::on(SMB);
            let (writer, path) = (stage.contender(), stage.path("state"));
            let lease = stage.claim().acquire().unwrap();
            let fence = writer.store.fence(&role(), lease.token()).unwrap();
            fs::write(&path, "old").unwrap();
            let (mut calls, (sender, failed)) = (0.., std::sync::mpsc::channel());
            writer.fs.before_each(move |call| {
                let is_over_a_file = call.name == "rename" && call.path.is_file();
                assert!(!is_over_a_file, "SMB would delete {call:?} if it were open");
                let number = calls.next().unwrap();
                if number == index || (dies && number > index) {
                    let _ = sender.send(());
                    return Err(io::Error::other("injected"));
                }
                Ok(())
            });
            let written = fence.write(&path, &b"new"[..]);
            absences += usize::from(!path.exists());
            lease.release().unwrap();
            let content = fs::read_to_string(&path).unwrap();
            assert!(
                content == "new" || (content == "old" && written.is_err()),
                "at call {index}"
            );
            if failed.try_recv().is_err() {
                break;
            }
        }
        assert_eq!(absences > 0, dies);
    }
}
