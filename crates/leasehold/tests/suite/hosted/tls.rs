//! TLS, with certificates made for the test.

use std::fs;
use std::path::PathBuf;

use leasehold::{Client, ErrorKind, Severity};
use leasehold_testkit::{Cluster, Port, Proxy, Server, ServerBuilder, Worker};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::{
    Deadline, LONG, assert_fails, assert_fails_saying, assert_hands_over, connect,
};

struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: TempDir,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let authority = Self { issuer, dir: TempDir::new().unwrap() };
        fs::write(authority.path("ca.pem"), authority.issuer.pem()).unwrap();
        authority.issue("server");
        authority.issue("client");
        authority
    }

    /// Writes `NAME.pem` and `NAME.key`, valid for 127.0.0.1.
    fn issue(&self, name: &str) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        let certificate = params.signed_by(&key, &self.issuer).unwrap();
        fs::write(self.path(&format!("{name}.pem")), certificate.pem()).unwrap();
        fs::write(self.path(&format!("{name}.key")), key.serialize_pem()).unwrap();
    }

    fn path(&self, file: &str) -> String {
        self.dir.path().join(file).display().to_string()
    }

    fn serve(&self, asks_for_certificates: &str) -> Secured {
        self.serve_with(Server::builder(), asks_for_certificates)
    }

    fn serve_with(&self, settings: ServerBuilder, asks_for_certificates: &str) -> Secured {
        let port = Port::reserve();
        let server = settings
            .args(["--tls-port", &port.number().to_string()])
            .args(["--tls-auth-clients", asks_for_certificates])
            .args(["--tls-ca-cert-file", &self.path("ca.pem")])
            .args(["--tls-cert-file", &self.path("server.pem")])
            .args(["--tls-key-file", &self.path("server.key")])
            .start();
        Secured { port, server, _deadline: Deadline::start() }
    }

    fn url(&self, scheme: &str, hosts: impl std::fmt::Display) -> String {
        format!("{scheme}://{hosts}?restart_grace=0&tls_ca={}", self.path("ca.pem"))
    }
}

struct Secured {
    port: Port,
    server: Server,
    _deadline: Deadline,
}

#[tokio::test]
async fn locks_and_messages_travel_over_tls() {
    let authority = Authority::new();
    let server = authority.serve("no");
    let client = connect(&authority.url("rediss", server.port.addr())).await;
    assert_hands_over(&client, &connect(&authority.url("valkeys", server.port.addr())).await).await;
    let findings = client.diagnose().await.unwrap();
    let messages = findings.iter().find(|finding| finding.topic() == "messages").unwrap();
    assert_eq!(messages.severity(), Severity::Fine);
}

#[tokio::test]
async fn a_quorum_works_over_tls() {
    let authority = Authority::new();
    let members = [(); 3].map(|()| authority.serve("no"));
    let hosts = members.each_ref().map(|member| member.port.addr().to_string()).join(",");
    let url = authority.url("rediss+quorum", hosts);
    assert_hands_over(&connect(&url).await, &connect(&url).await).await;
}

#[tokio::test]
async fn sentinel_works_over_tls() {
    let authority = Authority::new();
    let primary = authority.serve("no");
    let config = format!("sentinel monitor locks 127.0.0.1 {} 1", primary.port.number());
    let settings = Server::builder().sentinel(&config).args(["--tls-replication", "yes"]);
    let sentinel = authority.serve_with(settings, "no");
    let url = authority.url("rediss+sentinel", format!("{}/locks", sentinel.port.addr()));
    assert_hands_over(&connect(&url).await, &connect(&url).await).await;
}

#[tokio::test]
async fn a_cluster_works_over_tls() {
    let authority = Authority::new();
    let settings = Server::builder().args(["--cluster-enabled", "yes", "--tls-cluster", "yes"]);
    let node = authority.serve_with(settings, "no");
    Cluster::serve_alone(&node.server);
    let url = authority.url("rediss", node.port.addr());
    assert_hands_over(&connect(&url).await, &connect(&url).await).await;
}

#[cfg(target_os = "linux")]
#[test]
fn the_systems_authorities_are_trusted_by_default() {
    if let Some([url]) = Worker::args() {
        return drop(Client::connect(url).wait().unwrap());
    }
    let authority = Authority::new();
    let server = authority.serve("no");
    let url = format!("rediss://{}", server.port.addr());
    assert_fails_saying(Client::connect(&url).wait(), ErrorKind::Denied, &["tls_ca"]);
    Worker::start(Worker::command([&url]).env("SSL_CERT_FILE", authority.path("ca.pem"))).finish();
}

#[tokio::test]
async fn a_certificate_of_another_authority_or_for_another_host_is_rejected() {
    let authority = Authority::new();
    let server = authority.serve("no");
    let stranger = Authority::new();
    let other_host = format!("localhost:{}", server.port.number());
    for url in [stranger.url("rediss", server.port.addr()), authority.url("rediss", other_host)] {
        assert_fails_saying(Client::connect(url).await, ErrorKind::Denied, &["certificate"]);
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_and_is_read_anew_for_each_connection() {
    let authority = Authority::new();
    let server = authority.serve("yes");
    let proxy = Proxy::start(server.port.addr());
    let url = authority.url("rediss", proxy.addr());
    assert_fails_saying(Client::connect(&url).await, ErrorKind::Denied, &["tls_cert"]);

    let stranger = Authority::new();
    let both = PathBuf::from(authority.path("both.pem"));
    let install = |from: &Authority| {
        let parts = ["client.pem", "client.key"].map(|file| fs::read(from.path(file)).unwrap());
        fs::write(&both, parts.concat()).unwrap();
    };
    install(&stranger);
    let client = Client::builder(&url).tls_cert(&both).connect_lazy().unwrap();
    assert_fails(client.mutex("job").lock().await, ErrorKind::Denied);
    install(&authority);
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    proxy.cut();
    guard.confirm().await.unwrap();

    let (cert, key) = (authority.path("client.pem"), authority.path("client.key"));
    let rival = connect(&format!("{url}&tls_cert={cert}&tls_key={key}")).await;
    assert!(rival.mutex("job").try_lock().await.unwrap().is_none());
}

#[tokio::test]
async fn a_mistake_in_the_files_names_its_setting() {
    let authority = Authority::new();
    let server = authority.serve("no");
    let url = authority.url("rediss", server.port.addr());
    let [missing, cert, key] =
        ["missing", "client.pem", "client.key"].map(|file| authority.path(file));
    for (settings, word) in [
        (format!("tls_ca={missing}"), "tls_ca"),
        (format!("tls_ca={key}"), "tls_ca"),
        (format!("tls_cert={cert}"), "tls_key"),
        (format!("tls_key={key}"), "tls_cert"),
    ] {
        let outcome = Client::connect(format!("{url}&{settings}")).await;
        assert_fails_saying(outcome, ErrorKind::Invalid, &[word]);
    }
    let in_the_clear = Client::connect_lazy(authority.url("redis", server.port.addr()));
    assert_fails_saying(in_the_clear, ErrorKind::Invalid, &["rediss://"]);
}
