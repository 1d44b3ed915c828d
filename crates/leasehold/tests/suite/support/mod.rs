//! What the tests share.

mod acl;
mod deadline;
pub(crate) mod events;
mod inspection;
mod monitor;
mod primitive;
mod quorum;
mod rig;
#[cfg(feature = "cache")]
pub(crate) mod source;
mod started;

use std::time::Duration;

use leasehold::{Client, Error, ErrorKind, Loss};

pub(crate) use acl::{minimal_user, rules_for};
pub(crate) use deadline::Deadline;
pub(crate) use inspection::{leftovers, longest_queue};
pub(crate) use primitive::Primitive;
pub(crate) use quorum::Quorum;
pub(crate) use rig::Rig;
pub(crate) use started::{Started, start};

/// A lease that outlasts any test, so that what is freed was freed on purpose.
pub(crate) const LONG: Duration = secs(600);
/// A lease that a test can outlast, and that a loaded machine still renews in time.
pub(crate) const RENEWED: Duration = secs(2);
/// A lease that is meant to end.
pub(crate) const BRIEF: Duration = ms(700);

pub(crate) const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// Adds settings, such as `lease=1s`, to a URL.
pub(crate) fn with_query(url: &str, query: &str) -> String {
    let separator = if url.contains('?') { '&' } else { '?' };
    format!("{url}{separator}{query}")
}

pub(crate) async fn connect(url: &str) -> Client {
    Client::connect(url).await.expect("cannot connect")
}

/// Checks that a lock of `first` keeps `second` waiting, and then passes to it.
pub(crate) async fn assert_hands_over(first: &Client, second: &Client) {
    let holder = first.mutex("job").lock().lease(LONG).await.unwrap();
    assert_fails(second.mutex("job").lock().timeout(Duration::ZERO).await, ErrorKind::Busy);
    let waiter = start(second.mutex("job").lock().lease(LONG));
    tokio::time::sleep(ms(250)).await;
    assert!(waiter.is_pending().await);
    let token = holder.token();
    holder.release().await.unwrap();
    let guard = waiter.outcome().await.unwrap();
    assert!(guard.token() > token);
    guard.release().await.unwrap();
}

/// Checks that `result` is an error of this kind, and returns its message.
#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind) -> String {
    let Err(error) = result else {
        panic!("expected {kind:?}, but it succeeded");
    };
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

/// Checks that `result` is an error of this kind, whose message has all these words.
#[track_caller]
pub(crate) fn assert_fails_saying<T>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let message = assert_fails(result, kind);
    for word in words {
        assert!(message.contains(word), "{message:?} lacks {word:?}");
    }
}

#[track_caller]
pub(crate) fn assert_lost<T>(result: Result<T, Error>, loss: Loss) {
    let Err(error) = result else {
        panic!("expected the loss {loss:?}, but it succeeded");
    };
    assert_eq!((error.kind(), error.loss()), (ErrorKind::Lost, Some(loss)));
}
