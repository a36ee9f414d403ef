//! Decides which processes descend from this one, where orphans go to process 1. No I/O.
//!
//! A process is a member if it was one at the last look, if its parent is one, if it is in a session
//! that a member has made, if it has the tree's socket, or if it is an orphan in the job's process
//! group that has the tenure's token. Variables alone prove nothing, since they can be copied.

use std::collections::{HashMap, HashSet};

use tenure::internals::process_table::{Entry, State};

/// A pid and a start time.
type Identity = (i32, u64);

fn identity(process: &Entry) -> Identity {
    (process.pid, process.start_time)
}

/// What can be asked about a process.
pub trait Evidence {
    /// Negative if the process is gone.
    fn session(&self, pid: i32) -> i32;
    fn is_in_job_group(&self, pid: i32) -> bool;
    fn has_socket(&self, pid: i32) -> bool;
    fn has_token(&self, pid: i32) -> bool;
}

/// The members as of the last look.
pub struct Members {
    own: i32,
    wrapper: i32,
    /// The session in which the job starts, and which it shares with others.
    outer_session: i32,
    /// The processes that were there before the tree was.
    elders: HashSet<Identity>,
    /// Those that have been searched for the socket in vain, which takes a while.
    without_socket: HashSet<Identity>,
    sessions: HashSet<i32>,
    pub by_pid: HashMap<i32, Entry>,
}

impl Members {
    pub fn new(own: i32, wrapper: i32, outer_session: i32, all: &[Entry]) -> Self {
        Self {
            own,
            wrapper,
            outer_session,
            elders: all.iter().map(identity).collect(),
            without_socket: HashSet::new(),
            sessions: HashSet::new(),
            by_pid: HashMap::new(),
        }
    }

    pub fn is_orphan(&self, member: &Entry) -> bool {
        member.parent != self.own && !self.by_pid.contains_key(&member.parent)
    }

    /// Finds the members among `all` processes. Returns false if one may have ended under our eyes,
    /// and so have left a child that is not among them.
    pub fn look(&mut self, all: Vec<Entry>, evidence: &impl Evidence) -> bool {
        let present = HashSet::<Identity>::from_iter(all.iter().map(identity));
        self.elders.retain(|it| present.contains(it));
        self.without_socket.retain(|it| present.contains(it));
        let (elders, others): (Vec<_>, Vec<_>) =
            (all.into_iter()).partition(|it| self.elders.contains(&identity(it)));
        let elders = HashSet::<i32>::from_iter(elders.iter().map(|it| it.pid));
        let before = std::mem::take(&mut self.by_pid);
        let was_member = |it: &Entry| before.get(&it.pid).map(identity) == Some(identity(it));
        // A session's id is its leader's pid, and can pass to a new process once the session is empty.
        for newcomer in others
            .iter()
            .filter(|it| !was_member(it) && it.state != State::Exited)
        {
            self.sessions.remove(&newcomer.pid);
        }

        let mut is_complete = true;
        let (mut found, mut by_parent, mut by_session) =
            (Vec::new(), HashMap::new(), HashMap::new());
        for process in others.iter().rev() {
            let session = evidence.session(process.pid);
            by_parent
                .entry(process.parent)
                .or_insert(Vec::new())
                .push((process, session));
            by_session
                .entry(session)
                .or_insert(Vec::new())
                .push((process, session));
            let is_adopted = || {
                process.parent == 1
                    || (elders.contains(&process.parent)
                        && evidence.session(process.parent) != session)
            };
            if was_member(process) || process.parent == self.own || self.sessions.contains(&session)
            {
                found.push((process, session));
                continue;
            }
            // The wrapper has the socket too, and so has its child until that executes a program.
            let is_new =
                process.parent != self.wrapper && self.without_socket.insert(identity(process));
            if (is_new && evidence.has_socket(process.pid))
                || (evidence.is_in_job_group(process.pid)
                    && is_adopted()
                    && evidence.has_token(process.pid))
            {
                found.push((process, session));
            } else if is_new {
                // It may have had the socket until it began to exit.
                is_complete = false;
            }
        }

        self.sessions.clear();
        while let Some((member, session)) = found.pop() {
            if self.by_pid.insert(member.pid, member.clone()).is_none() {
                found.extend(by_parent.remove(&member.pid).unwrap_or_default());
                if session > 1 && session != self.outer_session && self.sessions.insert(session) {
                    found.extend(by_session.remove(&session).unwrap_or_default());
                }
            }
        }
        // Their parent may never reap them.
        let is_over = |it: &&Entry| it.state == State::Exited && self.is_orphan(it);
        for pid in Vec::from_iter(self.by_pid.values().filter(is_over).map(|it| it.pid)) {
            self.by_pid.remove(&pid);
        }
        is_complete && before.keys().all(|pid| self.by_pid.contains_key(pid))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each process is written `PID^PARENT@SESSION`, and then `s` if it has the socket, `g` if it is
    /// in the job's group, `t` if it has the token, `n` if its pid was another's, and `z` if it is dead.
    struct Machine<'a>(&'a str);

