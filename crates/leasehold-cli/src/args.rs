//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueHint};
use leasehold::{Handle, parse_duration};

// A manual page wraps any line of these that is over 70 columns.
const EXAMPLES: &str = "\
Examples:
  # One at a time on this host
  leasehold --local run backup -- ./backup.sh

  # Across all hosts, waiting up to ten minutes
  export LEASEHOLD_URL=redis://redis.internal
  leasehold run migrate -w 10m -- ./migrate up

  # From cron on every host: one of them runs it
  leasehold run report --hold-at-least 5m -E 0 -- ./report

  # See who is stuck, stop that job, and free its lock
  leasehold status migrate
  leasehold revoke migrate

Exit status:
  The job's own, or 128+N if signal N ended it.
  64  usage               78   store unsafe, or name not a lock
  69  store unreachable   79   lock lost, even if the job exited 0
  70  any other failure   124  --max-hold reached
  75  busy                126  the command cannot be run
  77  access denied       127  the command was not found";

/// The manual page would leave out the `--`.
pub(crate) const RUN_USAGE: &str = "leasehold run [OPTIONS] <NAME> -- <COMMAND>...";

const RUN_EXAMPLES: &str = "\
DUR is 500ms, 10s, '1h 30m', or plain seconds such as 0.5.

The command gets LEASEHOLD_NAME, and LEASEHOLD_TOKEN: a fencing
token that rises with every grant.

Examples:
  # Skip quietly if it is already running
  leasehold run sync -n -E 0 -- rsync -a src/ dst/

  # Four at a time
  leasehold run gpu --limit 4 -- ./train

  # There is no implicit shell
  leasehold run etl --max-hold 1h -- sh -c 'extract | load'";

const ACQUIRE_EXAMPLE: &str = "\
Example:
  handle=$(leasehold acquire deploy --lease 15m)
  leasehold renew \"$handle\" --lease 15m
  leasehold release \"$handle\"";

/// Run a command under a distributed lock on Redis or Valkey: flock for a fleet.
#[derive(Parser)]
#[command(name = "leasehold", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) store: StoreArgs,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Store")]
pub(crate) struct StoreArgs {
    /// Where the locks are kept, such as redis://HOST:6379 [env: LEASEHOLD_URL]
    #[arg(long, global = true, value_hint = ValueHint::Url)]
    pub(crate) url: Option<String>,
    /// Keep the locks on this host, for this user only; needs no server
    #[arg(long, global = true)]
    pub(crate) local: bool,
    /// Read the password from a file [env: LEASEHOLD_PASSWORD_FILE, or LEASEHOLD_PASSWORD]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) password_file: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run a command while holding a lock
    #[command(after_help = RUN_EXAMPLES, override_usage = RUN_USAGE)]
    Run(RunArgs),
    /// Take a lock and print its handle, for steps that are separate processes
    #[command(after_help = ACQUIRE_EXAMPLE)]
    Acquire {
        #[command(flatten)]
        lock: LockArgs,
        /// How long the lock lasts; nothing renews it but `leasehold renew`
        #[arg(long, value_name = "DUR", value_parser = parse_duration)]
        lease: Duration,
        #[command(flatten)]
        format: Format,
    },
    /// Make an acquired lock last longer
    Renew {
        /// What `leasehold acquire` printed
        handle: Handle,
        /// How long the lock lasts from now, at least
        #[arg(long, value_name = "DUR", value_parser = parse_duration)]
        lease: Duration,
    },
    /// Release an acquired lock
    Release {
        /// What `leasehold acquire` printed
        handle: Handle,
    },
    /// Show who holds a lock and who waits for it
    Status {
        /// The lock's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Show the locks that are held
    List(ListArgs),
    /// Keep that table up to date; when piped, print a line for each change
    Watch(ListArgs),
    /// Stop a lock's holders, and wait until they have let go
    Revoke(RevokeArgs),
    /// Check the store for what matters to a lock, and say how to fix it
    Doctor(Format),
    /// Print a completion script for a shell
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the manual pages into a directory
    Man { directory: PathBuf },
}

/// What to ask the store for. `run` and `acquire` share it.
#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub(crate) struct LockArgs {
    /// The lock's name, which is also its key in the store
    #[arg(value_parser = parse_name)]
    pub(crate) name: String,
    /// Fail at once if the lock is busy
    #[arg(short, long, conflicts_with = "wait")]
    pub(crate) nonblock: bool,
    /// Fail if the lock is still busy after this long [default: wait for ever]
    #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration)]
    pub(crate) wait: Option<Duration>,
    /// Exit with this status if the lock is busy; with 0, print nothing either
    #[arg(short = 'E', long, value_name = "N", default_value_t = crate::exit::Code::Busy as u8)]
    pub(crate) conflict_exit_code: u8,
    /// Share the lock with other --shared holders
    #[arg(short, long, conflicts_with = "limit")]
    pub(crate) shared: bool,
    /// Let up to N holders in at once; all must give the same N
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) limit: Option<u32>,
    /// Keep the lock this long from the grant, even after the job ends; implies -n unless -w is given
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    pub(crate) hold_at_least: Option<Duration>,
    /// A note for whoever looks at the lock's status
    #[arg(long, value_name = "TEXT")]
    pub(crate) label: Option<String>,
}

impl LockArgs {
    /// How long to wait for a holder. `None` is for ever.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        let at_once = self.nonblock || self.hold_at_least.is_some();
        self.wait.or(at_once.then_some(Duration::ZERO))
    }
}

#[derive(Args)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    pub(crate) lock: LockArgs,
    /// How long the lock outlives a crash of this host; it is renewed while the job runs [default: 30s]
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    pub(crate) lease: Option<Duration>,
    /// Stop the job after this long, and exit 124
    #[arg(long, value_name = "DUR", value_parser = parse_positive)]
    pub(crate) max_hold: Option<Duration>,
    /// Time from TERM to KILL when the job must stop [default: a quarter of the lease, at most 10s]
    #[arg(long, value_name = "DUR", value_parser = parse_duration)]
    pub(crate) kill_after: Option<Duration>,
    /// The program and its arguments, passed on unchanged
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub(crate) command: Vec<OsString>,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct ListArgs {
    /// Which names, as a glob such as 'lock:*'
    #[arg(default_value = "*")]
    pub(crate) pattern: String,
    #[command(flatten)]
    pub(crate) format: Format,
}

#[derive(Args)]
pub(crate) struct RevokeArgs {
    /// The lock's name
    pub(crate) name: String,
    /// Free the lock at once, although the old job may still be running
    #[arg(long)]
    pub(crate) now: bool,
    /// Only the holder that has this token
    #[arg(long, value_name = "N")]
    pub(crate) if_token: Option<u64>,
}

/// A stray space, or the CR of a file saved on Windows, would make another lock that looks the same.
fn parse_name(text: &str) -> Result<String, &'static str> {
    if text.trim() == text { Ok(text.into()) } else { Err("it begins or ends with white space") }
}

fn parse_positive(text: &str) -> Result<Duration, String> {
    match parse_duration(text) {
        Ok(Duration::ZERO) => Err("it must be more than zero".into()),
        parsed => parsed.map_err(|error| error.to_string()),
    }
}
