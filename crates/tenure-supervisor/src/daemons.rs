//! Decides which of the processes that outlive the command are daemons, and which are still the job. No I/O.

use std::collections::{HashMap, HashSet};

/// What a process is to the tenure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// The role is kept for it.
    Job,
    /// It is left running outside the tenure.
    Daemon,
    /// A health check started it.
    Check,
}

/// How the command started.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub session: i32,
    /// Also the id of its session, if it went on to make one.
    pub pid: i32,
    pub ignores_hangup: bool,
    /// The watchdog's session, in which health checks run.
    pub session_of_checks: i32,
}

/// A process of the tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    pub pid: i32,
    /// Its parent's place in the list, which is before its own. An orphan has none.
    pub parent: Option<usize>,
    pub session: i32,
    pub ignores_hangup: bool,
    pub runs_own_program: bool,
    /// It is a nested run, which relies on the tenure.
    pub has_joined: bool,
    /// It is the watchdog of a run inside this one, and has a session of its own only for that.
    pub is_watchdog: bool,
    /// It has ended, and may have left children that were not seen.
    pub dead: bool,
}

/// The kind of each process.
pub fn judge(start: Start, processes: &[Seen]) -> Vec<Kind> {
    let mut sessions =
        HashMap::from([start.session, start.pid].map(|it| (it, start.ignores_hangup)));
    let kinds = judge_within(&sessions, start, processes);
    // The orphans of a job that has detached itself are in its session, and have not detached from it.
    let judged = || processes.iter().zip(&kinds);
    let daemons = judged().filter(|(_, kind)| **kind == Kind::Daemon);
    let daemons = HashSet::<i32>::from_iter(daemons.map(|(process, _)| process.pid));
    for (process, kind) in judged() {
        if *kind == Kind::Job && !process.dead && !daemons.contains(&process.session) {
            let session = sessions.entry(process.session);
            session.or_insert(process.ignores_hangup);
        }
    }
    judge_within(&sessions, start, processes)
}

/// `sessions` are the job's, each with whether HUP is ignored there from the start.
fn judge_within(sessions: &HashMap<i32, bool>, start: Start, processes: &[Seen]) -> Vec<Kind> {
    let mut relies_on_tenure = Vec::from_iter(processes.iter().map(|process| process.has_joined));
    for (index, process) in processes.iter().enumerate().rev() {
        if let Some(parent) = process.parent {
            relies_on_tenure[parent] |= relies_on_tenure[index];
        }
    }
    let mut kinds = Vec::with_capacity(processes.len());
    for (process, relies_on_tenure) in processes.iter().zip(relies_on_tenure) {
        let parent = process.parent.map(|at| (processes[at], kinds[at]));
        let is_attached = |hangup_was_ignored| hangup_was_ignored || !process.ignores_hangup;
        let is_like_parent = parent.is_some_and(|(parent, _)| {
            process.is_watchdog
                || (parent.session == process.session && is_attached(parent.ignores_hangup))
        });
        let is_like_job = sessions
            .get(&process.session)
            .copied()
            .is_some_and(is_attached);
        kinds.push(match parent {
            Some((_, kind @ (Kind::Daemon | Kind::Check))) => kind,
            _ if process.session == start.session_of_checks => Kind::Check,
            _ if is_like_parent || is_like_job || process.dead => Kind::Job,
            _ if process.runs_own_program || relies_on_tenure => Kind::Job,
            _ => Kind::Daemon,
        });
    }
    kinds
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Process N has the pid N. It is written as its session, and then `^P` if its parent is process
    /// P, `h` if it ignores HUP, `o` if it runs the command's program, `n` if it is a nested run,
    /// `w` if it is a watchdog and `z` if it is dead. The command's session is 7, its pid 8, and the watchdog's session 9.
    fn kinds(tree: &str, ignores_hangup: bool) -> String {
        let digit = |text: &str| text[..1].parse::<usize>().unwrap();
        let seen = |(pid, word): (i32, &str)| Seen {
            pid,
            parent: word.split_once('^').map(|(_, parent)| digit(parent) - 1),
            session: digit(word) as i32,
            ignores_hangup: word.contains('h'),
            runs_own_program: word.contains('o'),
            has_joined: word.contains('n'),
            is_watchdog: word.contains('w'),
            dead: word.contains('z'),
        };
        let start = Start {
            session: 7,
            pid: 8,
            ignores_hangup,
            session_of_checks: 9,
        };
        let kinds = judge(start, &Vec::from_iter((1..).zip(tree.split(' ')).map(seen)));
        String::from_iter(kinds.iter().map(|kind| format!("{kind:?}").remove(0)))
    }

    #[test]
    fn each_process_is_the_job_a_daemon_or_a_check() {
        for (what, tree, expected) in [
            ("a pipeline in the background", "7 7^1", "JJ"),
            ("a run in the background", "7 2^1w 7^2", "JJJ"),
            ("setsid", "1", "D"),
            ("a double fork", "6", "D"),
            ("nohup", "7h", "D"),
            (
                "a daemon's children, whatever they run",
                "1 1^1o 7^1",
                "DDD",
            ),
            ("a daemon below the job", "7 2^1 7^1h 2^2", "JDDD"),
            ("nginx and its helpers", "1o 1^1o 1^1", "JJJ"),
            ("the same script under nohup", "7ho 7^1h", "JJ"),
            ("a daemon that nginx starts", "1o 2^1 1^1h", "JDD"),
            ("an orphan of nginx", "6h 6ho", "JJ"),
            ("a daemon's orphan with the command's program", "1 1o", "DJ"),
            ("the child of a command that called setsid", "8", "J"),
            ("a nested run that has detached", "1n 1^1", "JJ"),
            ("a nested run below a daemon", "1 1^1 1^2n", "JJJ"),
            ("a process that has just ended", "1z", "J"),
            ("a health check", "9o 2^1 9", "CCC"),
        ] {
            assert_eq!(kinds(tree, false), expected, "{what}");
        }
    }

    #[test]
    fn ignoring_hangups_means_nothing_if_the_command_started_so() {
        assert_eq!(kinds("7h 7 3h", true), "JJD");
    }
}
