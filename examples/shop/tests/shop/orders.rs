//! Stock is never oversold, and controls show that it takes both the lock and the stamp.

use std::process::Command;
use std::{env, thread};

use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use leasehold_testkit::eventually;
use shop::orders::{Order, Verdict, sell};
use shop::{Failure, Shop};
use tokio::net::TcpListener;

use crate::fleet::{Fleet, Instance, Sent};

const STOCK: i64 = 10;
const CONTROL: &str = "SHOP_CONTROL";

/// The shop's own sale, but with one token for all, so that the stamp tells nobody apart.
async fn place_unstamped(shop: Shop, order: Order, locks: bool) -> Result<Verdict, Failure> {
    let product = shop.locks.mutex(format!("lock:product:{}", order.product));
    let _guard = if locks { Some(product.lock().await?) } else { None };
    Ok(shop.database.run(move |db| sell(db, &order, 1)).await?)
}

#[tokio::main]
async fn serve_control(url: &str, database_file: &str, locks: bool) {
    let shop = Shop::open(url, database_file).await.unwrap();
    let place = move |State(shop), Json(order)| place_unstamped(shop, order, locks);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("listening on http://{}", listener.local_addr().unwrap());
    let router = Router::new().route("/orders", post(place)).with_state(shop);
    axum::serve(listener, router).await.unwrap();
}

/// Starts copies that lack the stamp. Each runs this test again, and stays in here.
fn controls<const N: usize>(locks: bool) -> (Fleet, [Instance; N]) {
    if let Ok(args) = env::var(CONTROL) {
        let (url, database_file) = args.split_once(' ').unwrap();
        serve_control(url, database_file, locks);
    }
    let fleet = Fleet::new();
    let mut control = Command::new(env::current_exe().unwrap());
    control.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
    control.env(CONTROL, format!("{} {}", fleet.url(), fleet.database_file().display()));
    (fleet, [(); N].map(|()| Instance::start(&mut control)))
}

fn copies<const N: usize>() -> (Fleet, [Instance; N]) {
    let fleet = Fleet::new();
    let copies = [(); N].map(|()| fleet.start_copy());
    (fleet, copies)
}

fn order(copy: &Instance, quantity: i64, decision_ms: u16) -> Sent {
    let order = format!(r#"{{"product":1,"quantity":{quantity},"decision_ms":{decision_ms}}}"#);
    copy.send("POST /orders", &order)
}

/// Returns once the order has read the stock, seconds before it writes.
fn slow_order(fleet: &Fleet, copy: &Instance, quantity: i64) -> Sent {
    let sent = order(copy, quantity, 4000);
    eventually("the order reads", || fleet.number("SELECT stamp FROM products WHERE id = 1") > 0);
    sent
}

fn sold(fleet: &Fleet) -> i64 {
    fleet.number("SELECT coalesce(sum(quantity), 0) FROM orders")
}

fn left(fleet: &Fleet) -> i64 {
    fleet.number("SELECT stock FROM products WHERE id = 1")
}

/// Sends 60 orders at once, and returns how many were accepted.
fn rush(copies: &[Instance]) -> i64 {
    let orders: Vec<_> = copies.iter().cycle().take(60).map(|copy| order(copy, 1, 20)).collect();
    let statuses: Vec<_> = orders.into_iter().map(Sent::status).collect();
    assert!(statuses.iter().all(|status| [201, 409].contains(status)), "{statuses:?}");
    statuses.iter().map(|status| i64::from(*status == 201)).sum()
}

/// Stops one copy between its read and its write, while the others sell all stock. Returns the
/// status of its order.
fn rush_past_a_stopped_copy(fleet: &Fleet, [stopped, others @ ..]: &[Instance; 3]) -> u16 {
    let late = slow_order(fleet, stopped, 1);
    stopped.process.pause();
    assert_eq!(sold(fleet), 0, "the copy was stopped too late");
    assert_eq!(rush(others), STOCK);
    stopped.process.resume();
    late.status()
}

#[test]
fn concurrent_orders_sell_exactly_the_stock() {
    let (fleet, copies) = copies::<3>();
    assert_eq!((rush(&copies), sold(&fleet), left(&fleet)), (STOCK, STOCK, 0));
}

#[test]
fn control_without_lock_and_stamp_oversells() {
    let (fleet, copies) = controls::<3>(false);
    assert!(rush(&copies) > STOCK && sold(&fleet) > STOCK);
}

#[test]
fn a_copy_that_was_stopped_past_its_lease_cannot_oversell() {
    let (fleet, copies) = copies();
    assert_eq!(rush_past_a_stopped_copy(&fleet, &copies), 503);
    assert_eq!((sold(&fleet), left(&fleet)), (STOCK, 0));
}

#[test]
fn control_with_the_lock_but_no_stamp_oversells_after_a_stop() {
    let (fleet, copies) = controls(true);
    assert_eq!(rush_past_a_stopped_copy(&fleet, &copies), 201);
    assert_eq!((sold(&fleet), left(&fleet)), (STOCK + 1, STOCK - 1));
}

#[test]
fn the_lock_lasts_as_long_as_the_write_when_the_client_disconnects() {
    let (fleet, [one, other]) = copies();
    drop(slow_order(&fleet, &one, 3));
    // Had the lock gone with the handler, this order would overtake the first and void it.
    assert_eq!(order(&other, 2, 0).status(), 201);
    assert_eq!((sold(&fleet), left(&fleet)), (5, STOCK - 5));
}

#[test]
fn orders_that_make_no_sense_change_nothing() {
    let (fleet, [copy]) = copies();
    let statuses = [0, -1, STOCK + 1].map(|quantity| order(&copy, quantity, 0).status());
    assert_eq!(statuses, [422, 422, 409]);
    assert_eq!(copy.send("POST /orders", r#"{"product":99,"quantity":1}"#).status(), 404);
    assert_eq!((sold(&fleet), left(&fleet)), (0, STOCK));
}
