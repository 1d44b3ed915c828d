//! Five threads share two GPUs, with no async runtime.

use std::thread;
use std::time::Duration;

use leasehold::{Client, Semaphore};

fn train(job: u32, gpus: &Semaphore) -> leasehold::Result<()> {
    let permit = gpus.acquire(1).wait()?;
    println!("job {job} starts");
    thread::sleep(Duration::from_millis(100));
    println!("job {job} ends");
    permit.release().wait()
}

fn main() -> leasehold::Result<()> {
    let gpus = &Client::connect("memory://").wait()?.semaphore("lock:gpu", 2);

    thread::scope(|scope| {
        let jobs: Vec<_> = (1..=5).map(|job| scope.spawn(move || train(job, gpus))).collect();
        jobs.into_iter().try_for_each(|job| job.join().expect("a job panicked"))
    })
}
