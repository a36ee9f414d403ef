//! Servers that are restarted, frozen and given new leaders and new credentials.
//!
//! `TENURE_SOAK_ROUNDS` sets the soak's length, and `TENURE_SOAK_SEED` its choice of faults.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use rustix::process::Signal;
use tenure_testkit::{Arena, Run, eventually, json};

use crate::fixture::Deployment;

pub fn a_holder_and_a_standby_outlast_new_credentials_and_a_restart<D: Deployment>() {
    let mut deployment = D::start();
    let arena = arena_for(&deployment);
    let mut pair = Pair::lasting(&arena);
    pair.fill_up();
    deployment.rotate_credentials();
    deployment.restart();
    pair.hand_over();
    pair.assert_never_two();
}

pub fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|it| it.parse().unwrap())
}

/// One role has a TTL that outlasts every fault. Another has one that most faults outlast.
pub fn soak<D: Deployment>() {
    let rounds = setting("TENURE_SOAK_ROUNDS").unwrap_or(Fault::ALL.len() as u64);
    let seed = setting("TENURE_SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    let (mut random, mut deployment) = (fastrand::Rng::with_seed(seed), D::start());
    let arena = arena_for(&deployment);
    let (mut lasting, mut brief) = (Pair::lasting(&arena), Pair::new(&arena, "brief", "2s"));
    let (mut faults, mut losses) = (Vec::new(), 0);
    for round in 1..=rounds {
        if faults.is_empty() {
            faults = Fault::ALL.to_vec();
            random.shuffle(&mut faults);
        }
        let fault = faults.pop().unwrap();
        println!("seed {seed}, round {round} of {rounds}: {fault:?}");
        lasting.fill_up();
        losses += brief.fill_up();
        // A handover that the fault catches halfway.
        let _stop = random.bool().then(|| Run::spawn(&mut brief.stop_command()));
        match fault {
            Fault::Restart => deployment.restart(),
            Fault::LeaderChange => deployment.change_leader(),
            Fault::NewCredentials => deployment.rotate_credentials(),
            Fault::Freeze => {
                deployment.signal(Signal::STOP);
                thread::sleep(Duration::from_millis(random.u64(500..4500)));
                deployment.signal(Signal::CONT);
            }
        }
        lasting.hand_over();
        losses += brief.await_work();
        lasting.assert_never_two();
        brief.assert_never_two();
    }
    println!("{rounds} rounds held; the role with a TTL of 2s was lost {losses} times");
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Restart,
    Freeze,
    LeaderChange,
    NewCredentials,
}

impl Fault {
    const ALL: [Self; 4] = [
        Self::Restart,
        Self::Freeze,
        Self::LeaderChange,
        Self::NewCredentials,
    ];
}

pub fn arena_for(deployment: &impl Deployment) -> Arena {
    let mut arena = Arena::new();
    arena.variables = deployment.variables();
    arena
}

/// Two contenders for a role. Whichever holds it appends its epoch and its pid to the role's log.
pub struct Pair<'a> {
    arena: &'a Arena,
    role: &'static str,
    ttl: &'static str,
    contenders: Vec<Run>,
    /// The holder's pid when the pair was last filled up.
    holder: u32,
}

impl<'a> Pair<'a> {
    /// With a TTL that outlasts any outage in a test.
    pub fn lasting(arena: &'a Arena) -> Self {
        Self::new(arena, "lasting", "20m")
    }

    fn new(arena: &'a Arena, role: &'static str, ttl: &'static str) -> Self {
        arena.touch(role);
        Self {
            arena,
            role,
            ttl,
            contenders: Vec::new(),
            holder: 0,
        }
    }

