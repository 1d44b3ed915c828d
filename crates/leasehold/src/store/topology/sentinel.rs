//! Asking the sentinels which server is the primary, and what they think of its replicas.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use redis::{FromRedisValue, Pipeline, Value};
use tokio::time::Instant;

use super::authority::{ANSWER_WITHIN, Address, Authority, Doubt, Layout, Shard, gather, heard_by};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::slots::SLOTS;
use crate::protocol::{Failure, Fate};
use crate::store::connection::Connection;
use crate::store::dial::Dialer;
use crate::store::failure;
use crate::store::node::Node;
use crate::sync::lock;

const DEFAULT_PORT: u16 = 26379;
const MOST_SENTINELS: usize = 32;
/// Sentinels ping each other every second.
const PEER_SILENCE: Duration = Duration::from_secs(2);
const FORM: &str = "write it like redis+sentinel://HOST:PORT,HOST:PORT/SERVICE";

type Sentinel = Arc<Connection<()>>;
/// How a sentinel describes a server or another sentinel.
type Instance = HashMap<String, String>;

pub(in crate::store) struct Sentinels {
    service: String,
    listed: Vec<Sentinel>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// Those that the URL leaves out. They are needed for a majority.
    discovered: Vec<Sentinel>,
    /// The latest election that has been heard of, and its winner.
    elected: Option<(u64, Address)>,
}

/// What one sentinel says.
struct Report {
    id: String,
    /// The address at which it was asked.
    asked_at: String,
    asked: Instant,
    /// During a failover this is ahead of `master`.
    primary: Address,
    master: Instance,
    replicas: Vec<Instance>,
    peers: Vec<Instance>,
}

impl Sentinels {
    /// Reads `[USER:PASSWORD@]HOST:PORT,.../SERVICE[/DB]`. Also returns a dialer with the settings
    /// for the data servers.
    pub(in crate::store) fn new(config: &Config) -> Result<(Self, Dialer)> {
        let scheme = config.scheme.trim_end_matches("+sentinel");
        let (credentials, hosts, path) = config.split_location();
        let (service, db) = path.split_once('/').unwrap_or((path, ""));
        if hosts.len() > MOST_SENTINELS {
            return Err(Error::invalid(format!(
                "the URL lists more than {MOST_SENTINELS} sentinels"
            )));
        }
        let (Some(first), false) = (hosts.first(), service.is_empty()) else {
            return Err(Error::invalid(format!("the URL lacks a sentinel or the service: {FORM}")));
        };
        let at = |location| Config { scheme: scheme.to_owned(), location, ..config.clone() };
        let servers =
            Dialer::new(&at(format!("{credentials}{first}/{}", db.trim_end_matches('/'))))?;
        let sentinel = |host: &&str| {
            let has_port = host.contains(':') && !host.ends_with(']');
            let location =
                if has_port { (*host).to_owned() } else { format!("{host}:{DEFAULT_PORT}") };
            Ok(Arc::new(Connection::new(Dialer::new(&for_sentinels(at(location)))?)))
        };
        let sentinels = Self {
            service: percent_decode_str(service).decode_utf8_lossy().into_owned(),
            listed: hosts.iter().map(sentinel).collect::<Result<_>>()?,
            memory: Mutex::default(),
        };
        Ok((sentinels, servers))
    }

    async fn layout(&self, doubt: Doubt) -> Result<Layout, Failure> {
        let sentinels = [&self.listed[..], &lock(&self.memory).discovered].concat();
        let asking = sentinels.into_iter().map(|sentinel| ask(sentinel, self.service.clone()));
        let lack_one = |reports: &[Report]| doubt == Doubt::Replicas && misses_a_sentinel(reports);
        let mut reports = gather(asking, lack_one).await?;
        self.discover(&reports);
        // One sentinel can have several addresses.
        let mut seen = HashSet::new();
        reports.retain(|report| seen.insert(report.id.clone()));
        let shard = judge(&reports, &mut lock(&self.memory).elected);
        Ok(Layout { shards: shard.into_iter().collect(), shard_channels: false })
    }

