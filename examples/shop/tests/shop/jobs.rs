//! Jobs and contention.

use leasehold_testkit::eventually;

use crate::fleet::{Fleet, LEASE};

#[test]
fn a_job_keeps_other_copies_out_for_far_longer_than_its_lease() {
    let fleet = Fleet::new();
    let [one, other] = [(); 2].map(|()| fleet.start_copy());
    let is_locked = || fleet.server.query::<bool>(&["EXISTS", "lock:job:report"]);
    let job = one.send("POST /jobs/report?seconds=600", "");
    eventually("the job runs", is_locked);
    for _ in 0..3 {
        std::thread::sleep(LEASE);
        assert_eq!(other.send("POST /jobs/report", "").status(), 409);
    }
    assert_eq!(other.send("POST /jobs/backup", "").status(), 200);
    drop(job);
    eventually("the job is cancelled", || !is_locked());
    assert_eq!(other.send("POST /jobs/report", "").status(), 200);
}

#[test]
fn contending_workers_are_served_one_after_another() {
    let fleet = Fleet::new();
    let (status, body) = fleet.start_copy().send("POST /contend", "").response();
    assert_eq!(status, 200, "{body}");
    let report: serde_json::Value = serde_json::from_str(&body).unwrap();
    assert_eq!(report["served"], 99, "{body}");
    assert!(report["ms"].as_u64().unwrap() >= 990, "{body}");
}
