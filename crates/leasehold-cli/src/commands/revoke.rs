//! `revoke`: stopping a stuck holder.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use leasehold::{Client, ErrorKind, Holder, HolderKind, Status};
use tokio::time::{sleep, timeout};

use crate::args::RevokeArgs;
use crate::exit::{Code, Exit, Failure};
use crate::output::{self, locks};
use crate::text::{self, printable};

const POLL: Duration = Duration::from_millis(100);
/// A server that has restarted may leave a connection silent, and grants again after 2 s.
const SILENCE: Duration = Duration::from_secs(1);

pub(crate) async fn revoke(client: &Client, args: &RevokeArgs) -> Result<Exit, Failure> {
    let name = &args.name;
    let mut request = client.revoke(name);
    if let Some(token) = args.if_token {
        request = request.if_token(token);
    }
    if args.now {
        request = request.now();
    }
    let hit = request.await.map_err(|error| match error.kind() {
        ErrorKind::Unsupported if !args.now => {
            Failure::new(Code::Unsafe, format!("{error}, with --now"))
        }
        _ => error.into(),
    })?;
    if hit.is_empty() {
        return nobody(client, args).await;
    }
    for holder in &hit {
        let token = holder.token.map(|token| format!(", token {token}")).unwrap_or_default();
        say(&format!("evicting {}{token}", locks::describe(holder)));
    }
    if !args.now {
        let longest = hit.iter().map(|holder| holder.left).max().unwrap_or_default();
        if hit.iter().any(|holder| !holder.finished) {
            say(&format!("waiting up to {} for the job to stop", text::rough(longest)));
        }
        await_end(client, name, &hit, longest).await?;
    }
    say(&format!("revoked {name:?}"));
    Ok(Exit::SUCCESS)
}

/// The exit status must mean that the job is dead, even if nobody reads this.
fn say(line: &str) {
    let _ = output::print([printable(line)]);
}

async fn nobody(client: &Client, args: &RevokeArgs) -> Result<Exit, Failure> {
    let (name, status) = (&args.name, client.status(&args.name).await?);
    if let Some(token) = args.if_token.filter(|_| status.holder_count > 0) {
        let message = format!(
            "no holder of {name:?} has the token {token}: it is {}",
            locks::summary(&status)
        );
        return Err(Failure::new(Code::Busy, message));
    }
    say(&format!("{name:?} had no holder"));
    Ok(Exit::SUCCESS)
}

async fn await_end(
    client: &Client,
    name: &str,
    hit: &[Holder],
    longest: Duration,
) -> Result<(), Failure> {
    let ids: HashSet<_> = hit.iter().map(|holder| &holder.id).collect();
    let start = Instant::now();
    loop {
        let status = client.status(name).await?;
        // A hidden holder ends with its lease, and so does one whose key was evicted.
        let is_evicted = status.holders.iter().any(|holder| holder.kind == HolderKind::Evicted);
        let may_be_hidden = (hides_holders(&status) || is_evicted) && start.elapsed() < longest;
        if !may_be_hidden && !status.holders.iter().any(|holder| ids.contains(&holder.id)) {
            return Ok(());
        }
        sleep(POLL).await;
    }
}

/// The holder's side: resolves once this client's revoked hold may keep others out no longer. The
/// guard cannot say so, since it reports one loss only.
pub(super) async fn unprotected(client: &Client, name: &str) {
    let protects = |holder: &Holder| {
        let is_ours = holder.process.as_ref().is_some_and(|its| its.client_id == client.id());
        is_ours && holder.left > 2 * POLL
    };
    while let Ok(Ok(status)) = timeout(SILENCE, client.status(name)).await
        && (hides_holders(&status) || status.holders.iter().any(protects))
    {
        sleep(POLL).await;
    }
}

fn hides_holders(status: &Status) -> bool {
    status.holder_count > status.holders.len()
}
