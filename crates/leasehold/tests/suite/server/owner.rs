//! Re-entry, which takes an `Owner`.

use leasehold::{ErrorKind, Loss, Owner};
use leasehold_testkit::soon;
use tokio::time::sleep;

use crate::support::{BRIEF, LONG, RENEWED, Rig, assert_fails, assert_lost, ms, start};

#[tokio::test]
async fn only_the_same_owner_re_enters() {
    let rig = Rig::start();
    let (client, owner) = (rig.client().await, Owner::new());
    let _guard = client.mutex("job").lock().owner(&owner).await.unwrap();
    let attempt = || client.clone().mutex("job").try_lock();
    assert!(attempt().await.unwrap().is_none());
    assert!(attempt().owner(&Owner::new()).await.unwrap().is_none());
    assert!(attempt().owner(&owner.clone()).await.unwrap().is_some());
}

#[tokio::test]
async fn an_owner_does_not_carry_a_hold_to_another_client() {
    let rig = Rig::start();
    let (a, b, owner) = (rig.client().await, rig.client().await, Owner::new());
    let _guard = a.mutex("job").lock().owner(&owner).await.unwrap();
    assert_fails(b.mutex("job").try_lock().owner(&owner).await, ErrorKind::Invalid);
}

#[tokio::test]
async fn the_last_guard_releases_whichever_it_is() {
    let rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let lock = || job.lock().lease(RENEWED).owner(&owner);
    let (first, second, third) = (lock().await, lock().await, lock().await);
    assert_eq!(rig.holds("job").len(), 1);
    drop((first.unwrap(), third.unwrap()));
    sleep(RENEWED + ms(200)).await;

    let second = second.unwrap();
    let token = second.token();
    second.release().await.unwrap();
    assert!(rig.holds("job").is_empty());
    assert!(lock().await.unwrap().token() > token);
}

#[tokio::test]
async fn requests_of_one_owner_wait_and_enter_together() {
    let rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let holder = job.lock().await.unwrap();
    let [cancelled, first, second] = [(); 3].map(|()| start(job.lock().owner(&owner)));
    rig.until_queued(1).await;
    assert!(job.try_lock().owner(&owner).await.unwrap().is_none());
    assert_fails(job.lock().owner(&owner).timeout(BRIEF).await, ErrorKind::Busy);
    cancelled.cancel().await;

    holder.release().await.unwrap();
    let (first, second) = (first.outcome().await, second.outcome().await);
    assert_eq!(first.unwrap().token(), second.unwrap().token());
    rig.until_clean().await;
}

#[tokio::test]
async fn a_patient_request_outlasts_an_impatient_one_of_the_same_owner() {
    let rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let holder = job.lock().await.unwrap();
    let attempt = start(job.try_lock().owner(&owner));
    let impatient = start(job.lock().owner(&owner).timeout(BRIEF));
    let patient = start(job.lock().owner(&owner));
    assert!(attempt.outcome().await.unwrap().is_none());
    assert_fails(impatient.outcome().await, ErrorKind::Busy);
    holder.release().await.unwrap();
    drop(patient.outcome().await.unwrap());
}

#[tokio::test]
async fn a_short_hold_inside_a_long_one_does_not_shorten_it() {
    let rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let outer = job.lock().fixed_lease(LONG).owner(&owner).await.unwrap();
    let _inner = job.lock().fixed_lease(BRIEF).owner(&owner).await.unwrap();
    sleep(BRIEF).await;
    assert!(rig.ttl("job") > LONG / 2);
    outer.release().await.unwrap();
}

#[tokio::test]
async fn a_loss_reaches_every_guard_and_re_entry_until_the_last_guard_has_gone() {
    let rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let lock = || job.lock().owner(&owner);
    let (outer, inner) = (lock().await.unwrap(), lock().await.unwrap());
    rig.server.run(&["DEL", "job"]);
    assert_lost(inner.confirm().await, Loss::Gone);
    assert_eq!(soon("it is told", outer.lost()).await, Loss::Gone);

    assert_lost(lock().await, Loss::Gone);
    let token = outer.token();
    assert_lost(inner.release().await, Loss::Gone);
    drop(outer);
    assert!(lock().await.unwrap().token() > token);
}

#[tokio::test]
async fn one_owner_holds_different_names_apart() {
    let rig = Rig::start();
    let (client, owner) = (rig.client().await, Owner::new());
    let a = client.mutex("a").lock().owner(&owner).await.unwrap();
    let _b = client.mutex("b").lock().owner(&owner).await.unwrap();
    a.release().await.unwrap();
    assert_eq!((rig.holds("a").len(), rig.holds("b").len()), (0, 1));
}

#[tokio::test]
async fn a_request_that_joins_a_waiting_one_tells_an_outage_from_a_holder() {
    let mut rig = Rig::start();
    let (job, owner) = (rig.client().await.mutex("job"), Owner::new());
    let _holder = job.lock().lease(LONG).await.unwrap();
    let request = || job.lock().lease(RENEWED).owner(&owner);
    let _first = start(request().timeout(LONG));
    rig.until_queued(1).await;
    assert_fails(request().timeout(ms(3000)).await, ErrorKind::Busy);

    rig.server.kill();
    assert_fails(request().timeout(ms(3000)).await, ErrorKind::Unreachable);
    assert_fails(soon("its own patience ends", request()).await, ErrorKind::Unreachable);
}
