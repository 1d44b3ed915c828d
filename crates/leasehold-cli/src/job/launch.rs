//! The job's command line and environment.

use std::ffi::{CStr, CString, OsString};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use leasehold::FencingToken;

use crate::exit::{Code, Failure};

/// The job's process group. A nested `run` may borrow a hold only from inside it.
pub(crate) const GROUP_VARIABLE: &CStr = c"LEASEHOLD_GROUP";

pub(crate) struct Launch {
    command: Command,
    variables: Vec<(&'static CStr, String)>,
}

impl Launch {
    pub(crate) fn new(words: &[OsString], name: &str, token: FencingToken) -> Self {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        let variables =
            vec![(c"LEASEHOLD_NAME", name.into()), (c"LEASEHOLD_TOKEN", token.to_string())];
        Self { command, variables }
    }

    pub(crate) fn with(mut self, variable: &'static CStr, value: String) -> Self {
        self.variables.push((variable, value));
        self
    }

    /// Starts the job as the leader of a new process group.
    ///
    /// # Safety
    ///
    /// `prepare` runs between fork and exec, so it must take no lock.
    pub(super) unsafe fn spawn(
        &mut self,
        mut prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    ) -> io::Result<Child> {
        let variables =
            self.variables.iter().map(|(name, value)| Ok((*name, CString::new(&**value)?)));
        let variables = variables.collect::<io::Result<Vec<_>>>()?;
        // Only the new process knows its group. `Command::env` would discard what it sets here.
        let in_child = move || {
            let mut group = [0; 12];
            write!(&mut group[..], "{}", std::process::id())?;
            let group = CStr::from_bytes_until_nul(&group).unwrap_or_default();
            let variables = variables.iter().map(|(name, value)| (*name, value.as_c_str()));
            for (name, value) in variables.chain([(GROUP_VARIABLE, group)]) {
                // SAFETY: both are C strings. No thread of ours ever writes the environment, so its
                // lock is free, and the C library keeps its allocator usable across a fork.
                if unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) } != 0 {
                    return Err(io::Error::last_os_error());
                }
            }
            prepare()
        };
        // SAFETY: see above, and the caller's promise.
        unsafe { self.command.process_group(0).pre_exec(in_child) }.spawn()
    }

    /// Becomes the job. Returns only if that fails.
    pub(crate) fn exec(mut self) -> Failure {
        let variables =
            self.variables.iter().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
        let error = self.command.envs(variables).exec();
        self.failure(&error)
    }

    /// The status that a shell gives to a command that it cannot start.
    pub(super) fn failure(&self, error: &io::Error) -> Failure {
        let program = self.command.get_program().to_string_lossy();
        if error.kind() != io::ErrorKind::NotFound {
            return Failure::new(Code::CannotExecute, format!("cannot run {program}: {error}"));
        }
        let hint = if program.contains(' ') {
            " (there is no implicit shell: use sh -c '...')"
        } else {
            ""
        };
        Failure::new(Code::NotFound, format!("{program}: command not found{hint}"))
    }
}