    /// Starts contenders until one holds and one stands by, and says how many had lost the role.
    pub fn fill_up(&mut self) -> usize {
        let (role, mut losses) = (self.role, 0);
        let work = format!("while echo $TENURE_EPOCH $0 >> {role}; do sleep 0.1; done");
        let run = format!(
            r#"exec "$TENURE" run {role} --wait --ttl {} --pulse 250ms -- sh -c '{work}' $$"#,
            self.ttl
        );
        eventually("one holds and one stands by", || {
            losses += self.remove_ended();
            while self.contenders.len() < 2 {
                let mut command = self.arena.shell(&run);
                self.contenders.push(Run::spawn(command.process_group(0)));
            }
            let mut status = self.arena.tenure(&format!("status {role} --json"));
            let status = String::from_utf8(status.output().unwrap().stdout).unwrap();
            if status.is_empty() {
                return false;
            }
            let status = json(&status);
            self.holder = self.log().last().map_or(0, |&(_, pid)| pid);
            let standbys = status["standbys"].as_array().unwrap();
            let is_settled = |pid| match pid == self.holder {
                true => status["holder"]["pid"] == pid,
                false => standbys.iter().any(|it| it["pid"] == pid),
            };
            let mut pids = self.contenders.iter().map(|it| it.child.id());
            pids.clone().any(|pid| pid == self.holder) && pids.all(is_settled)
        });
        losses
    }

    /// Asserts that both are as they were, and that both reach the store: one to hear of a request
    /// to stop, and the other to take over.
    pub fn hand_over(&mut self) {
        let first = self.holder;
        self.contenders.sort_by_key(|it| it.child.id() != first);
        for contender in &mut self.contenders {
            let (ended, said) = (contender.child.try_wait().unwrap(), contender.stderr());
            assert!(
                ended.is_none() && !said.contains("suspended"),
                "{ended:?}: {said}"
            );
        }
        assert_eq!(self.log().last().unwrap().1, first);
        let mut holder = self.contenders.remove(0);
        let mut stop = Run::spawn(&mut self.stop_command());
        eventually("the holder has stepped down", || {
            if stop
                .child
                .try_wait()
                .unwrap()
                .is_some_and(|it| !it.success())
            {
                stop = Run::spawn(&mut self.stop_command());
            }
            holder.child.try_wait().unwrap().is_some()
        });
        drop(stop);
        holder.assert_exit(143);
        eventually("the standby works", || {
            assert_eq!(self.remove_ended(), 0);
            self.log().last().unwrap().1 != first
        });
    }

    fn stop_command(&self) -> Command {
        self.arena
            .tenure(&format!("stop {} > /dev/null", self.role))
    }

    /// Waits until a contender has said that it waits for the store because of `cause`.
    pub fn await_complaint(&self, cause: &str) {
        eventually("the standby has met the outage", || {
            self.contenders.iter().any(|it| it.stderr().contains(cause))
        });
    }

    /// Waits until somebody works again, unless both have had their turn. Says how many lost the role.
    fn await_work(&mut self) -> usize {
        let (lines, mut losses) = (self.log().len(), 0);
        eventually("the work goes on", || {
            losses += self.remove_ended();
            self.contenders.is_empty() || self.log().len() > lines
        });
        losses
    }

    /// Only a holder may end: because it was asked to, or because it lost the role.
    fn remove_ended(&mut self) -> usize {
        let mut losses = 0;
        self.contenders.retain_mut(|contender| {
            let Some(ended) = contender.child.try_wait().unwrap() else {
                return true;
            };
            let said = contender.stderr();
            assert!(matches!(ended.code(), Some(76 | 143)), "{ended}: {said}");
            losses += usize::from(ended.code() == Some(76));
            false
        });
        losses
    }

    pub fn assert_never_two(&self) {
        for lines in self.log().windows(2) {
            let is_in_order = lines[0] == lines[1] || lines[0].0 < lines[1].0;
            assert!(is_in_order, "two worked as {}: {lines:?}", self.role);
        }
    }

    fn log(&self) -> Vec<(u64, u32)> {
        let parse = |line: &str| {
            let (epoch, pid) = line.split_once(' ').unwrap();
            (epoch.parse().unwrap(), pid.parse().unwrap())
        };
        let log = self.arena.read(self.role);
        let whole = log.rsplit_once('\n').unwrap_or_default().0;
        whole.lines().map(parse).collect()
    }
}
