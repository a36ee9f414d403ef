//! The files, requests and commands that reqsign asks for.
//!
//! They block, so their futures are ready when they are first polled, and need neither a runtime nor a thread.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{CommandExecute, CommandOutput, Context, FileRead, HttpSend, Result};
use ring::{digest, hmac};
use tenure::Error;
use tenure::internals::locked;
use ureq::http::{Request, Response};

use super::process::Process;
use crate::deadline::Deadline;
use crate::http::Transport;
use crate::variables::Variables;
use crate::{failure, file};

/// What went wrong first. reqsign's chain drops that, and with it whether it will pass.
#[derive(Clone, Debug, Default)]
pub(super) struct Fault(Arc<Mutex<Option<Error>>>);

impl Fault {
    fn note(&self, error: Error) -> reqsign_core::Error {
        locked(&self.0).get_or_insert(error);
        reqsign_core::Error::unexpected("it failed")
    }

    pub(super) fn take(&self) -> Option<Error> {
        locked(&self.0).take()
    }
}

#[derive(Debug)]
pub(super) struct Files {
    /// The ends of the paths of the two shared files, which need not exist.
    optional: [String; 2],
    fault: Fault,
}

impl Files {
    pub(super) fn new(variables: &Variables, fault: &Fault) -> Self {
        let end = |name, usual| {
            variables
                .get(name)
                .unwrap_or(usual)
                .trim_start_matches('~')
                .into()
        };
        Self {
            optional: [
                end("AWS_CONFIG_FILE", "/.aws/config"),
                end("AWS_SHARED_CREDENTIALS_FILE", "/.aws/credentials"),
            ],
            fault: fault.clone(),
        }
    }
}

impl FileRead for Files {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
        let is_optional = self.optional.iter().any(|it| path.ends_with(it));
        match file::read_text(Path::new(path)) {
            Ok(text) => Ok(text.into()),
            Err(why)
                if is_optional
                    && [NotADirectory, NotFound, PermissionDenied].contains(&why.kind()) =>
            {
                Ok(Vec::new())
            }
            Err(why) => Err(self
                .fault
                .note(Error::denied(format!("cannot read {path}: {why}")))),
        }
    }
}

/// For one attempt to get credentials.
#[derive(Clone, Debug)]
pub(super) struct Io {
    transport: Arc<Transport>,
    process: Arc<Process>,
    deadline: Deadline,
    pub(super) fault: Fault,
    has_answer: Arc<AtomicBool>,
}

impl Io {
    pub(super) fn new(
        transport: &Arc<Transport>,
        process: &Arc<Process>,
        deadline: Deadline,
    ) -> Self {
        Self {
            transport: transport.clone(),
            process: process.clone(),
            deadline,
            fault: Fault::default(),
            has_answer: Arc::default(),
        }
    }

    /// Whether any server has answered at all.
    pub(super) fn has_answer(&self) -> bool {
        self.has_answer.load(Relaxed)
    }

    pub(super) fn context(&self, variables: &Variables) -> Context {
        Context::new()
            .with_env(variables.for_reqsign())
            .with_file_read(Files::new(variables, &self.fault))
            .with_http_send(self.clone())
            .with_command_execute(self.clone())
            .with_crypto(Ring)
    }
}

impl HttpSend for Io {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let issuer = head.uri.host().unwrap_or_default().to_owned();
        let reply = self
            .transport
            .exchange(Request::from_parts(head, &body[..]), self.deadline);
        let reply =
            reply.map_err(|why| self.fault.note(failure::of_reaching_issuer(&issuer, &why)))?;
        self.has_answer.store(true, Relaxed);
        if !reply.status().is_success() {
            self.fault.note(failure::of_issuer(&issuer, &reply));
        }
        Ok(reply.map(Bytes::from))
    }
}

impl CommandExecute for Io {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let output = self.process.output_of(program, arguments, self.deadline);
        Ok(CommandOutput {
            status: 0,
            stdout: output.map_err(|why| self.fault.note(why))?,
            stderr: Vec::new(),
        })
    }
}

/// The hashes of the library that TLS brings anyway.
#[derive(Debug)]
struct Ring;

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    let sized = hash.as_ref().try_into();
    sized.map_err(|_| reqsign_core::Error::unexpected("a hash has the wrong length"))
}

impl CryptoProvider for Ring {
    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    /// It names the file of a token from single sign-on.
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn hmac_sha1(&self, _: &[u8], _: &[u8]) -> Result<[u8; 20]> {
        Err(reqsign_core::Error::unexpected(
            "no issuer signs with SHA-1",
        ))
    }
}
