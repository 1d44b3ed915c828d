//! Taking a mutex without a way to panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under our mutexes, so poison cannot mean broken state.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
