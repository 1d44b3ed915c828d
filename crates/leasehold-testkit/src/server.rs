//! One real Redis or Valkey server.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::{PATIENCE, Port, Process, eventually};

const BINARY_VARIABLE: &str = "LEASEHOLD_TEST_SERVER";
const CONFIG: &str = "server.conf";
const LOG: &str = "server.log";
const SNAPSHOT: &str = "dump.rdb";

/// The settings of a [`Server`] that is about to start.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ServerBuilder {
    args: Vec<String>,
    password: Option<String>,
    sentinel_config: Option<String>,
}

impl ServerBuilder {
    /// Adds command-line arguments, such as `["--maxmemory", "8mb"]`.
    pub fn args(mut self, args: impl IntoIterator<Item: ToString>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.to_string()));
        self
    }

    /// Requires a password. The [`Server`]'s own commands use it, but its URL leaves it out.
    pub fn password(mut self, password: &str) -> Self {
        self.password = Some(password.to_owned());
        self.args(["--requirepass", password, "--masterauth", password])
    }

    /// Makes the server a sentinel, with this configuration file.
    pub fn sentinel(mut self, config: &str) -> Self {
        self.sentinel_config = Some(config.to_owned());
        self
    }

    /// Starts the server, and waits until it answers.
    pub fn start(self) -> Server {
        let dir = TempDir::with_prefix("leasehold-server-").expect("cannot make a directory");
        let config = self.sentinel_config.as_deref().unwrap_or_default();
        fs::write(dir.path().join(CONFIG), config).expect("cannot write the configuration");
        let mut server = Server { process: None, settings: self, port: Port::reserve(), dir };
        server.restart_from_snapshot();
        server
    }
}

/// A server on a free loopback port, with no persistence unless a test asks for it.
///
/// The program is the one that `LEASEHOLD_TEST_SERVER` names, or else `redis-server` or
/// `valkey-server` on `PATH`.
#[derive(Debug)]
pub struct Server {
    process: Option<Process>,
    settings: ServerBuilder,
    port: Port,
    dir: TempDir,
}

impl Server {
    /// Starts a server with default settings.
    pub fn start() -> Self {
        Self::builder().start()
    }

    /// Starts a server with extra command-line arguments.
    pub fn with_args(args: impl IntoIterator<Item: ToString>) -> Self {
        Self::builder().args(args).start()
    }

    /// Settings for a server.
    pub fn builder() -> ServerBuilder {
        ServerBuilder::default()
    }

    /// Starts a replica with the same settings, and waits until it acknowledges writes.
    pub fn start_replica(&self) -> Self {
        let replica = self.settings.clone().start();
        replica.run(&["REPLICAOF", "127.0.0.1", &self.port().to_string()]);
        replica.wait_until_replicating();
        let online = format!("port={},state=online", replica.port());
        eventually("the primary sees its replica", || {
            self.query::<String>(&["INFO", "replication"]).contains(&online)
        });
        replica
    }

    /// Waits until this replica has its primary's data.
    pub fn wait_until_replicating(&self) {
        eventually("the replica has caught up", || {
            self.info("master_link_status").as_deref() == Some("up")
        });
    }

    /// The port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The address, which prints as `127.0.0.1:PORT`.
    pub fn addr(&self) -> SocketAddr {
        self.port.addr()
    }

