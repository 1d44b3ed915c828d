//! The end of a client.

use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{Scope, Worker, eventually, soon};
use tokio::time::sleep;

use crate::support::{LONG, Primitive, RENEWED, Rig, assert_fails, leftovers, ms, start};

#[tokio::test]
async fn closing_releases_everything_before_it_returns() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let mut guards = Vec::new();
    for primitive in Primitive::ALL {
        let request = primitive.request(&client, &format!("{primitive:?}"));
        guards.push(request.lease(LONG).await.unwrap());
    }
    let waiter = start(client.mutex("Mutex").lock().lease(LONG));
    rig.until_queued(1).await;

    client.close().await;
    assert_eq!(leftovers(&rig.server, ""), [""; 0]);
    assert_fails(waiter.outcome().await, ErrorKind::Closed);
    for guard in guards {
        assert_eq!(soon("it is told", guard.lost()).await, Loss::Closed);
        assert!(guard.release().await.is_err());
    }
    eventually("it hangs up", || rig.proxy.open_connections() == 0);
    soon("closing again returns", client.close()).await;
}

#[tokio::test]
async fn holders_are_told_before_their_holds_are_released() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    let release = rig.proxy.hold_request("job");
    let closing = start(client.close());
    release.wait();
    assert_eq!(guard.check().unwrap_err().loss(), Some(Loss::Closed));
    release.deliver();
    closing.outcome().await;
}

#[tokio::test]
async fn closing_is_bounded_when_the_server_is_silent_or_gone() {
    let faults: [fn(&mut Rig); 2] =
        [|rig| rig.proxy.black_hole(Scope::All), |rig| rig.server.kill()];
    for fault in faults {
        let mut rig = Rig::start();
        let client = rig.proxied_client().await;
        let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
        let waiter = start(client.mutex("job").lock().lease(LONG));
        rig.until_queued(1).await;
        fault(&mut rig);
        let renewal = start(guard.confirm());

        soon("closing returns", client.close()).await;
        assert_fails(waiter.outcome().await, ErrorKind::Closed);
        assert!(renewal.outcome().await.is_err());
        assert_eq!(guard.lost().await, Loss::Closed);
    }
}

#[tokio::test]
async fn a_guard_keeps_its_client_alive_and_a_lease_does_not() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(RENEWED).await.unwrap();
    let lease = guard.lease();
    drop(client);
    sleep(RENEWED + ms(200)).await;
    guard.release().await.unwrap();
    eventually("it hangs up", || rig.proxy.open_connections() == 0);
    assert_eq!(lease.lost().await, Loss::Released);
}

#[test]
fn a_program_that_drops_its_guard_and_ends_leaves_nothing_held() {
    if let Some([url]) = Worker::args() {
        let client = Client::connect(&url).wait().unwrap();
        let guard = client.mutex("job").lock().lease(LONG).wait().unwrap();
        drop((guard, client));
        std::process::exit(0);
    }
    let rig = Rig::start();
    // A release that was merely written to the socket would still be on its way.
    rig.proxy.set_round_trip(ms(100));
    Worker::spawn([&rig.proxy_url()]).finish();
    assert_eq!(leftovers(&rig.server, ""), [""; 0]);
}

#[tokio::test]
async fn dropping_the_last_handle_is_bounded_when_the_server_is_silent() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let guard = client.mutex("job").lock().lease(LONG).await.unwrap();
    rig.proxy.black_hole(Scope::All);
    let dropping = std::thread::spawn(move || drop((client, guard)));
    eventually("the drop returns", || dropping.is_finished());
}

#[tokio::test]
async fn closing_undoes_a_request_that_is_on_its_way() {
    let rig = Rig::start();
    let client = rig.proxied_client().await;
    let held = rig.proxy.hold_request("job");
    let request = start(client.mutex("job").lock().lease(LONG));
    held.wait();
    let closing = start(client.close());
    assert_fails(request.outcome().await, ErrorKind::Closed);
    held.deliver();
    closing.outcome().await;
    assert_eq!(leftovers(&rig.server, ""), [""; 0]);
}
