//! The simulated file system against the real one, so that the two cannot drift apart.

#[cfg(target_os = "linux")]
use std::io;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use tenure::internals::{FileSystem, Lock, Open, RealFileSystem, Wakeup};
#[cfg(target_os = "linux")]
use {fastrand::Rng, tenure::internals::File};

fn on_both<T>(case: impl Fn(&dyn FileSystem, &Path) -> T) -> [T; 2] {
    let real = tempfile::tempdir().unwrap();
    [
        case(&RealFileSystem, real.path()),
        case(&tenure_sim::file_system(), tenure_sim::ROOT.as_ref()),
    ]
}

#[test]
fn the_guard_admits_one_and_either_its_publication_or_its_eviction_happens() {
    on_both(|fs, root| {
        let at = |path: &str| root.join(path);
        for name in ["a", "b"] {
            fs.make_dir(&at(name)).unwrap();
            fs.open(&at(name).join(name), Open::Create(0o644)).unwrap();
        }
        fs.rename(&at("a"), &at("guard")).unwrap();
        let refused = fs.rename(&at("b"), &at("guard")).unwrap_err().kind();
        assert!([ErrorKind::DirectoryNotEmpty, ErrorKind::AlreadyExists].contains(&refused));
        fs.remove_file(&at("guard/a")).unwrap();
        fs.rename(&at("b"), &at("guard")).unwrap();
        assert!(fs.rename(&at("guard/a"), &at("record")).is_err());
        fs.rename(&at("guard/b"), &at("record")).unwrap();
        assert!(fs.remove_file(&at("guard/b")).is_err());
    });
}

#[test]
fn closing_a_locked_file_wakes_a_watcher() {
    on_both(|fs, root| {
        let holder = fs.open(&root.join("f"), Open::Create(0o644)).unwrap();
        assert!(holder.try_lock(Lock::Exclusive).unwrap());
        let open = || fs.open(&root.join("f"), Open::Read).unwrap();
        let wakeup = Wakeup::default();
        open().wake_when_unlocked(&wakeup).unwrap();
        assert!(!wakeup.wait(Duration::ZERO));
        drop(holder);
        assert!(wakeup.wait(Duration::from_secs(60)));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn random_calls_get_the_same_answers() {
    for seed in 0..300 {
        let [real, simulated] = on_both(|fs, root| {
            let (mut random, mut open) = (Rng::with_seed(seed), Vec::new());
            Vec::from_iter((0..80).map(|_| {
                let (call, answer) = any_call(fs, root, &mut open, &mut random);
                // POSIX allows either for a directory that is in the way.
                let answer = answer.map_err(|error| match error.kind() {
                    ErrorKind::DirectoryNotEmpty => ErrorKind::AlreadyExists,
                    kind => kind,
                });
                (call, answer)
            }))
        });
        for (real, simulated) in real.iter().zip(&simulated) {
            assert_eq!(real, simulated, "seed {seed}");
        }
    }
}

#[cfg(target_os = "linux")]
fn any_call(
    fs: &dyn FileSystem,
    root: &Path,
    open: &mut Vec<Box<dyn File>>,
    random: &mut Rng,
) -> (String, io::Result<String>) {
    fn shown(answer: io::Result<impl std::fmt::Debug>) -> io::Result<String> {
        answer.map(|answer| format!("{answer:?}"))
    }
    let names = [(); 2].map(|()| random.choice(["a", "b", "c", "a/a", "a/b", "b/a"]).unwrap());
    let [path, other] = names.map(|name| root.join(name));
    let index = random.usize(..open.len().max(1));
    let (call, lock) = (random.u8(..18), random.bool());
    let answer = match (call, open.get(index)) {
        (0, _) => shown(fs.make_dir(&path)),
        (1, _) => shown(fs.remove_dir(&path)),
        (2, _) => shown(fs.remove_file(&path)),
        (3, _) => shown(fs.rename(&path, &other)),
        (4, _) => shown(fs.rename_new(&path, &other)),
        (5, _) => shown(fs.link(&path, &other)),
        (6, _) => shown(fs.stat(&path).map(|found| found.kind)),
        (7, _) => shown(fs.list(&path).map(std::collections::BTreeSet::from_iter)),
        (8, _) => shown(fs.open(&path, Open::Create(0o600)).map(|it| open.push(it))),
        (9, _) | (_, None) => shown(fs.open(&path, Open::Read).map(|it| open.push(it))),
        (10, Some(file)) => shown(file.write_at(names[1].as_bytes(), random.u64(..4))),
        (11, Some(file)) => {
            let mut bytes = [0; 4];
            shown(file.read_at(&mut bytes, 1).map(|count| (count, bytes)))
        }
        (12 | 13, Some(file)) => {
            shown(file.try_lock([Lock::Shared, Lock::Exclusive][usize::from(lock)]))
        }
        (14, Some(file)) => shown(file.unlock()),
        (15, Some(file)) => shown(file.lock_byte(2 * random.u64(..2), lock)),
        (16, Some(file)) => shown(file.is_byte_locked(2 * random.u64(..2))),
        (_, Some(_)) => shown(open.swap_remove(index).sync()),
    };
    (format!("call {call} on {names:?}"), answer)
}
