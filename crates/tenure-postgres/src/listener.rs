//! The one connection that listens for changes, on behalf of all of a store's watches.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{process, thread};

use tenure::internals::locked;

use crate::failure::Failure;
use crate::statements::{CHANNEL, changed_key};
use crate::wire::Servers;

/// This often the thread ends if nobody watches, and otherwise tries its connection.
const ROUND: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(250);
/// Long, because a server that has too many clients needs its room for others' requests.
const LAST_RETRY: Duration = Duration::from_secs(8);

pub(crate) struct Listener {
    servers: Arc<Servers>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each with its key, or with `None` for all keys.
    watches: BTreeMap<u64, (Option<String>, SyncSender<()>)>,
    next_id: u64,
    /// The process in which the thread runs. A forked child has no such thread.
    thread_in: Option<u32>,
    is_listening: bool,
}

impl Listener {
    pub(crate) fn new(servers: Arc<Servers>) -> Arc<Self> {
        Arc::new(Self {
            servers,
            state: Mutex::default(),
        })
    }

    /// Calls `tell` each time that it begins to listen, and after changes, until that answers `false`.
    pub(crate) fn watch(
        self: &Arc<Self>,
        key: Option<&str>,
        limit: Duration,
        mut tell: impl FnMut() -> bool,
    ) {
        let (began, (sender, changes)) = (Instant::now(), mpsc::sync_channel(1));
        let Some(id) = self.add(key, sender) else {
            return;
        };
        let left = || limit.checked_sub(began.elapsed());
        while left().is_some_and(|left| changes.recv_timeout(left).is_ok()) && tell() {}
        locked(&self.state).watches.remove(&id);
    }

    fn add(self: &Arc<Self>, key: Option<&str>, sender: SyncSender<()>) -> Option<u64> {
        let mut state = locked(&self.state);
        if state.thread_in != Some(process::id()) {
            let (thread, listener) = (
                thread::Builder::new().name("tenure-listen".into()),
                self.clone(),
            );
            thread.spawn(move || listener.run()).ok()?;
            (state.thread_in, state.is_listening) = (Some(process::id()), false);
        }
        if state.is_listening {
            let _ = sender.try_send(());
        }
        state.next_id += 1;
        let id = state.next_id;
        state.watches.insert(id, (key.map(str::to_owned), sender));
        Some(id)
    }

    fn run(&self) {
        let mut retry = FIRST_RETRY;
        loop {
            let failed = self.listen().is_err();
            let mut state = locked(&self.state);
            if std::mem::take(&mut state.is_listening) {
                retry = FIRST_RETRY;
            }
            if state.watches.is_empty() {
                state.thread_in = None;
                return;
            }
            drop(state);
            if failed {
                thread::sleep(retry);
                retry = LAST_RETRY.min(retry * 2);
            }
        }
    }

    /// Returns once nobody watches.
    fn listen(&self) -> Result<(), Failure> {
        let mut connection = self.servers.connect(Instant::now() + PATIENCE)?;
        if connection.is_pooled {
            // The session would go on listening for the pooler's next client.
            return Err(Failure::Outage("it is a pooler".into()));
        }
        connection.listen(CHANNEL, Instant::now() + PATIENCE)?;
        locked(&self.state).is_listening = true;
        self.wake(|_| true);
        loop {
            let until = Instant::now() + ROUND;
            while let Some(payload) = connection.notification(until)? {
                if let Some(key) = changed_key(&self.servers.settings.schema, &payload) {
                    self.wake(|watched| watched == key);
                }
            }
            if locked(&self.state).watches.is_empty() {
                return Ok(());
            }
            connection.query("", Instant::now() + PATIENCE)?;
        }
    }

    fn wake(&self, has_changed: impl Fn(&str) -> bool) {
        for (key, sender) in locked(&self.state).watches.values() {
            if key.as_deref().is_none_or(&has_changed) {
                // A full channel has a wakeup in it already.
                let _ = sender.try_send(());
            }
        }
    }
}
