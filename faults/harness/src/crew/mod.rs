//! The processes that take locks in one run.

mod feed;
mod host;
mod runner;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use leasehold_faults_workload::protocol::{Assignment, SECOND, now};
use leasehold_testkit::within;

pub(crate) use self::feed::Feed;
use self::host::Host;
use self::runner::Runner;
use crate::plan::{Library, Plan, Programs};
use crate::site::Site;
use crate::tasks::{HOSTS, JOB, JOB_LEASE, tasks};

/// This many hosts also run the command.
const RUNNERS: usize = 2;

pub(crate) struct Crew {
    pub(crate) hosts: Vec<Host>,
    /// Empty for a library that has no command.
    pub(crate) runners: Vec<Runner>,
    pub(crate) feed: Feed,
    linger_file: PathBuf,
}

impl Crew {
    /// Everyone's stderr goes to `log`.
    pub(crate) fn start(
        plan: &Plan,
        programs: &Programs,
        site: &Site,
        resource_url: &str,
        dir: &Path,
        log: File,
    ) -> Self {
        let this_program = std::env::current_exe().expect("cannot find this program");
        let (feed, linger_file) = (Feed::start(), dir.join("linger"));
        let reporting = {
            let (feed, log) = (feed.clone(), std::sync::Arc::new(log));
            move |program: &OsStr| {
                let mut command = Command::new(program);
                command
                    .stdout(feed.writer())
                    .stderr(log.try_clone().expect("cannot share the log"));
                command
            }
        };

        let start_host = |host| {
            let assignment = Assignment {
                library: plan.library.to_string(),
                url: site.url(host),
                resource_url: resource_url.into(),
                host,
                seed: plan.seed.wrapping_add(host as u64),
                tasks: tasks(host, plan.mix()),
            };
            let is_peer = plan.library.is_peer();
            let mut command =
                reporting(if is_peer { &programs.peers } else { &this_program }.as_ref());
            command.args((!is_peer).then_some("work"));
            command.arg(serde_json::to_string(&assignment).expect("an assignment is plain data"));
            Host::start(command, &programs.libfaketime, dir.join(format!("clock-{host}")))
        };
        let hosts = (0..HOSTS).map(start_host).collect();

        let start_runner = |host: usize| {
            let (reporting, leasehold) = (reporting.clone(), programs.leasehold.clone());
            let (url, job, linger) = (site.url(host), this_program.clone(), linger_file.clone());
            let command = move || {
                let mut command = reporting(leasehold.as_ref());
                let lease = (JOB_LEASE / SECOND).to_string();
                command.args(["--url", &url, "run", JOB, "--lease", &lease, "--"]).arg(&job);
                command.args(["job", &host.to_string(), &now().to_string()]).arg(&linger);
                command.stdin(Stdio::null()).process_group(0);
                command
            };
            Runner::start(command, feed.clone())
        };
        let runners = if plan.library == Library::Leasehold { 0..RUNNERS } else { 0..0 };
        Self { hosts, runners: runners.map(start_runner).collect(), feed, linger_file }
    }

    /// Keeps any job at work, or lets it end.
    pub(crate) fn linger(&self, on: bool) {
        let done =
            if on { fs::write(&self.linger_file, "") } else { fs::remove_file(&self.linger_file) };
        done.expect("cannot tell the jobs");
    }

    /// The host whose job is running, or else the one whose job ran last.
    pub(crate) fn busy_runner(&self) -> usize {
        let since = now();
        within(Duration::from_secs(4), || self.feed.heard().job.1 > since);
        self.feed.heard().job.0.min(RUNNERS - 1)
    }

    /// Lets every request that has been made come to its end, and notes those that do not.
    pub(crate) fn finish(&mut self, limit: Duration) {
        self.hosts.iter_mut().for_each(Host::finish);
        self.runners.iter().for_each(Runner::finish);
        let stuck = || {
            let idle = self.feed.heard().idle;
            let workers = (0..HOSTS).filter(|host| !idle[*host]).map(|host| ("worker", host));
            let runners = self.runners.iter().enumerate().filter(|(_, run)| !run.is_finished());
            let all = workers.chain(runners.map(|(host, _)| ("command", host)));
            all.map(|(what, host)| format!("the {what} on host {host} never finished")).collect()
        };
        within(limit, || Vec::is_empty(&stuck()));
        let stuck = stuck();
        self.feed.heard().history.stuck = stuck;
    }

    /// Notes a worker that has ended by itself, and starts another.
    pub(crate) fn replace_crashed(&mut self) {
        for (index, host) in self.hosts.iter_mut().enumerate() {
            if let Some(status) = host.process.status() {
                let crash = format!("the worker on host {index} ended with {status}");
                self.feed.heard().history.surprises.push(crash);
                host.kill_and_restart();
            }
        }
    }
}
