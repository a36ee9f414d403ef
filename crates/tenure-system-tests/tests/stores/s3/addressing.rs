//! Endpoints with the bucket in their host name, and servers that want it there.

use std::fs;

use tenure_system_tests::minio::{BUCKET, DOMAIN};
use tenure_testkit::{Arena, Ran};

use super::proxies::{pass, s3_error};
use super::{Prefix, SERVER, set};
use crate::fixture::{Fixture, job};
use crate::names::isolate_names;

/// It begins with the bucket's name, but takes the bucket in the path.
const LOOKALIKE: &str = "locks.tenure.test";

/// An arena that reaches the store's server by this name, with the script `resolving`.
pub fn arena_by_name(store: &Prefix, host: &str) -> Arena {
    let (mut arena, address) = (store.arena(), store.endpoint);
    isolate_names(&arena);
    let names = format!("{} {DOMAIN} {BUCKET}.{DOMAIN} {LOOKALIKE}\n", address.ip());
    fs::write(arena.path("hosts"), names).unwrap();
    let url = format!("http://{host}:{}", address.port());
    set(&mut arena, &[("AWS_ENDPOINT_URL", &url)]);
    arena
}

#[track_caller]
fn run(arena: &Arena, code: i32, options: &str) -> Ran {
    arena.expect_of(
        code,
        &format!(r#"./resolving "$TENURE" run job {options} -- true"#),
    )
}

#[test]
fn every_name_of_a_server_leads_to_one_store() {
    let near = Prefix::new();
    let (hosted_only, _proxy) =
        near.behind(
            |request| match request.header("host").unwrap().starts_with(BUCKET) {
                true => pass(request),
                false => s3_error(403, "SecondLevelDomainForbidden"),
            },
        );
    let hosted = format!("{BUCKET}.{DOMAIN}");
    for (store, host) in [
        (&near, &*hosted),
        (&near, DOMAIN),
        (&near, LOOKALIKE),
        (&hosted_only, DOMAIN),
    ] {
        let arena = arena_by_name(store, host);
        run(&arena, 0, "");
        let _lease = near.open().claim(&job()).acquire().unwrap();
        run(&arena, 75, "");
    }
    assert_eq!(near.open().history(&job()).unwrap().len(), 8);
    assert_eq!(SERVER.objects(&format!("{BUCKET}/{}/", near.prefix)), []);
}

#[test]
fn roles_at_the_mistaken_address_are_refused_with_the_name_that_reaches_them() {
    let mut meant = Prefix::new();
    meant.prefix += " with a space";
    let mistaken = Prefix {
        prefix: format!("{BUCKET}/{}", meant.prefix),
        ..meant.clone()
    };
    let _lease = mistaken.open().claim(&job()).acquire().unwrap();
    let arena = arena_by_name(&meant, &format!("{BUCKET}.{DOMAIN}"));
    let said = run(&arena, 2, "--wait").stderr;
    run(&arena, 75, said[said.find("--store").unwrap()..].trim());
}

#[test]
fn the_endpoint_of_another_bucket_is_refused() {
    let arena = arena_by_name(&Prefix::new(), &format!("{BUCKET}.{DOMAIN}"));
    let said = run(&arena, 2, "--store s3://other/app").stderr;
    assert!(said.contains("--store s3://locks/other/app"), "{said}");
    assert_eq!(SERVER.objects("other/"), []);
}

#[test]
fn a_refusal_is_explained_for_the_likeliest_style() {
    let arena = arena_by_name(&Prefix::new(), DOMAIN);
    let said = run(&arena, 74, "--store s3://no-such-bucket/a --wait").stderr;
    assert!(said.contains("has no bucket no-such-bucket"), "{said}");
}