    /// `redis://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("redis://{}", self.addr())
    }

    /// The server's working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Opens a connection, for commands that need one of their own, such as `SUBSCRIBE`.
    pub fn connection(&self) -> RedisResult<Connection> {
        let mut connection =
            redis::Client::open(self.url())?.get_connection_with_timeout(PATIENCE)?;
        connection.set_read_timeout(Some(PATIENCE))?;
        if let Some(password) = &self.settings.password {
            redis::cmd("AUTH").arg(password).exec(&mut connection)?;
        }
        Ok(connection)
    }

    /// Runs a command that may fail.
    pub fn try_query<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(command).query(&mut self.connection()?)
    }

    /// Runs a command, such as `&["PTTL", name]`, and returns its reply.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        let reply = match self.try_query(command) {
            // A sentinel hangs up on every client of a server whose role it changes.
            Err(error) if error.is_connection_dropped() => self.try_query(command),
            reply => reply,
        };
        match reply {
            Ok(reply) => reply,
            Err(error) => panic!("{command:?} failed: {error}"),
        }
    }

    /// Runs a command for its effect.
    #[track_caller]
    pub fn run(&self, command: &[&str]) {
        self.query(command)
    }

    /// Changes a setting, now and for every restart.
    pub fn configure(&mut self, setting: &str, value: &str) {
        self.run(&["CONFIG", "SET", setting, value]);
        self.settings.args.extend([format!("--{setting}"), value.to_owned()]);
    }

    /// Every key, sorted.
    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<String> = self.query(&["KEYS", "*"]);
        keys.sort();
        keys
    }

    /// One field of `INFO everything`, such as `role` or `cmdstat_evalsha`.
    pub fn info(&self, field: &str) -> Option<String> {
        self.query::<redis::InfoDict>(&["INFO", "everything"]).get(field)
    }

    /// Whether the server has been started and not killed since.
    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Whether the server is running as a primary.
    pub fn is_primary(&self) -> bool {
        self.is_running() && self.query::<String>(&["INFO", "replication"]).contains("role:master")
    }

    /// The running process.
    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("the server is not running")
    }

    /// Freezes the server with `SIGSTOP`. Its connections stay open.
    pub fn pause(&self) {
        self.process().pause();
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) {
        self.process().resume();
    }

    /// Ends the server with `SIGKILL`. Its port stays reserved.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Saves the data for [`restart_from_snapshot`](Self::restart_from_snapshot).
    pub fn snapshot(&self) {
        self.run(&["SAVE"]);
    }

    /// Kills the server if it runs, and starts it on the same port without its snapshot.
    pub fn restart_empty(&mut self) {
        self.kill();
        let snapshot = self.dir().join(SNAPSHOT);
        if snapshot.exists() {
            fs::remove_file(snapshot).expect("cannot remove the snapshot");
        }
        self.restart_from_snapshot();
    }

    /// Kills the server if it runs, and starts it on the same port with whatever it has saved.
    pub fn restart_from_snapshot(&mut self) {
        self.kill();
        let mut process = Process::spawn(&mut self.command());
        eventually("the server answers", || {
            if let Some(status) = process.status() {
                panic!("the server ended with {status}:\n{}", self.log());
            }
            match self.try_query::<()>(&["PING"]) {
                Ok(()) => true,
                // A server that refuses the command is up.
                Err(error) => error.code().is_some_and(|code| code != "LOADING"),
            }
        });
        self.process = Some(process);
    }

    /// What the server has printed since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join(LOG)).expect("cannot read the server's log")
    }

    fn command(&self) -> Command {
        let log = fs::File::create(self.dir().join(LOG)).expect("cannot create the server's log");
        let mut command = Command::new(binary());
        command.arg(self.dir().join(CONFIG));
        if self.settings.sentinel_config.is_some() {
            command.arg("--sentinel");
        } else {
            command.args(["--save", "", "--repl-diskless-sync-delay", "0"]);
        }
        command
            .args(["--bind", "127.0.0.1", "--port", &self.port().to_string()])
            .args(&self.settings.args)
            .current_dir(self.dir())
            .stdin(Stdio::null())
            .stderr(log.try_clone().expect("cannot share the server's log"))
            .stdout(log);
        command
    }
}

fn binary() -> PathBuf {
    if let Some(binary) = env::var_os(BINARY_VARIABLE) {
        return binary.into();
    }
    let path = env::var_os("PATH").unwrap_or_default();
    ["redis-server", "valkey-server"]
        .iter()
        .flat_map(|name| env::split_paths(&path).map(move |dir| dir.join(name)))
        .find(|binary| binary.is_file())
        .unwrap_or_else(|| {
            panic!(
                "no redis-server or valkey-server on PATH: \
                 run scripts/test, which fetches one, or set {BINARY_VARIABLE}"
            )
        })
}
