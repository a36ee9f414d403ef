//! Decides what `hold` tells its caller, and when it ends. No I/O and no clock.

use std::time::Duration;

use serde_json::{Value, json};
use tenure::Error;

/// Something that happened.
pub enum Input {
    Verified,
    /// With how long it may yet take until the tenure is given up.
    Unverified(String, Duration),
    Lost(String),
    AskedToStop(&'static str),
    /// The caller says that its work has succeeded.
    Succeeded,
    /// What came of recording that.
    Recorded(Result<(), Error>),
    /// The caller has finished.
    Done,
    Released(Result<(), Error>),
}

#[derive(Debug, PartialEq)]
pub enum End {
    Release,
    Lost(String),
}

/// What the caller was last told to do, and until when that may last.
#[derive(Clone, Copy, PartialEq)]
enum Told {
    Work,
    Pause(Duration),
    Stop(Duration),
}

pub struct Conversation {
    /// Without one, only the caller lets go.
    grace: Option<Duration>,
    told: Told,
}

impl Conversation {
    pub fn new(grace: Option<Duration>) -> Self {
        Self {
            grace,
            told: Told::Work,
        }
    }

    pub fn was_asked_to_stop(&self) -> bool {
        matches!(self.told, Told::Stop(_))
    }

    /// How long to wait for an input.
    pub fn patience(&self, now: Duration) -> Duration {
        match self.told {
            Told::Work => Duration::MAX,
            Told::Pause(limit) | Told::Stop(limit) => limit.saturating_sub(now),
        }
    }

    pub fn respond(&mut self, now: Duration, input: Option<Input>) -> (Option<Value>, Option<End>) {
        let event = |name, why: &str| Some(json!({"event": name, "message": why}));
        let lose = |why: &str| (event("lost", why), Some(End::Lost(why.into())));
        let (told, event) = match (self.told, input) {
            (Told::Stop(_), Some(Input::Lost(why))) => return (None, Some(End::Lost(why))),
            (_, Some(Input::Lost(why))) => return lose(&why),
            (_, Some(Input::Done)) => return (None, Some(End::Release)),
            (told, Some(Input::Recorded(recorded))) => (told, Some(of_success(&recorded))),
            (Told::Stop(limit), _) => return (None, (now >= limit).then_some(End::Release)),
            (_, Some(Input::AskedToStop(why))) => (
                Told::Stop(self.grace.map_or(Duration::MAX, |it| now + it)),
                event("lost", why),
            ),
            (Told::Work, Some(Input::Unverified(why, left))) => {
                (Told::Pause(now + left), event("unverified", &why))
            }
            (Told::Pause(_), Some(Input::Verified)) => {
                (Told::Work, event("verified", "the role is still ours"))
            }
            (Told::Pause(limit), _) if now >= limit => {
                return lose("it could not be verified for a further TTL");
            }
            (told, _) => (told, None),
        };
        self.told = told;
        (event, None)
    }
}

/// The answer to a line `succeeded`.
pub fn of_success(recorded: &Result<(), Error>) -> Value {
    match recorded {
        Ok(()) => json!({"event": "succeeded", "message": "the success is recorded"}),
        Err(why) => json!({"event": "not-recorded", "message": why.to_string()}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn unverified() -> Option<Input> {
        Some(Input::Unverified(String::new(), seconds(10)))
    }

    /// The events and ends, for inputs at these seconds, with a grace of 5.
    fn told(script: impl IntoIterator<Item = (u64, Option<Input>)>) -> Vec<String> {
        let (mut conversation, mut told) = (Conversation::new(Some(seconds(5))), Vec::new());
        for (now, input) in script {
            let (event, end) = conversation.respond(seconds(now), input);
            told.extend(event.map(|it| format!("{now} {}", it["event"].as_str().unwrap())));
            told.extend(end.map(|end| match end {
                End::Release => format!("{now} release"),
                End::Lost(_) => format!("{now} exit"),
            }));
        }
        told
    }

    #[test]
    fn a_store_that_hangs_is_lost_a_ttl_after_the_deadline() {
        let script = [(9, unverified()), (18, None), (19, None)];
        assert_eq!(told(script), ["9 unverified", "19 lost", "19 exit"]);
    }

    #[test]
    fn contention_is_told_once_and_so_is_its_end() {
        let script = [
            (1, unverified()),
            (2, unverified()),
            (3, Some(Input::Verified)),
            (40, None),
        ];
        assert_eq!(told(script), ["1 unverified", "3 verified"]);
    }

    #[test]
    fn a_caller_that_is_asked_to_stop_keeps_its_role_for_the_grace() {
        let asked = || Some(Input::AskedToStop(""));
        let script = [(1, asked()), (5, asked()), (6, None)];
        assert_eq!(told(script), ["1 lost", "6 release"]);
    }

    #[test]
    fn without_a_grace_only_the_caller_lets_go() {
        let mut conversation = Conversation::new(None);
        conversation.respond(seconds(1), Some(Input::AskedToStop("")));
        assert_eq!(conversation.respond(seconds(u32::MAX.into()), None).1, None);
        let (_, end) = conversation.respond(seconds(u32::MAX.into()), Some(Input::Done));
        assert_eq!(end, Some(End::Release));
    }
}
