//! Buckets whose settings or policies demand something of each write.

use std::time::Duration;

use tenure_system_tests::minio::Minio;

use super::proxies::{pass, s3_error, strict};
use super::{Prefix, set};
use crate::fixture::{Fixture, job};

/// MinIO checks the checksum, and encrypts with the key.
#[test]
fn each_write_has_a_checksum_and_the_encryption_that_is_set() {
    for (kind, key, expected) in [
        ("aes256", "", "AES256"),
        ("aws:kms", "test-key", "aws:kms"),
        ("", "test-key", "aws:kms"),
    ] {
        let (far, _proxy) = Prefix::new().behind(move |request| {
            let sent = |name: &str| request.header(&format!("x-amz-server-side-encryption{name}"));
            let is_encrypted =
                (sent(""), sent("-aws-kms-key-id").unwrap_or("")) == (Some(expected), key);
            match &*request.method {
                "PUT" if request.header("content-md5").is_none() => s3_error(400, "InvalidRequest"),
                "PUT" if !is_encrypted => s3_error(403, "AccessDenied"),
                _ => pass(request),
            }
        });
        let mut arena = far.arena();
        let said = arena.expect(74, "run job -- true").stderr;
        assert!(said.contains("AWS_SERVER_SIDE_ENCRYPTION"), "{said}");
        set(
            &mut arena,
            &[
                ("AWS_SERVER_SIDE_ENCRYPTION", kind),
                ("AWS_SSE_KMS_KEY_ID", key),
            ],
        );
        for words in [
            "run job -- true",
            "run job -- true",
            "prune --older-than 0s",
            "run job -- true",
        ] {
            arena.expect(0, words);
        }
    }
}

#[test]
fn prune_works_where_only_conditional_changes_are_allowed() {
    let sound = strict(true);
    let (far, _proxy) = Prefix::new().behind(move |request| {
        match request
            .header("if-match")
            .or(request.header("if-none-match"))
        {
            None if request.method != "GET" => s3_error(403, "AccessDenied"),
            _ => sound(request),
        }
    });
    let store = far.open();
    drop(store.claim(&job()).acquire().unwrap());
    assert_eq!(store.prune(Duration::ZERO).send().unwrap(), [job()]);
    assert_eq!(far.keys_of(&job()), [""; 0]);
}

#[test]
fn a_rule_that_expires_current_objects_is_refused() {
    let minio = Minio::start(None);
    let arena = Prefix::new().at(minio.address).arena();
    let set_rule = |action: &str| {
        let filter = "<Filter><Prefix>test/</Prefix></Filter>";
        minio.set_lifecycle(&format!(
            "<Rule><ID>a</ID>{filter}<Status>Enabled</Status>{action}</Rule>"
        ));
    };
    set_rule(
        "<NoncurrentVersionExpiration><NoncurrentDays>1</NoncurrentDays></NoncurrentVersionExpiration>",
    );
    arena.expect(0, "run job -- true");
    set_rule("<Expiration><Days>30</Days></Expiration>");
    for role in ["job", "new"] {
        let said = arena
            .expect(2, &format!("run {role} --wait -- true"))
            .stderr;
        assert!(said.contains("lifecycle rule"), "{said}");
    }
    arena.expect(0, "status");
}
