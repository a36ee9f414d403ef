//! Finds the credentials, and renews those that expire.

mod chain;
mod io;
mod process;
mod profile;
mod source;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqsign_aws_v4::Credential;
use reqsign_core::SigningCredential;
use reqsign_core::time::Timestamp;
use tenure::Error;
use tenure::internals::locked;

use self::chain::Chain;
use self::io::Io;
use self::process::Process;
pub(crate) use self::profile::Profile;
pub(crate) use self::source::Source;
use self::source::{HOW_TO_SET, may_ask_instance};
use crate::deadline::Deadline;
use crate::http::Transport;
use crate::variables::Variables;

/// Renewal begins this long before the end, so that an outage of the issuer stops nobody.
const RENEW_BEFORE: Duration = Duration::from_secs(5 * 60);
const BETWEEN_RENEWALS: Duration = Duration::from_secs(10);
/// Enough for a request to arrive.
const LEAST_VALIDITY: Duration = Duration::from_secs(15);
/// Away from EC2, nothing answers at the metadata address.
const FIRST_INSTANCE_LIMIT: Duration = Duration::from_secs(2);

pub(crate) struct Credentials {
    source: Source,
    chain: Chain,
    transport: Arc<Transport>,
    process: Arc<Process>,
    /// Whether it is yet to be seen that the instance has no role.
    refuses_instance: AtomicBool,
    /// What was last issued, and when a renewal was last begun.
    issued: Mutex<Option<(Credential, Instant)>>,
}

impl Credentials {
    pub(crate) fn new(
        source: Source,
        variables: &Variables,
        region: &str,
        transport: &Arc<Transport>,
    ) -> Self {
        Self {
            source,
            chain: Chain::new(variables, region),
            transport: transport.clone(),
            process: Arc::default(),
            refuses_instance: AtomicBool::new(false),
            issued: Mutex::default(),
        }
    }

    /// Gives no credentials on an instance with a role, where a contender without the profile reaches AWS.
    pub(crate) fn refuse_an_instance_role(&mut self) {
        self.refuses_instance = may_ask_instance(&self.chain.variables).into();
    }

    /// No lock is held during a request, so that no call waits for another's.
    pub(crate) fn current(&self, now: Timestamp, deadline: Deadline) -> Result<Credential, Error> {
        let lasts = |it: &Credential, time| it.is_valid_at(now.saturating_add(time));
        let old = match &mut *locked(&self.issued) {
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
        match self.fetch(Deadline::after(deadline.left() / share)) {
            Ok(new) => Ok(locked(&self.issued).insert((new, Instant::now())).0.clone()),
            Err(error) => old.ok_or(error),
        }
    }

    /// Has the next request ask for new ones, and says whether there may be any.
    pub(crate) fn discard(&self) -> bool {
        if let Some((old, _)) = &mut *locked(&self.issued) {
            *old = Credential::default();
        }
        self.source != Source::Keys
    }

    fn fetch(&self, deadline: Deadline) -> Result<Credential, Error> {
        if self.refuses_instance.load(Relaxed) {
            match self.find_instance(deadline) {
                Ok(_) => return Err(Source::Instance.beside_an_endpoint()),
                Err(Error::Denied { .. }) => self.refuses_instance.store(false, Relaxed),
                Err(outage) => return Err(outage),
            }
        }
        let has_worked = locked(&self.issued).is_some();
        if self.source == Source::Instance && !has_worked {
            return self.find_instance(deadline);
        }
        let io = Io::new(&self.transport, &self.process, deadline);
        let said = |why| format!("{} gave no credentials ({why})", self.source);
        self.chain
            .ask(self.source, &io)
            .map_err(|error| match error {
                Error::Unverified { why, .. } => Error::unverified(said(why)),
                // A file that is being replaced, or a program that fails once, does not say that it will pass.
                other if has_worked && !io.has_answer() => {
                    Error::unverified(said(other.to_string()))
                }
                other => Error::denied(said(other.to_string())),
            })
    }

    /// Silence at the usual address means that this is no instance.
    fn find_instance(&self, deadline: Deadline) -> Result<Credential, Error> {
        let is_named = self
            .chain
            .variables
            .get("AWS_EC2_METADATA_SERVICE_ENDPOINT")
            .is_some();
        let limit = Deadline::after(deadline.left().min(FIRST_INSTANCE_LIMIT));
        let io = Io::new(&self.transport, &self.process, limit);
        self.chain.ask(Source::Instance, &io).map_err(|error| match error {
            Error::Unverified { why, .. } if is_named || io.has_answer() => {
                Error::unverified(format!("{} gave no credentials ({why})", Source::Instance))
            }
            Error::Unverified { why, .. } | Error::Denied { why, .. } => Error::denied(format!(
                "there are no credentials for S3, and no instance role ({why}): {HOW_TO_SET}"
            )),
            other => other,
        })
    }
}