    fn discover(&self, reports: &[Report]) {
        let Some(template) = self.listed.first() else { return };
        let is_listed = |address: &str| self.listed.iter().any(|known| known.address == address);
        let answered_as_listed =
            |id: &str| reports.iter().any(|report| report.id == id && is_listed(&report.asked_at));
        let discovered = &mut lock(&self.memory).discovered;
        let known = std::mem::take(discovered);
        // No sentinel lists itself.
        let stays = |sentinel: &&Sentinel| {
            let report = reports.iter().find(|report| report.asked_at == sentinel.address);
            report.is_some_and(|report| !answered_as_listed(&report.id))
        };
        discovered.extend(known.iter().filter(stays).cloned());
        for peer in reports.iter().flat_map(|report| &report.peers) {
            let Some((host, port)) = address_of(peer) else { continue };
            let dialer = template.dialer.at(&host, port);
            let address = dialer.address();
            let is_new = !is_listed(&address)
                && !answered_as_listed(text(peer, "runid"))
                && discovered.iter().all(|other| other.address != address);
            if is_new && discovered.len() < MOST_SENTINELS {
                let connected = known.iter().find(|other| other.address == address).cloned();
                discovered.push(connected.unwrap_or_else(|| Arc::new(Connection::new(dialer))));
            }
        }
    }
}

impl Authority for Sentinels {
    /// A primary that has been replaced may give no sign of it.
    fn routine(&self) -> Duration {
        Duration::from_millis(350)
    }

    fn consult(&self, doubt: Doubt, _: Vec<Arc<Node>>) -> BoxFuture<'_, Result<Layout, Failure>> {
        Box::pin(self.layout(doubt))
    }
}

/// The credentials of the data servers are not for the sentinels to see.
fn for_sentinels(config: Config) -> Config {
    Config {
        username: config.sentinel_username.clone(),
        password: config.sentinel_password.clone(),
        db: None,
        credentials: None,
        ..config
    }
}

fn judge(reports: &[Report], elected: &mut Option<(u64, Address)>) -> Option<Shard> {
    let others = reports.iter().map(|report| report.peers.len()).max()?;
    let majority = others.div_ceil(2) + 1;
    let has_majority = reports.len() >= majority;
    let newest = reports.iter().max_by_key(|report| report.epoch())?;
    let before = elected.clone();
    // It takes every sentinel to undo an election, as when they were all set up anew.
    let (_, primary) = match before.clone().filter(|(epoch, _)| *epoch > newest.epoch()) {
        Some(later) if reports.len() <= others => later,
        _ => elected.insert((newest.epoch(), newest.primary.clone())).clone(),
    };
    let agreeing: Vec<_> = reports.iter().filter(|report| report.primary == primary).collect();
    let is_being_replaced = agreeing.iter().any(|report| report.is_replacing(&primary));
    let is_news = before.is_none_or(|(_, old)| old != primary);

    let is_calm = has_majority && !is_being_replaced;
    // `SENTINEL FAILOVER` takes one sentinel, and to the others its replica only looks briefly away.
    let may_excuse = is_calm && !misses_a_sentinel(reports);
    let counts = |server: &&Instance| match (may_excuse, is_calm) {
        (true, _) => could_be_promoted(server),
        (false, true) => !has_flag(server, "s_down"),
        (false, false) => true,
    };
    let count = |report: &&Report| {
        let others =
            report.servers().filter(|server| address_of(server).as_ref() != Some(&primary));
        others.filter(counts).count()
    };
    let heard = agreeing.iter().filter_map(|report| report.heard_from(&primary));
    Some(Shard {
        promotable: agreeing.iter().map(count).max().filter(|_| is_calm || is_news),
        heard: heard_by(majority, heard).filter(|_| may_excuse),
        is_being_replaced,
        slots: vec![0..=SLOTS - 1],
        primary,
    })
}

