//! Shows notices from a thread of their own, because stderr may be a pipe that nobody reads.

use std::sync::mpsc;
use std::thread::JoinHandle;

use crate::{Notice, signals};

pub struct NoticePrinter {
    notices: Option<mpsc::Sender<Notice>>,
    /// The thread's work, until the first notice starts it: most runs have none.
    unstarted: Option<Box<dyn FnOnce() + Send>>,
    thread: Option<JoinHandle<()>>,
}

impl NoticePrinter {
    pub fn new(show: impl Fn(Notice) + Send + 'static) -> Self {
        let (notices, queue) = mpsc::channel();
        Self {
            notices: Some(notices),
            unstarted: Some(Box::new(move || queue.into_iter().for_each(show))),
            thread: None,
        }
    }

    /// Queues a notice. Where no thread can be started it is dropped: the run matters more.
    pub fn print(&mut self, notice: Notice) {
        if let Some(work) = self.unstarted.take() {
            self.thread = signals::spawn_without_signals(work).ok();
        }
        if let Some(notices) = &self.notices {
            let _ = notices.send(notice);
        }
    }

    /// Waits until all notices are shown.
    pub fn finish(&mut self) {
        self.notices = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
