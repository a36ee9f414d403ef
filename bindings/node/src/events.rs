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
/// cannot be taken back. So a deadline that passes ends the tenure too.
pub fn forward(mut events: Events, holding: &Holding, listener: &Listener) {
    // Time for one pulse after a freeze. It is half of what lies between the deadline and the TTL.
    let grace = (holding.remaining().unwrap_or_default() / 18).min(LONGEST_GRACE);
    let tell = |event, why: Option<&Error>| {
        send(
            listener,
            json!({"event": event, "error": why.map(describe)}),
        );
    };
    let mut next = Ok(events.next());
    loop {
        let event = match next {
            Ok(Some(event)) => event,
            Ok(None) => return,
            Err(why) => return tell("overdue", Some(&why)),
        };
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

/// `None` after a release. It fails if the deadline comes first.
fn next_before_deadline(
    events: &mut Events,
    holding: &Holding,
    grace: Duration,
) -> Result<Option<Event>, Error> {
    let mut overdue_since = None;
    while let Some((remaining, fence)) = holding.remaining().zip(holding.fence()) {
        let rest = if remaining.is_zero() {
            grace.checked_sub(overdue_since.get_or_insert_with(Instant::now).elapsed())
        } else {
            overdue_since = None;
            Some(remaining.min(LONGEST_REST))
        };
        let Some(rest) = rest else {
            let why = "the store did not confirm it before its deadline";
            return Err(Error::lost(fence.role(), why));
        };
        if let Some(event) = events.next_within(rest) {
            return Ok(Some(event));
        }
    }
    Ok(None)
}
