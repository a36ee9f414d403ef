//! A real MinIO on loopback, with one bucket. Dropping it ends it.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use tenure_testkit::expect;

use crate::certificates::Certificates;
use crate::need_program;
use crate::server::{Server, free_address, without_settings};

/// The name of the bucket.
pub const BUCKET: &str = "locks";
/// Under this name, `BUCKET.DOMAIN` stands for a bucket. Only a test's own hosts file resolves it.
pub const DOMAIN: &str = "s3.tenure.test";
/// Its name, and 32 bytes in base64.
const KMS_KEY: &str = "test-key:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

/// A server.
pub struct Minio {
    /// Where it listens.
    pub address: SocketAddr,
    /// Its process.
    pub server: Server,
    /// Its root user's access key and secret key.
    pub keys: (String, String),
    scheme: &'static str,
}

impl Minio {
    /// A server that is ready for requests. With certificates, it speaks TLS.
    pub fn start(certificates: Option<&Certificates>) -> Self {
        need_program("minio");
        need_program("curl");
        let (address, keys) = (free_address(), ("tester".into(), "not-a-secret".into()));
        let server = Server::start(|directory| {
            fs::create_dir_all(directory.join("data").join(BUCKET)).unwrap();
            write_keys(directory, &keys);
            if let Some(certificates) = certificates {
                fs::copy(
                    certificates.path("server.pem"),
                    directory.join("public.crt"),
                )
                .unwrap();
                fs::copy(
                    certificates.path("server.key"),
                    directory.join("private.key"),
                )
                .unwrap();
            }
            let mut minio = without_settings("minio");
            minio
                .env("HOME", directory)
                .env("MINIO_ROOT_USER_FILE", directory.join("user"))
                .env("MINIO_ROOT_PASSWORD_FILE", directory.join("password"))
                .env("MINIO_DOMAIN", DOMAIN)
                .env("MINIO_KMS_SECRET_KEY", KMS_KEY)
                .envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")])
                .args(["server", &format!("--address={address}"), "--certs-dir"])
                .args([directory, &directory.join("data")]);
            minio
        });
        let scheme = certificates.map_or("http", |_| "https");
        let minio = Self {
            address,
            server,
            keys,
            scheme,
        };
        minio.await_ready();
        minio
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Crashes it, and starts it again with the keys that it has now.
    pub fn restart(&mut self) {
        write_keys(self.server.directory(), &self.keys);
        self.server.restart();
        self.await_ready();
    }

    /// Sends a request about the bucket, such as `/KEY` or `?QUERY`, and gives the reply's body.
    #[track_caller]
    pub fn request(&self, method: &str, target: &str, body: Option<&str>) -> String {
        let mut curl = self.on_bucket(target);
        curl.args(["--request", method]);
        curl.args(body.iter().flat_map(|it| ["--data-binary", it]));
        expect(0, &mut curl).stdout
    }

    /// Replaces the bucket's lifecycle rules with these, in XML.
    pub fn set_lifecycle(&self, rules: &str) {
        need_program("openssl");
        let body = format!("<LifecycleConfiguration>{rules}</LifecycleConfiguration>");
        let mut md5 = without_settings("sh");
        md5.args([
            "-c",
            r#"printf %s "$0" | openssl md5 -binary | openssl base64"#,
            &body,
        ]);
        let checksum = format!("content-md5: {}", expect(0, &mut md5).stdout.trim());
        let mut curl = self.on_bucket("?lifecycle=");
        expect(
            0,
            curl.args([
                "--request",
                "PUT",
                "--header",
                &checksum,
                "--data-binary",
                &body,
            ]),
        );
    }

    /// The keys that begin with `prefix`, each with the time of its last change.
    pub fn objects(&self, prefix: &str) -> Vec<(String, String)> {
        let query = format!("?list-type=2&prefix={}", prefix.replace('/', "%2F"));
        let listing = self.request("GET", &query, None);
        let object = |it| (element(it, "Key"), element(it, "LastModified"));
        listing.split("<Contents>").skip(1).map(object).collect()
    }

    /// An access key, a secret key and a session token, from MinIO's own token service.
    pub fn temporary_credentials(&self) -> [String; 3] {
        let mut curl = self.curl("sts", "/");
        curl.args(["--data", "Action=AssumeRole&Version=2011-06-15"]);
        let reply = expect(0, &mut curl).stdout;
        ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|it| element(&reply, it))
    }

    fn on_bucket(&self, target: &str) -> Command {
        let mut curl = self.curl("s3", &format!("/{BUCKET}{target}"));
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl
    }

    fn curl(&self, service: &str, target: &str) -> Command {
        let mut curl = without_settings("curl");
        curl.args([
            "--disable",
            "--silent",
            "--show-error",
            "--fail-with-body",
            "--insecure",
        ])
        .args(["--aws-sigv4", &format!("aws:amz:us-east-1:{service}")])
        .args(["--user", &format!("{}:{}", self.keys.0, self.keys.1)])
        .arg(self.url() + target);
        curl
    }

    fn await_ready(&self) {
        let lists = || {
            self.on_bucket("?list-type=2")
                .output()
                .unwrap()
                .status
                .success()
        };
        self.server.await_ready(lists);
    }
}

fn write_keys(directory: &Path, (user, password): &(String, String)) {
    fs::write(directory.join("user"), user).unwrap();
    fs::write(directory.join("password"), password).unwrap();
}

fn element(xml: &str, name: &str) -> String {
    let (_, rest) = xml.split_once(&format!("<{name}>")).unwrap();
    rest.split('<').next().unwrap().into()
}
