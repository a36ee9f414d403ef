//! Profiles in `~/.aws`. Every issuer is a stand-in on loopback, and MinIO checks what it gives.

use std::fs;

use serde_json::json;
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_testkit::{Arena, LONG, eventually};

use super::credentials::{FAR_OFF, ROLE, issue, issue_as_sts, on_instance};
use super::{Prefix, SERVER, set};
use crate::fixture::Fixture;

/// The arena is its home, and `work` its profile.
fn arena_with(store: &Prefix, config: &str) -> Arena {
    let mut arena = store.arena();
    fs::create_dir_all(arena.path(".aws/sso/cache")).unwrap();
    fs::write(arena.path(".aws/config"), config).unwrap();
    let unset = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
    ];
    set(&mut arena, &unset.map(|name| (name, "")));
    set(&mut arena, &[("AWS_PROFILE", "work")]);
    arena.variables.push(("HOME", arena.path("").into()));
    arena
}

fn keys() -> String {
    let (id, secret) = &SERVER.keys;
    format!("aws_access_key_id = {id}\naws_secret_access_key = {secret}\n")
}

fn url_of(server: &HttpServer) -> String {
    format!("http://{}", server.address())
}

/// Makes the script `issue`, which does something and then prints the server's keys.
fn write_issuer(arena: &Arena, before: &str, until: &str) {
    let (id, secret) = &SERVER.keys;
    let output =
        json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": secret, "Expiration": until});
    arena.script("issue", &format!("{before}\necho '{output}'"));
}

#[test]
fn a_profile_gives_the_keys_and_the_server_unless_an_instance_has_a_role() {
    let (far, proxy) = Prefix::new().behind(super::proxies::pass);
    let mut arena = arena_with(
        &far,
        &format!("[profile work]\nendpoint_url = {}\n", url_of(&proxy)),
    );
    let credentials = [&b"# caf\xe9\n[work]\n"[..], keys().as_bytes()].concat();
    fs::write(arena.path(".aws/credentials"), credentials).unwrap();
    // Were the profile's server not taken, the request for AWS would end at this stand-in.
    let nowhere = HttpServer::start(|_| Reply::new(403, ""));
    set(
        &mut arena,
        &[("AWS_ENDPOINT_URL", ""), ("NO_PROXY", ""), ("no_proxy", "")],
    );
    set(&mut arena, &[("ALL_PROXY", &url_of(&nowhere))]);
    arena.expect(0, "run job -- true");
    let _service = on_instance(&mut arena, false);
    arena.expect(0, "run job -- true");

    let _service = on_instance(&mut arena, true);
    proxy.take_requests();
    let said = arena.expect(2, "run job --wait -- true").stderr;
    assert!(
        said.contains("the instance's role may be meant for AWS"),
        "{said}"
    );
    assert_eq!(
        [proxy.take_requests(), nowhere.take_requests()].concat(),
        [""; 0]
    );
}

#[test]
fn a_profile_that_fails_is_not_replaced_by_the_instances_role() {
    let circle = format!("role_arn = {ROLE}\nsource_profile = work");
    for (config, advice) in [
        ("credential_process = false", "false, failed"),
        ("credential_process = ./missing", "cannot be started"),
        ("credential_process = echo hunter2", "cannot be understood"),
        ("aws_access_key_id = hunter2", "incomplete"),
        (&circle, "in a circle"),
        (
            &format!("{circle}\nmfa_serial = 1"),
            "export-credentials --profile work",
        ),
    ] {
        let mut arena = arena_with(&Prefix::new(), &format!("[profile work]\n{config}\n"));
        let instance = on_instance(&mut arena, true);
        let said = arena.expect(74, "run job --wait -- true").stderr;
        assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
        assert_eq!(instance.take_requests(), [""; 0]);
    }
}