    impl Machine<'_> {
        fn word(&self, pid: i32) -> &str {
            let mut words = self.0.split(' ');
            words.find(|it| number(it, 0) == pid).unwrap_or("0^0@1")
        }

        fn all(&self) -> Vec<Entry> {
            Vec::from_iter(self.0.split(' ').map(|word| Entry {
                pid: number(word, 0),
                parent: number(word, 2),
                name: String::new(),
                state: if word.contains('z') {
                    State::Exited
                } else {
                    State::Alive
                },
                start_time: word.contains('n').into(),
                ignored: 0,
                caught: 0,
            }))
        }
    }

    fn number(word: &str, place: usize) -> i32 {
        word[place..=place].parse().unwrap()
    }

    impl Evidence for Machine<'_> {
        fn session(&self, pid: i32) -> i32 {
            number(self.word(pid), 4)
        }
        fn is_in_job_group(&self, pid: i32) -> bool {
            self.word(pid).contains('g')
        }
        fn has_socket(&self, pid: i32) -> bool {
            self.word(pid).contains('s')
        }
        fn has_token(&self, pid: i32) -> bool {
            self.word(pid).contains('t')
        }
    }

    /// The members after these looks by the watchdog 4, whose wrapper 3 was started by the shell 2.
    fn members(looks: &[&str]) -> String {
        let elders = "2^1@2g 3^2@2gs 4^3@4s";
        let mut members = Members::new(4, 3, 2, &Machine(elders).all());
        for look in looks {
            let machine = Machine(&format!("{elders} {look}"));
            members.look(machine.all(), &machine);
        }
        String::from_iter(
            (1..=9)
                .filter(|it| members.by_pid.contains_key(it))
                .map(|it| it.to_string()),
        )
    }

    #[test]
    fn descendants_are_found_and_nobody_else() {
        for (what, looks, expected) in [
            ("children and theirs", &["5^4@2 6^5@2 7^2@2g"][..], "56"),
            (
                "an orphan that was seen before",
                &["5^4@2 6^5@2", "6^1@6 7^6@2"],
                "67",
            ),
            ("another with its pid", &["5^4@2 6^5@6", "6^1@6n 7^6@6"], ""),
            (
                "an orphan with the socket, and its session",
                &["7^1@6s 8^1@6 9^1@2"],
                "78",
            ),
            ("an orphan in a member's session", &["5^4@5", "7^1@5"], "7"),
            ("an orphan in the group with the token", &["6^1@2gt"], "6"),
            ("copied variables", &["5^2@2gt 6^1@2t 7^1@7t 8^1@2g"], ""),
            ("the wrapper's own child", &["5^3@2gs"], ""),
            ("a dead orphan", &["5^4@2 6^5@2", "6^1@2z"], ""),
        ] {
            assert_eq!(members(looks), expected, "{what}");
        }
    }
}
