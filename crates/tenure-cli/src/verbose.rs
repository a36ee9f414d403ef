//! `-v`: shows the library's account of each step.

use std::fmt::Debug;

use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::report::Reporter;

struct Steps(Reporter);

pub fn start(reporter: &Reporter) {
    let subscriber = tracing_subscriber::registry().with(Steps(reporter.clone()));
    // It fails only if there is one already.
    let _ = tracing::subscriber::set_global_default(subscriber);
}

impl<S: Subscriber> Layer<S> for Steps {
    /// Other crates might log a credential.
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        metadata.target().starts_with("tenure")
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut reporter, mut message) = (self.0.clone(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => message = format!("{value:?}"),
            "role" => tenure::Role::named(&format!("{value:?}"))
                .iter()
                .for_each(|role| reporter.about_role(role)),
            _ => {}
        });
        // The thread that pulses must never wait for a reader.
        if !tenure_supervisor::stderr_is_full() {
            reporter.note("step", message);
        }
    }
}
