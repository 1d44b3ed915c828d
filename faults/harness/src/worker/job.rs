//! The job under `leasehold run`. It counts as a valid guard for as long as it is alive.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use leasehold_faults_workload::protocol::{Event, Hold, MILLISECOND, SECOND, State, now};
use tokio::signal::unix::{SignalKind, signal};

use crate::tasks::JOB_LEASE;

const LONGEST: i64 = 30 * SECOND;

#[derive(Args)]
pub(crate) struct Job {
    host: usize,
    asked: i64,
    /// While this file exists the job does not end by itself, so that a fault finds it at work.
    linger: PathBuf,
}

impl Job {
    /// It ignores TERM, so only KILL stops it in time.
    pub(crate) fn run(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let _ignored = runtime.block_on(async { signal(SignalKind::terminate()) })?;
        let mut hold = Hold {
            id: fastrand::u64(..),
            name: std::env::var("LEASEHOLD_NAME")?,
            token: Some(std::env::var("LEASEHOLD_TOKEN")?.parse()?),
            host: self.host,
            lease: JOB_LEASE,
            asked: self.asked,
            granted: now(),
            ..Hold::default()
        };
        let length = fastrand::i64(200..1200) * MILLISECOND;
        while hold.state == State::Held {
            std::thread::sleep(Duration::from_millis(10));
            let time = now();
            hold.valid_until = Some(time);
            if time - hold.granted > if self.linger.exists() { LONGEST } else { length } {
                hold.state = State::Released;
            }
            Event::Hold(hold.clone()).report();
        }
        Ok(())
    }
}
