//! What people get wrong. Even a standby says so at once.

use tenure_system_tests::http_server::Reply;

use super::proxies::{pass, s3_error};
use super::{Prefix, SERVER, set};
use crate::fixture::Fixture;

#[test]
fn a_wrong_setting_is_named() {
    let (bare, secure) = (
        SERVER.address.to_string(),
        format!("https://{}", SERVER.address),
    );
    let with_bucket = format!("{}/locks", SERVER.url());
    for (variable, value, code, advice) in [
        (
            "TENURE_STORE",
            "s3://no-such-bucket/a",
            74,
            "has no bucket no-such-bucket",
        ),
        (
            "TENURE_STORE",
            "s3://tester:hunter2@locks/a",
            2,
            "AWS_SECRET_ACCESS_KEY",
        ),
        (
            "AWS_SECRET_ACCESS_KEY",
            "hunter2",
            74,
            "check AWS_SECRET_ACCESS_KEY",
        ),
        (
            "AWS_SECRET_ACCESS_KEY",
            "",
            2,
            "set AWS_SECRET_ACCESS_KEY too",
        ),
        (
            "AWS_ACCESS_KEY_ID",
            "hunter2",
            74,
            "check AWS_ACCESS_KEY_ID",
        ),
        ("AWS_SESSION_TOKEN", "hunter2", 74, "AWS_SESSION_TOKEN"),
        ("AWS_SESSION_TOKEN", "hunter2\nmore", 74, "stray characters"),
        ("AWS_REGION", "EU (Ireland)", 2, "such as eu-west-1"),
        ("AWS_ENDPOINT_URL", &bare, 2, "must be a URL"),
        ("AWS_ENDPOINT_URL", &secure, 74, "http:// against https://"),
        ("AWS_ENDPOINT_URL", &with_bucket, 2, "leave the bucket out"),
        ("AWS_CA_BUNDLE", "missing.pem", 74, "AWS_CA_BUNDLE"),
        ("AWS_SERVER_SIDE_ENCRYPTION", "yes", 2, "AES256, aws:kms"),
        ("AWS_CA_BUNDLE", "prelude", 2, "no PEM certificate"),
    ] {
        let mut arena = Prefix::new().arena();
        set(&mut arena, &[(variable, value)]);
        let said = arena.expect(code, "run job --wait -- true").stderr;
        assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_refusal_has_the_servers_explanation_but_no_credentials() {
    let (far, _server) = Prefix::new().behind(|request| {
        let token = request.header("x-amz-security-token").unwrap();
        let message = format!(
            "Denied by\n the policy \u{9b}31m for {token}. {}",
            "More. ".repeat(999)
        );
        let error = format!("<Error><Code>AccessDenied</Code><Message>{message}</Message></Error>");
        Reply::new(403, &error)
    });
    let mut arena = far.arena();
    set(&mut arena, &[("AWS_SESSION_TOKEN", "hunter2")]);
    let said = arena.expect(74, "run job -- true").stderr;
    assert!(
        said.contains("AccessDenied: Denied by the policy"),
        "{said}"
    );
    assert!(
        said.len() < 1000 && !said.contains("hunter2") && !said.contains('\u{9b}'),
        "{said}"
    );
}

#[test]
fn a_region_that_no_variable_names_is_learned() {
    let (far, _proxy) = Prefix::new().behind(|request| {
        match request
            .header("authorization")
            .unwrap()
            .contains("/eu-west-1/")
        {
            true => pass(request),
            false => s3_error(301, "PermanentRedirect").with("x-amz-bucket-region", "eu-west-1"),
        }
    });
    let mut arena = far.arena();
    set(&mut arena, &[("AWS_REGION", "")]);
    arena.expect(0, "run job -- true");
}

#[test]
fn a_wrong_server_never_makes_a_role_look_free() {
    const MOVED: &str =
        "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>";
    type Answer = fn() -> Reply;
    let answers: [(Answer, &str); 5] = [
        (
            || Reply::new(404, "<html>Not found</html>"),
            "does not answer as S3",
        ),
        (
            || Reply::new(200, "<html>Welcome</html>"),
            "does not answer as S3",
        ),
        (
            || Reply(b"SSH-2.0-OpenSSH\r\n".into()),
            "does not answer as S3",
        ),
        (|| s3_error(403, "AccessDenied"), "s3:ListBucket"),
        (|| Reply::new(400, MOVED), "set AWS_REGION=eu-west-1"),
    ];
    for (answer, advice) in answers {
        let (far, _server) = Prefix::new().behind(move |_| answer());
        for words in ["run job --wait -- true", "status job", "status"] {
            let said = far.arena().expect(74, words).stderr;
            assert!(said.contains(advice), "{said}");
        }
    }
}
