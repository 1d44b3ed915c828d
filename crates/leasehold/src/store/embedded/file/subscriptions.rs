//! Keeps one client's subscriptions in the file, and passes on what arrives in its inbox.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::UnixDatagram;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::Shared;
use super::format::Reader;
use super::inbox::{Inboxes, LARGEST_DATAGRAM};
use crate::protocol::Event;

const TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Until this succeeds the client hears nothing, and its waiters go by their refreshes.
pub(super) async fn keep(shared: Arc<Shared>, mut requests: UnboundedReceiver<(String, bool)>) {
    let mut wanted = BTreeSet::new();
    let mut receiver = JoinSet::new();
    loop {
        let mut changes = Vec::new();
        tokio::select! {
            count = requests.recv_many(&mut changes, usize::MAX) => if count == 0 {
                return;
            },
            () = shared.replaced.notified() => receiver.shutdown().await,
        }
        for (channel, on) in &changes {
            if *on {
                wanted.insert(channel.clone())
            } else {
                wanted.remove(channel)
            };
        }
        if receiver.is_empty() {
            changes = wanted.iter().map(|channel| (channel.clone(), true)).collect();
        }
        match write(&shared, changes.clone(), receiver.is_empty()).await {
            Ok(Some(inbox)) => drop(receiver.spawn(receive(shared.clone(), inbox))),
            Ok(None) => {}
            Err(error) => {
                tracing::warn!(target: "leasehold", %error, "cannot listen for messages, so waiters are slower");
                return;
            }
        }
        for (channel, _) in changes.into_iter().filter(|(_, on)| *on) {
            shared.visitor.events.send(Event::Listening(channel));
        }
    }
}

async fn write(
    shared: &Arc<Shared>,
    changes: Vec<(String, bool)>,
    needs_inbox: bool,
) -> io::Result<Option<UnixDatagram>> {
    loop {
        let (changes, path, listener) = (changes.clone(), shared.path.clone(), shared.listener);
        let written = shared.transact(TIMEOUT, move |keyspace, _| {
            // Under the file's lock, so that a sweep cannot meet an inbox that is half made.
            let inbox = needs_inbox.then(|| Inboxes::at(&path).open(listener)).transpose()?;
            for (channel, on) in changes {
                keyspace.listen(listener, channel.as_bytes(), on);
            }
            io::Result::Ok(inbox)
        });
        match written.await {
            Ok(inbox) => return inbox?.map(UnixDatagram::from_std).transpose(),
            Err(_) => tokio::time::sleep(RETRY_AFTER).await,
        }
    }
}

async fn receive(shared: Arc<Shared>, inbox: UnixDatagram) {
    let mut datagram = vec![0; LARGEST_DATAGRAM];
    while let Ok(length) = inbox.recv(&mut datagram).await {
        let mut reader = Reader(&datagram[..length]);
        while let Some([channel, payload]) = reader.words().as_deref() {
            shared.visitor.hear(String::from_utf8_lossy(channel).into_owned(), payload);
        }
    }
}
