//! Taking the lock, for `run` and `acquire`.

use std::time::Duration;

use leasehold::{Client, Error, ErrorKind, Guard, Request};

use crate::args::LockArgs;
use crate::exit::{Exit, Failure};
use crate::output::{locks, waiting};
use crate::signals::Signals;

/// How long it is worth waiting to name the holder of a busy lock.
const ASK_WHO: Duration = Duration::from_secs(1);

fn request(client: &Client, args: &LockArgs) -> Request<Guard> {
    let mut request = match args.limit {
        Some(limit) => client.semaphore(&args.name, limit).acquire(1),
        None if args.shared => client.rwlock(&args.name).read(),
        None => client.mutex(&args.name).lock(),
    };
    if let Some(timeout) = args.timeout() {
        request = request.timeout(timeout);
    }
    if let Some(duration) = args.hold_at_least {
        request = request.hold_at_least(duration);
    }
    if let Some(label) = &args.label {
        request = request.label(label);
    }
    request
}

/// Waits for the grant. A signal ends the wait.
pub(super) async fn take(
    client: &Client,
    args: &LockArgs,
    lease: Duration,
    signals: &mut Signals,
) -> Result<Guard, Failure> {
    let outcome = signals.interruptible(async {
        tokio::select! {
            biased;
            outcome = request(client, args).lease(lease).into_future() => outcome,
            never = waiting::show(client, &args.name) => match never {},
        }
    });
    match outcome.await? {
        Err(error) if error.kind() == ErrorKind::Busy => Err(busy(client, args, &error).await),
        outcome => Ok(outcome?),
    }
}

async fn busy(client: &Client, args: &LockArgs, error: &Error) -> Failure {
    // With `-E 0` this is routine, and cron mails whatever is printed.
    if args.conflict_exit_code == 0 {
        return Failure::silent(Exit::SUCCESS);
    }
    let message = match tokio::time::timeout(ASK_WHO, client.status(&args.name)).await {
        Ok(Ok(status)) if status.holder_count > 0 => {
            format!("{:?} is busy: {}", args.name, locks::summary(&status))
        }
        _ => format!("{:?} is busy: {error}", args.name),
    };
    Failure::new(args.conflict_exit_code, message)
}
