//! Heeds `Retry-After`, also across calls.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{io, thread};

use tenure::internals::locked;

use ureq::http::header::{DATE, RETRY_AFTER};
use ureq::http::{HeaderMap, Method, Uri};

use crate::age::time;
use crate::deadline::Deadline;

/// So that one such answer does not cost a holder with the default TTL its role.
const LONGEST: Duration = Duration::from_secs(30);

/// Until when each request must not be sent. Servers limit each key, so others may still go.
#[derive(Debug, Default)]
pub(super) struct Pauses(Mutex<HashMap<(Method, Uri), Instant>>);

impl Pauses {
    pub(super) fn note(&self, (method, uri): (&Method, &Uri), reply: &HeaderMap) {
        let Some(pause) = asked_for(reply) else {
            return;
        };
        let (mut pauses, now) = (locked(&self.0), Instant::now());
        pauses.retain(|_, until| *until > now);
        pauses.insert((method.clone(), uri.clone()), now + pause);
    }

    pub(super) fn wait_for(
        &self,
        (method, uri): (&Method, &Uri),
        deadline: Deadline,
    ) -> io::Result<()> {
        let until = locked(&self.0).get(&(method.clone(), uri.clone())).copied();
        match until.and_then(|it| it.checked_duration_since(Instant::now())) {
            Some(rest) if rest >= deadline.left() => {
                return Err(io::Error::other(
                    "it has asked for a pause, with Retry-After",
                ));
            }
            Some(rest) => thread::sleep(rest),
            None => {}
        }
        Ok(())
    }
}

fn asked_for(reply: &HeaderMap) -> Option<Duration> {
    let pause = match reply.get(RETRY_AFTER)?.to_str().ok()?.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => {
            let now = time(reply, DATE).unwrap_or_else(jiff::Timestamp::now);
            time(reply, RETRY_AFTER)?
                .duration_since(now)
                .try_into()
                .ok()?
        }
    };
    Some(pause.min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_seconds_or_a_date_by_the_servers_clock() {
        for (asked, seconds) in [
            ("2", Some(2)),
            ("86400", Some(30)),
            ("Sat, 01 Jan 2000 12:00:07 GMT", Some(7)),
            ("Sat, 01 Jan 2000 11:00:00 GMT", None),
            ("-1", None),
            ("soon", None),
        ] {
            let reply = [
                (DATE, "Sat, 01 Jan 2000 12:00:00 GMT"),
                (RETRY_AFTER, asked),
            ];
            let reply = HeaderMap::from_iter(reply.map(|(name, it)| (name, it.parse().unwrap())));
            assert_eq!(
                asked_for(&reply),
                seconds.map(Duration::from_secs),
                "{asked}"
            );
        }
    }
}
