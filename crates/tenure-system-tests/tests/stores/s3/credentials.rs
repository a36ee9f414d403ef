//! Each source of credentials but a profile. Every issuer is a stand-in on loopback.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use tenure_system_tests::certificates::Certificates;
use tenure_system_tests::http_server::{HttpServer, Reply};
use tenure_system_tests::minio::Minio;
use tenure_testkit::{Arena, eventually};

use super::{Prefix, SERVER, set};
use crate::fixture::Fixture;

pub const ROLE: &str = "arn:aws:iam::123456789012:role/app";
pub const FAR_OFF: &str = "2999-01-01T00:00:00Z";

/// What a container's agent answers.
pub fn issue([id, secret, token]: &[String; 3], until: Option<&str>) -> Reply {
    let body = serde_json::json!({
        "AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": until.unwrap_or(FAR_OFF),
    });
    Reply::new(200, &body.to_string())
}

/// What STS answers to an `action`.
pub fn issue_as_sts(action: &str, [id, secret, token]: &[String; 3]) -> Reply {
    let credentials = format!(
        "<AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
         <SessionToken>{token}</SessionToken><Expiration>{FAR_OFF}</Expiration>"
    );
    let within = |inner, name| format!("<{name}>{inner}</{name}>");
    let names = [
        "Credentials".into(),
        format!("{action}Result"),
        format!("{action}Response"),
    ];
    Reply::new(200, &names.into_iter().fold(credentials, within))
}

/// Gives the arena a stand-in for an instance's metadata service, with or without a role.
pub fn on_instance(arena: &mut Arena, has_role: bool) -> HttpServer {
    let [id, secret, token] = SERVER.temporary_credentials();
    let role = serde_json::json!({
        "Code": "Success", "AccessKeyId": id, "SecretAccessKey": secret, "Token": token, "Expiration": FAR_OFF,
    });
    let service = HttpServer::start(move |request| match request.target.rsplit('/').next() {
        Some("token") => Reply::new(200, "the-instances-token"),
        Some("") if has_role => Reply::new(200, "app"),
        Some("app") => Reply::new(200, &role.to_string()),
        _ => Reply::new(404, ""),
    });
    use_metadata_service(arena, &service);
    service
}

/// The one place that switches the service on, and only together with its stand-in's address.
fn use_metadata_service(arena: &mut Arena, stand_in: &HttpServer) {
    let url = format!("http://{}", stand_in.address());
    set(
        arena,
        &[
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url),
            ("AWS_EC2_METADATA_DISABLED", "false"),
        ],
    );
}

pub fn arena_without_keys(issuer: &HttpServer, variable: &'static str) -> Arena {
    let (mut arena, url) = (
        Prefix::new().arena(),
        format!("http://{}", issuer.address()),
    );
    set(
        &mut arena,
        &[
            ("AWS_ACCESS_KEY_ID", ""),
            ("AWS_SECRET_ACCESS_KEY", ""),
            (variable, &url),
        ],
    );
    arena
}

#[test]
fn a_session_token_is_sent_and_shown_nowhere() {
    let (fixture, [id, secret, token]) = (Prefix::new(), SERVER.temporary_credentials());
    let mut arena = fixture.arena();
    set(
        &mut arena,
        &[
            ("AWS_ACCESS_KEY_ID", &id),
            ("AWS_SECRET_ACCESS_KEY", &format!(" {secret}\r")),
        ],
    );
    let mut shown = arena.expect(74, "run job -- true").stderr;
    assert!(shown.contains("AWS_SESSION_TOKEN"), "{shown}");
    set(&mut arena, &[("AWS_SESSION_TOKEN", &token)]);
    let ran = arena.expect(
        0,
        r#"run job -v -- sh -c '"$TENURE" check && echo $TENURE_STORE'"#,
    );
    shown += &(ran.stdout + &ran.stderr + &SERVER.request("GET", &fixture.target("job"), None));
    shown += &format!("{:?}", fixture.open());
    for hidden in [&id, &secret, &token, &SERVER.keys.1] {
        assert!(!shown.contains(hidden), "{shown}");
    }
}

#[test]
fn without_credentials_a_disabled_metadata_service_is_not_asked() {
    let stand_in = HttpServer::start(|_| Reply::new(404, ""));
    let arena = arena_without_keys(&stand_in, "AWS_EC2_METADATA_SERVICE_ENDPOINT");
    let said = arena.expect(74, "run job --wait -- true").stderr;
    assert!(
        said.contains("set AWS_ACCESS_KEY_ID") && said.contains("AWS_PROFILE"),
        "{said}"
    );
    assert_eq!(stand_in.take_requests(), [""; 0]);
}

