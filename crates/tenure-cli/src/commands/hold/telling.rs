//! Decides what `hold` tells its caller, and when it ends. No I/O and no clock.

use std::time::Duration;

use serde_json::{Value, json};
use tenure::Error;

/// Something that happened.
pub enum News {
    /// A pulse was held, and is good until then.
    Held(Duration),
    Contended(String),
    Lost(String),
    AskedToStop(&'static str),
    /// The caller has finished.
    Done,
    Released(Result<(), Error>),
}

#[derive(Debug, PartialEq)]
pub enum Ending {
    Release,
    Lost(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Told {
    Work,
    /// Since then.
    Pause(Duration),
    /// It has until then to finish.
    Stop(Duration),
}

pub struct Telling {
    deadline: Duration,
    ttl: Duration,
    grace: Duration,
    told: Told,
}

impl Telling {
    pub fn new(deadline: Duration, ttl: Duration, grace: Duration) -> Self {
        Self {
            deadline,
            ttl,
            grace,
            told: Told::Work,
        }
    }

    /// How long to wait for news. Never long, since a timer stands still while the machine sleeps.
    pub fn patience(&self, now: Duration) -> Duration {
        let next = match self.told {
            Told::Work => self.deadline,
            Told::Pause(since) => since.max(self.deadline) + self.ttl,
            Told::Stop(limit) => limit,
        };
        next.saturating_sub(now).min(self.ttl / 20)
    }

    pub fn respond(
        &mut self,
        now: Duration,
        news: Option<News>,
    ) -> (Option<Value>, Option<Ending>) {
        let event = |name, why: &str| Some(json!({"event": name, "message": why}));
        let lose = |why: &str| (event("lost", why), Some(Ending::Lost(why.into())));
        if let Some(News::Held(deadline)) = news {
            self.deadline = deadline;
        }
        let (told, event) = match (self.told, news) {
            (Told::Stop(_), Some(News::Lost(why))) => return (None, Some(Ending::Lost(why))),
            (_, Some(News::Lost(why))) => return lose(&why),
            (_, Some(News::Done)) => return (None, Some(Ending::Release)),
            (Told::Stop(limit), _) => return (None, (now >= limit).then_some(Ending::Release)),
            (_, Some(News::AskedToStop(why))) => (Told::Stop(now + self.grace), event("lost", why)),
            (Told::Work, Some(News::Contended(why))) => {
                (Told::Pause(now), event("unverified", &why))
            }
            (Told::Work, _) if now >= self.deadline => {
                let why = "no pulse was held in time";
                (Told::Pause(now), event("unverified", why))
            }
            (Told::Pause(_), Some(News::Held(_))) if now < self.deadline => {
                (Told::Work, event("verified", "the role is still ours"))
            }
            (Told::Pause(_), _) if self.patience(now).is_zero() => {
                return lose("it could not be verified for a further TTL");
            }
            (told, _) => (told, None),
        };
        self.told = told;
        (event, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// The events and endings, for news at these seconds, under a TTL of 10 and a grace of 5.
    fn told(script: impl IntoIterator<Item = (u64, Option<News>)>) -> Vec<String> {
        let mut telling = Telling::new(seconds(9), seconds(10), seconds(5));
        let mut told = Vec::new();
        for (now, news) in script {
            let (event, ending) = telling.respond(seconds(now), news);
            told.extend(event.map(|it| format!("{now} {}", it["event"].as_str().unwrap())));
            told.extend(ending.map(|ending| match ending {
                Ending::Release => format!("{now} release"),
                Ending::Lost(_) => format!("{now} exit"),
            }));
        }
        told
    }

    #[test]
    fn a_store_that_hangs_is_unverified_at_the_deadline_and_lost_a_ttl_later() {
        let silence = [8, 9, 18, 19].map(|now| (now, None));
        assert_eq!(told(silence), ["9 unverified", "19 lost", "19 exit"]);
    }

    #[test]
    fn contention_is_told_once_and_so_is_its_end() {
        let contended = || Some(News::Contended(String::new()));
        let held = |until| Some(News::Held(seconds(until)));
        let script = [
            (1, contended()),
            (2, contended()),
            (3, held(12)),
            (4, held(13)),
        ];
        assert_eq!(told(script), ["1 unverified", "3 verified"]);
        assert_eq!(told([(9, None), (12, held(11))]), ["9 unverified"]);
    }

    #[test]
    fn a_caller_that_is_asked_to_stop_keeps_its_role_for_the_grace() {
        let asked = || Some(News::AskedToStop(""));
        let script = [(1, asked()), (5, asked()), (6, None)];
        assert_eq!(told(script), ["1 lost", "6 release"]);
    }
}
