//! The requests behind the figures in docs/s3.md.

use std::time::Duration;

use tenure::Pulse;
use tenure_system_tests::http_server::HttpServer;
use tenure_testkit::json;

use super::proxies::{pass, strict};
use super::{Prefix, SERVER};
use crate::fixture::{Fixture, job};

/// The reads and the writes since the last call.
fn count(proxy: &HttpServer) -> (usize, usize) {
    let requests = proxy.take_requests();
    println!("{requests:#?}");
    let reads = requests.iter().filter(|it| it.starts_with("GET ")).count();
    (reads, requests.len() - reads)
}

#[test]
fn a_pulse_is_one_write_and_on_minio_also_one_read() {
    for ((far, proxy), reads) in [
        (Prefix::new().behind(strict(true)), 0),
        (Prefix::new().behind(pass), 5),
    ] {
        let mut lease = far.open().claim(&job()).acquire().unwrap();
        count(&proxy);
        (0..5).for_each(|_| assert!(matches!(lease.pulse(), Pulse::Held)));
        assert_eq!(count(&proxy), (reads, 5));
    }
}

#[test]
fn the_default_pulse_is_a_sixth_of_the_ttl() {
    let fixture = Prefix::new();
    let arena = fixture.arena();
    for (options, pulse) in [("", 10), ("--ttl 6m", 60), ("--pulse 1s", 1)] {
        arena.expect(0, &format!("run job {options} -- true"));
        let record = json(&SERVER.request("GET", &fixture.target("job"), None));
        assert_eq!(
            record["pulseMs"],
            Duration::from_secs(pulse).as_millis() as u64,
            "{record}"
        );
    }
}

#[test]
fn a_short_run_and_a_refusal_take_few_requests() {
    let (far, proxy) = Prefix::new().behind(strict(true));
    let arena = far.arena();
    let run = |code| {
        arena.expect(code, "run job -- true");
        count(&proxy)
    };
    run(0);
    run(0);
    assert_eq!(run(0), (5, 6));
    let _lease = far.open().claim(&job()).acquire().unwrap();
    count(&proxy);
    assert_eq!(run(75), (2, 0));
}
