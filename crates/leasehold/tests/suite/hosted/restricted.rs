//! Servers and proxies that lack commands or messages.

use leasehold::{Client, ErrorKind};
use leasehold_testkit::{Server, Worker, eventually_async};

use super::proxy::{Manner, PickyProxy};
use crate::support::{
    LONG, Rig, assert_fails_saying, assert_hands_over, connect, events, minimal_user, with_query,
};

fn without(commands: &[&str]) -> Rig {
    let renames = commands.iter().flat_map(|command| ["--rename-command", command, ""]);
    Rig::on(Server::with_args(renames))
}

#[tokio::test]
async fn locks_need_none_of_the_commands_that_hosted_servers_lack() {
    let optional = ["WAIT", "CONFIG", "CLIENT", "INFO", "SCRIPT", "HELLO", "SUBSCRIBE", "PUBLISH"];
    for commands in optional.chunks(1).chain([&optional[..]]) {
        let rig = without(commands);
        assert_hands_over(&rig.client().await, &rig.client().await).await;
        rig.until_clean().await;
    }
}

#[tokio::test]
async fn an_essential_command_that_is_missing_or_denied_is_named() {
    let lock = async |url: &str| Client::connect_lazy(url)?.mutex("job").lock().lease(LONG).await;
    for command in ["EVAL", "EVALSHA", "TIME", "HSET", "PEXPIRE"] {
        let rig = without(&[command]);
        assert_fails_saying(lock(&rig.url()).await, ErrorKind::Unsupported, &[command]);
        rig.until_holds("job", 0).await;

        let rig = Rig::start();
        let login = minimal_user(&rig.server, "", &[&format!("-{command}")]);
        let error = lock(&with_query(&rig.url(), login)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Denied, "{error}");
        assert!(error.to_string().to_uppercase().contains(command), "{error}");
        rig.until_holds("job", 0).await;
    }
}

#[tokio::test]
async fn without_info_a_restart_still_has_its_grace() {
    let mut rig = without(&["INFO"]);
    let guard = connect(&rig.server.url()).await.mutex("job").lock().lease(LONG).await.unwrap();
    rig.server.restart_empty();
    let successor = connect(&rig.server.url()).await.mutex("job").lock().await.unwrap();
    assert!(guard.check().is_err() && successor.token() > guard.token());
}

#[tokio::test]
async fn locks_work_behind_a_proxy_that_hangs_up_on_what_it_does_not_know() {
    let rig = Rig::start();
    let proxy = PickyProxy::start(&rig.server, Manner::HangsUp);
    let client = connect(&proxy.url()).await;
    let guard = client.mutex("held").lock().await.unwrap();
    assert_hands_over(&client, &connect(&proxy.url()).await).await;
    guard.release().await.unwrap();
    let findings = client.diagnose().await.unwrap();
    let has_fix =
        |topic| findings.iter().any(|found| found.topic() == topic && found.fix().is_some());
    assert!(has_fix("eviction") && has_fix("messages") && !has_fix("permissions"), "{findings:?}");
}

#[tokio::test]
async fn what_a_server_lacks_is_logged_once() {
    if Worker::args::<1>().is_none() {
        return Worker::spawn(["record"]).finish();
    }
    events::record();
    let rig = Rig::start();
    let holder = rig.client().await;
    let mut warnings = 0;
    for manner in [Manner::Refuses, Manner::DropsMessages] {
        let proxy = PickyProxy::start(&rig.server, manner);
        let waiter = connect(&proxy.url()).await;
        warnings += 1;
        eventually_async("the lack of messages is logged", async || {
            assert_hands_over(&holder, &waiter).await;
            events::warnings_saying("poll") == warnings
        })
        .await;
        for _ in 0..5 {
            assert_hands_over(&holder, &waiter).await;
        }
        assert_eq!(events::warnings_saying("poll"), warnings);
        assert_eq!(events::warnings_saying("unverified"), warnings);
    }
}
