//! Prints from a thread of its own, because stderr may be a pipe that nobody reads.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};

use crate::os::signals::{self, Waker};

type Message = Box<dyn FnOnce() + Send>;

/// The way to write to stderr during a run, without keeping signals waiting.
pub struct NoticePrinter {
    /// The first message starts the thread: most runs have none.
    queue: OnceCell<mpsc::Sender<Message>>,
    unprinted: Arc<AtomicUsize>,
    waker: Waker,
}

impl NoticePrinter {
    pub(crate) fn new(waker: Waker) -> Self {
        Self {
            queue: OnceCell::new(),
            unprinted: Arc::default(),
            waker,
        }
    }

    /// Queues a function that prints. Where no thread can be started, it runs now unless stderr is full.
    pub fn print(&self, message: impl FnOnce() + Send + 'static) {
        self.unprinted.fetch_add(1, SeqCst);
        if let Err(unsent) = self
            .queue
            .get_or_init(|| self.start())
            .send(Box::new(message))
        {
            self.unprinted.fetch_sub(1, SeqCst);
            if !crate::os::stderr_is_full() {
                unsent.0();
            }
        }
    }

    fn start(&self) -> mpsc::Sender<Message> {
        let (sender, queue) = mpsc::channel::<Message>();
        let (unprinted, waker) = (Arc::clone(&self.unprinted), self.waker);
        // A failure drops the queue, which `print` then sees.
        let _ = signals::spawn_without_signals(move || {
            for message in queue {
                message();
                unprinted.fetch_sub(1, SeqCst);
                waker.wake();
            }
        });
        sender
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.unprinted.load(SeqCst) == 0
    }
}
