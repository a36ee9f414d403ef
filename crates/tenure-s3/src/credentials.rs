//! Finds the credentials, and renews those that expire.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, ECSCredentialProvider,
    IMDSv2CredentialProvider,
};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, FileRead, HttpSend, ProvideCredential, SigningCredential, StaticEnv};
use tenure::Error;
use ureq::http::{Request, Response};

use crate::deadline::Deadline;
use crate::transport::Transport;
use crate::variables::Variables;

/// Renewal begins this long before the end, so that an outage of the issuer stops nobody.
const RENEW_BEFORE: Duration = Duration::from_secs(5 * 60);
const BETWEEN_RENEWALS: Duration = Duration::from_secs(10);
/// Enough for a request to arrive.
const LEAST_VALIDITY: Duration = Duration::from_secs(15);
/// Away from EC2, nothing answers at the metadata address.
const FIRST_INSTANCE_LIMIT: Duration = Duration::from_secs(2);
const HOW_TO_SET: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Profiles are not read, \
    but `aws configure export-credentials --format env` prints a profile's variables";

/// Only the first that is set up is asked, so that a fault never changes who we are.
enum Source {
    Keys(Credential),
    WebIdentity,
    Container,
    Instance,
}

pub(crate) struct Credentials {
    source: Source,
    variables: Variables,
    region: String,
    transport: Transport,
    /// What was last issued, and when a renewal was last begun.
    issued: Mutex<Option<(Credential, Instant)>>,
}

impl Source {
    fn of(variables: &Variables) -> Result<Self, Error> {
        let pair = |one, other| match (variables.get(one), variables.get(other)) {
            (Some(_), None) => Err(Error::invalid(format!("{one} is set, so set {other} too"))),
            (one, other) => Ok(one.zip(other)),
        };
        let (id, secret) = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY");
        let container = [
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ];
        pair(secret, id)?;
        Ok(if let Some((id, secret)) = pair(id, secret)? {
            Self::Keys(Credential {
                access_key_id: id.into(),
                secret_access_key: secret.into(),
                session_token: variables.get("AWS_SESSION_TOKEN").map(Into::into),
                expires_in: None,
            })
        } else if pair("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN")?.is_some() {
            Self::WebIdentity
        } else if variables.first(&container).is_some() {
            Self::Container
        } else {
            // Whatever is not plainly "no" is taken for "yes", which is the harmless mistake.
            match variables.get("AWS_EC2_METADATA_DISABLED") {
                Some(word) if !word.eq_ignore_ascii_case("false") && word != "0" => {
                    let why = format!("there are no credentials for S3: {HOW_TO_SET}");
                    return Err(Error::denied(why));
                }
                _ => Self::Instance,
            }
        })
    }
}

impl Credentials {
    pub(crate) fn new(
        variables: &Variables,
        region: &str,
        transport: &Transport,
    ) -> Result<Self, Error> {
        Ok(Self {
            source: Source::of(variables)?,
            variables: variables.clone(),
            region: region.into(),
            transport: transport.clone(),
            issued: Mutex::default(),
        })
    }

    /// No lock is held during a request, so that no call waits for another's.
    pub(crate) fn current(&self, now: Timestamp, deadline: Deadline) -> Result<Credential, Error> {
        let lasts = |it: &Credential, time| it.is_valid_at(now.saturating_add(time));
        let old = match &mut *self.issued() {
            Some((old, tried)) if lasts(old, LEAST_VALIDITY) => {
                if lasts(old, RENEW_BEFORE) || tried.elapsed() < BETWEEN_RENEWALS {
                    return Ok(old.clone());
                }
                *tried = Instant::now();
                Some(old.clone())
            }
            _ => None,
        };
        // While the old ones will do, most of the time is kept for the request that needs them.
        let share = if old.is_some() { 3 } else { 1 };
        match self.fetch(deadline.left() / share) {
            Ok(new) => Ok(self.issued().insert((new, Instant::now())).0.clone()),
            Err(error) => old.ok_or(error),
        }
    }

