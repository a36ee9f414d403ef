//! Many standbys for one role, and many roles in one store.

use std::io::{self, BufRead, BufReader};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, getpgid, kill_process_group};
use tenure::{Role, Store};
use tenure_testkit::{binary, expect};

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

    let sizes = [("none", 0), ("1,000", 1000), ("10,000", 10_000)];
    let stores = sizes.map(|(_, roles)| {
        let directory = scratch();
        let store = Store::directory(&directory).unwrap();
        for role in (0..roles).map(|number| Role::new(&format!("r{number}")).unwrap()) {
            drop(store.claim(&role).acquire().unwrap());
        }
        (store, directory)
    });
    let names = || sizes.into_iter().map(|(name, _)| name);
    let claims = in_turns(3, 501, |index| claim_and_release(&stores[index].0));
    compare(
        "claim and release, by the number of other roles",
        names().zip(claims),
    );
    let listings = in_turns(2, 11, |index| {
        let mut status = std::process::Command::new(binary());
        status
            .args(["status", "--store"])
            .arg(stores[index + 1].0.location());
        timed(|| expect(0, &mut status))
    });
    compare(
        "status, by the number of roles",
        names().skip(1).zip(listings),
    );
}
