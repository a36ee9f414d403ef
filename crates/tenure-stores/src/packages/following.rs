//! The statuses of one role, for an iterator of a package.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use serde_json::{Value, json};
use tenure::internals::{Task, locked, next_changes};
use tenure::{Error, Role, Status, Store, Watcher};

/// Dropping it ends the watch.
pub struct Following {
    state: Arc<Mutex<State>>,
    task: Mutex<Option<Task>>,
}

#[derive(Default)]
struct State {
    /// `None` while a worker has it.
    watcher: Option<Watcher>,
    answer: Option<Result<Vec<Status>, Error>>,
    waker: Option<Waker>,
}

impl Following {
    /// It reads nothing yet.
    pub fn new(store: &Store, role: &Role) -> Self {
        let state = State {
            watcher: Some(store.watch(Some(role))),
            ..State::default()
        };
        Self {
            state: Arc::new(state.into()),
            task: Mutex::default(),
        }
    }

    /// The present status, and after that the next that differs. It never blocks.
    pub fn poll(&self, waker: &Waker) -> Poll<Result<Value, Error>> {
        let mut state = locked(&self.state);
        if let Some(answer) = state.answer.take() {
            return Poll::Ready(answer.map(|changes| json!(changes.last())));
        }
        state.waker = Some(waker.clone());
        if let Some(watcher) = state.watcher.take() {
            let own = self.state.clone();
            *locked(&self.task) = Some(next_changes(watcher, move |watcher, answer| {
                let mut state = locked(&own);
                (state.watcher, state.answer) = (Some(watcher), Some(answer));
                state.waker.take().into_iter().for_each(Waker::wake);
            })?);
        }
        Poll::Pending
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        locked(&self.task).iter().for_each(Task::cancel);
    }
}
