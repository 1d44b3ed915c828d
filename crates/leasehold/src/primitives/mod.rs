//! The public types. A primitive adds only its admission rule to the engine's holds.

mod acquire;
mod election;
mod guard;
mod handle;
mod lease;
mod locks;
mod owner;
mod request;
mod run;
mod share;
mod transfer;

pub use election::{Changes, Election, Leader};
pub use guard::Guard;
pub use handle::Handle;
pub use lease::Lease;
pub use locks::{Mutex, Mutexes, RwLock, Semaphore};
pub use owner::Owner;
pub use request::Request;
pub use run::RunError;
#[cfg(feature = "cache")]
pub(crate) use share::Share;
