//! Real contenders, operators and faults in a random order, judged by the log of what ran.
//!
//! `TENURE_SOAK_ROUNDS` sets the length, and `TENURE_SOAK_SEED` the choices.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use tenure_system_tests::proxy::{Link, Proxy};
use tenure_testkit::{Arena, Run};

use super::outages::setting;
use crate::fixture::{Fixture, Remote};

const CONTENDERS: usize = 6;
/// The second has two slots.
const ROLES: [&str; 2] = ["job", "pool"];
/// It takes its key, or `-`, and how many steps to work.
const WORK: &str = r#"me="$TENURE_ROLE $TENURE_SLOT $TENURE_EPOCH $1"
    say "begins $me"; for _ in $(seq $2); do sleep 0.05; say "works $me"; done; say "ends $me""#;

pub fn contenders_operators_and_faults_never_make_two<F: Fixture>() {
    let fixture = F::new();
    fixture.allow_pruning();
    let arena = fixture.arena();
    mix(&arena, &arena.variables, None);
}

/// Only the contenders are behind the bad network.
pub fn nor_does_a_bad_network_beside_them<F: Remote>() {
    let fixture = F::new();
    fixture.allow_pruning();
    let (far, proxy) = fixture.behind_proxy();
    mix(&fixture.arena(), &far.arena().variables, Some(&proxy));
}

fn mix(arena: &Arena, variables: &[(&str, OsString)], network: Option<&Proxy>) {
    let seed = setting("TENURE_SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("seed {seed}");
    let (mut random, mut contenders) = (Rng::with_seed(seed), Vec::<(Run, String)>::new());
    let (rounds, mut round) = (setting("TENURE_SOAK_ROUNDS").unwrap_or(50), 0);
    arena.script("work", WORK);
    let tenures = || arena.read("log").matches("begins").count() as u64;
    while round < rounds || tenures() < rounds / 3 {
        round += 1;
        assert!(round < 20 * rounds, "hardly anything runs");
        contenders.retain_mut(|(run, key)| !has_ended(arena, run, key));
        while contenders.len() < CONTENDERS {
            let (words, key) = any_claim(&mut random, round);
            let mut command = arena.tenure(&words);
            command.envs(variables.iter().cloned()).process_group(0);
            contenders.push((Run::spawn(&mut command), key));
        }
        let (victim, role) = (
            &contenders[random.usize(..CONTENDERS)].0,
            ROLES[random.usize(..2)],
        );
        let operate = |words: &str| arena.tenure(words).output().unwrap().status.success();
        match random.u8(..16) {
            0 | 1 => victim.signal(Signal::KILL),
            2 | 3 => victim.signal(Signal::STOP),
            4..=6 => contenders.iter().for_each(|it| it.0.signal(Signal::CONT)),
            7 => _ = operate(&format!("stop {role} --timeout 1s")),
            8 => _ = operate("prune --older-than 0s"),
            9 => {
                if operate(&format!("pause {role}"))
                    && operate(&format!("stop {role} --timeout 5s"))
                {
                    arena.expect_of(
                        0,
                        &format!("say 'drained {role}'; sleep 0.5; say 'resuming {role}'"),
                    );
                }
                arena.expect(0, &format!("resume {role}"));
            }
            10 => network
                .iter()
                .for_each(|it| it.set([Link::Down, Link::Silent, Link::Deaf][random.usize(..3)])),
            _ => network.iter().for_each(|it| it.set(Link::Up)),
        }
        sleep(Duration::from_millis(random.u64(..300)));
    }
    network.iter().for_each(|it| it.set(Link::Up));
    drop(contenders);
    arena.expect(0, "run job -w 1m -- ./work - 1");
    arena.expect(0, "run pool -w 1m --slots 2 -- ./work - 1");
    judge(&arena.log());
}

/// With its key, or `-`.
fn any_claim(random: &mut Rng, round: u64) -> (String, String) {
    let key = format!("k{}", round / 8);
    let (role, key) = match random.u8(..3) {
        0 => ("pool --slots 2".into(), "-".into()),
        1 => ("job".into(), "-".into()),
        _ => (format!("job --once {key}"), key),
    };
    let wait = ["--wait", "--wait --priority 1", "-w 1s", ""][random.usize(..4)];
    (
        format!(
            "run {role} {wait} --ttl 2s -- ./work {key} {}",
            random.u8(..12)
        ),
        key,
    )
}

/// Logs that a key is done, once a contender says so.
fn has_ended(arena: &Arena, run: &mut Run, key: &str) -> bool {
    let Some(status) = run.child.try_wait().unwrap() else {
        return false;
    };
    let said = run.stderr();
    assert!(
        matches!(status.code(), None | Some(0 | 69 | 75 | 76 | 137 | 143)),
        "{status}: {said}"
    );
    if status.success()
        && key != "-"
        && !said.contains("not recorded")
        && !said.contains("stepped down")
    {
        arena.expect_of(0, &format!("say 'done {key}'"));
    }
    true
}

fn judge(log: &[String]) {
    let (mut epochs, mut drained) = (HashMap::new(), HashSet::new());
    let (mut finished, mut done) = (HashSet::new(), HashSet::new());
    for (index, line) in log.iter().enumerate() {
        let before = &log[index.saturating_sub(20)..=index];
        match Vec::from_iter(line.split(' '))[..] {
            ["drained", role] => _ = drained.insert(role),
            ["resuming", role] => _ = drained.remove(role),
            ["done", key] => {
                assert!(
                    finished.contains(key),
                    "a key was skipped unfinished: {before:#?}"
                );
                done.insert(key);
            }
            [step, role, slot, epoch, key] => {
                let epoch: u64 = epoch.parse().unwrap();
                let last = epochs.insert((role, slot), epoch);
                let is_in_turn = if step == "begins" {
                    last < Some(epoch)
                } else {
                    last == Some(epoch)
                };
                assert!(is_in_turn, "two worked at once: {before:#?}");
                assert!(slot == "0" || (role, slot) == ("pool", "1"), "{line}");
                assert!(
                    !drained.contains(role),
                    "work went on in a drained role: {before:#?}"
                );
                assert!(
                    !done.contains(key),
                    "a key ran after its success: {before:#?}"
                );
                finished.extend((step == "ends").then_some(key));
            }
            _ => panic!("{before:#?}"),
        }
    }
}