    /// Has the next request ask for new ones, and says whether there may be any.
    pub(crate) fn discard(&self) -> bool {
        if let Some((old, _)) = &mut *self.issued() {
            *old = Credential::default();
        }
        !matches!(self.source, Source::Keys(_))
    }

    fn issued(&self) -> MutexGuard<'_, Option<(Credential, Instant)>> {
        self.issued.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fetch(&self, limit: Duration) -> Result<Credential, Error> {
        let (is_first, is_busy) = (self.issued().is_none(), Arc::<AtomicBool>::default());
        let (issuer, found) = match &self.source {
            Source::Keys(keys) => return Ok(keys.clone()),
            Source::WebIdentity => {
                let sts = AssumeRoleWithWebIdentityCredentialProvider::new();
                let sts = sts
                    .with_region(self.region.clone())
                    .with_regional_sts_endpoint();
                (
                    "the web identity in AWS_WEB_IDENTITY_TOKEN_FILE",
                    self.ask(sts, limit, &is_busy),
                )
            }
            Source::Container => (
                "the container's role",
                self.ask(ECSCredentialProvider::new(), limit, &is_busy),
            ),
            Source::Instance if is_first => {
                let limit = limit.min(FIRST_INSTANCE_LIMIT);
                match self.ask(IMDSv2CredentialProvider::new(), limit, &is_busy) {
                    Err(why) if !is_busy.load(Relaxed) => {
                        return Err(Error::denied(format!(
                            "there are no credentials for S3, and no instance role ({why}): {HOW_TO_SET}"
                        )));
                    }
                    found => ("the instance's role", found),
                }
            }
            Source::Instance => (
                "the instance's role",
                self.ask(IMDSv2CredentialProvider::new(), limit, &is_busy),
            ),
        };
        found.map_err(|why| {
            let cause = std::error::Error::source(&why).map(|it| format!(": {it}"));
            let said = format!(
                "{issuer} gave no credentials ({why}{})",
                cause.unwrap_or_default()
            );
            match why.is_retryable() || is_busy.load(Relaxed) {
                true => Error::unverified(said),
                false => Error::denied(said),
            }
        })
    }

    fn ask(
        &self,
        provider: impl ProvideCredential<Credential = Credential>,
        limit: Duration,
        is_busy: &Arc<AtomicBool>,
    ) -> reqsign_core::Result<Credential> {
        let io = BlockingIo {
            transport: self.transport.clone(),
            deadline: Deadline::after(limit),
            is_busy: is_busy.clone(),
        };
        let context = Context::new().with_file_read(io.clone()).with_http_send(io);
        let context = context.with_env(StaticEnv {
            home_dir: None,
            envs: self.variables.without_profiles(),
        });
        let found = pollster::block_on(provider.provide_credential(&context))?;
        found.ok_or_else(|| reqsign_core::Error::config_invalid("it is not set up"))
    }
}

/// Its futures are ready when they are first polled, so they need no runtime.
#[derive(Clone, Debug)]
struct BlockingIo {
    transport: Transport,
    deadline: Deadline,
    /// Set when the issuer throttles or fails, which reqsign does not always count as passing.
    is_busy: Arc<AtomicBool>,
}

impl HttpSend for BlockingIo {
    async fn http_send(&self, request: Request<Bytes>) -> reqsign_core::Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, &body[..]);
        let response = self.transport.exchange(request, self.deadline);
        if let Ok(429 | 500..) = response.as_ref().map(|it| it.status().as_u16()) {
            self.is_busy.store(true, Relaxed);
        }
        let away = |why: ureq::Error| reqsign_core::Error::unexpected(why.to_string());
        Ok(response
            .map_err(|why| away(why).set_retryable(true))?
            .map(Bytes::from))
    }
}

impl FileRead for BlockingIo {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        let unreadable = |why| reqsign_core::Error::config_invalid(format!("{path}: {why}"));
        std::fs::read(path).map_err(unreadable)
    }
}
