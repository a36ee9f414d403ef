//! A namespace in which other programs have Leases too.

use std::time::Duration;

use serde_json::{Value, json};
use tenure::{Error, Role};
use tenure_testkit::{LONG, Run, eventually};

use crate::conformance::library::{await_held, await_lost};
use crate::fixture::{Fixture, endless};
use crate::kubernetes::Namespace;

const DOTTED: &str = "1a2b.example.com";

fn dotted() -> Role {
    Role::named(DOTTED).unwrap()
}

/// Writes a Lease as client-go does. An empty holder releases it.
fn lead(fixture: &Namespace, name: &str, holder: &str, seconds: u32) {
    let now = tenure_testkit::expect(
        0,
        std::process::Command::new("date").args(["-u", "+%FT%T.%6NZ"]),
    );
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now.stdout.trim()});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lease.to_string()).unwrap();
    let file = file.path().to_str().unwrap();
    fixture.control(&[
        "apply",
        "--server-side",
        "--force-conflicts",
        "--validate=false",
        "-f",
        file,
    ]);
}

fn lease(fixture: &Namespace, name: &str) -> Value {
    tenure_testkit::json(&fixture.control(&["get", "lease", name, "--output=json"]))
}

fn names(fixture: &Namespace) -> String {
    fixture.control(&[
        "get",
        "leases",
        "--output=jsonpath={.items[*].metadata.name}",
    ])
}

#[test]
fn pruning_deletes_only_the_leases_that_tenure_alone_has_made_and_used() {
    let fixture = Namespace::new();
    fixture.allow_pruning();
    let store = fixture.open();
    let run = |name| drop(store.claim(&Role::named(name).unwrap()).acquire().unwrap());
    for name in [
        "idle",
        "borrowed",
        "borrowed.example.com",
        "own.history",
        "idle.keys",
    ] {
        lead(&fixture, name, "", 1);
    }
    let idle = lease(&fixture, "idle");
    [
        "own",
        "own.example.com",
        "borrowed",
        "borrowed.example.com",
        "lent",
        "lent.example.com",
    ]
    .into_iter()
    .for_each(run);
    for name in ["lent", "lent.example.com"] {
        lead(&fixture, name, "", 1);
    }

    let announced = store.prune(Duration::ZERO).dry_run(true).send().unwrap();
    assert_eq!(announced.len(), 6, "{announced:?}");
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), announced);
    let left = names(&fixture);
    assert_eq!(
        Vec::from_iter(left.split(' ').filter(|it| !it.ends_with(".floor"))).join(" "),
        "borrowed borrowed.example.com idle idle.keys lent lent.example.com own.history"
    );
    assert_eq!(lease(&fixture, "idle"), idle);
    assert!(store.statuses().unwrap().is_empty());
}

#[test]
fn a_role_excludes_the_program_that_leads_the_lease_of_its_name_whatever_that_is() {
    let fixture = Namespace::new();
    let store = fixture.open();
    for name in [DOTTED, &"long".repeat(20), "job.queue"] {
        let role = Role::named(name).unwrap();
        lead(&fixture, name, "controller", 600);
        assert!(
            matches!(store.claim(&role).acquire(), Err(Error::Held(_))),
            "{name}"
        );
        let second = store.claim(&role).slots(2).acquire().unwrap();
        assert_eq!(second.slot(), 1);
        drop(second);
        assert_eq!(
            store.status(&role).unwrap().holder.unwrap().owner,
            "controller"
        );

        lead(&fixture, name, "controller", 1);
        let claim = store.claim(&role).owner("ada");
        let mut held = claim.wait_for(Duration::from_secs(60)).acquire().unwrap();
        let spec = || lease(&fixture, name)["spec"].clone();
        let first = spec();
        assert!(
            first["holderIdentity"]
                .as_str()
                .unwrap()
                .starts_with("ada_")
        );
        fixture.control(&["label", "lease", name, "team=ops"]);
        await_held(&mut held);
        assert_ne!(spec()["renewTime"], first["renewTime"]);
        held.release().unwrap();
        assert_eq!(spec()["holderIdentity"], "");

        let mut held = store.claim(&role).acquire().unwrap();
        lead(&fixture, name, "controller", 600);
        await_lost(&mut held);
        let statuses = store.statuses().unwrap();
        let status = statuses.into_iter().find(|it| it.role == role).unwrap();
        assert_eq!(status.holder.unwrap().owner, "controller");
    }
}

#[test]
fn a_holder_that_has_only_the_hashed_lease_still_counts() {
    let fixture = Namespace::new();
    let store = fixture.open();
    let held = store.claim(&dotted()).timing(endless()).acquire().unwrap();
    // The last release makes no other.
    fixture.control(&["delete", "lease", DOTTED]);
    assert!(matches!(
        store.claim(&dotted()).acquire(),
        Err(Error::Held(_))
    ));
    lead(&fixture, DOTTED, "controller", 1);
    let rival = store.claim(&dotted()).wait_for(Duration::from_secs(3));
    assert!(matches!(rival.acquire(), Err(Error::Held(_))));

    lead(&fixture, DOTTED, "", 1);
    let epoch = held.epoch();
    held.release().unwrap();
    assert!(store.claim(&dotted()).acquire().unwrap().epoch() > epoch);
}

#[test]
fn a_role_with_a_dot_is_handed_over_on_request() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    let start = |name| {
        let run = format!("run {DOTTED} {LONG} --wait -- sh -c '. ./prelude; work {name}'");
        Run::spawn(&mut arena.tenure(&run))
    };
    let mut holder = start("A");
    arena.await_word("A");
    let _standby = start("B");
    arena.expect(0, &format!("stop {DOTTED}"));
    holder.assert_exit(143);
    arena.assert_clean_takeover();
}

#[test]
fn a_standby_takes_over_as_soon_as_another_program_releases() {
    let fixture = Namespace::new();
    let store = fixture.open();
    for name in ["job", DOTTED] {
        lead(&fixture, name, "controller", 600);
        let role = Role::named(name).unwrap();
        let claim = store.claim(&role).wait_for(Duration::from_secs(60));
        let standby = std::thread::spawn(|| claim.acquire().unwrap());
        eventually("it stands by", || {
            !store.status(&role).unwrap().standbys.is_empty()
        });
        lead(&fixture, name, "", 1);
        await_held(&mut standby.join().unwrap());
    }
}
