//! A private authority, and certificates from it for a server on loopback and for its client.

use std::path::PathBuf;

use tempfile::TempDir;
use tenure_testkit::expect;

use crate::need_program;
use crate::server::{loopback, without_settings};

/// A name in the server's certificate, beside its address. Only a test's own hosts file resolves it.
pub const SERVER_NAME: &str = "server.tenure.test";

/// A directory with `NAME.pem` and `NAME.key` for `ca`, `server` and `client`.
pub struct Certificates {
    directory: TempDir,
    client_subject: &'static str,
}

impl Certificates {
    /// Makes them all. The client's subject is as `/CN=app`.
    pub fn new(client_subject: &'static str) -> Self {
        need_program("openssl");
        let certificates = Self {
            directory: TempDir::new().unwrap(),
            client_subject,
        };
        certificates.replace_all();
        certificates
    }

    /// One of the files.
    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    /// A server's flag that names one of the files.
    pub fn flag(&self, name: &str, file: &str) -> String {
        format!("--{name}={}", self.path(file).display())
    }

    /// Replaces the authority and both certificates, so that none of the old files works with the new.
    pub fn replace_all(&self) {
        self.make("ca", "", "-subj /CN=ca");
        self.issue("server", "");
        self.issue("client", "");
    }

    /// Replaces `server` or `client` with a certificate that ran out last year.
    pub fn expire(&self, name: &str) {
        need_program("faketime");
        self.issue(name, "faketime -f -1y");
    }

    /// Replaces `client` with a certificate of X.509 version 1, as `openssl x509 -req` has long made.
    pub fn downgrade_client(&self) {
        self.run(&format!(
            "openssl req -new -key client.key -subj {} | openssl x509 -req -CA ca.pem -CAkey ca.key \
             -days 2 -out client.pem && openssl x509 -in client.pem -text | grep -q 'Version: 1'",
            self.client_subject
        ));
    }

    /// Makes `NAME.pem` for the server, which calls itself an authority and is its own unless `options`
    /// name another. `before` may shift the clock.
    pub fn self_sign(&self, name: &str, before: &str, options: &str) {
        let options = format!(
            "-subj /O=server -addext subjectAltName=IP:{} {options}",
            loopback()
        );
        self.make(name, before, &options);
    }

    /// Replaces `server` or `client`, with further options for `openssl req`.
    pub fn reissue(&self, name: &str, options: &str) {
        self.issue_with(name, "", options);
    }

    fn issue(&self, name: &str, before: &str) {
        self.issue_with(name, before, "");
    }

    fn issue_with(&self, name: &str, before: &str, options: &str) {
        let subject = match name {
            "server" => "/O=server",
            _ => self.client_subject,
        };
        let options = format!(
            "-subj {subject} -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
             -addext subjectAltName=IP:{},DNS:{SERVER_NAME} {options}",
            loopback()
        );
        self.make(name, before, &options);
    }

    fn make(&self, name: &str, before: &str, options: &str) {
        let script = format!(
            "{before} openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -keyout new.key -out new.pem {options} && mv new.key {name}.key && mv new.pem {name}.pem"
        );
        self.run(&script);
    }

    fn run(&self, script: &str) {
        let mut shell = without_settings("sh");
        expect(0, shell.args(["-c", script]).current_dir(&self.directory));
    }
}
