//! What seeds have found. A seed means another run after any change, so these are written out.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::{join, join_all};

use super::plan::Plan;
use super::scene::ms;
use super::workload::Operation;
use super::world::{Fault, Memory, Threads, Weather, World};
use crate::protocol::{Eviction, Facts};
use crate::{ErrorKind, Owner};

fn two_processes(plan: Plan) -> (World, usize, usize) {
    fastrand::seed(0);
    let mut world = World::new(plan, false);
    let (a, b) = (world.start_process(), world.start_process());
    (world, a, b)
}

fn hold(world: &mut World, process: usize, name: &'static str, time: Duration) {
    world.spawn(process, async move |actor| {
        let _guard = actor.client.mutex(name).lock().await.unwrap();
        actor.scene.sleep(time).await;
    });
}

#[test]
fn a_renewal_that_reloads_the_script_starts_the_grace_of_a_server_without_info() {
    let (mut world, a, b) = two_processes(Plan { answers_info: false, ..Plan::default() });
    world.spawn(a, async |a| {
        let guard = a.client.mutex("a").lock().await.unwrap();
        // The restart comes during this sleep, and the first heartbeat after it.
        a.scene.sleep(ms(200)).await;
        guard.confirm().await.unwrap();
    });
    world.run_for(ms(2100));
    world.inflict(Fault::Restart { memory: Memory::Everything, is_silent: false, lasts: ms(10) });
    world.run_for(ms(200));
    world.spawn(b, async |b| {
        let _guard = b.client.mutex("b").lock().await.unwrap();
        assert!(b.scene.now() > ms(4110), "granted at {:?}, within the grace", b.scene.now());
    });
    world.finish();
}

#[test]
fn a_timeout_between_two_names_is_busy_and_not_unreachable() {
    let (mut world, a, b) = two_processes(Plan::default());
    let failures = Rc::new(Cell::new(0));
    // The first name comes free at about the deadline, and the second never does.
    for micros in (95_000..101_000).step_by(200) {
        world.spawn(a, async move |a| {
            let first = a.client.mutex("a").lock().await.unwrap();
            let _second = a.client.mutex("b").lock().await.unwrap();
            a.scene.sleep(ms(7) + ms(1) * micros / 1000).await;
            drop(first);
            a.scene.sleep(ms(50)).await;
        });
        world.run_for(ms(10));
        let failures = failures.clone();
        world.spawn(b, async move |b| {
            let error = b.client.mutexes(["a", "b"]).lock().timeout(ms(100)).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Busy, "{error}");
            failures.update(|count| count + 1);
        });
        world.run_for(ms(500));
    }
    assert_eq!(failures.get(), 30);
}

#[test]
fn two_requests_of_one_owner_that_time_out_together_are_both_busy() {
    let (mut world, a, b) = two_processes(Plan::default());
    hold(&mut world, a, "a", ms(1000));
    world.run_for(ms(10));
    world.spawn(b, async |b| {
        let owner = Owner::new();
        let request = || b.client.mutex("a").lock().owner(&owner).timeout(ms(100)).into_future();
        let (first, second) = join(request(), request()).await;
        assert_eq!([first, second].map(|result| result.unwrap_err().kind()), [ErrorKind::Busy; 2]);
    });
    world.finish();
}

#[test]
fn a_waiter_enters_as_soon_as_the_time_of_a_released_hold_at_least_is_over() {
    let (mut world, a, b) = two_processes(Plan::default());
    world.spawn(a, async |a| {
        let _guard = a.client.mutex("a").lock().hold_at_least(ms(200)).await.unwrap();
        a.scene.sleep(ms(100)).await;
    });
    world.run_for(ms(10));
    world.spawn(b, async |b| {
        let _guard = b.client.mutex("a").lock().await.unwrap();
        assert!((ms(200)..ms(220)).contains(&b.scene.now()), "{:?}", b.scene.now());
    });
    world.finish();
}

#[test]
fn a_late_request_does_not_retake_a_lock_that_its_handle_has_released() {
    let (mut world, a, b) = two_processes(Plan::default());
    let stall = |lasts| Fault::Weather { process: a, weather: Weather::Stalled, lasts };
    world.spawn(a, async |a| drop(a.client.mutex("connect").lock().await.unwrap()));
    world.run_for(ms(100));
    world.inflict(stall(ms(4000)));
    world.spawn(a, async |a| {
        let handle = a.client.mutex("a").lock().await.unwrap().into_handle().await.unwrap();
        a.client.release(&handle).await.unwrap();
        assert!(a.scene.now() < ms(4000), "the first copy was not late");
    });
    world.run_for(ms(10));
    // The first copy stays on its way, and a new connection carries the second.
    world.inflict(stall(ms(0)));
    world.inflict(Fault::Reset { process: a });
    world.run_for(ms(5000));
    world.spawn(b, async |b| assert!(b.client.mutex("a").try_lock().await.unwrap().is_some()));
    world.finish();
}

