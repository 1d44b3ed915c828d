//! The category tree, through the cache.

use leasehold_testkit::eventually;

use crate::fleet::{Fleet, Instance};

fn queries(copies: &[Instance]) -> usize {
    copies.iter().map(Instance::catalog_queries).sum()
}

#[test]
fn a_thousand_cold_requests_to_three_copies_make_one_query() {
    let fleet = Fleet::new();
    let copies = [(); 3].map(|()| fleet.start_copy());
    // The query cannot end until every request is on its way, and two copies wait for the third.
    let db = fleet.database();
    db.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let requests: Vec<_> = (0..1000).map(|n| copies[n % 3].send("GET /catalog", "")).collect();
    let queue = "leasehold__cache:{catalog:all}:lock:leasehold__queue";
    let waiting = || fleet.server.query::<usize>(&["ZCOUNT", queue, "1e14", "+inf"]);
    eventually("two copies wait", || waiting() == 2);
    db.execute_batch("COMMIT").unwrap();

    let responses: Vec<_> = requests.into_iter().map(|request| request.response()).collect();
    let stored: String = fleet.server.query(&["GET", "leasehold__cache:{catalog:all}"]);
    let tree: serde_json::Value = serde_json::from_str(&stored).unwrap();
    assert_eq!(tree[0]["children"][0]["children"][0]["name"], "Green");
    for response in responses {
        assert_eq!(response, (200, stored.clone()));
    }
    assert_eq!(queries(&copies), 1);
}

#[test]
fn an_edit_in_one_copy_shows_at_once_in_another() {
    let fleet = Fleet::new();
    let copies = [(); 2].map(|()| fleet.start_copy());
    let catalog = || copies[0].send("GET /catalog", "").response().1;
    assert!(catalog().contains("Green"));
    assert_eq!(copies[1].send("PUT /categories/3", r#"{"name":"绿茶"}"#).status(), 204);
    assert!(catalog().contains("绿茶") && !catalog().contains("Green"));
    assert_eq!(copies[1].send("PUT /categories/99", r#"{"name":"none"}"#).status(), 404);
    assert_eq!(queries(&copies), 2);
}

#[test]
fn without_its_store_the_shop_shows_the_catalog_and_says_what_it_cannot_do() {
    let mut fleet = Fleet::new();
    let copy = fleet.start_copy();
    fleet.server.kill();
    let (catalog, job) = (copy.send("GET /catalog", ""), copy.send("POST /jobs/a", ""));
    let rename = copy.send("PUT /categories/3", r#"{"name":"Matcha"}"#);
    assert_eq!([catalog.status(), job.status(), rename.status()], [200, 503, 503]);
}

#[test]
fn one_copy_needs_no_server() {
    let fleet = Fleet::new();
    let copy = fleet.start_copy_on("memory://");
    assert_eq!([(); 2].map(|()| copy.send("GET /catalog", "").status()), [200, 200]);
    assert_eq!(copy.catalog_queries(), 1);
    assert_eq!(copy.send("POST /orders", r#"{"product":1,"quantity":1}"#).status(), 201);
}
