//! `acquire`, `renew` and `release`: a lock that outlives the process that took it.

use std::time::Duration;

use leasehold::{Client, Handle};
use serde_json::json;

use super::lock;
use crate::args::{Format, LockArgs};
use crate::exit::{Code, Exit, Failure};
use crate::output;
use crate::signals::Signals;

pub(crate) async fn acquire(
    client: &Client,
    args: &LockArgs,
    lease: Duration,
    format: Format,
) -> Result<Exit, Failure> {
    let mut signals = Signals::catch_fatal()?;
    let guard = lock::take(client, args, lease, &mut signals).await?;
    let token = u64::from(guard.token());
    let handle = signals.interruptible(guard.into_handle()).await??;
    let line = if format.json {
        output::json(&json!({ "name": args.name, "token": token, "handle": handle.to_string() }))
    } else {
        handle.to_string()
    };
    if let Err(error) = output::print([line]) {
        // Nobody else could ever release it.
        client.release(&handle).await?;
        return Err(Failure::new(
            Code::Other,
            format!("cannot print the handle, so the lock was released: {error}"),
        ));
    }
    Ok(Exit::SUCCESS)
}

pub(crate) async fn renew(
    client: &Client,
    handle: &Handle,
    lease: Duration,
) -> Result<Exit, Failure> {
    client.renew(handle, lease).await?;
    Ok(Exit::SUCCESS)
}

pub(crate) async fn release(client: &Client, handle: &Handle) -> Result<Exit, Failure> {
    client.release(handle).await?;
    Ok(Exit::SUCCESS)
}
