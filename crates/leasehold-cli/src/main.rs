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
mod usage;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Cli, Command};
use crate::commands::{doctor, handles, look, manual, revoke, run, watch};
use crate::exit::{Exit, Failure};
use crate::job::guardian;

fn main() -> ExitCode {
    let result = if guardian::is_this_process() {
        guardian::serve().map(|()| Exit::SUCCESS).map_err(Failure::from)
    } else {
        Cli::try_parse().map_or_else(|error| Ok(usage::explain(error)), execute)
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
