//! The `leasehold` command, and `flock` beside it.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use leasehold_bench_driver::protocol::{Verb, now};

use crate::driver::Program;
use crate::lab::Lab;
use crate::metric::Metric::*;
use crate::metric::{Sample, median, milliseconds};
use crate::probe::{self, Info};
use crate::row::Contender;
use crate::store::Place;

/// Each task runs `true` under one lock, again and again.
pub(crate) fn command(lab: &Lab, contender: &Contender) -> Result<Sample> {
    let url = lab.store(contender.place).url.clone();
    let under_lock = |job: &str| {
        let mut command = contender.program.command();
        command.env_remove("LEASEHOLD_URL");
        match (contender.program, contender.place) {
            (Program::Flock, _) => command.arg("target/bench.flock"),
            (_, Place::Local) => command.args(["--local", "run", "leasehold-bench", "--"]),
            _ => command.args(["--url", &url, "run", "leasehold-bench", "--"]),
        };
        command.arg(job);
        command
    };
    let memory = peak_megabytes(under_lock("cat"))?;

    let start = now();
    let task = || {
        let mut times = Vec::new();
        while now() < start + contender.job.window {
            let began = now();
            let status = under_lock("true").stdin(Stdio::null()).status()?;
            ensure!(status.success(), "the command ended with {status}");
            times.push(milliseconds(now() - began));
        }
        Ok(times)
    };
    let times: Result<Vec<_>> = thread::scope(|scope| {
        let tasks: Vec<_> = (0..contender.job.tasks).map(|_| scope.spawn(task)).collect();
        tasks.into_iter().map(|task| task.join().expect("a task panicked")).collect()
    });
    let times = times?.concat();
    Ok(Sample::from([
        (Rate, times.len() as f64 * 1000.0 / milliseconds(now() - start)),
        (TotalTime, median(times).context("nothing ran")?),
        (PeakMemory, memory),
    ]))
}

/// While `cat` runs under the lock: the command's peak resident size, plus its children's heaps.
fn peak_megabytes(mut command: Command) -> Result<f64> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, mut output) =
        child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    input.write_all(b"\n")?;
    output.read_exact(&mut [0]).context("the job did not start")?;
    let mut kib = probe::status(child.id(), "VmHWM")?;
    for thread in fs::read_dir(format!("/proc/{}/task", child.id()))? {
        for pid in fs::read_to_string(thread?.path().join("children"))?.split_whitespace() {
            kib += probe::status(pid.parse()?, "RssAnon")?;
        }
    }
    drop(input);
    child.wait()?;
    Ok(kib * 1024.0 / 1e6)
}

/// `list`, with a held lock per task among ten times as many other keys.
pub(crate) fn list(lab: &Lab, contender: &Contender) -> Result<Sample> {
    const FILL: &str = "for i = 1, ARGV[1] do redis.call('SET', 'other:' .. i, i) end";
    let store = lab.store(contender.place);
    let server = store.server().context("expected one server")?;
    server.run(&["EVAL", FILL, "0", &(contender.job.tasks * 10).to_string()]);
    let holder = Contender { program: Program::Leasehold, ..contender.clone() };
    let mut team = lab.team(&holder, &store.url)?;
    team.drivers[0].ask(Verb::Hold, &team.job)?;

    Info::take(server);
    let start = now();
    let mut command = contender.program.command();
    let output = command.args(["--url", &store.url, "list"]).stderr(Stdio::inherit()).output()?;
    let time = milliseconds(now() - start);
    ensure!(output.status.success(), "list ended with {}", output.status);
    let listed = String::from_utf8(output.stdout)?.matches(&team.job.prefix).count();
    let mut sample = Sample::from([(TotalTime, time), (Listed, listed as f64)]);
    sample.extend(Info::take(server).longest_call_millis().map(|time| (LongestCall, time)));
    sample.insert(Lost, team.drivers[0].ask(Verb::Finish, &team.job)?["lost"]);
    Ok(sample)
}
