//! Many standbys for one role, and many roles in one store.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use tenure::{Role, Store};
use tenure_testkit::binary;

use crate::commands::Tool;
use crate::library::claim_and_release;
use crate::report::{compare, in_turns, median, scratch, timed};

fn takeover_among(standbys: u32) -> Duration {
    let directory = scratch();
    let (tool, (reader, writer)) = (Tool::tenure(directory.path()), io::pipe().unwrap());
    let start = || {
        let mut command = tool.command(&["/bin/sh", "-c", "echo $$; exec sleep 600"]);
        command.stdout(writer.try_clone().unwrap()).spawn().unwrap()
    };
    let mut lines = BufReader::new(reader).lines();
    let mut next_holder = || {
        let command = Pid::from_raw(lines.next().unwrap().unwrap().parse().unwrap());
        getpgid(command).unwrap()
    };
    let mut all = Vec::from_iter((0..standbys).map(|_| start()));
    let mut holder = next_holder();
    sleep(Duration::from_millis(5) * standbys);
    let time = median((0..31).map(|_| {
        all.push(start());
        sleep(Duration::from_millis(150));
        timed(|| {
            kill_process_group(holder, Signal::KILL).unwrap();
            holder = next_holder();
        })
    }));
    for mut run in all.into_iter().rev() {
        run.kill().and_then(|()| run.wait()).unwrap();
    }
    time
}

pub fn measure() {
    let crowds = [("10", 10), ("100", 100), ("1,000", 1000)];
    let takeovers = crowds.map(|(name, count)| (name, takeover_among(count)));
    compare("holder killed, by the number of standbys", takeovers);

    let directories = [scratch(), scratch()];
    let stores = directories
        .each_ref()
        .map(|it| Store::directory(it).unwrap());
    fill(&stores[1]);
    let claims = in_turns(2, 501, |index| claim_and_release(&stores[index]));
    compare(
        "claim and release, by the number of other roles",
        ["none", "100,000"].into_iter().zip(claims),
    );
    for words in ["status", "status --prometheus", "prune --older-than 0s"] {
        let mut command = Command::new("time");
        command.args(["-f", &format!("100,000 roles: {words}: %e s, %M KiB")]);
        command.arg(binary()).args(words.split(' '));
        command.env("TENURE_STORE", stores[1].location());
        assert!(command.stdout(Stdio::null()).status().unwrap().success());
    }
}

/// Uses 100,000 roles once each. A new name waits for the disk, so many threads do it.
fn fill(store: &Store) {
    thread::scope(|scope| {
        for maker in 0..20 {
            scope.spawn(move || {
                for number in 0..5000 {
                    let role = Role::new(&format!("r{maker}-{number}")).unwrap();
                    drop(store.claim(&role).acquire().unwrap());
                }
            });
        }
    });
}
