//! The `leasehold` command: flock for a fleet.

mod args;
mod commands;
mod exit;
mod job;
mod local;
mod os;
mod output;
mod signals;
mod store;
mod text;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::commands::{doctor, handles, look, manual, revoke, run, watch};
use crate::exit::{Code, Exit, Failure};
use crate::job::guardian;

fn main() -> ExitCode {
    let result = if guardian::is_this_process() {
        guardian::serve().map(|()| Exit::SUCCESS).map_err(Failure::from)
    } else {
        Cli::try_parse().map_or_else(|error| Ok(explain(&error)), execute)
    };
    result.unwrap_or_else(Failure::report).conclude()
}

fn execute(cli: Cli) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = || store::client(&cli.store);
    runtime.block_on(async {
        match cli.command {
            Command::Run(args) => run::run(&client()?, args).await,
            Command::Acquire { lock, lease, format } => {
                handles::acquire(&client()?, &lock, lease, format).await
            }
            Command::Renew { handle, lease } => handles::renew(&client()?, &handle, lease).await,
            Command::Release { handle } => handles::release(&client()?, &handle).await,
            Command::Status { name, format } => look::status(&client()?, &name, format).await,
            Command::List(args) => look::list(&client()?, &args).await,
            Command::Watch(args) => watch::watch(&client()?, &args).await,
            Command::Revoke(args) => revoke::revoke(&client()?, &args).await,
            Command::Doctor(format) => doctor::doctor(&client()?, format).await,
            Command::Completions { shell } => manual::completions(shell),
            Command::Man { directory } => manual::man(&directory),
        }
    })
}

/// Prints help, the version or a usage error.
fn explain(error: &clap::Error) -> Exit {
    use std::io::Write;

    // A failure to print leaves nobody to tell.
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::SUCCESS;
    }
    // The message repeats a misplaced argument, and that may be a URL with a password in it.
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let message = arguments.fold(error.render().ansi().to_string(), |message, argument| {
        match argument.split_once("://") {
            Some((_, address)) if address.contains(['@', '?']) => message.replace(address, "..."),
            _ => message,
        }
    });
    let _ = write!(anstream::stderr(), "{message}");
    Exit::Status(Code::Usage as u8)
}
