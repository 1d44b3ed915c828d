//! Readings from `/proc`, from a server's `INFO` and from the network.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result};
use leasehold_bench_driver::protocol::now;
use leasehold_testkit::Server;

use crate::metric::{median, milliseconds};

/// The median time of a `PING`, in milliseconds.
pub(crate) fn round_trip(addr: SocketAddr) -> Result<f64> {
    let mut stream = TcpStream::connect(addr)?;
    stream.set_nodelay(true)?;
    let ping = |_| {
        let start = now();
        stream.write_all(b"PING\r\n")?;
        stream.read_exact(&mut [0; b"+PONG\r\n".len()])?;
        Ok(milliseconds(now() - start))
    };
    median((0..50).map(ping).collect::<Result<_>>()?).context("no ping was sent")
}

/// A number from a process's status, such as `Threads`. Sizes are in KiB.
pub(crate) fn status(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let mut words = status.split_whitespace();
    words.find(|word| word.strip_suffix(':') == Some(field));
    Ok(words.next().with_context(|| format!("no {field} in /proc"))?.parse()?)
}

pub(crate) fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, fields) = stat.rsplit_once(')').context("cannot read /proc")?;
    let user_and_system = fields.split_whitespace().skip(11).take(2);
    let ticks: f64 = user_and_system.map(str::parse::<f64>).sum::<Result<_, _>>()?;
    Ok(ticks / rustix::param::clock_ticks_per_second() as f64)
}

/// A server's `INFO`.
pub(crate) struct Info(String);

impl Info {
    /// Reads it, and starts the server's counts of commands and their times anew.
    pub(crate) fn take(server: &Server) -> Self {
        let info = Self(server.query(&["INFO", "everything"]));
        server.run(&["CONFIG", "RESETSTAT"]);
        info
    }

    pub(crate) fn number(&self, field: &str) -> Result<f64> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.with_context(|| format!("no {field} in INFO"))?.parse()?)
    }

    pub(crate) fn cpu_seconds(&self) -> Result<f64> {
        Ok(self.number("used_cpu_sys")? + self.number("used_cpu_user")?)
    }

    pub(crate) fn median_script_micros(&self) -> Option<f64> {
        self.latencies("evalsha:", "p50=").next()
    }

    pub(crate) fn longest_call_millis(&self) -> Option<f64> {
        Some(self.latencies("", "p100=").reduce(f64::max)? / 1000.0)
    }

    fn latencies(&self, command: &str, percentile: &str) -> impl Iterator<Item = f64> {
        let commands = self.0.lines().filter_map(move |line| {
            line.strip_prefix("latency_percentiles_usec_")?.strip_prefix(command)
        });
        let fields = commands.flat_map(|line| line.split([':', ',']));
        fields.filter_map(move |field| field.strip_prefix(percentile)?.parse().ok())
    }
}
