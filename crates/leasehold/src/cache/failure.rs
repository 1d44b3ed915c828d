//! Why a caller got no value.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use crate::error::Error;

/// Why [`Cache::get_or_load`](crate::Cache::get_or_load) gave no value.
#[derive(Debug)]
pub enum LoadError<E> {
    /// A loader of this client returned this error. All callers that waited for it share it.
    Failed(Arc<E>),
    /// The load that this caller waited for failed, and only its message can be had: it ran in
    /// another process or client, had another type of error, or panicked.
    FailedElsewhere(String),
    /// The cache cannot be used like this: the store refuses access, say, or the value is too large.
    /// An outage of the store is no error.
    Cache(Error),
}

impl<E: fmt::Display> fmt::Display for LoadError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::FailedElsewhere(message) => f.write_str(message),
            Self::Cache(error) => error.fmt(f),
        }
    }
}

impl<E: fmt::Debug + fmt::Display> std::error::Error for LoadError<E> {}

/// A [`LoadError`] for callers with any type of error.
#[derive(Clone)]
pub(super) enum Failure {
    Loader { error: Arc<dyn Any + Send + Sync>, message: String },
    Elsewhere(String),
    Cache(Error),
}

impl Failure {
    pub(super) fn of_loader(error: impl fmt::Display + Send + Sync + 'static) -> Self {
        Self::Loader { message: error.to_string(), error: Arc::new(error) }
    }

    pub(super) fn message(&self) -> String {
        match self {
            Self::Loader { message, .. } | Self::Elsewhere(message) => message.clone(),
            Self::Cache(error) => error.to_string(),
        }
    }

    pub(super) fn typed<E: Send + Sync + 'static>(self) -> LoadError<E> {
        match self {
            Self::Loader { error, message } => {
                error.downcast().map_or(LoadError::FailedElsewhere(message), LoadError::Failed)
            }
            Self::Elsewhere(message) => LoadError::FailedElsewhere(message),
            Self::Cache(error) => LoadError::Cache(error),
        }
    }
}
