//! Signals sent to `leasehold` itself, as a stream.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::exit::{Exit, Failure};
use crate::os::disposition;

/// The signals that people and supervisors send, and that would otherwise end us on the spot.
pub(crate) const FATAL: [Signal; 7] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
];

pub(crate) struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub(crate) fn catch_fatal() -> io::Result<Self> {
        let mut signals = Self(Vec::new());
        signals.catch_unless_ignored(&FATAL)?;
        Ok(signals)
    }

    /// A signal that was ignored when we started stays so, for us and for the job.
    pub(crate) fn catch_unless_ignored(&mut self, signals: &[Signal]) -> io::Result<()> {
        let mut wanted = signals.iter().filter(|signal| !disposition::is_ignored(**signal));
        wanted.try_for_each(|signal| self.catch(*signal))
    }

    pub(crate) fn catch(&mut self, signal: Signal) -> io::Result<()> {
        let stream = unix::signal(SignalKind::from_raw(signal.as_raw()))?;
        disposition::unblock(signal);
        self.0.push((signal, stream));
        Ok(())
    }

    pub(crate) async fn next(&mut self) -> Signal {
        poll_fn(|context| {
            let caught = self.0.iter_mut().find_map(|(signal, stream)| {
                stream.poll_recv(context).is_ready().then_some(*signal)
            });
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// Drops `work` if a fatal signal comes first.
    pub(crate) async fn interruptible<T>(
        &mut self,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        tokio::pin!(work);
        loop {
            tokio::select! {
                biased;
                signal = self.next() => if FATAL.contains(&signal) {
                    return Err(Failure::silent(Exit::Signal(signal.as_raw())));
                },
                result = &mut work => return Ok(result),
            }
        }
    }
}
