//! The primitives behind one face.

use leasehold::{Client, Error, Guard, Request};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Primitive {
    Mutex,
    Write,
    Read,
    /// Two permits of three, so that two holders are one too many.
    Semaphore,
    /// The name and a second one.
    Mutexes,
    Election,
}

impl Primitive {
    pub(crate) const ALL: [Self; 6] =
        [Self::Mutex, Self::Write, Self::Read, Self::Semaphore, Self::Mutexes, Self::Election];

    pub(crate) fn request(self, client: &Client, name: &str) -> Request<Guard> {
        match self {
            Self::Mutex => client.mutex(name).lock(),
            Self::Write => client.rwlock(name).write(),
            Self::Read => client.rwlock(name).read(),
            Self::Semaphore => client.semaphore(name, 3).acquire(2),
            Self::Mutexes => client.mutexes(pair(name)).lock(),
            Self::Election => client.election(name).campaign("a candidate"),
        }
    }

    /// The form that does not wait.
    pub(crate) async fn attempt(self, client: &Client, name: &str) -> Result<Option<Guard>, Error> {
        match self {
            Self::Mutex => client.mutex(name).try_lock().await,
            Self::Write => client.rwlock(name).try_write().await,
            Self::Read => client.rwlock(name).try_read().await,
            Self::Semaphore => client.semaphore(name, 3).try_acquire(2).await,
            Self::Mutexes => client.mutexes(pair(name)).try_lock().await,
            Self::Election => client.election(name).try_campaign("a candidate").await,
        }
    }

    /// A primitive that excludes this one, and itself.
    pub(crate) fn rival(self) -> Self {
        match self {
            Self::Read => Self::Write,
            exclusive => exclusive,
        }
    }
}

fn pair(name: &str) -> [String; 2] {
    [name.to_owned(), format!("{name}+")]
}
