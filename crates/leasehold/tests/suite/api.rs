//! What the public types promise to the compiler. A broken promise fails the build.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use leasehold::{
    Changes, Client, Election, Error, ErrorKind, FencingToken, Guard, Handle, Leader, Lease, Loss,
    Mutex, Mutexes, Owner, Pending, Request, Revoke, RunError, RwLock, Semaphore, Status,
};

const fn shareable<T: Send + Sync + Unpin + Debug + 'static>() {}
const fn handle<T: Clone + Send + Sync + Debug + 'static>() {}
const fn plain<T: Copy + Eq + Hash + Send + Sync + Debug>() {}
const fn error<T: std::error::Error + Send + Sync + 'static>() {}
const fn token<T: Ord + Display + Into<u64> + Into<i64>>() {}
const fn stream<T: futures_util::Stream + Send + Unpin + 'static>() {}
const fn spawnable<T: IntoFuture<IntoFuture: Send + 'static> + Send>() {}

const _: () = {
    handle::<(Client, Mutex, RwLock, Semaphore, Mutexes, Lease, Owner, Error)>();
    handle::<(Election, Leader, Handle, Status)>();
    shareable::<Guard>();
    plain::<(FencingToken, Loss, ErrorKind)>();
    token::<FencingToken>();
    error::<Error>();
    error::<RunError<u8, std::io::Error>>();
    spawnable::<Request<Guard>>();
    spawnable::<Revoke>();
    stream::<Changes>();
    spawnable::<Request<Option<Guard>>>();
    spawnable::<Pending<Result<Client, Error>>>();
};

#[cfg(feature = "cache")]
const _: () = {
    handle::<leasehold::Cache<std::cell::Cell<u8>>>();
    error::<leasehold::LoadError<String>>();
};

/// With `Guard: Clone` both implementations would apply, and the call below would be ambiguous.
trait NotClone<Which> {
    fn check() {}
}
impl<T> NotClone<()> for T {}
impl<T: Clone> NotClone<u8> for T {}
const _: fn() = <Guard as NotClone<_>>::check;
