//! Passwords work, and are never printed.

use std::fmt::Debug;

use leasehold::{Client, Error, ErrorKind};
use leasehold_testkit::{Port, Server, soon};

use crate::support::{BRIEF, Rig, assert_fails_saying, connect, start};

const PASSWORD: &str = "hunter2";

fn protected() -> Rig {
    Rig::on(Server::builder().password(PASSWORD).start())
}

#[track_caller]
fn assert_discreet(value: &impl Debug) {
    let text = format!("{value:?} {value:#?}");
    assert!(!text.contains("hunter"), "{text}");
}

#[track_caller]
fn assert_fails_discreetly<T: Debug>(result: Result<T, Error>, kind: ErrorKind) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    let first: &dyn std::error::Error = &error;
    for cause in std::iter::successors(Some(first), |error| error.source()) {
        assert_discreet(&(cause, cause.to_string()));
    }
}

#[tokio::test]
async fn a_password_works_however_it_is_given_and_after_reconnecting() {
    let rig = protected();
    rig.server.run(&["ACL", "SETUSER", "app", "on", ">p@ss/w:rd", "~*", "&*", "+@all"]);
    let address = rig.proxy.addr();
    let url = |login: &str| format!("redis://{login}{address}?restart_grace=0");
    let by_builder = Client::builder(url("")).password(PASSWORD).connect().await;
    for client in [
        by_builder.unwrap(),
        connect(&url(":hunter2@")).await,
        connect(&url("default:hunter2@")).await,
        connect(&url("app:p%40ss%2Fw%3Ard@")).await,
        connect(&format!("{}&password=hunter2", url(""))).await,
    ] {
        let guard = client.mutex("job").lock().await.unwrap();
        rig.proxy.cut();
        guard.release().await.unwrap();
    }
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_denied() {
    let rig = protected();
    for login in ["", ":hunter3@", "nobody:hunter2@"] {
        let url = format!("redis://{login}{}", rig.server.addr());
        assert_fails_discreetly(Client::connect(&url).await, ErrorKind::Denied);
        let request = Client::connect_lazy(&url).unwrap().mutex("job").lock();
        let outcome = soon("it is denied", request).await;
        assert_fails_saying(outcome, ErrorKind::Denied, &["password"]);
    }
}

#[tokio::test]
async fn a_server_that_echoes_the_password_is_not_quoted() {
    let rig = Rig::on(Server::with_args([
        "--rename-command",
        "AUTH",
        "",
        "--rename-command",
        "HELLO",
        "",
    ]));
    let url = format!("redis://:{PASSWORD}@{}", rig.server.addr());
    let error = Client::connect(&url).await.unwrap_err();
    assert_discreet(&(&error, error.to_string()));
}

#[test]
fn errors_about_a_url_leave_out_its_password() {
    for url in [
        "redis://:hunter2@127.0.0.1:99999",
        "redis://:hunter2@127.0.0.1:1/first",
        "redis://:hunter2@127.0.0.1:1?leese=1s",
        "redis://:hunter2@",
        "redis://:hunter/2@127.0.0.1:1",
        "redis://127.0.0.1:1/hunter2@127.0.0.1:1",
        "redis://127.0.0.1:1?hunter2@127.0.0.1:1",
        "redis://127.0.0.1:1#hunter2@127.0.0.1:1",
        "redis://127.0.0.1:1?password=hunter2&lease=0",
        "redis://127.0.0.1:1?pasword=hunter2",
        "redis:/:hunter2@127.0.0.1:1",
        "rediz://:hunter2@127.0.0.1:1",
        "hunter2@127.0.0.1:1",
    ] {
        assert_fails_discreetly(Client::connect_lazy(url), ErrorKind::Invalid);
        assert_discreet(&Client::builder(url));
    }
}

#[tokio::test]
async fn an_unreachable_server_is_named_without_its_password() {
    let port = Port::reserve();
    let url = format!("redis://:{PASSWORD}@{}", port.addr());
    let request = Client::connect_lazy(&url).unwrap().mutex("job").lock();
    assert_fails_discreetly(request.timeout(BRIEF).await, ErrorKind::Unreachable);
}

#[tokio::test]
async fn debug_output_leaves_out_the_password() {
    let rig = protected();
    let url = format!("redis://:{PASSWORD}@{}?restart_grace=0", rig.server.addr());
    assert_discreet(&Client::builder(&url).password(PASSWORD));
    let connecting = Client::connect(&url);
    assert_discreet(&connecting);
    let client = start(connecting).outcome().await.unwrap();
    let job = client.mutex("job");
    let guard = job.lock().await.unwrap();
    assert_discreet(&(&client, &job, job.lock(), &guard, guard.lease()));
    assert_discreet(&(client.rwlock("a"), client.semaphore("a", 1), client.mutexes(["a"])));
}
