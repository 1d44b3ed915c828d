//! What is printed when the command line is not a command to carry out.

use std::io::Write;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::args::RUN_USAGE;
use crate::exit::{Code, Exit};

const JOB_TIP: &str = "the job comes after '--', as in: leasehold run NAME -- sh -c 'a | b'";

/// Prints help, the version or a usage error.
pub(crate) fn explain(mut error: clap::Error) -> Exit {
    // A failure to print leaves nobody to tell.
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::SUCCESS;
    }
    if may_be_a_misplaced_job(&error) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![JOB_TIP.into()]));
    }
    let _ = write!(anstream::stderr(), "{}", hide_urls(error.render().ansi().to_string()));
    Exit::Status(Code::Usage.into())
}

/// `flock` takes its command with no `--`, or after `-c`.
fn may_be_a_misplaced_job(error: &clap::Error) -> bool {
    let usage = error.get(ContextKind::Usage).map(ToString::to_string).unwrap_or_default();
    error.kind() == ErrorKind::UnknownArgument
        && error.get(ContextKind::SuggestedArg).is_none()
        && usage.contains(RUN_USAGE)
}

/// A message repeats a misplaced argument, and that may be a URL with a password in it.
fn hide_urls(message: String) -> String {
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    arguments.fold(message, |message, argument| match argument.split_once("://") {
        Some((_, address)) if address.contains(['@', '?']) => message.replace(address, "..."),
        _ => message,
    })
}
