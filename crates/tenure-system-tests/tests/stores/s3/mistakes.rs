//! What people get wrong. Even a standby says so at once.

use tenure_system_tests::http_server::Reply;

use super::proxies::s3_error;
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
        ("AWS_CA_BUNDLE", "prelude", 2, "no PEM certificate"),
    ] {
        let mut arena = Prefix::new().arena();
        set(&mut arena, &[(variable, value)]);
        let said = arena.expect(code, "run job --wait -- true").stderr;
        assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
    }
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
