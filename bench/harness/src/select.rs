//! The command line, which chooses rows and contenders.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::row::Row;

/// Runs Leasehold beside other locks, and judges it against its targets.
#[derive(clap::Parser)]
#[command(bin_name = "bench/run")]
pub(crate) struct Options {
    /// The rows to run, such as own-64 or 'cache-*' [default: all]
    rows: Vec<String>,
    /// Run only these contenders, such as leasehold,rlock/drop or 'leasehold*'
    #[arg(long, value_delimiter = ',', value_name = "LABELS")]
    only: Vec<String>,
    /// Leave out these contenders, such as 'redisson*'
    #[arg(long, value_delimiter = ',', value_name = "LABELS")]
    skip: Vec<String>,
    /// The length of each run [default: the row's]
    #[arg(long, value_parser = seconds)]
    seconds: Option<f64>,
    /// How often each contender runs [default: the row's]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// How long each JVM warms up before its first row
    #[arg(long, value_parser = seconds, value_name = "SECONDS", default_value = "15")]
    jvm_warm_up: f64,
    /// Where the results go, from the repository's root
    #[arg(long, value_name = "DIR", default_value = "target/bench")]
    pub out: PathBuf,
    /// Show the rows and their contenders, and run nothing
    #[arg(long)]
    pub list: bool,
}

fn seconds(text: &str) -> Result<f64> {
    let seconds = text.parse()?;
    ensure!((0.01..=600.0).contains(&seconds), "expected 0.01 to 600 seconds");
    Ok(seconds)
}

impl Options {
    pub(crate) fn jvm_warm_up(&self) -> i64 {
        (self.jvm_warm_up * 1e9) as i64
    }

    pub(crate) fn select(&self, all: Vec<Row>) -> Result<Vec<Row>> {
        for pattern in &self.rows {
            let known = all.iter().any(|row| matches(pattern, row.name));
            ensure!(known, "no row is called {pattern}: see --list");
        }
        for pattern in self.only.iter().chain(&self.skip) {
            let known = all.iter().flat_map(|row| &row.labels).any(|l| matches(pattern, l));
            ensure!(known, "no contender is called {pattern}: see --list");
        }
        let any = |patterns: &[String], name| patterns.iter().any(|p| matches(p, name));
        let chosen = |patterns: &[String], name| patterns.is_empty() || any(patterns, name);
        let mut rows = Vec::new();
        for mut row in all.into_iter().filter(|row| chosen(&self.rows, row.name)) {
            row.labels.retain(|label| chosen(&self.only, label) && !any(&self.skip, label));
            let rounds = self.rounds.map_or(row.rounds, NonZeroUsize::get);
            let seconds = self.seconds.unwrap_or(row.job.window as f64 / 1e9);
            if !row.labels.is_empty() {
                rows.push(row.runs(rounds, seconds));
            }
        }
        ensure!(!rows.is_empty(), "none of those contenders is in those rows: see --list");
        Ok(rows)
    }
}

/// A star at the end of a pattern stands for anything.
fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}