#[test]
fn a_role_is_assumed_from_each_kind_of_source() {
    let credentials = SERVER.temporary_credentials();
    let agents = credentials.clone();
    let agent = HttpServer::start(move |_| issue(&agents, None));
    let sts = HttpServer::start(move |request| {
        let asked = format!(
            "{}{}",
            request.target,
            String::from_utf8_lossy(&request.body)
        );
        match request.header("authorization") {
            Some(_) if asked.contains("ExternalId=outside") => {
                issue_as_sts("AssumeRole", &credentials)
            }
            None if asked.contains("the-pods-token") => {
                issue_as_sts("AssumeRoleWithWebIdentity", &credentials)
            }
            _ => Reply::new(403, ""),
        }
    });
    for (source, requests) in [
        (
            format!("source_profile = base\n[profile base]\n{}", keys()),
            1,
        ),
        (format!("source_profile = work\n{}", keys()), 1),
        (
            "source_profile = base\n[profile base]\ncredential_process = ./issue".into(),
            1,
        ),
        (
            format!(
                "source_profile = base\n[profile base]\nrole_arn = {ROLE}\nweb_identity_token_file = token"
            ),
            2,
        ),
        ("credential_source = EcsContainer".into(), 1),
        ("credential_source = Ec2InstanceMetadata".into(), 1),
    ] {
        let config =
            format!("[profile work]\nrole_arn = {ROLE}\nexternal_id = outside\n{source}\n");
        let mut arena = arena_with(&Prefix::new(), &config);
        let _instance = on_instance(&mut arena, true);
        set(
            &mut arena,
            &[
                ("AWS_ENDPOINT_URL_STS", &url_of(&sts)),
                ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url_of(&agent)),
            ],
        );
        fs::write(arena.path("token"), "the-pods-token").unwrap();
        write_issuer(&arena, "", FAR_OFF);
        arena.expect(0, "run job -- true");
        assert_eq!(sts.take_requests().len(), requests, "{source}");
    }
}

#[test]
fn single_sign_on_uses_the_token_of_the_aws_cli() {
    let [id, secret, token] = SERVER.temporary_credentials();
    let issued = json!({"roleCredentials": {
        "accessKeyId": id, "secretAccessKey": secret, "sessionToken": token, "expiration": 32e12 as u64,
    }});
    let portal = HttpServer::start(
        move |request| match request.header("x-amz-sso_bearer_token") {
            Some("signed-in") => Reply::new(200, &issued.to_string()),
            _ => Reply::new(401, ""),
        },
    );
    let config = "[profile work]\nsso_session = abc\nsso_account_id = 1\nsso_role_name = app\n\
        [sso-session abc]\nsso_region = us-east-1\nsso_start_url = https://start.tenure.test\n";
    let mut arena = arena_with(&Prefix::new(), config);
    set(&mut arena, &[("AWS_ENDPOINT_URL_SSO", &url_of(&portal))]);
    let said = arena.expect(74, "run job -- true").stderr;
    assert!(said.contains("aws sso login"), "{said}");
    // The name is the SHA-1 of the session's. Without a refresh token, no other service is asked.
    let cache = arena.path(".aws/sso/cache/a9993e364706816aba3e25717850c26c9cd0d89d.json");
    fs::write(
        cache,
        json!({"accessToken": "signed-in", "expiresAt": FAR_OFF}).to_string(),
    )
    .unwrap();
    arena.expect(0, "run job -- true");
}

#[test]
fn a_slow_credential_process_runs_on_between_calls() {
    let arena = arena_with(
        &Prefix::new(),
        "[profile work]\ncredential_process = ./issue\n",
    );
    write_issuer(&arena, "say asked; await signed-in", FAR_OFF);
    let standby = arena.start(&format!("{LONG} --wait"), "work A");
    standby.await_stderr("has not finished yet");
    arena.touch("signed-in");
    arena.await_word("A");
    assert_eq!(arena.count("asked"), 1);
}

/// What it gives has always expired, so each request runs it.
#[test]
fn a_holder_outlasts_a_credential_process_that_fails_for_a_while() {
    let store = Prefix::new();
    let arena = arena_with(&store, "[profile work]\ncredential_process = ./issue\n");
    let before = "if [ -e broken ]; then say failed; exit 1; fi; say issued";
    write_issuer(&arena, before, "2001-01-01T00:00:00Z");
    let mut holder = arena.holder(LONG, "work A");
    arena.touch("broken");
    eventually("it has failed", || arena.count("failed") >= 3);
    fs::remove_file(arena.path("broken")).unwrap();
    let issued = arena.count("issued");
    eventually("it works again", || arena.count("issued") >= issued + 5);
    store.arena().expect(0, "stop job");
    holder.assert_exit(143);
}
