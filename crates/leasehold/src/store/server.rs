//! The store for servers on the network, however they are arranged.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep, timeout};

use super::checkup::Checkup;
use super::dial::Dialer;
use super::errand::{Answer, Errand};
use super::replicas::Releases;
use super::topology::{Authority, Topology};
use super::{Events, Store};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::finding::Finding;
use crate::protocol::{Call, Failure, Fate, Reply, Scope};
use crate::sync::lock;

/// A slot that has moved and is moving on takes two. After more, the engine pauses and resends.
const MOST_REDIRECTS: usize = 3;

const RESENDS_IN_FLIGHT: usize = 64;
const RESEND_FOR: Duration = Duration::from_secs(5);
const RESEND_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Server {
    topology: Arc<Topology>,
    /// `Some` while a task looks after them.
    releases: Arc<Mutex<Option<Releases>>>,
    checkup: Checkup,
}

impl Server {
    /// For one address, which may turn out to belong to a Cluster.
    pub(super) fn new(dialer: Dialer, config: &Config, scope: Arc<Scope>, events: Events) -> Self {
        Self::under(None, dialer, config, scope, events)
    }

    /// With an authority, `dialer` gives only the settings, and the authority the addresses.
    pub(super) fn under(
        authority: Option<Arc<dyn Authority>>,
        dialer: Dialer,
        config: &Config,
        scope: Arc<Scope>,
        events: Events,
    ) -> Self {
        let topology = Topology::new(authority, dialer, config.replicas, scope, events);
        Self {
            topology: Arc::new(topology),
            releases: Arc::default(),
            checkup: Checkup::new(config),
        }
    }

    async fn send(&self, call: &Call) -> Result<Reply, Failure> {
        let started = Instant::now();
        let deadline = started + call.timeout;
        let topology = &self.topology;
        let (mut node, mut asking) = (topology.route(call.slot, deadline).await?, false);
        for _ in 0..=MOST_REDIRECTS {
            let errand = Errand { topology, node: &node, call, asking, started, deadline };
            let redirect = match errand.run().await? {
                Answer::Reply(reply) => return Ok(reply),
                Answer::Redirect(redirect) => redirect,
            };
            (node, asking) = (topology.follow(&redirect, &node), !redirect.is_lasting);
        }
        Err(Fate::Unsent.because(Error::unreachable("the cluster's nodes disagree about a slot")))
    }

    fn keep_releases(&self, call: &Call) {
        let mut releases = lock(&self.releases);
        let releases = releases.get_or_insert_with(|| {
            tokio::spawn(self.clone().look_after_releases(self.topology.successions()));
            Releases::default()
        });
        releases.note(call, Instant::now());
    }

    async fn look_after_releases(self, mut successions: tokio::sync::watch::Receiver<()>) {
        loop {
            if timeout(Releases::KEPT_FOR, successions.changed()).await.is_ok() {
                let releases = lock(&self.releases).as_mut().map(std::mem::take);
                let calls = releases.unwrap_or_default().into_calls(self.topology.facts());
                let resends = stream::iter(calls)
                    .for_each_concurrent(RESENDS_IN_FLIGHT, |call| self.resend(call));
                let _ = timeout(RESEND_FOR, resends).await;
            }
            let mut releases = lock(&self.releases);
            releases.take_if(|releases| {
                releases.forget_old(Instant::now());
                releases.is_empty()
            });
            if releases.is_none() {
                return;
            }
        }
    }

    async fn resend(&self, mut call: Call) {
        while self.send(&call).await.is_err() {
            sleep(RESEND_PAUSE).await;
            call.facts = self.topology.facts();
        }
    }
}

impl Store for Server {
    fn run<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Result<Reply, Failure>> {
        // Before it is sent, since a failover can come between the reply and this task's turn.
        if call.facts.replicated {
            self.keep_releases(call);
        }
        Box::pin(self.send(call))
    }

    fn listen(&self, channel: String, on: bool) {
        self.topology.listen(channel, on);
    }

    fn examine(&self) -> BoxFuture<'_, Result<Vec<Finding>>> {
        Box::pin(self.checkup.examine_all(&self.topology))
    }
}
