//! URLs as people and chance write them. No store here is ever run, so nothing is connected to.

use std::sync::Arc;

use fastrand::Rng;
use leasehold_testkit::fuzz::{Cases, mutate_text, pick};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::*;
use crate::error::ErrorKind;
use crate::protocol::Scope;
use crate::store::{self, Events};

const SECRET: &str = "hunter2";

/// Each form of URL, with `LOGIN` where it takes one.
const FORMS: &[&str] = &[
    "redis://LOGIN127.0.0.1:1/3",
    "valkey://LOGIN[::1]:1",
    "unix:///leasehold/socket",
    "redis+quorum://LOGIN127.0.0.1:1,[::1]:2,localhost:3/3",
    #[cfg(feature = "sentinel")]
    "redis+sentinel://LOGIN127.0.0.1:1,[::1]:2,localhost/main/3",
    #[cfg(feature = "embedded")]
    "memory://name",
    #[cfg(all(feature = "embedded", unix))]
    "file:///leasehold/a%20directory",
];

const WORDS: &[&str] = &[
    "://",
    "/",
    "?",
    "&",
    ";",
    "@",
    "#",
    "+",
    "..",
    "[::1]",
    "localhost",
    "+sentinel",
    "+quorum",
    "db=",
    "lease=",
    "prefix=",
    "replicas=",
];

fn open(url: &str) -> Result<Config> {
    let config = Config::parse(url)?;
    config.check()?;
    let scope = Arc::new(Scope::new(config.prefix.clone(), config.restart_grace));
    store::open(&config, scope, Events::channel().0)?;
    Ok(config)
}

#[track_caller]
fn refusal(url: &str) -> String {
    open(url).err().unwrap_or_else(|| panic!("{url:?} was accepted")).to_string()
}

fn any_case(rng: &mut Rng, text: &str) -> String {
    text.chars().map(|c| if rng.bool() { c.to_ascii_uppercase() } else { c }).collect()
}

#[test]
fn fuzz_urls_that_are_right() {
    for mut rng in Cases::new(3_000) {
        let rng = &mut rng;
        let prefix: String = mutate_text(rng, "app:", WORDS).chars().take(60).collect();
        let (lease, replicas) = (rng.u64(100..100_000), rng.u32(..));
        let mut settings = [
            ("prefix", utf8_percent_encode(&prefix, NON_ALPHANUMERIC).to_string()),
            ("lease", format!("{lease}{}ms", pick(rng, &["", " ", "+", "%20"]))),
            (pick(rng, &["restart_grace", "restart-grace"]), "0.5".into()),
            ("replicas", replicas.to_string()),
        ];
        rng.shuffle(&mut settings);
        let query =
            settings.map(|(key, value)| format!("{}={value}", any_case(rng, key))).join("&");
        let form = pick(rng, FORMS).replace("LOGIN", pick(rng, &["", ":a%40b@", "app:b@"]));
        let (scheme, location) = form.split_once("://").unwrap();
        let (before, after) = (pick(rng, &["", " ", "\u{feff}"]), pick(rng, &["", "&", "\r\n"]));
        let url = format!("{before}{}://{location}?{query}{after}", any_case(rng, scheme));

        let read = open(&url).unwrap_or_else(|error| panic!("{url:?}: {error}"));
        assert_eq!((&*read.scheme, &*read.location), (scheme, location), "{url:?}");
        assert_eq!((read.prefix, read.replicas), (prefix, Some(replicas)), "{url:?}");
        assert_eq!([read.lease, read.restart_grace], [lease, 500].map(Duration::from_millis));
    }
}

#[test]
fn fuzz_urls_that_are_wrong() {
    let (in_login, in_query) = (format!(":{SECRET}@"), format!("password={SECRET}"));
    for mut rng in Cases::new(20_000) {
        let query = pick(&mut rng, &["prefix=app:", "lease=10s", "db=1", "allow_eviction=on"]);
        let form = pick(&mut rng, FORMS);
        let url = match rng.u8(..3) {
            0 => format!("{}?{query}", form.replace("LOGIN", &format!("app{in_login}"))),
            1 => format!("{}?{query}&{in_query}", form.replace("LOGIN", "")),
            _ => format!("{}?sentinel_{in_query}&{query}", form.replace("LOGIN", "")),
        };
        let url = mutate_text(&mut rng, &url, WORDS);
        let shown = match open(&url) {
            // A prefix is in every key, for all to see.
            Ok(config) => config.prefix,
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported));
                error.to_string()
            }
        };
        // A password that has lost what marks it as one cannot be known.
        let unmarked = url.replace(&in_login, "").replace(&in_query, "");
        assert!(!shown.contains(SECRET) || unmarked.contains(SECRET), "{url:?}: {shown}");
    }
}

#[test]
fn settings_that_run_together_are_refused_and_not_quoted() {
    for first in ["prefix=a", "lease=1s", "username=app"] {
        for slip in ["?", ";", ",", " ", ""] {
            let message = refusal(&format!("redis://127.0.0.1:1?{first}{slip}password={SECRET}"));
            assert!(message.contains('&') && !message.contains(SECRET), "{message}");
        }
    }
    for query in ["password:", "password ", "password"].map(|key| format!("{key}{SECRET}")) {
        assert!(!refusal(&format!("redis://127.0.0.1:1?{query}")).contains(SECRET));
    }
}

#[test]
fn text_that_could_be_read_in_two_ways_is_refused() {
    for (query, cause) in [
        ("prefix=a+b", "%2B"),
        ("password=a+b", "%2B"),
        ("prefix=100%ab", "%25"),
        ("prefix", "NAME=VALUE"),
        ("prefix=a\nb", "line break"),
    ] {
        let message = refusal(&format!("redis://127.0.0.1:1?{query}"));
        assert!(message.contains(cause), "{message}");
    }
    let padded = open("redis://127.0.0.1:1?password=YQ==").unwrap();
    assert_eq!(padded.password.unwrap(), "YQ==");
}
