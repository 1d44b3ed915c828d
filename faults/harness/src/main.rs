//! Puts locks on real servers through faults, and checks the history. Start it with `scripts/faults`.

mod check;
mod crew;
mod history;
mod inject;
#[cfg(test)]
mod manual;
mod plan;
mod report;
mod run;
mod schedule;
mod site;
mod tasks;
mod timeline;
mod worker;

use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Parser};

use plan::{Choice, FULL_FAULTS, FULL_GRANTS, Plan, Programs};
use report::Outcome;

/// How many of a failed run's violations are printed. Its diary has them all.
const SHOWN: usize = 5;

#[derive(Parser)]
enum Role {
    /// Runs workers on real servers, injects faults, and checks what the workers report.
    #[command(override_usage = "scripts/faults [OPTIONS]")]
    Run(Options),
    Work {
        assignment: String,
    },
    Job(worker::job::Job),
}

#[derive(Args)]
struct Options {
    #[command(flatten)]
    choice: Choice,
    /// Where each run's timeline, diary and log go
    #[arg(long, default_value = "target/fault-runs")]
    out: PathBuf,
    #[command(flatten)]
    programs: Programs,
}

fn main() -> Result<()> {
    match Role::parse() {
        Role::Run(options) => run_all(&options),
        Role::Work { assignment } => worker::work(&assignment),
        Role::Job(job) => job.run(),
    }
}

/// Runs mostly wait, so they all go side by side.
fn run_all(Options { choice, out, programs }: &Options) -> Result<()> {
    let plans = choice.plans();
    ensure!(!plans.is_empty(), "no run has such a name");
    fs::create_dir_all(out)?;
    let start = Instant::now();
    let results: Vec<_> = thread::scope(|scope| {
        let start = |plan| scope.spawn(move || run_one(plan, programs, out));
        let threads: Vec<_> = plans.iter().map(start).collect();
        let broke_off = |_| Err(anyhow!("the harness broke off"));
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(broke_off)).collect()
    });

    let (mut outcomes, mut failures) = (Vec::new(), Vec::new());
    for (plan, result) in plans.iter().zip(results) {
        let objection = match &result {
            Ok(outcome) => plan.objection(&outcome.verdict).map(str::to_owned),
            Err(error) => Some(error.to_string()),
        };
        failures.extend(objection.map(|why| format!("{}: {why}", plan.name())));
        outcomes.extend(result);
    }
    if choice.is_whole() && !reaches_the_totals(&outcomes) {
        failures.push(format!(
            "fewer than {FULL_FAULTS} faults, or {FULL_GRANTS} grants of which half are contended"
        ));
    }
    println!("{}\n", report::table(&outcomes).trim_end());
    let (seed, seconds, out) = (choice.seed, start.elapsed().as_secs(), out.display());
    println!("Seed {seed}, {seconds} s. Timelines and diaries are in {out}.");
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

fn run_one<'a>(plan: &'a Plan, programs: &Programs, out: &Path) -> Result<Outcome<'a>> {
    let (name, start) = (plan.name(), Instant::now());
    let file = |extension| out.join(&name).with_extension(extension);
    let history = run::run(plan, programs, &file("log"))?;
    let verdict = check::judge(&history);
    let diary = report::diary(&history, &verdict);
    fs::write(file("txt"), &diary)?;
    fs::write(file("svg"), timeline::svg(&name, &history, &verdict))?;

    eprintln!("{name}: {} faults in {} s", history.faults.len(), start.elapsed().as_secs());
    if plan.objection(&verdict).is_some() {
        let violations = diary.lines().filter(|line| line.contains("VIOLATION"));
        violations.take(SHOWN).for_each(|line| eprintln!("{name}: {line}"));
    }
    Ok(Outcome::new(plan, &history, verdict))
}

fn reaches_the_totals(outcomes: &[Outcome]) -> bool {
    let ours = || outcomes.iter().filter(|outcome| outcome.plan.counts_for_the_total());
    let sum = |figure: fn(&Outcome) -> usize| ours().map(figure).sum::<usize>();
    let grants = sum(|outcome| outcome.verdict.grants);
    sum(|outcome| outcome.faults) >= FULL_FAULTS
        && grants >= FULL_GRANTS
        && sum(|outcome| outcome.verdict.contended) >= grants / 2
}
