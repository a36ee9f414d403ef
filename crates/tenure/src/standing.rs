//! What a holder knows of its own tenure, shared between its lease and its fences.

use std::sync::Mutex;
use std::time::Duration;

use event_listener::{Event, EventListener};

use crate::bell::locked;
use crate::{Error, Role};

#[derive(Debug)]
pub(crate) struct Standing {
    role: Role,
    knowledge: Mutex<Knowledge>,
    ended: Event,
}

#[derive(Debug)]
struct Knowledge {
    /// When the holder must have stopped acting, on the clock that runs during suspend.
    deadline: Duration,
    /// Why the last pulse was not held.
    doubt: Option<String>,
    /// Why the tenure is over. Once set, it stays.
    end: Option<String>,
}

impl Standing {
    pub(crate) fn new(role: Role, deadline: Duration) -> Self {
        Self {
            role,
            knowledge: Mutex::new(Knowledge {
                deadline,
                doubt: None,
                end: None,
            }),
            ended: Event::new(),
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
        (knowledge.deadline, knowledge.doubt) = (deadline, None);
    }

    pub(crate) fn doubt(&self, why: &Error) {
        locked(&self.knowledge).doubt = Some(match why {
            Error::Unverified { why } => why.clone(),
            other => other.to_string(),
        });
    }

    pub(crate) fn end(&self, why: &str) {
        locked(&self.knowledge)
            .end
            .get_or_insert_with(|| why.into());
        self.ended.notify(usize::MAX);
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

    pub(crate) fn listen(&self) -> EventListener {
        self.ended.listen()
    }
}
