//! Keeps a credential from the kubeconfig's plugin at hand.
//!
//! A plugin may take longer than a pulse can wait. So it runs in the background, and its last
//! credential is used, whatever its date, until there is a new one or the server refuses it.

mod run;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use jiff::Timestamp;
use kube::config::ExecConfig;
use serde_json::json;
use tenure::Error;
use tenure::internals::locked;

pub(crate) use run::Credential;

/// The least time between two runs.
const PAUSE: Duration = Duration::from_millis(500);
/// How long before it expires a credential is renewed, unless that is over half its life.
const MARGIN: Duration = Duration::from_secs(60);

pub(crate) struct Plugin {
    config: ExecConfig,
    state: Mutex<State>,
    has_run: Condvar,
}

#[derive(Default)]
struct State {
    credential: Option<Arc<Credential>>,
    renew_at: Option<Timestamp>,
    is_running: bool,
    last_ended: Option<Instant>,
    failure: String,
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.config.command.as_deref().unwrap_or_default();
        write!(f, "the kubeconfig's credential plugin {name}")
    }
}

impl Plugin {
    pub(crate) fn new(config: ExecConfig) -> Arc<Self> {
        Arc::new(Self {
            config,
            state: Mutex::default(),
            has_run: Condvar::new(),
        })
    }

    pub(crate) fn is_configured_as(&self, config: &ExecConfig) -> bool {
        json!(self.config) == json!(config)
    }

    /// The credential to use. The first is waited for as long as a run may take, a later one for `patience`.
    pub(crate) fn credential(
        self: &Arc<Self>,
        patience: Duration,
    ) -> Result<Arc<Credential>, Error> {
        let mut state = self.state();
        let is_due = state.renew_at.is_some_and(|it| it <= Timestamp::now());
        if !state.is_running && (is_due || state.credential.is_none()) {
            let (plugin, last_ended) = (self.clone(), state.last_ended);
            let started =
                tenure::internals::spawn("tenure-plugin", move || plugin.renew(last_ended));
            state.is_running = started.is_ok();
            if let (Err(why), None) = (started, &state.credential) {
                return Err(Error::unverified(format!("{self:?} has no thread: {why}")));
            }
        }
        let patience = state.last_ended.map_or(run::LONGEST_RUN, |_| patience);
        let is_awaited = |state: &mut State| state.is_running && state.credential.is_none();
        let waited = self.has_run.wait_timeout_while(state, patience, is_awaited);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state
            .credential
            .clone()
            .ok_or_else(|| match state.is_running {
                true => Error::unverified(format!("{self:?} does not answer")),
                false => Error::denied(format!(
                    "{self:?} {}: `kubectl get leases` shows what it has to say",
                    state.failure
                )),
            })
    }

    /// Forgets a credential that the server has refused.
    pub(crate) fn forget(&self, refused: &Arc<Credential>) {
        self.state().credential.take_if(|it| it == refused);
    }

    fn renew(&self, last_ended: Option<Instant>) {
        let pause = last_ended.map(|then| PAUSE.saturating_sub(then.elapsed()));
        thread::sleep(pause.unwrap_or_default());
        let outcome = run::run(&self.config);
        let mut state = self.state();
        match outcome {
            Ok(credential) => {
                state.renew_at = credential.expiration_timestamp.map(renewal_before);
                state.credential = Some(Arc::new(credential));
            }
            Err(why) => state.failure = why,
        }
        (state.is_running, state.last_ended) = (false, Some(Instant::now()));
        self.has_run.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

fn renewal_before(expiry: Timestamp) -> Timestamp {
    let life = Duration::try_from(expiry.duration_since(Timestamp::now()));
    let margin = MARGIN.min(life.unwrap_or_default() / 2);
    expiry.checked_sub(margin).unwrap_or(expiry)
}
