//! The public types. A primitive adds only its admission rule to the engine's holds.

mod acquire;
mod guard;
mod lease;
mod locks;
mod owner;
mod request;
mod run;
mod share;

pub use guard::Guard;
pub use lease::{FencingToken, Lease};
pub use locks::{Mutex, Mutexes, RwLock, Semaphore};
pub use owner::Owner;
pub use request::Request;
pub use run::RunError;
