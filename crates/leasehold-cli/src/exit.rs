//! Exit statuses, and the one line that explains a failure.

use std::io;
use std::process::ExitCode;

use leasehold::ErrorKind;
use rustix::process::Signal;

use crate::job::Terminal;
use crate::os::disposition;
use crate::text;

/// The statuses that are ours rather than the job's. Those up to 78 follow `sysexits.h`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Code {
    Usage = 64,
    Unreachable = 69,
    Other = 70,
    Busy = 75,
    Denied = 77,
    Unsafe = 78,
    Lost = 79,
    MaxHold = 124,
    CannotExecute = 126,
    NotFound = 127,
}

impl From<Code> for u8 {
    fn from(code: Code) -> Self {
        code as Self
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Exit {
    Status(u8),
    /// A signal ended the job, or our wait for the lock.
    Signal(i32),
    /// Ctrl-C ended the job while it had the terminal, so nobody else has seen it.
    CtrlC,
}

impl Exit {
    pub(crate) const SUCCESS: Self = Self::Status(0);

    /// A shell abandons a loop or script at Ctrl-C only if the command dies of the signal, so in a
    /// terminal we do. The shell shows that as 130 too.
    pub(crate) fn conclude(self) -> ExitCode {
        let signal = match self {
            Self::Status(status) => return ExitCode::from(status),
            Self::Signal(signal) => signal,
            Self::CtrlC => {
                disposition::suffer_with_group(Signal::INT);
                libc::SIGINT
            }
        };
        if signal == libc::SIGINT && Terminal::open().is_some_and(|terminal| terminal.is_ours()) {
            disposition::suffer(Signal::INT);
        }
        ExitCode::from(128 + signal as u8)
    }
}

#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    message: Option<String>,
}

impl Failure {
    pub(crate) fn new(status: impl Into<u8>, message: impl Into<String>) -> Self {
        Self { exit: Exit::Status(status.into()), message: Some(message.into()) }
    }

    pub(crate) fn silent(exit: Exit) -> Self {
        Self { exit, message: None }
    }

    pub(crate) fn report(self) -> Exit {
        if let Some(message) = self.message {
            text::warn(message);
        }
        self.exit
    }
}

impl From<leasehold::Error> for Failure {
    fn from(error: leasehold::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Invalid => Code::Usage,
            ErrorKind::Unreachable | ErrorKind::OutOfMemory => Code::Unreachable,
            ErrorKind::Busy => Code::Busy,
            ErrorKind::Denied => Code::Denied,
            ErrorKind::Unsafe | ErrorKind::Clash | ErrorKind::Unsupported => Code::Unsafe,
            ErrorKind::Lost => Code::Lost,
            _ => Code::Other,
        };
        Self::new(code, error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader has seen enough, as in `leasehold list | head`.
            io::ErrorKind::BrokenPipe => Self::silent(Exit::SUCCESS),
            _ => Self::new(Code::Other, error.to_string()),
        }
    }
}
