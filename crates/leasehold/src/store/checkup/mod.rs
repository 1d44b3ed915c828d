//! Examining servers, on connections of its own, for [`Client::diagnose`](crate::Client::diagnose).

mod messages;
pub(super) mod permissions;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{Cmd, Value};
use tokio::time::{Instant, timeout};

use super::dial::Dialer;
use super::topology::Topology;
use super::{failure, probe};
use crate::config::Config;
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::protocol::{Fate, Scope};

/// How long the examination of one server may take.
const PATIENCE: Duration = Duration::from_secs(5);
/// A hand-over lasts 3 s unless it is extended, and holders give a silent server 1 s.
const SLOW: Duration = Duration::from_millis(250);

/// The client's settings, as far as they change the verdict on a server.
#[derive(Clone, Copy)]
pub(super) struct Checkup {
    allow_eviction: bool,
    replicas: Option<u32>,
}

struct Patient<'a> {
    dialer: &'a Dialer,
    connection: MultiplexedConnection,
}

impl Checkup {
    pub(super) fn new(config: &Config) -> Self {
        Self { allow_eviction: config.allow_eviction, replicas: config.replicas }
    }

    /// Examines every primary.
    pub(super) async fn examine_all(self, topology: &Arc<Topology>) -> Result<Vec<Finding>> {
        let route = async || {
            topology
                .route(None, Instant::now() + PATIENCE / 2)
                .await
                .map_err(|failure| failure.error)
        };
        // A connection shows whether there is a Cluster. If it fails, the examination says why.
        let _ = topology.open(&*route().await?, Instant::now() + PATIENCE / 2).await;
        let first = route().await?;
        if !topology.facts().sharded {
            return self.examine(&first.connection.dialer, &topology.scope, None).await;
        }
        let primaries = topology.primaries();
        let results = join_all(primaries.iter().map(|(slot, node)| {
            self.examine(&node.connection.dialer, &topology.scope, Some(*slot))
        }));
        let message = format!("Keys are sharded. Primaries found: {}.", primaries.len());
        let addresses = primaries.iter().map(|(_, node)| node.address().to_owned());
        let summary = Finding::new("topology", Severity::Fine, message);
        combine(summary, Severity::Problem, addresses.zip(results.await))
    }

    /// `slot` is one that the server has, if it is sharded.
    async fn examine(
        self,
        dialer: &Dialer,
        scope: &Scope,
        slot: Option<u16>,
    ) -> Result<Vec<Finding>> {
        let findings = async {
            let mut patient = Patient::admit(dialer).await?;
            let info = patient.info().await?;
            let mut findings = vec![patient.round_trip().await?];
            findings.extend(settings::judge(&info, self, scope));
            let waits =
                self.replicas.or(info.get("connected_slaves")).is_some_and(|count| count > 0);
            findings.push(permissions::check(&mut patient, &scope.unused_key(slot), waits).await?);
            findings.push(messages::check(&mut patient, scope).await);
            Ok(findings)
        };
        let silent = || failure::of_silence(Fate::Unsent, &dialer.address()).error;
        timeout(PATIENCE, findings).await.map_err(|_| silent())?
    }
}

/// The findings on several servers, by address. It fails only if none could be examined.
pub(super) fn combine(
    summary: Finding,
    if_down: Severity,
    servers: impl Iterator<Item = (String, Result<Vec<Finding>>)>,
) -> Result<Vec<Finding>> {
    let servers: Vec<_> = servers.collect();
    if let Some((_, Err(error))) = servers.first()
        && servers.iter().all(|(_, result)| result.is_err())
    {
        return Err(error.clone());
    }
    let mut findings = vec![summary];
    for (address, result) in servers {
        let found = result.unwrap_or_else(|error| {
            let message = format!("It cannot be used: {error}.");
            let fix = "Start it, or correct its address or login.";
            vec![Finding::new("connection", if_down, message).with_fix(fix)]
        });
        findings.extend(found.into_iter().map(|finding| finding.on(&address)));
    }
    Ok(findings)
}

impl<'a> Patient<'a> {
    async fn admit(dialer: &'a Dialer) -> Result<Self> {
        Ok(Self { dialer, connection: dialer.commands().await.map_err(|failure| failure.error)? })
    }

    /// An error reply is returned as a value.
    async fn ask(&mut self, command: &Cmd) -> Result<Value> {
        let reply = self.connection.send_packed_command(command).await;
        reply.map_err(|error| failure::of_sending(&error, &self.dialer.address()).error)
    }

    /// Empty if the server will not tell.
    async fn info(&mut self) -> Result<redis::InfoDict> {
        match probe::info(&self.connection, "default").await {
            Ok(info) => Ok(info),
            Err(error) if error.code().is_some() => {
                Err(failure::of_dialing(&error, &self.dialer.address()).error)
            }
            // Some proxies hang up on a command that they do not know.
            Err(_) => {
                *self = Self::admit(self.dialer).await?;
                Ok(redis::InfoDict::new(""))
            }
        }
    }

    async fn round_trip(&mut self) -> Result<Finding> {
        let mut times = [Duration::ZERO; 3];
        for time in &mut times {
            let sent = Instant::now();
            self.ask(&redis::cmd("PING")).await?;
            *time = sent.elapsed();
        }
        times.sort();
        let message = format!("The server answers in {:.1?}.", times[1]);
        Ok(match times[1] < SLOW {
            true => Finding::new("round trip", Severity::Fine, message),
            false => Finding::new("round trip", Severity::Warning, message)
                .with_fix("Use a nearer server, or look for what keeps this one busy."),
        })
    }
}
