//! Runs the real command in a scratch directory, against a real server.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, iter};

use leasehold_testkit::{Process, Proxy, Server, eventually};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_leasehold");

/// Shell functions for jobs. Each ends by itself, so that a failed test leaves nothing running.
const PRELUDE: &str = r#"
    await() { n=0; until [ -e "$1" ] || [ $((n += 1)) -gt 1200 ]; do sleep 0.05; done; }
    # Every process of the job inherits this file lock, so it is free only when all are dead.
    mark_alive() { exec 9>alive; flock 9; }
"#;

/// A job that runs until the file `finish` exists.
pub(crate) const HOLD: &str = "touch started; await finish";

/// A job with a worker of its own. Both note `TERM` and carry on.
pub(crate) const STUBBORN: &str = "mark_alive; exec 2>/dev/null
    (trap 'touch worker-term' TERM; touch worker; await never) &
    trap 'touch leader-term' TERM; await worker; touch started; await never";

/// A job that fails if any process of a job that called `mark_alive` still lives.
pub(crate) const SUCCESSOR: &str = "flock -sn alive true";

pub(crate) struct Site {
    pub(crate) server: Server,
    dir: TempDir,
    runs: AtomicUsize,
}

impl Site {
    pub(crate) fn new() -> Self {
        Self::on(Server::start())
    }

    pub(crate) fn on(server: Server) -> Self {
        Self { server, dir: TempDir::new().unwrap(), runs: AtomicUsize::new(0) }
    }

    pub(crate) fn url(&self) -> String {
        format!("{}?restart_grace=0", self.server.url())
    }

    /// A proxy to the server, and the flag that leads through it.
    pub(crate) fn proxy(&self) -> (Proxy, String) {
        let proxy = Proxy::start(self.server.addr());
        let flag = format!("--url {}?restart_grace=0", proxy.url());
        (proxy, flag)
    }

    /// A name that no other test uses. `--local` is the user's real store, which all of them share.
    pub(crate) fn own_name(&self) -> String {
        format!("test:{}:{}", std::process::id(), self.server.port())
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join(file)
    }

    /// A program in a session of its own, as under cron, with `leasehold` on its path.
    pub(crate) fn program(&self, program: &str) -> Command {
        let path = env::var_os("PATH").unwrap();
        let ours = Path::new(BINARY).parent().unwrap().to_owned();
        let path = env::join_paths(iter::once(ours).chain(env::split_paths(&path))).unwrap();
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).stdin(Stdio::null());
        command.env_clear().env("PATH", path).env("LEASEHOLD_URL", self.url());
        let detach = || {
            for signal in [
                libc::SIGHUP,
                libc::SIGINT,
                libc::SIGQUIT,
                libc::SIGTSTP,
                libc::SIGTTIN,
                libc::SIGTTOU,
            ] {
                // SAFETY: the default action is always valid. Whatever runs the tests may ignore these.
                unsafe { libc::signal(signal, libc::SIG_DFL) };
            }
            Ok(rustix::process::setsid().map(drop)?)
        };
        // SAFETY: `detach` only makes system calls.
        unsafe { command.pre_exec(detach) };
        command
    }

    /// `leasehold` with arguments that have no spaces in them.
    pub(crate) fn command(&self, words: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(words.split_whitespace());
        command
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> Running {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] = ["out", "err"].map(|stream| self.path(&format!("{run}.{stream}")));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Running { process: Process::spawn(command), stdout, stderr }
    }

    /// Runs `leasehold WORDS` to its end.
    #[track_caller]
    pub(crate) fn call(&self, words: &str) -> Outcome {
        self.spawn(&mut self.command(words)).finish()
    }

    #[track_caller]
    pub(crate) fn json(&self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.call(words).succeeds()).unwrap()
    }

    /// Runs a shell script to its end.
    #[track_caller]
    pub(crate) fn shell(&self, script: &str) -> Outcome {
        self.spawn(self.program("sh").args(["-c", &format!("{PRELUDE}{script}")])).finish()
    }

    /// Starts `leasehold run WORDS -- sh -c SCRIPT`.
    pub(crate) fn start(&self, words: &str, script: &str) -> Running {
        let mut command = self.command(&format!("run {words} -- sh -c"));
        self.spawn(command.arg(format!("{PRELUDE}{script}")))
    }

    /// The same, and waits until the job has made the file `started`.
    #[track_caller]
    pub(crate) fn hold(&self, words: &str, script: &str) -> Running {
        let running = self.start(words, script);
        self.await_file("started");
        fs::remove_file(self.path("started")).unwrap();
        running
    }

    /// Starts a job on the name `x`, and waits until it is in the queue.
    #[track_caller]
    pub(crate) fn queue(&self, flags: &str, script: &str) -> Running {
        let before = self.waiters();
        let running = self.start(&format!("x {flags}"), script);
        eventually("the job is in the queue", || self.waiters() > before);
        running
    }

    /// How many wait for the name `x`.
    pub(crate) fn waiters(&self) -> usize {
        self.server.query(&["ZCOUNT", "leasehold__queue:{x}", "1e14", "+inf"])
    }

    pub(crate) fn is_held(&self, name: &str) -> bool {
        self.server.query(&["EXISTS", name])
    }

    pub(crate) fn touch(&self, file: &str) {
        self.write(file, "");
    }

    pub(crate) fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(file), contents).unwrap();
    }

    pub(crate) fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    pub(crate) fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    #[track_caller]
    pub(crate) fn await_file(&self, file: &str) {
        eventually(&format!("the file {file} exists"), || self.has(file));
    }

    /// Whether any process of a job that called `mark_alive` lives.
    pub(crate) fn job_is_alive(&self) -> bool {
        File::open(self.path("alive")).unwrap().try_lock_shared().is_err()
    }
}

pub(crate) struct Running {
    pub(crate) process: Process,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Running {
    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.process.id() as i32).unwrap(), signal).unwrap();
    }

    pub(crate) fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    #[track_caller]
    pub(crate) fn await_output(&self, text: &str) {
        eventually(&format!("{text:?} is printed"), || self.stdout().contains(text));
    }

    #[track_caller]
    pub(crate) fn await_warning(&self, text: &str) {
        eventually(&format!("{text:?} is printed"), || {
            fs::read_to_string(&self.stderr).unwrap().contains(text)
        });
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> Outcome {
        let status = self.process.wait();
        Outcome {
            status: status.code().unwrap_or_else(|| -status.signal().unwrap()),
            stdout: self.stdout(),
            stderr: fs::read_to_string(&self.stderr).unwrap(),
        }
    }
}

#[derive(Debug)]
#[must_use]
pub(crate) struct Outcome {
    /// The exit status, or minus the signal that killed the process.
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Outcome {
    /// Asserts the status, and that nothing went to stderr. Returns stdout.
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> String {
        assert_eq!((self.status, &*self.stderr), (status, ""), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> String {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn finds_it_busy(self) {
        self.fails(75, "is busy");
    }

    /// Asserts the status, and one line on stderr that contains `text`. Returns that line.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, text: &str) -> String {
        assert_eq!((self.status, self.stderr.lines().count()), (status, 1), "{self:?}");
        assert!(self.stderr.starts_with("leasehold: ") && self.stderr.contains(text), "{self:?}");
        self.stderr
    }
}
