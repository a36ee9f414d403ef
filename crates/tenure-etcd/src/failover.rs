//! Gets an answer from whichever endpoint gives one first.
//!
//! A silent endpoint cannot be told from a slow one. So a request is never given up early: when its
//! answer is late the next endpoint is asked as well. Each request must therefore be safe to repeat.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};

use std::time::{Duration, Instant};

use serde_json::Value;
use tenure::internals::{Span, locked, spawn};

use crate::client::Client;
use crate::failure::Failure;

/// Another endpoint is a better hope than a new connection to the same one, and is tried sooner.
const NEXT_ENDPOINT_AFTER: Duration = Duration::from_secs(1);

/// How long a call waits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    /// Until it asks again, while it goes on waiting.
    pub(crate) again_after: Duration,
    /// Until it gives up.
    pub(crate) limit: Duration,
}

impl Patience {
    /// Where no TTL sets the pace.
    pub(crate) const USUAL: Self = Self {
        again_after: Duration::from_millis(2500),
        limit: Duration::from_secs(5),
    };

    /// For a holder, which must get past a silent endpoint well within its TTL.
    pub(crate) fn within(ttl: Duration) -> Self {
        let again_after = (ttl / 4).clamp(Duration::from_millis(250), Duration::from_secs(3));
        Self {
            again_after,
            limit: again_after * 3,
        }
    }

    /// When to ask again. A cluster that is known to be slow is not burdened with repeats.
    fn spacing(self, endpoints: usize, last_took: Duration) -> Duration {
        let spacing = match u32::try_from(endpoints) {
            Ok(1) | Err(_) => self.again_after,
            Ok(many) => (self.limit / many.max(3)).min(NEXT_ENDPOINT_AFTER),
        };
        spacing.max((last_took * 3 / 2).min(self.limit * 9 / 10))
    }
}

#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) client: Arc<Client>,
    /// The endpoint to ask first: the one that answered last.
    favourite: AtomicUsize,
    last_took: Mutex<Duration>,
}

impl Cluster {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client: Arc::new(client),
            favourite: AtomicUsize::new(0),
            last_took: Mutex::default(),
        }
    }

    pub(crate) fn favourite(&self) -> usize {
        self.favourite.load(Relaxed)
    }

    /// It calls `meanwhile` once the first request is on its way.
    pub(crate) fn call(
        &self,
        method: &'static str,
        request: &Value,
        patience: Patience,
        meanwhile: impl FnOnce(),
    ) -> Result<Value, Failure> {
        let mut meanwhile = Some(meanwhile);
        let endpoints = &self.client.address.endpoints;
        let (began, first, count) = (Instant::now(), self.favourite(), endpoints.len());
        let spacing = patience.spacing(count, *locked(&self.last_took));
        let (sender, answers) = mpsc::channel();
        let mut failures = Vec::from_iter(endpoints.iter().map(|_| None));
        let (mut sent, mut awaited, mut next_at) = (0, 0, Duration::ZERO);
        while began.elapsed() < patience.limit {
            if began.elapsed() >= next_at {
                if sent == count {
                    self.client.connections.discard();
                }
                let (index, sender) = ((first + sent) % count, sender.clone());
                let (client, request) = (self.client.clone(), request.clone());
                in_background(move || {
                    let asked = Instant::now();
                    let answer = client.ask(index, method, &request, patience.limit);
                    let _ = sender.send((index, answer, asked.elapsed()));
                });
                (sent, awaited, next_at) = (sent + 1, awaited + 1, began.elapsed() + spacing);
            }
            meanwhile.take().into_iter().for_each(|it| it());
            match answers.recv_timeout(next_at.min(patience.limit).saturating_sub(began.elapsed()))
            {
                Err(_) => continue,
                // One member that is set up wrongly must not hide the others.
                Ok((index, Err(failure @ (Failure::Away(_) | Failure::Final(_))), _)) => {
                    (failures[index], awaited) = (Some(failure), awaited - 1);
                }
                Ok((index, answer, took)) => {
                    self.favourite.store(index, Relaxed);
                    *locked(&self.last_took) = took;
                    return answer;
                }
            }
            if sent < count {
                next_at = Duration::ZERO;
            } else if awaited == 0 {
                break;
            }
        }
        self.client.connections.discard();
        *locked(&self.last_took) = Duration::ZERO;
        let mut silences = Vec::new();
        for (endpoint, failure) in endpoints.iter().zip(failures) {
            silences.push(match failure {
                Some(Failure::Away(why)) => why,
                Some(refusal) => return Err(refusal),
                None => format!("{endpoint}: nothing within {}", Span(patience.limit)),
            });
        }
        Err(Failure::Away(silences.join("; ")))
    }
}

/// A holder that has run out of threads must still pulse, so the work is then done at once.
pub(crate) fn in_background(work: impl FnOnce() + Clone + Send + 'static) {
    if spawn("tenure-request", work.clone()).is_err() {
        work();
    }
}
