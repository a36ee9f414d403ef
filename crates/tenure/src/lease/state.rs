//! What a holder knows of its own tenure, shared between its lease and its fences.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use event_listener::{Event, EventListener};

use super::events::{self, Told};
use super::policy::Work;
use crate::error::Error;
use crate::record::role::Role;
use crate::sys::wakeup::{Wakeup, locked};

#[derive(Debug)]
pub(crate) struct LeaseState {
    role: Role,
    knowledge: Mutex<Knowledge>,
    changed: Event,
    observer: Mutex<Option<Observer>>,
}

struct Observer(Told, Box<dyn FnMut(Option<events::Event>) + Send>);

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Debug, Default)]
struct Knowledge {
    /// When the holder must have stopped acting, on the clock that runs during suspend.
    deadline: Duration,
    /// Why the last pulse was not held.
    doubt: Option<String>,
    /// Why the tenure is over. Once set, it stays.
    end: Option<String>,
    was_released: bool,
    asked_to_stop: bool,
    /// The deadline was seen to pass, and no pulse has been held since.
    is_overdue: bool,
    /// Without it, the holder itself decides what a passed deadline means.
    work: Option<Work>,
    wakeups: Vec<Wakeup>,
}

impl LeaseState {
    pub(crate) fn new(role: Role, deadline: Duration) -> Self {
        Self {
            role,
            knowledge: Mutex::new(Knowledge {
                deadline,
                ..Knowledge::default()
            }),
            changed: Event::new(),
            observer: Mutex::default(),
        }
    }

    pub(crate) fn role(&self) -> &Role {
        &self.role
    }

    pub(crate) fn deadline(&self) -> Duration {
        let knowledge = locked(&self.knowledge);
        match knowledge.end {
            None => knowledge.deadline,
            Some(_) => Duration::ZERO,
        }
    }

    pub(crate) fn verified_until(&self, deadline: Duration) {
        let mut knowledge = locked(&self.knowledge);
        let was_unverified = knowledge.doubt.is_some() || knowledge.is_overdue;
        (knowledge.deadline, knowledge.doubt, knowledge.is_overdue) = (deadline, None, false);
        drop(knowledge);
        if was_unverified {
            self.tell_of_change();
        }
    }

    /// How long until the deadline. If that has passed, those who wait are told.
    pub(crate) fn note_time(&self, now: Duration) -> Option<Duration> {
        let mut knowledge = locked(&self.knowledge);
        knowledge.is_overdue = now >= knowledge.deadline;
        let left = (!knowledge.is_overdue).then(|| knowledge.deadline - now);
        drop(knowledge);
        if left.is_none() {
            self.tell_listeners();
        }
        left
    }

    pub(crate) fn is_overdue(&self) -> bool {
        locked(&self.knowledge).is_overdue
    }

    pub(crate) fn work(&self) -> Option<Work> {
        locked(&self.knowledge).work
    }

    pub(crate) fn set_work(&self, work: Work) {
        let mut knowledge = locked(&self.knowledge);
        knowledge.work = Some(work);
        if knowledge.is_overdue {
            drop(knowledge);
            self.tell_of_change();
        }
    }

    pub(crate) fn doubt(&self, why: &Error) {
        locked(&self.knowledge).doubt = Some(match why {
            Error::Unverified { why } => why.clone(),
            other => other.to_string(),
        });
        self.tell_listeners();
    }

    /// Why the tenure is unverified, as far as the pulses and the deadline timer have found.
    pub(crate) fn present_doubt(&self) -> Option<Error> {
        let knowledge = locked(&self.knowledge);
        let doubt = knowledge.doubt.as_ref().map(Error::unverified);
        doubt.or_else(|| knowledge.is_overdue.then(|| self.overdue()))
    }

    pub(crate) fn release(&self) {
        let mut knowledge = locked(&self.knowledge);
        knowledge.was_released |= knowledge.end.is_none();
        knowledge
            .end
            .get_or_insert_with(|| "it was released".into());
        drop(knowledge);
        self.tell_listeners();
    }

    pub(crate) fn was_released(&self) -> bool {
        locked(&self.knowledge).was_released
    }

    pub(crate) fn listen(&self) -> EventListener {
        self.changed.listen()
    }

    pub(crate) fn end(&self, why: &str) {
        locked(&self.knowledge)
            .end
            .get_or_insert_with(|| why.into());
        self.tell_of_change();
    }

    pub(crate) fn ask_to_stop(&self) {
        if !std::mem::replace(&mut locked(&self.knowledge).asked_to_stop, true) {
            self.tell_of_change();
        }
    }

    pub(crate) fn is_asked_to_stop(&self) -> bool {
        locked(&self.knowledge).asked_to_stop
    }

    /// Why the holder may not act, or else `Ok` for a request to stop. `None` while it should go on.
    pub(crate) fn stopping(&self) -> Option<Result<(), Error>> {
        let is_overdue = locked(&self.knowledge).is_overdue;
        match self.not_ended() {
            Ok(()) if is_overdue => Some(Err(self.overdue())),
            Ok(()) if !self.is_asked_to_stop() => None,
            going_on => Some(going_on),
        }
    }

    /// Passes a result on, remembering a loss.
    pub(crate) fn note<T>(&self, result: Result<T, Error>) -> Result<T, Error> {
        if let Err(Error::Lost { why, .. }) = &result {
            self.end(why);
        }
        result
    }

    pub(crate) fn not_ended(&self) -> Result<(), Error> {
        match &locked(&self.knowledge).end {
            None => Ok(()),
            Some(why) => Err(Error::lost(&self.role, why)),
        }
    }

    /// Whether the holder may act at `now`.
    pub(crate) fn permits(&self, now: Duration) -> Result<(), Error> {
        self.not_ended()?;
        let knowledge = locked(&self.knowledge);
        match &knowledge.doubt {
            Some(why) => Err(Error::unverified(why)),
            None if now >= knowledge.deadline => Err(self.overdue()),
            None => Ok(()),
        }
    }

    pub(crate) fn overdue(&self) -> Error {
        let role = &self.role;
        Error::unverified(format!(
            "the holder of role '{role}' has not pulsed in time, and may not act until it has"
        ))
    }

    /// Calls `observer` with each event from now on, and with `None` at the end. It must not block.
    pub(crate) fn observe(&self, observer: impl FnMut(Option<events::Event>) + Send + 'static) {
        *locked(&self.observer) = Some(Observer(Told::default(), Box::new(observer)));
        self.tell_listeners();
    }

    fn tell_listeners(&self) {
        self.changed.notify(usize::MAX);
        let mut observer = locked(&self.observer);
        while let Some(Observer(told, tell)) = &mut *observer
            && let Some(news) = told.news(self)
        {
            let is_last = news.is_none();
            tell(news);
            observer.take_if(|_| is_last);
        }
    }

    fn tell_of_change(&self) {
        self.tell_listeners();
        locked(&self.knowledge)
            .wakeups
            .iter()
            .for_each(Wakeup::wake);
    }

    /// Triggers the wakeup when the tenure is lost, verified again or asked to end.
    pub(crate) fn wake_on_change(&self, wakeup: &Wakeup) {
        locked(&self.knowledge).wakeups.push(wakeup.clone());
    }

    /// Completes once `look` finds something.
    pub(crate) async fn when<T>(self: Arc<Self>, look: fn(&Self) -> Option<T>) -> T {
        loop {
            let listener = self.changed.listen();
            if let Some(found) = look(&self) {
                return found;
            }
            listener.await;
        }
    }
}
