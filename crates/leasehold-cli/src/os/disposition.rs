//! What a signal does to this process. No safe wrapper can read that, or change it for a moment.

use std::{mem, ptr};

use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

/// Whether the signal is ignored, as `nohup` arranges for `HUP`.
pub(crate) fn is_ignored(signal: Signal) -> bool {
    swap(signal, None).sa_sigaction == libc::SIG_IGN
}

/// Runs `work` with the signal ignored. Safe to call between fork and exec.
pub(crate) fn while_ignored<T>(signal: Signal, work: impl FnOnce() -> T) -> T {
    while_set(signal, libc::SIG_IGN, work)
}

/// Sends the signal to ourselves and takes its default action.
pub(crate) fn suffer(signal: Signal) {
    // A process may always signal itself, so this cannot fail.
    let _ = while_set(signal, libc::SIG_DFL, || kill_process(getpid(), signal));
}

/// The same, but to our whole process group, as the terminal would have done had we kept it.
/// Returns from a stop once we are continued.
pub(crate) fn suffer_with_group(signal: Signal) {
    let _ = while_set(signal, libc::SIG_DFL, || kill_current_process_group(signal));
}

/// Lets the signal reach this thread even if our parent left it blocked.
pub(crate) fn unblock(signal: Signal) {
    let mut set = blank().sa_mask;
    // SAFETY: the pointers are valid or null, and the signal is a real one.
    unsafe {
        libc::sigaddset(&mut set, signal.as_raw());
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

fn while_set<T>(signal: Signal, handler: libc::sighandler_t, work: impl FnOnce() -> T) -> T {
    let mut action = blank();
    action.sa_sigaction = handler;
    let before = swap(signal, Some(&action));
    let result = work();
    swap(signal, Some(&before));
    result
}

fn swap(signal: Signal, new: Option<&libc::sigaction>) -> libc::sigaction {
    let mut old = blank();
    // SAFETY: both pointers are valid or null. `new` is "ignore", "default", or an action that this
    // call returned for the same signal.
    unsafe { libc::sigaction(signal.as_raw(), new.map_or(ptr::null(), ptr::from_ref), &mut old) };
    old
}

fn blank() -> libc::sigaction {
    // SAFETY: it is a C struct of integers, and all zeros mean the default action.
    unsafe { mem::zeroed() }
}
