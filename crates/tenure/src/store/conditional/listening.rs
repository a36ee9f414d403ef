//! Hears of the changes of one key, by the store's notices or else by a watch on a thread.

use std::sync::Arc;

use super::interface::{Entry, Subscription};
use super::record::Shared;
use crate::sys::wakeup::Wakeup;
use crate::sys::watch_thread::WatchThread;

#[derive(Debug, Default)]
pub(super) struct Listening {
    thread: WatchThread,
    subscription: Option<Subscription>,
}

impl Listening {
    /// Unless it listens already, has the wakeup triggered once the key's entry `is_news`. A notice
    /// has no entry, so there `is_told` decides by the tickets that have left. Says whether it listens.
    pub(super) fn wake_on(
        &mut self,
        (shared, key, wakeup): (&Arc<Shared>, &str, &Wakeup),
        mut is_news: impl FnMut(Option<&Entry>) -> bool + Send + 'static,
        is_told: impl Fn(Option<&str>) -> bool + Send + Sync + 'static,
    ) -> bool {
        if let Some(notices) = shared.entries.notices() {
            if self.subscription.is_none() {
                let own = wakeup.clone();
                let tell = move |_: Option<&str>, removed: Option<&str>| {
                    if is_told(removed) {
                        own.wake();
                    }
                };
                self.subscription = notices.subscribe(Some(key), Box::new(tell));
                if self.subscription.is_some()
                    && shared.get(key).is_ok_and(|it| is_news(it.as_ref()))
                {
                    wakeup.wake();
                }
            }
            return self.subscription.is_some();
        }
        if shared.entries.can_watch() {
            let (own, key, owner) = (shared.clone(), key.to_owned(), self.thread.owner());
            self.thread.post(&shared.environment, wakeup, move || {
                let mut has_news = false;
                own.entries
                    .watch(Some(&key), WatchThread::LONGEST, &mut |entry| {
                        if owner.strong_count() == 0 {
                            return false;
                        }
                        has_news = match entry {
                            Some(_) => is_news(entry),
                            None => own.get(&key).is_ok_and(|entry| is_news(entry.as_ref())),
                        };
                        !has_news
                    });
                has_news
            });
        }
        shared.entries.can_watch()
    }
}
