//! Runs Leasehold beside other locks. bench/README.md gives the method.

mod chart;
mod driver;
mod history;
mod lab;
mod methods;
mod metric;
mod probe;
mod report;
mod row;
mod rows;
mod select;
mod store;
mod target;

use std::collections::BTreeSet;
use std::fs;
use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;

use driver::Program;
use lab::Lab;
use report::{Line, Outcome};
use row::{Contender, Row};
use select::Options;
use store::Place;

fn main() -> ExitCode {
    let Err(error) = benchmark(&Options::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("bench/run: {error:#}");
    ExitCode::FAILURE
}

fn benchmark(options: &Options) -> Result<()> {
    let rows = options.select(rows::all())?;
    if options.list {
        for row in &rows {
            println!("{:22}{}\n{:22}{}", row.name, row.title, "", row.labels.join(" "));
        }
        return Ok(());
    }
    let programs = |c: Contender| [Some(c.program), c.beside_java.then_some(Program::Java)];
    let contenders = rows.iter().flat_map(Row::contenders);
    let needed: BTreeSet<_> = contenders.flat_map(programs).flatten().collect();
    needed.into_iter().try_for_each(Program::build)?;
    fs::create_dir_all(&options.out)?;

    let (lab, start) = (Lab::new(options.jvm_warm_up()), Instant::now());
    let machine = describe_machine(&lab)?;
    println!("{machine}\n");
    let mut outcomes = Vec::new();
    for (number, row) in (1..).zip(&rows) {
        let outcome = run(&lab, row, |step| {
            let seconds = start.elapsed().as_secs();
            let clock = format!("{}:{:02}", seconds / 60, seconds % 60);
            progress(&format!("[{number}/{} {clock}] {} {step}", rows.len(), row.name));
        });
        if stderr().is_terminal() {
            progress("");
        }
        print!("{}", outcome.markdown());
        outcomes.push(outcome);
        // After every row, so that an interrupted run keeps what it has.
        save(&options.out, &machine, &outcomes)?;
    }
    if rows.len() > 1 {
        print!("## Targets\n\n{}", report::targets(&outcomes));
    }
    eprintln!("{} s. Results are in {}.", start.elapsed().as_secs(), options.out.display());
    let broken = outcomes.iter().filter(|outcome| outcome.lines.iter().any(Line::is_broken));
    let broken: Vec<_> = broken.map(|outcome| outcome.name).collect();
    ensure!(broken.is_empty(), "faults in {}", broken.join(", "));
    Ok(())
}

/// Every round runs every contender, and starts with another one.
fn run(lab: &Lab, row: &Row, announce: impl Fn(&str)) -> Outcome {
    let mut results: Vec<_> = row.contenders().map(|c| (c, Vec::new())).collect();
    let count = results.len();
    for round in 0..row.rounds {
        lab.first_round.set(round == 0);
        for turn in 0..count {
            let (contender, samples) = &mut results[(round + turn) % count];
            announce(&format!("round {}/{}: {}", round + 1, row.rounds, contender.label));
            samples.push((row.method)(lab, contender));
        }
    }
    lab.end_row();
    let lines = results.into_iter().map(|(contender, samples)| Line::new(contender.label, samples));
    Outcome::new(row, lines.collect())
}

fn progress(text: &str) {
    if stderr().is_terminal() {
        eprint!("\r\x1b[K{text}");
    } else {
        eprintln!("{text}");
    }
}

fn describe_machine(lab: &Lab) -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let server = &lab.store(Place::Loopback).servers[0];
    let version = |name| Some(format!("{name} {}", server.info(&format!("{name}_version"))?));
    let version = version("valkey").or_else(|| version("redis")).unwrap_or_default();
    let load = fs::read_to_string("/proc/loadavg")?;
    let load = load.split(' ').next().unwrap_or_default();
    let cores = std::thread::available_parallelism()?;
    Ok(format!("{cores} cores of {model}, {version}, load average {load} at the start."))
}

fn save(dir: &Path, machine: &str, outcomes: &[Outcome]) -> Result<()> {
    let rows: String = outcomes.iter().map(Outcome::markdown).collect();
    let targets = report::targets(outcomes);
    let markdown = format!("# Results\n\n{machine}\n\n## Targets\n\n{targets}{rows}");
    fs::write(dir.join("results.md"), markdown)?;
    let json = json!({ "machine": machine, "rows": outcomes });
    fs::write(dir.join("results.json"), format!("{json:#}\n"))?;
    if let Some(last) = outcomes.last() {
        fs::write(dir.join(format!("{}.svg", last.name)), chart::svg(last))?;
    }
    Ok(())
}
