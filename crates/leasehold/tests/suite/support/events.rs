//! Recording what the library tells `tracing`.

use std::fmt::{Debug, Write};
use std::sync::Mutex;

use leasehold_testkit::eventually;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

pub(crate) static EVENTS: Mutex<Vec<(Level, String)>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = format!("{}:", event.metadata().target());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            write!(text, " {field}={value:?}").unwrap();
        });
        EVENTS.lock().unwrap().push((*event.metadata().level(), text));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[track_caller]
pub(crate) fn until_told(level: Level, words: &[&str]) {
    let is_it = |event: &(Level, String)| {
        event.0 == level && words.iter().all(|word| event.1.contains(word))
    };
    eventually(&format!("an event says {words:?}"), || EVENTS.lock().unwrap().iter().any(is_it));
}

/// A global subscriber needs a process of its own, so call this in a worker.
pub(crate) fn record() {
    tracing::subscriber::set_global_default(Recorder).unwrap();
}

pub(crate) fn warnings_saying(word: &str) -> usize {
    let events = EVENTS.lock().unwrap();
    events.iter().filter(|(level, text)| *level == Level::WARN && text.contains(word)).count()
}
