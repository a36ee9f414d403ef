//! The stores on servers, each on loopback.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use tenure::{Pulse, Role, Store, Timing};
use tenure_etcd::Credentials;
use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::kubernetes::Kubernetes;
use tenure_testkit::built;

use crate::commands::{Tool, end, takeovers, whole_runs};
use crate::report::{compare, scratch};

const CLIENT_GO_RETRY: Duration = Duration::from_secs(2);

pub fn etcdctl(etcd: &Etcd) -> Tool {
    let endpoint = etcd.urls();
    Tool::new(
        "etcdctl lock",
        100,
        &[
            &"etcdctl",
            &"--endpoints",
            &endpoint,
            &"lock",
            &"job",
            &"--",
        ],
    )
}

pub fn measure_etcd() {
    let etcd = Etcd::single();
    let url = format!("etcd://{}", etcd.members[0].address);
    let tools = [etcdctl(&etcd), Tool::tenure(&url)];
    compare(
        "etcd: command exits, to the standby's command",
        takeovers(&tools, 101, end),
    );
    compare("etcd: run ROLE -- true", whole_runs(&tools));
    hold_many("etcd", |_| {
        tenure_etcd::open(&url, &Credentials::default()).unwrap()
    });
}

/// Each role has a store and so a connection of its own, as a process would have.
pub fn hold_many(kind: &str, open: impl Fn(u32) -> Store) {
    let unheld = thread::scope(|scope| {
        let holders = Vec::from_iter((0..1000).map(|number| {
            sleep(Duration::from_millis(3));
            let store = open(number);
            scope.spawn(move || hold_for_a_minute(&store, number))
        }));
        holders
            .into_iter()
            .map(|it| it.join().unwrap())
            .sum::<u32>()
    });
    println!("{kind}: 1,000 roles for a minute, TTL 15s: none lost, {unheld} pulses contended");
}

/// Gives the number of contended pulses.
fn hold_for_a_minute(store: &Store, number: u32) -> u32 {
    let timing = Timing::new(Duration::from_secs(15), Duration::from_secs(3)).unwrap();
    let claim = store.claim(&Role::new(&format!("r{number}")).unwrap());
    let mut lease = claim.timing(timing).acquire().unwrap();
    let (began, mut contended) = (Instant::now(), 0);
    while began.elapsed() < Duration::from_secs(60) {
        sleep(lease.until_next_pulse());
        assert!(!lease.remaining().is_zero(), "a deadline passed");
        match lease.pulse() {
            Pulse::Held => {}
            Pulse::Contended(_) => contended += 1,
            Pulse::Lost(why) => panic!("{why}"),
        }
    }
    contended
}

pub fn measure_kubernetes() {
    let (cluster, directory) = (Kubernetes::start(), scratch());
    let kubeconfig = directory.path().join("kubeconfig");
    cluster.write_kubeconfig(
        &kubeconfig,
        cluster.address,
        "bench",
        &cluster.make_namespace("bench"),
    );
    let setting = format!("KUBECONFIG={}", kubeconfig.display());
    let tenure = Tool::new(
        "tenure",
        150,
        &[
            &"env",
            &setting,
            &built("../quick/tenure"),
            &"run",
            &"job",
            &"--wait",
            &"--store=k8s://",
            &"--",
        ],
    );
    let retry = [("client-go's retry period", CLIENT_GO_RETRY)];
    let handover = takeovers(&[tenure], 51, end);
    compare(
        "Kubernetes: command exits, to the standby's command",
        retry.into_iter().chain(handover),
    );
}
