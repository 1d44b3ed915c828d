//! `file://DIR`: a keyspace in a file, shared by the processes of one host.
//!
//! Waiting for the file's lock cannot be cancelled, and a disk can stall, so all of that happens
//! on one further thread. The driver only waits for it, and gives up in time.

mod format;
mod host;
mod inbox;
mod journal;
mod subscriptions;

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{Mutex, Notify, mpsc};

use super::{Interpreter, Keyspace, Visitor, decode};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::{Call, Event, Failure, Fate, Reply, Scope};
use crate::store::{Events, Store};
use inbox::Inboxes;
use journal::{Journal, Problem};

pub(in crate::store) struct Directory {
    shared: Arc<Shared>,
    subscriptions: OnceLock<mpsc::UnboundedSender<(String, bool)>>,
}

struct Shared {
    path: PathBuf,
    visitor: Visitor,
    listener: u64,
    desk: Arc<Mutex<Desk>>,
    /// The file is not the one that this client's subscriptions were written to.
    replaced: Notify,
}

/// What the further thread works with.
struct Desk {
    journal: Journal,
    interpreter: Interpreter,
}

impl Directory {
    pub(in crate::store) fn new(config: &Config, scope: &Scope, events: Events) -> Result<Self> {
        let path = parse_path(&config.location)?;
        let desk = Desk { journal: Journal::new(&path), interpreter: Interpreter::new()? };
        let shared = Shared {
            path,
            visitor: Visitor::new(scope, events),
            listener: host::random(),
            desk: Arc::new(Mutex::new(desk)),
            replaced: Notify::new(),
        };
        Ok(Self { shared: Arc::new(shared), subscriptions: OnceLock::new() })
    }
}

#[cfg(feature = "_testing")]
pub(super) fn copy(location: &str) -> Result<Keyspace> {
    let path = parse_path(location)?;
    let copy = Journal::new(&path).transact(host::Moment::read, |keyspace| keyspace.clone());
    copy.map_err(|problem| explain(problem, &path))
}

/// `file://tmp/locks` is refused, since it would silently mean another place in each directory.
fn parse_path(location: &str) -> Result<PathBuf> {
    let bytes: Vec<u8> = percent_encoding::percent_decode_str(location).collect();
    let is_usable = !bytes.contains(&0);
    let path = PathBuf::from(OsString::from_vec(bytes));
    if !is_usable || !["/", ".", ".."].iter().any(|start| path.starts_with(start)) {
        return Err(Error::invalid(
            "the URL names no directory: write file:///ABSOLUTE/PATH or file://./RELATIVE/PATH",
        ));
    }
    std::path::absolute(path)
        .map_err(|error| Error::invalid(format!("cannot find the working directory: {error}")))
}

impl Store for Directory {
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async {
            let cmd = self.shared.visitor.encode(call);
            let answer = self.shared.transact(call.timeout, move |keyspace, interpreter| {
                interpreter.run(keyspace, &cmd)
            });
            decode(answer.await?, call)
        })
    }

    fn listen(&self, channel: String, on: bool) {
        let subscriptions = self.subscriptions.get_or_init(|| {
            let (sender, receiver) = mpsc::unbounded_channel();
            tokio::spawn(subscriptions::keep(self.shared.clone(), receiver));
            sender
        });
        // The task ends only with the driver.
        let _ = subscriptions.send((channel, on));
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.subscriptions.get().is_some() {
            Inboxes::at(&self.shared.path).remove(self.shared.listener);
        }
    }
}

impl Shared {
    /// Runs `work` alone among all processes, and stores all that it changes or none of it.
    async fn transact<T: Send + 'static>(
        self: &Arc<Self>,
        timeout: Duration,
        work: impl FnOnce(&mut Keyspace, &mut Interpreter) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        // Set by whichever comes first: the start of the work, or the timeout.
        let is_decided = Arc::new(AtomicBool::new(false));
        let (shared, is_decided_there) = (self.clone(), is_decided.clone());
        let errand = async {
            let mut desk = self.desk.clone().lock_owned().await;
            let errand = tokio::task::spawn_blocking(move || {
                let Desk { journal, interpreter } = &mut *desk;
                let done = journal.transact(host::Moment::read, |keyspace| {
                    let is_wanted = !is_decided_there.swap(true, Ordering::Relaxed);
                    is_wanted.then(|| work(keyspace, interpreter))
                });
                if journal.take_replaced() {
                    shared.visitor.events.send(Event::Reconnected);
                    shared.replaced.notify_one();
                }
                done
            });
            errand.await
        };
        let outcome = tokio::time::timeout(timeout, errand).await;
        let has_begun = is_decided.swap(true, Ordering::Relaxed);
        let error = match outcome {
            Ok(Ok(Ok(Some(done)))) => return Ok(done),
            Ok(Ok(Err(problem))) => explain(problem, &self.path),
            _ => Error::unreachable(format!(
                "{} does not answer: its disk is stalled, or a stopped process has it locked",
                self.path.join(journal::FILE).display()
            )),
        };
        let fate = match error.kind() {
            _ if has_begun => Fate::Unknown,
            ErrorKind::Unreachable => Fate::Unsent,
            _ => Fate::Refused,
        };
        Err(fate.because(error))
    }
}

fn explain(problem: Problem, directory: &Path) -> Error {
    use io::ErrorKind::*;

    let (kind, cause) = match problem {
        Problem::Io(error) => {
            let kind = match error.kind() {
                PermissionDenied | ReadOnlyFilesystem => ErrorKind::Denied,
                AlreadyExists | InvalidFilename | IsADirectory | NotADirectory => {
                    ErrorKind::Invalid
                }
                Unsupported => ErrorKind::Unsupported,
                _ => ErrorKind::Unreachable,
            };
            (kind, error.to_string())
        }
        Problem::Foreign => (ErrorKind::Unsafe, "it is damaged, or is not Leasehold's".into()),
        Problem::Damaged => {
            (ErrorKind::Unsafe, "it is damaged: stop whatever uses it, then delete it".into())
        }
        Problem::Version(found) => (
            ErrorKind::Unsupported,
            format!("it has format {found}, and this Leasehold reads format {}", format::VERSION),
        ),
        Problem::OtherHost => (
            ErrorKind::Unsafe,
            "another host uses it too, or a container with a boot id of its own, and file:// is \
             for one host: stop whatever uses it, then delete it"
                .into(),
        ),
        Problem::JustBooted => {
            (ErrorKind::Unreachable, "it was in use under another boot a few seconds ago".into())
        }
    };
    Error::new(kind, format!("cannot use {}: {cause}", directory.join(journal::FILE).display()))
}
