//! What a server's `INFO` means for locks.

use redis::InfoDict;

use super::Checkup;
use crate::finding::Finding;
use crate::finding::Severity::{Fine, Problem, Unverified, Warning};
use crate::protocol::{Eviction, Scope};
use crate::store::probe;
use crate::store::survey::ServerKind;

const OLDEST: (u32, u32) = (6, 2);
const ALLOW_INFO: &str = "Allow INFO for this user (+info)";

pub(super) fn judge(info: &InfoDict, checkup: Checkup, scope: &Scope) -> Vec<Finding> {
    let findings =
        [version(info), topology(info), replicas(info, checkup), eviction(info, checkup)];
    findings.into_iter().chain(memory(info)).chain([persistence(info, scope)]).collect()
}

fn hidden(topic: &'static str, message: &str, check: &str) -> Finding {
    Finding::new(topic, Unverified, message).with_fix(format!("{ALLOW_INFO}, or check {check}."))
}

fn version(info: &InfoDict) -> Finding {
    let known = [("Valkey", "valkey_version"), ("Redis", "redis_version")]
        .into_iter()
        .find_map(|(product, field)| Some((product, info.get::<String>(field)?)));
    let Some((product, version)) = known else {
        let check = "that it is Redis 6.2 or later, or Valkey";
        return hidden("version", "The server does not tell its version.", check);
    };
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < OLDEST {
        let message = format!("{product} {version} lacks commands that shared locks need.");
        return Finding::new("version", Problem, message).with_fix("Upgrade to 6.2 or later.");
    }
    Finding::new("version", Fine, format!("{product} {version}."))
}

fn topology(info: &InfoDict) -> Finding {
    match (ServerKind::read(info), info.get::<String>("role").as_deref()) {
        (ServerKind::Sentinel, _) => Finding::new("topology", Problem, "This is a sentinel.")
            .with_fix("Write the URL like redis+sentinel://HOST:PORT,HOST:PORT/SERVICE."),
        (_, Some("slave")) => {
            Finding::new("topology", Problem, "This is a replica, which cannot grant locks.")
                .with_fix("Connect to the primary, or through its sentinels.")
        }
        (ServerKind::ClusterNode, _) => Finding::new("topology", Fine, "A primary in a Cluster."),
        (_, Some(_)) => Finding::new("topology", Fine, "A primary."),
        (_, None) => {
            hidden("topology", "The server does not tell its role.", "that it is a primary")
        }
    }
}

fn replicas(info: &InfoDict, checkup: Checkup) -> Finding {
    let finding = |severity, message: String| Finding::new("replicas", severity, message);
    match (info.get::<u32>("connected_slaves"), checkup.replicas) {
        (None, None) => hidden(
            "replicas",
            "The server does not tell of replicas, so grants wait for none, and a failover can lose one.",
            "how many it has and set replicas=N",
        ),
        (Some(1..), Some(0)) => finding(
            Warning,
            "With replicas=0 grants wait for no replica, so a failover can grant a lock twice."
                .into(),
        )
        .with_fix("Take replicas=0 out of the URL."),
        (Some(count), Some(wanted)) if wanted > count => finding(
            Problem,
            format!("Grants wait for {wanted} replicas, but the server has {count}."),
        )
        .with_fix("Bring the replicas back, or lower the setting replicas."),
        (Some(count), Some(wanted)) if wanted < count => finding(
            Warning,
            format!("Grants wait for {wanted} of {count} replicas, and another may be promoted."),
        )
        .with_fix("Take the setting replicas out of the URL."),
        (Some(0), _) => {
            finding(Fine, "None, so locks are unavailable while this server is.".into())
        }
        (_, Some(count)) | (Some(count), None) => {
            finding(Fine, format!("Grants and renewals wait for the acknowledgement of {count}."))
        }
    }
}

fn eviction(info: &InfoDict, checkup: Checkup) -> Finding {
    let finding = |severity, message: String| Finding::new("eviction", severity, message);
    let Some(policy) = info.get::<String>("maxmemory_policy") else {
        return hidden(
            "eviction",
            "The server does not tell its maxmemory-policy. Holds are recorded so as to survive \
             volatile-*, but allkeys-* can evict a held lock.",
            "that the policy is noeviction or volatile-*",
        );
    };
    match probe::eviction(info) {
        Eviction::Never if policy == "noeviction" => {
            finding(Fine, "Nothing is evicted: the policy is noeviction.".into())
        }
        Eviction::Never => finding(Fine, "Nothing is evicted: there is no memory limit.".into()),
        Eviction::Expiring => finding(
            Warning,
            format!(
                "The policy {policy} can evict a held lock. Its holder then loses it, and Leasehold's \
                 clients stay out until it knows; other libraries do not."
            ),
        )
        .with_fix("Set maxmemory-policy to noeviction, or keep the server from filling up."),
        Eviction::Any(_) => {
            let effect = match checkup.allow_eviction {
                true => "With allow_eviction=true, two clients can then hold it.",
                false => "Locks are refused; the cache works.",
            };
            finding(Problem, format!("The policy {policy} can evict a held lock. {effect}"))
                .with_fix("Set maxmemory-policy to noeviction or a volatile-* policy.")
        }
    }
}

fn memory(info: &InfoDict) -> Option<Finding> {
    let limit = info.get::<u64>("maxmemory").filter(|limit| *limit > 0)?;
    let percent = info.get::<u64>("used_memory")?.saturating_mul(100) / limit;
    let message = format!("The server uses {percent}% of its memory. A full one grants nothing.");
    let finding =
        Finding::new("memory", Warning, message).with_fix("Raise maxmemory, or free some.");
    (percent >= 90 && probe::eviction(info) == Eviction::Never).then_some(finding)
}

fn persistence(info: &InfoDict, scope: &Scope) -> Finding {
    let grace = scope.restart_grace;
    let kept = match info.get::<u8>("aof_enabled") {
        Some(0) => "There is no append-only file, so a restart can forget holds.",
        Some(_) => "The append-only file keeps holds, but a crash can forget the latest.",
        None => "The server does not tell what it saves, so a restart may forget holds.",
    };
    let failed = ["rdb_last_bgsave_status", "aof_last_write_status"]
        .into_iter()
        .any(|field| info.get::<String>(field).is_some_and(|status| status != "ok"));
    if failed {
        let message = "The server's last save failed, which makes it refuse writes by default.";
        return Finding::new("persistence", Problem, message).with_fix("See its log and its disk.");
    }
    if grace.is_zero() {
        let message = format!("{kept} With restart_grace=0 they are granted again at once.");
        return Finding::new("persistence", Warning, message)
            .with_fix("Take restart_grace=0 out of the URL.");
    }
    let message =
        format!("{kept} Nothing is granted for {grace:?} then, so their holders hear first.");
    Finding::new("persistence", Fine, message)
}