/// Whether a sentinel that answers the others has not reported.
fn misses_a_sentinel(reports: &[Report]) -> bool {
    let is_alive = |peer: &&Instance| {
        let silence = text(peer, "last-ok-ping-reply").parse().map(Duration::from_millis);
        !has_flag(peer, "disconnected") && silence.is_ok_and(|silence| silence < PEER_SILENCE)
    };
    let mut alive = reports.iter().flat_map(|report| &report.peers).filter(is_alive);
    alive.any(|peer| reports.iter().all(|report| report.id != text(peer, "runid")))
}

/// A sentinel promotes only a server that it is connected to, and has seen to be a replica.
fn could_be_promoted(server: &Instance) -> bool {
    let has_failed = has_flag(server, "s_down") || has_flag(server, "disconnected");
    !has_failed && !matches!(text(server, "master-host"), "" | "?")
}

impl Report {
    fn epoch(&self) -> u64 {
        text(&self.master, "config-epoch").parse().unwrap_or(0)
    }

    fn servers(&self) -> impl Iterator<Item = &Instance> {
        self.replicas.iter().chain([&self.master])
    }

    fn is_replacing(&self, primary: &Address) -> bool {
        has_flag(&self.master, "failover_in_progress")
            && address_of(&self.master).as_ref() == Some(primary)
    }

    fn heard_from(&self, primary: &Address) -> Option<Instant> {
        let server = self.servers().find(|server| address_of(server).as_ref() == Some(primary))?;
        // One more, since the figure is rounded.
        let silence = text(server, "last-ok-ping-reply").parse::<u64>().ok()?.checked_add(1)?;
        self.asked.checked_sub(Duration::from_millis(silence))
    }
}

async fn ask(sentinel: Sentinel, service: String) -> Result<Report, Failure> {
    let mut questions = Pipeline::new();
    questions.cmd("SENTINEL").arg("MYID");
    for question in ["GET-MASTER-ADDR-BY-NAME", "MASTER", "REPLICAS", "SENTINELS"] {
        questions.cmd("SENTINEL").arg(question).arg(&service);
    }
    let (asked, address) = (Instant::now(), &sentinel.address);
    let from_sentinel = |failure: Failure| {
        let hint = match failure.error.kind() {
            ErrorKind::Denied => " (sentinels take sentinel_username and sentinel_password)",
            _ => "",
        };
        failure
            .fate
            .because(failure.error.during(format_args!("asking the sentinel {address}{hint}")))
    };
    let replies = sentinel.ask(&questions, asked + ANSWER_WITHIN).await.map_err(from_sentinel)?;
    if replies.get(1) == Some(&Value::Nil) {
        let why = format!("the sentinel {address} knows no service {service:?}");
        return Err(Fate::Refused.because(Error::invalid(why)));
    }
    if let Some(Value::ServerError(error)) =
        replies.iter().find(|reply| matches!(reply, Value::ServerError(_)))
    {
        let failure = failure::of_reply(error, 1);
        if failure.error.to_string().contains("unknown command") {
            let why =
                format!("{address} is not a sentinel: those usually have port {DEFAULT_PORT}");
            return Err(Fate::Refused.because(Error::invalid(why)));
        }
        return Err(from_sentinel(failure));
    }
    let (id, primary, master, replicas, peers) =
        FromRedisValue::from_redis_value(Value::Array(replies))
            .map_err(|_| from_sentinel(Fate::Unsent.because(Error::unexpected_reply())))?;
    Ok(Report { id, asked_at: address.clone(), asked, primary, master, replicas, peers })
}

fn text<'a>(instance: &'a Instance, field: &str) -> &'a str {
    instance.get(field).map_or("", String::as_str)
}

fn has_flag(instance: &Instance, flag: &str) -> bool {
    text(instance, "flags").split(',').any(|found| found == flag)
}

fn address_of(instance: &Instance) -> Option<Address> {
    Some((instance.get("ip")?.clone(), text(instance, "port").parse().ok()?))
}
