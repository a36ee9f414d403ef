//! How fast a crowd of standbys is served.

use std::io::{BufRead, BufReader, pipe};
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use tenure_system_tests::etcd::Etcd;

use crate::commands::{Tool, await_running, end};
use crate::report::{compare, in_turns, scratch, timed};
use crate::servers::etcdctl;

const STANDBYS: usize = 200;
const ROUNDS: usize = 5;
const SETTLE: Duration = Duration::from_secs(3);

/// From the first standby's command to the last one's. `probe` is called before and after.
fn serve(tool: &Tool, count: usize, mut probe: impl FnMut()) -> Duration {
    let mut holder = tool.start();
    await_running(&mut holder);
    let (output, writer) = pipe().unwrap();
    let standbys = Vec::from_iter((0..count).map(|_| {
        let mut command = tool.command(&["/bin/sh", "-c", "/bin/echo"]);
        command.stdout(writer.try_clone().unwrap()).spawn().unwrap()
    }));
    drop(writer);
    sleep(SETTLE);
    probe();
    end(&mut holder);
    let mut lines = BufReader::new(output).lines();
    lines.next();
    let time = timed(|| assert!(lines.nth(count - 2).is_some()));
    for mut served in standbys.into_iter().chain([holder]) {
        assert!(served.wait().unwrap().success());
    }
    probe();
    time
}

pub fn beside(peer: Tool, store: &str, count: usize, what: &str) {
    let tools = [peer, Tool::tenure(store)];
    let times = in_turns(tools.len(), ROUNDS, |index| {
        serve(&tools[index], count, || ())
    });
    compare(
        &format!("{what}: serve {count} standbys"),
        tools.iter().map(|tool| tool.name).zip(times),
    );
}

/// The server's own count. A watch or a keep-alive counts as one.
fn requests(etcd: &Etcd) -> f64 {
    let url = format!("{}/metrics", etcd.urls());
    let fetched = Command::new("curl")
        .args(["-fsS", "--noproxy", "*", &url])
        .output();
    let metrics = String::from_utf8(fetched.expect("curl").stdout).unwrap();
    let started = metrics
        .lines()
        .filter(|it| it.starts_with("grpc_server_started_total"));
    started
        .map(|it| it.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
        .sum()
}

pub fn measure() {
    let directory = scratch();
    let flock = Tool::new("flock", 0, &[&"flock", &directory.path().join("flock")]);
    beside(
        flock,
        directory.path().to_str().unwrap(),
        STANDBYS,
        "a directory",
    );

    let etcd = Etcd::single();
    let url = format!("etcd://{}", etcd.members[0].address);
    beside(etcdctl(&etcd), &url, STANDBYS, "etcd");
    let mut counts = Vec::new();
    serve(&Tool::tenure(&url), STANDBYS, || {
        counts.push(requests(&etcd))
    });
    let each = (counts[1] - counts[0]) / STANDBYS as f64;
    println!("etcd: {each:.1} requests a handover");
}
