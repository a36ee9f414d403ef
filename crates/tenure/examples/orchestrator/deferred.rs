//! Runs each effect on a thread, one of a kind at a time, and prints how it ended.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use serde_json::json;

use crate::effects::{Effects, Outcome};

pub struct Deferred {
    effects: Arc<Effects>,
    started: HashMap<&'static str, JoinHandle<()>>,
    /// Each thread has a sender, so the channel closes when the last has ended.
    running: (Sender<Infallible>, Receiver<Infallible>),
}

impl Deferred {
    pub fn new(effects: Effects) -> Self {
        Self {
            effects: Arc::new(effects),
            started: HashMap::new(),
            running: mpsc::channel(),
        }
    }

    /// Starts an effect, unless an earlier sweep's is still running.
    pub fn start(&mut self, name: &'static str, effect: fn(&Effects) -> Outcome) -> io::Result<()> {
        if self.started.get(name).is_some_and(|it| !it.is_finished()) {
            return Ok(());
        }
        let (effects, running) = (self.effects.clone(), self.running.0.clone());
        let thread = thread::Builder::new().spawn(move || {
            let line = match effect(&effects) {
                Ok(outcome) => json!({"effect": name, "outcome": outcome}),
                Err(why) => json!({"effect": name, "outcome": "failed", "why": why.to_string()}),
            };
            println!("{line}");
            drop(running);
        })?;
        self.started.insert(name, thread);
        Ok(())
    }

    /// Waits for the effects in flight, but not for a probe that hangs.
    pub fn await_reports(self, limit: Duration) {
        let (ours, all_ended) = self.running;
        drop(ours);
        let _ = all_ended.recv_timeout(limit);
    }
}
