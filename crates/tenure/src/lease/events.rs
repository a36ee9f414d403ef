//! Tells a holder what has become of its tenure.

use std::sync::Arc;
use std::time::Duration;

use event_listener::Listener;

use super::state::LeaseState;
use crate::error::Error;

/// A change in a [`PulsedLease`](crate::PulsedLease)'s tenure.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// A pulse was not held, or the deadline has passed without one. Pause the work.
    Unverified(Error),
    /// A pulse was held again. Go on.
    Verified,
    /// `tenure stop`, or the claim's [`Stop`](crate::Stop), asks for the end. Finish up and release.
    AskedToStop,
    /// The tenure is over. Stop for good. This is the last event.
    Lost(Error),
}

/// The [`Event`]s of one tenure, which end when it is released or lost. As an iterator it blocks.
///
/// It compares the tenure with what it last told, so a doubt that came and went meanwhile does not show.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let lease = Store::directory(&directory)?.claim(&Role::new("api")?).acquire()?.keep_pulsing()?;
/// let mut events = lease.events();
/// lease.release()?;
/// # pollster::block_on(async {
/// while let Some(event) = events.next_async().await {
///     println!("{event:?}");
/// }
/// # });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Events {
    state: Arc<LeaseState>,
    told: Told,
}

/// What one listener knows of a tenure.
#[derive(Debug, Default)]
pub(super) struct Told {
    unverified: bool,
    to_stop: bool,
    end: bool,
}

impl Told {
    /// `None` while there is no news, and `Some(None)` at the end.
    pub(super) fn news(&mut self, state: &LeaseState) -> Option<Option<Event>> {
        if let Err(lost) = state.not_ended() {
            let is_news = !std::mem::replace(&mut self.end, true) && !state.was_released();
            return Some(is_news.then_some(Event::Lost(lost)));
        }
        let doubt = state.present_doubt();
        if std::mem::replace(&mut self.unverified, doubt.is_some()) != doubt.is_some() {
            return Some(Some(doubt.map_or(Event::Verified, Event::Unverified)));
        }
        let is_news = state.is_asked_to_stop() && !std::mem::replace(&mut self.to_stop, true);
        is_news.then_some(Some(Event::AskedToStop))
    }
}

impl Events {
    pub(super) fn of(state: Arc<LeaseState>) -> Self {
        Self {
            state,
            told: Told::default(),
        }
    }

    /// The next event. It works with any async runtime, and loses nothing if it is cancelled.
    pub async fn next_async(&mut self) -> Option<Event> {
        loop {
            let listener = self.state.listen();
            match self.told.news(&self.state) {
                Some(event) => return event,
                None => listener.await,
            }
        }
    }

    /// The next event, if one comes within `limit`. After the last there is none, at once.
    pub fn next_within(&mut self, limit: Duration) -> Option<Event> {
        let deadline = std::time::Instant::now().checked_add(limit);
        loop {
            let listener = self.state.listen();
            match (self.told.news(&self.state), deadline) {
                (Some(event), _) => return event,
                (None, Some(deadline)) => listener.wait_deadline(deadline)?,
                (None, None) => listener.wait(),
            }
        }
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.next_within(Duration::MAX)
    }
}
