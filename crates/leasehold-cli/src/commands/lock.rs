//! Taking the lock, for `run` and `acquire`.

use std::time::Duration;

use leasehold::{Client, ErrorKind, Guard, Request};

use crate::args::LockArgs;
use crate::exit::Failure;
use crate::signals::Signals;

pub(super) fn request(client: &Client, args: &LockArgs) -> Request<Guard> {
    let mut request = match args.limit {
        Some(limit) => client.semaphore(&args.name, limit).acquire(1),
        None if args.shared => client.rwlock(&args.name).read(),
        None => client.mutex(&args.name).lock(),
    };
    let at_once = args.nonblock || args.hold_at_least.is_some();
    if let Some(timeout) = args.wait.or(at_once.then_some(Duration::ZERO)) {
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
    request: Request<Guard>,
    args: &LockArgs,
    signals: &mut Signals,
) -> Result<Guard, Failure> {
    match signals.interruptible(request.into_future()).await? {
        Err(error) if error.kind() == ErrorKind::Busy => {
            Err(Failure::busy(args.conflict_exit_code, error.to_string()))
        }
        result => Ok(result?),
    }
}
