//! `run`: a command under a lock.

use std::time::{Duration, Instant};

use leasehold::{Client, Guard, Loss};

use super::nested::{HOLDERS_VARIABLE, Outer};
use super::{lock, revoke};
use crate::args::RunArgs;
use crate::exit::{Code, Exit, Failure};
use crate::job::guardian::Guardian;
use crate::job::{self, Ending, Launch, Timing};
use crate::signals::Signals;
use crate::text;

/// What is left of `--wait` at least, when asking about an outer run has used it up.
const LAST_CHANCE: Duration = Duration::from_millis(100);

pub(crate) async fn run(client: &Client, mut args: RunArgs) -> Result<Exit, Failure> {
    let (name, started) = (&args.lock.name, Instant::now());
    let lease = args.lease.unwrap_or(client.default_lease());
    let timing = Timing::new(lease, args.kill_after, args.max_hold)?;

    let outer = Outer::inherited();
    if let Some(token) = outer.borrow(client, &args.lock, lease).await? {
        return Err(Launch::new(&args.command, name, token).exec());
    }

    if let Some(wait) = &mut args.lock.wait {
        *wait = wait.saturating_sub(started.elapsed()).max(LAST_CHANCE.min(*wait));
    }

    let mut signals = Signals::catch_fatal()?;
    // It starts up while we connect.
    let mut guardian = Guardian::start()?;
    let guard = lock::take(client, &args.lock, lease, &mut signals).await?;
    // A lock that was handed over comes with a few seconds at first, too few to plan a stop by.
    if guard.remaining() < lease * 3 / 4 {
        signals.interruptible(guard.confirm()).await??;
    }

    let launch = Launch::new(&args.command, name, guard.token())
        .with(HOLDERS_VARIABLE, outer.holders_with(client));
    let unprotected = revoke::unprotected(client, name);
    let ending = job::run(launch, &guard, unprotected, timing, &mut guardian, &mut signals).await;
    if let Ok(Ending::Lost(loss)) = ending {
        return Err(lost(name, loss, "the job was stopped"));
    }
    let released = release(guard, &mut signals).await;
    released.map_err(|loss| lost(name, loss, "the job may not have run alone"))?;
    if let Ending::Finished(exit) = ending? {
        return Ok(exit);
    }
    let limit = text::exact(args.max_hold.unwrap_or_default());
    let message = format!("the job under {name:?} was stopped: it reached --max-hold {limit}");
    Err(Failure::new(Code::MaxHold, message))
}

/// Fails only if the lock was lost. A release that does not get through is no fault of the job's.
async fn release(guard: Guard, signals: &mut Signals) -> Result<(), Loss> {
    let cause = match signals.interruptible(guard.release()).await {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(error)) => match error.loss() {
            Some(loss) => return Err(loss),
            None => error.to_string(),
        },
        Err(_) => "the release was interrupted".into(),
    };
    text::warn(format_args!("{cause}; the lock may stay until its lease ends"));
    Ok(())
}

fn lost(name: &str, loss: Loss, consequence: &str) -> Failure {
    let cause = match loss {
        Loss::Expired => "it could not be renewed in time".into(),
        other => other.to_string(),
    };
    Failure::new(Code::Lost, format!("lost the lock {name:?} ({cause}): {consequence}"))
}