#[test]
fn a_timeout_is_unreachable_during_the_grace_and_busy_after_it() {
    let (mut world, a, b) = two_processes(Plan::default());
    world.inflict(Fault::Restart { memory: Memory::Nothing, is_silent: false, lasts: ms(10) });
    world.run_for(ms(20));
    hold(&mut world, a, "a", ms(5000));
    world.run_for(ms(20));
    world.spawn(b, async |b| {
        let owner = Owner::new();
        let request = |timeout| b.client.mutex("a").lock().owner(&owner).timeout(ms(timeout));
        let other = b.client.mutex("a").lock().timeout(ms(4500));
        let requests = [request(4500), request(500), request(4400), other];
        let results = join_all(requests.map(IntoFuture::into_future)).await;
        let kinds = Vec::from_iter(results.into_iter().map(|result| result.unwrap_err().kind()));
        assert_eq!(
            kinds,
            [ErrorKind::Busy, ErrorKind::Unreachable, ErrorKind::Busy, ErrorKind::Busy]
        );
    });
    world.finish();
}

#[test]
fn several_names_that_join_a_waiting_request_ride_out_a_short_outage() {
    let (mut world, a, b) = two_processes(Plan::default());
    hold(&mut world, a, "b", ms(8000));
    world.run_for(ms(10));
    world.spawn(b, async |b| {
        let owner = Owner::new();
        let _first = b.client.mutex("a").lock().owner(&owner).await.unwrap();
        let both = async {
            b.scene.sleep(ms(4000)).await;
            b.client.mutexes(["a", "b"]).lock().owner(&owner).timeout(ms(20_000)).await
        };
        let (second, both) =
            join(b.client.mutex("b").lock().owner(&owner).into_future(), both).await;
        drop((second.unwrap(), both.unwrap()));
    });
    world.run_for(ms(100));
    world.inflict(Fault::Weather { process: b, weather: Weather::Parted, lasts: ms(5000) });
    world.finish();
}

#[test]
fn a_run_is_not_over_while_its_only_process_is_closing() {
    fastrand::seed(0);
    let plan =
        Plan { workers: 1, operations: 1500, mix: vec![Operation::Mutex], ..Plan::default() };
    let mut world = World::new(plan, false);
    let process = world.start_process();
    world.inflict(Fault::Pause { process, threads: Threads::Driver, lasts: ms(100_000) });
    world.inflict(Fault::Close { process });
    world.finish();
    assert_eq!(world.scene.operations_left.get(), 0);
}

#[test]
fn the_deadline_of_several_names_holds_wherever_an_outage_begins() {
    for (micros, at_least) in (50_000..58_000).step_by(250).flat_map(|at| [(at, 0), (at, 500)]) {
        let (mut world, a, b) = two_processes(Plan::default());
        hold(&mut world, a, "b", ms(50));
        world.run_for(ms(10));
        world.spawn(b, async move |b| {
            let request = b.client.mutexes(["a", "b"]).lock().fixed_lease(ms(1000));
            let _ = request.hold_at_least(ms(at_least)).timeout(ms(100)).await;
            assert!(b.scene.now() < ms(112), "{:?}", b.scene.now());
        });
        world.run_for(ms(1) * micros / 1000 - ms(10));
        world.inflict(Fault::Weather { process: b, weather: Weather::Parted, lasts: ms(6000) });
        world.finish();
    }
}

#[test]
fn a_late_renewal_of_a_downgraded_write_does_not_let_it_free_an_evicted_lock() {
    let facts = Facts { eviction: Eviction::Expiring, ..Facts::default() };
    let (mut world, a, b) = two_processes(Plan { facts, ..Plan::default() });
    let stall = |lasts| Fault::Weather { process: a, weather: Weather::Stalled, lasts };
    world.spawn(a, async |a| {
        let mut guard = a.client.rwlock("a").write().await.unwrap();
        a.scene.sleep(ms(100)).await;
        guard.confirm().await.unwrap();
        guard.downgrade().await.unwrap();
        a.scene.sleep(ms(300)).await;
    });
    world.run_for(ms(50));
    world.inflict(stall(ms(200)));
    world.run_for(ms(60));
    // The renewal stays on its way until after the downgrade.
    world.inflict(stall(ms(0)));
    world.inflict(Fault::Reset { process: a });
    world.spawn(b, async |b| {
        let _reader = b.client.rwlock("a").read().await.unwrap();
        b.scene.sleep(ms(350)).await;
        assert!(b.client.mutex("a").try_lock().await.unwrap().is_none());
    });
    world.run_for(ms(200));
    world.inflict(Fault::Evict);
    world.inflict(Fault::Evict);
    world.finish();
}

#[test]
fn a_pause_of_the_application_alone_explains_the_loss_of_a_handle() {
    for millis in 1..8 {
        let (mut world, a, _) = two_processes(Plan::default());
        world.spawn(a, async |a| {
            let guard = a.client.mutex("a").lock().lease(ms(300)).await.unwrap();
            a.finish_by_handle(ms(300), guard).await.unwrap();
        });
        world.run_for(ms(millis));
        world.inflict(Fault::Pause { process: a, threads: Threads::Application, lasts: ms(1000) });
        world.finish();
    }
}

#[test]
fn a_bar_does_not_keep_a_side_key_for_the_lease_of_a_reader_that_has_left() {
    let (mut world, a, b) = two_processes(Plan::default());
    hold(&mut world, a, "a", ms(100));
    world.run_for(ms(1) / 2);
    // The request's fate is unknown, so its release leaves a bar.
    world.inflict(Fault::Reset { process: a });
    world.run_for(ms(200));
    world.spawn(b, async |b| {
        drop(b.client.rwlock("a").read().lease(ms(3_600_000)).await.unwrap());
    });
    world.finish();
}
