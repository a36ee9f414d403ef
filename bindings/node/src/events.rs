//! Passes a tenure's events on to JavaScript.

use std::time::{Duration, Instant};

use serde_json::json;
use tenure::{Error, Event, Events};

use crate::holding::Holding;
use crate::reply::{Listener, describe, send};

const LONGEST_GRACE: Duration = Duration::from_millis(250);
/// A timer stands still while the machine sleeps, so it is never set for longer.
const LONGEST_REST: Duration = Duration::from_millis(500);

/// Blocks until the tenure is over.
///
/// A holder that is cut off from its store never hears that it was replaced, and an `AbortSignal`
/// cannot be taken back. So a deadline that passes is told as a loss.
pub fn forward(mut events: Events, holding: &Holding, listener: &Listener) {
    // Time for one pulse after a freeze. It is half of what lies between the deadline and the TTL.
    let grace = (holding.remaining().unwrap_or_default() / 18).min(LONGEST_GRACE);
    let tell = |event, why: Option<&Error>| {
        send(
            listener,
            json!({"event": event, "error": why.map(describe)}),
        );
    };
    let mut next = events.next();
    while let Some(event) = next {
        match &event {
            Event::Unverified(why) => tell("unverified", Some(why)),
            Event::Verified => tell("verified", None),
            Event::AskedToStop => tell("stop", None),
            Event::Lost(why) => return tell("lost", Some(why)),
            _ => {}
        }
        next = next_before_deadline(&mut events, holding, grace);
    }
}

fn next_before_deadline(events: &mut Events, holding: &Holding, grace: Duration) -> Option<Event> {
    let mut overdue_since = None;
    loop {
        let remaining = holding.remaining()?;
        let rest = if remaining.is_zero() {
            grace.checked_sub(overdue_since.get_or_insert_with(Instant::now).elapsed())
        } else {
            overdue_since = None;
            Some(remaining.min(LONGEST_REST))
        };
        let Some(rest) = rest else {
            let why = "the store did not confirm it before its deadline";
            return Some(Event::Lost(Error::lost(holding.fence()?.role(), why)));
        };
        if let Some(event) = events.next_within(rest) {
            return Some(event);
        }
    }
}
