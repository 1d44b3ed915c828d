//! Starting copies of the shop, and speaking HTTP to them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use leasehold_testkit::{PATIENCE, Process, Server, eventually};
use rusqlite::Connection;
use tempfile::{NamedTempFile, TempDir};

pub(crate) const LEASE: Duration = Duration::from_secs(2);

/// What the copies share.
pub(crate) struct Fleet {
    pub(crate) server: Server,
    dir: TempDir,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        Self { server: Server::start(), dir: TempDir::new().unwrap() }
    }

    pub(crate) fn url(&self) -> String {
        format!("{}?restart_grace=0&lease={LEASE:?}", self.server.url())
    }

    pub(crate) fn database_file(&self) -> PathBuf {
        self.dir.path().join("shop.db")
    }

    pub(crate) fn database(&self) -> Connection {
        let db = Connection::open(self.database_file()).unwrap();
        db.busy_timeout(PATIENCE).unwrap();
        db
    }

    pub(crate) fn number(&self, query: &str) -> i64 {
        self.database().query_one(query, [], |row| row.get(0)).unwrap()
    }

    pub(crate) fn start_copy(&self) -> Instance {
        self.start_copy_on(&self.url())
    }

    pub(crate) fn start_copy_on(&self, url: &str) -> Instance {
        let mut shop = Command::new(env!("CARGO_BIN_EXE_shop"));
        Instance::start(shop.args([url, "0"]).current_dir(&self.dir))
    }
}

/// One running copy.
pub(crate) struct Instance {
    pub(crate) process: Process,
    address: String,
    log: NamedTempFile,
}

impl Instance {
    pub(crate) fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let process = Process::spawn(command.stdout(File::create(&log).unwrap()));
        let address = || {
            let log = fs::read_to_string(&log).unwrap();
            Some(log.split_once("listening on http://")?.1.split_once('\n')?.0.to_owned())
        };
        eventually("the shop listens", || address().is_some());
        Self { process, address: address().unwrap(), log }
    }

    pub(crate) fn catalog_queries(&self) -> usize {
        fs::read_to_string(&self.log).unwrap().matches("querying the catalog").count()
    }

    /// Sends a request, such as `GET /catalog`, and does not wait for its response.
    pub(crate) fn send(&self, request: &str, json: &str) -> Sent {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(3 * PATIENCE)).unwrap();
        let headers = format!("content-type: application/json\r\ncontent-length: {}", json.len());
        let request = format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{json}");
        stream.write_all(request.as_bytes()).unwrap();
        Sent(stream)
    }
}

/// Dropping it disconnects.
pub(crate) struct Sent(TcpStream);

impl Sent {
    pub(crate) fn response(mut self) -> (u16, String) {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    pub(crate) fn status(self) -> u16 {
        self.response().0
    }
}
