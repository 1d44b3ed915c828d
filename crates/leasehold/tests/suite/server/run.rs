//! The five ends of `run`.

use std::future::pending;
use std::sync::Arc;

use leasehold::{ErrorKind, Loss, RunError};
use leasehold_testkit::soon;

use crate::support::{BRIEF, LONG, RENEWED, Rig, start};

type Outcome = Result<u8, &'static str>;

#[tokio::test]
async fn the_value_or_the_error_comes_back_and_the_lock_is_free() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    assert_eq!(job.lock().run(async |_| Outcome::Ok(7)).await.unwrap(), 7);
    rig.until_clean().await;
    let failed = job.lock().run(async |_| Outcome::Err("no")).await;
    assert!(matches!(failed, Err(RunError::Failed("no"))), "{failed:?}");
    rig.until_clean().await;
}

#[tokio::test]
async fn work_does_not_start_without_the_lock() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let _holder = job.lock().await.unwrap();
    let work = async |_| -> Outcome { panic!("the work started") };
    let outcome = job.lock().timeout(BRIEF).run(work).await;
    let Err(RunError::NotStarted(error)) = outcome else {
        panic!("{outcome:?}");
    };
    assert_eq!(error.kind(), ErrorKind::Busy);
}

#[tokio::test]
async fn work_is_dropped_when_the_lease_is_lost() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let resource = Arc::new(());
    let work = job.lock().lease(RENEWED).run(async |_| {
        let _in_use = resource.clone();
        rig.server.run(&["DEL", "job"]);
        pending::<Outcome>().await
    });
    let outcome = soon("the work is interrupted", work).await;
    assert!(matches!(outcome, Err(RunError::Interrupted(Loss::Gone))));
    assert_eq!(Arc::strong_count(&resource), 1);
}

#[tokio::test]
async fn work_that_blocks_past_its_lease_is_no_plain_success() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let work = job.lock().fixed_lease(BRIEF).run(async |_| {
        std::thread::sleep(BRIEF);
        Outcome::Ok(7)
    });
    let Err(RunError::FinishedAfterLoss { outcome, loss }) = work.await else {
        panic!("the loss went unreported");
    };
    assert_eq!((outcome, loss), (Ok(7), Loss::Expired));
}

#[tokio::test]
async fn a_loss_that_only_the_release_discovers_is_reported() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let work = job.lock().run(async |_| {
        rig.server.run(&["DEL", "job"]);
        Outcome::Ok(7)
    });
    let Err(RunError::FinishedAfterLoss { outcome, loss }) = work.await else {
        panic!("the loss went unreported");
    };
    assert_eq!((outcome, loss), (Ok(7), Loss::Gone));
}

#[tokio::test]
async fn work_done_in_time_succeeds_even_if_the_release_cannot_be_sent() {
    let rig = Rig::start();
    let job = rig.proxied_client().await.mutex("job");
    let work = job.lock().lease(LONG).run(async |_| {
        rig.proxy.refuse();
        Outcome::Ok(7)
    });
    assert_eq!(soon("it returns", work).await.unwrap(), 7);
    rig.proxy.heal();
    rig.until_clean().await;
}

#[tokio::test]
async fn cancelled_work_releases() {
    let rig = Rig::start();
    let job = rig.client().await.mutex("job");
    let work = start(job.lock().lease(LONG).run(|_| pending::<Outcome>()));
    rig.until_holds("job", 1).await;
    work.cancel().await;
    rig.until_clean().await;
}
