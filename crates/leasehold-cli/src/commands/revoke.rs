//! `revoke`: stopping a stuck holder.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use leasehold::{Client, ErrorKind, Holder};

use crate::args::RevokeArgs;
use crate::exit::{Code, Exit, Failure};
use crate::output::{self, locks};
use crate::text::{self, printable};

const POLL: Duration = Duration::from_millis(100);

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
        // A status shows only so many holders. One that it hides ends with its lease.
        let may_be_hidden = status.holder_count > status.holders.len() && start.elapsed() < longest;
        if !may_be_hidden && !status.holders.iter().any(|holder| ids.contains(&holder.id)) {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}
