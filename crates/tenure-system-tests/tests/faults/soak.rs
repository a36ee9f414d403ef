//! Real contenders under random KILL, STOP and CONT. `TENURE_SOAK` sets the number of takeovers.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Signal, kill_process, kill_process_group};
use tenure_system_tests::build::{LAST_RELEASE, released_binary};
use tenure_testkit::{Arena, Run, binary, eventually};

use super::{RECORD, left_in_store};

const CONTENDERS: usize = 5;
const TTL: Duration = Duration::from_millis(200);

/// A write that lands shows that the tenure was current, so what came before it must be older, and
/// what comes after it no older.
const TURN: &str = r#"
    for _ in 1 2; do
        read -r before < store/state
        echo $TENURE_EPOCH | "$TENURE" write store/state || exit
        read -r after < store/state
        [ "$before" -le $TENURE_EPOCH ] || say epoch-shrank
        [ "$before" -eq $TENURE_EPOCH ] || echo >> takeovers
        [ "$after" -ge $TENURE_EPOCH ] || say late-write
    done"#;

#[test]
fn epochs_grow_and_nothing_lands_late_wedges_or_piles_up() {
    soak(&[binary()]);
}

#[test]
fn the_same_holds_beside_the_last_release_which_never_claims_in_place() {
    soak(&[binary(), binary(), released_binary(LAST_RELEASE)]);
}

/// What a killed wrapper leaves frozen would otherwise outlive the test.
fn thaw(run: &Run) {
    let _ = kill_process_group(run.pid(), Signal::CONT);
}

fn soak(programs: &[PathBuf]) {
    let wanted = std::env::var("TENURE_SOAK").map_or(500, |number| number.parse().unwrap());
    let (arena, mut random) = (Arena::new(), fastrand::Rng::with_seed(1));
    fs::write(arena.path("store/state"), "0\n").unwrap();
    arena.touch("takeovers");
    let mut turns = programs.iter().cycle();
    let mut start = || {
        let mut run = arena.command("", &format!("--wait --ttl {}ms", TTL.as_millis()), TURN);
        (Run::spawn(run.env("TENURE", turns.next().unwrap())), None)
    };
    let mut contenders: [(Run, Option<Instant>); CONTENDERS] = std::array::from_fn(|_| start());
    let (mut takeovers, mut progress_at, mut newest) = (0, Instant::now(), 0);
    let (mut kills, mut stops, mut losses) = (0, 0, 0);

    while takeovers < wanted {
        for contender in &mut contenders {
            let (run, thaws_at) = contender;
            if let Some(status) = run.child.try_wait().unwrap() {
                let is_expected = matches!(status.code(), None | Some(0 | 69 | 76));
                assert!(is_expected, "{status}: {}", run.stderr());
                losses += u32::from(status.code() == Some(76));
                thaw(run);
                *contender = start();
            } else if thaws_at.take_if(|time| *time < Instant::now()).is_some() {
                thaw(run);
            } else if random.u32(..100) == 0 {
                // The wrapper alone, or with its command and that one's writer.
                let send = [kill_process, kill_process_group][random.usize(..2)];
                if random.u32(..4) == 0 {
                    let _ = send(run.pid(), Signal::STOP);
                    *thaws_at = Some(Instant::now() + TTL.mul_f32(2.0 * random.f32()));
                    stops += 1;
                } else {
                    let _ = send(run.pid(), Signal::KILL);
                    kills += 1;
                }
            }
        }
        let state: u64 = arena.read("store/state").trim().parse().unwrap();
        assert!(state >= newest, "a late write landed");
        if state > newest {
            (newest, progress_at) = (state, Instant::now());
        }
        assert!(progress_at.elapsed() < Duration::from_secs(60), "wedged");
        let staged = fs::read_dir(arena.path(&format!("store/{RECORD}.staging")));
        assert!(staged.map_or(0, Iterator::count) <= 4 * CONTENDERS);
        takeovers = arena.path("takeovers").metadata().unwrap().len();
        sleep(Duration::from_millis(1));
    }

    contenders.into_iter().for_each(|(run, _)| thaw(&run));
    eventually("the last holder has swept up", || {
        arena.expect(0, "run job --wait -- true");
        left_in_store(&arena) == [RECORD, "state"]
    });
    assert_eq!(arena.log(), [""; 0]);
    println!("{takeovers} takeovers, {kills} kills, {stops} stops, {losses} holders deposed alive");
    assert!(kills > 0 && stops > 0);
}