#[test]
fn an_instances_role_is_used_and_its_faults_are_told_apart() {
    let (failing, mut arena) = (
        HttpServer::start(|_| Reply::new(500, "")),
        Prefix::new().arena(),
    );
    set(
        &mut arena,
        &[("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")],
    );
    let _service = on_instance(&mut arena, true);
    arena.expect(0, "run job -- true");
    let _service = on_instance(&mut arena, false);
    let said = arena.expect(74, "run job --wait -- true").stderr;
    assert!(said.contains("no instance role"), "{said}");
    use_metadata_service(&mut arena, &failing);
    arena.expect(69, "run job -- true");
}

#[test]
fn a_fault_of_the_issuer_never_leads_to_another_identity() {
    const THROTTLED: &str = "<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>";
    for (status, body, code) in [(400, THROTTLED, 69), (403, "", 74), (200, "<html>", 74)] {
        let sts = HttpServer::start(move |_| Reply::new(status, body));
        let mut arena = arena_without_keys(&sts, "AWS_ENDPOINT_URL_STS");
        let instance = on_instance(&mut arena, true);
        fs::write(arena.path("token"), "the-pods-token").unwrap();
        set(
            &mut arena,
            &[
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
                ("AWS_ROLE_ARN", ROLE),
            ],
        );
        let said = arena.expect(code, "run job -- true").stderr;
        assert!(said.contains("AWS_WEB_IDENTITY_TOKEN_FILE"), "{said}");
        assert_eq!(instance.take_requests(), [""; 0]);
    }
}

#[test]
fn a_web_identity_is_exchanged_once() {
    let credentials = SERVER.temporary_credentials();
    let sts = HttpServer::start(move |request| {
        let asked = request.target + str::from_utf8(&request.body).unwrap();
        if !asked.contains("WebIdentityToken=the-pods-token") {
            return Reply::new(
                400,
                "<ErrorResponse><Error><Code>InvalidIdentityToken</Code><Message>no</Message></Error></ErrorResponse>",
            );
        }
        issue_as_sts("AssumeRoleWithWebIdentity", &credentials)
    });
    let mut arena = arena_without_keys(&sts, "AWS_ENDPOINT_URL_STS");
    set(
        &mut arena,
        &[
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
            ("AWS_ROLE_ARN", ROLE),
        ],
    );
    assert!(
        arena
            .expect(74, "run job -- true")
            .stderr
            .contains("No such file")
    );
    fs::write(arena.path("token"), "another-token").unwrap();
    let said = arena.expect(74, "run job -- true").stderr;
    assert!(
        said.contains("InvalidIdentityToken") && !said.contains("another-token"),
        "{said}"
    );
    fs::write(arena.path("token"), "the-pods-token\n").unwrap();
    sts.take_requests();
    arena.expect(0, "run job -- true");
    assert_eq!(sts.take_requests().len(), 1);
}

/// The first answer throttles. The second is about to expire, and its renewal meets an outage.
#[test]
fn a_containers_role_is_renewed_early_and_outlasts_its_issuer() {
    let (credentials, asked) = (SERVER.temporary_credentials(), AtomicU32::new(0));
    let mut date = std::process::Command::new("date");
    let soon = tenure_testkit::expect(0, date.args(["-u", "-d", "+4 minutes", "+%FT%TZ"])).stdout;
    let agent = HttpServer::start(move |request| {
        match (
            request.header("authorization"),
            asked.fetch_add(1, Ordering::SeqCst),
        ) {
            (Some("the-tasks-token"), 1) => issue(&credentials, Some(soon.trim())),
            (_, 0) => Reply::new(429, ""),
            _ => Reply::new(503, ""),
        }
    });
    let mut arena = arena_without_keys(&agent, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    set(
        &mut arena,
        &[("AWS_CONTAINER_AUTHORIZATION_TOKEN", "the-tasks-token")],
    );
    let mut holder = arena.holder(tenure_testkit::LONG, "work A");
    let mut requests = 0;
    eventually("it has tried to renew them", || {
        requests += agent.take_requests().len();
        requests >= 3
    });
    set(
        &mut arena,
        &[
            ("AWS_ACCESS_KEY_ID", &SERVER.keys.0),
            ("AWS_SECRET_ACCESS_KEY", &SERVER.keys.1),
        ],
    );
    arena.expect(0, "stop job");
    holder.assert_exit(143);
    assert!(!holder.stderr().contains("suspended"));
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let certificates = Certificates::new("/CN=app");
    let (minio, mut arena) = (Minio::start(Some(&certificates)), Prefix::new().arena());
    set(&mut arena, &[("AWS_ENDPOINT_URL", &minio.url())]);
    let said = arena.expect(74, "run job --wait -- true").stderr;
    assert!(said.contains("AWS_CA_BUNDLE"), "{said}");
    let (file, folder) = (certificates.path("ca.pem"), certificates.path(""));
    for named in [
        ("AWS_CA_BUNDLE", &file),
        ("SSL_CERT_FILE", &file),
        ("SSL_CERT_DIR", &folder),
    ] {
        tenure_testkit::expect(0, arena.tenure("run job -- true").env(named.0, named.1));
    }
}
