//! `completions` and `man`: documentation made from the definition of the arguments.

use std::io::{self, Write};
use std::path::Path;

use clap::CommandFactory;

use crate::args::Cli;
use crate::exit::{Code, Exit, Failure};

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    // The generator panics if it cannot write, so it gets a buffer and not the pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "leasehold", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::SUCCESS)
}

pub(crate) fn man(directory: &Path) -> Result<Exit, Failure> {
    std::fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), directory))
        .map_err(|error| {
            Failure::new(Code::Other, format!("cannot write to {}: {error}", directory.display()))
        })?;
    Ok(Exit::SUCCESS)
}
