//! Three tasks take turns at one invoice.

use std::time::Duration;

use leasehold::{Client, Lease};

async fn save(worker: &str, lease: Lease) -> std::io::Result<()> {
    println!("{worker} saves with token {}", lease.token());
    tokio::time::sleep(Duration::from_millis(100)).await;
    println!("{worker} is done");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let invoice = Client::connect("memory://").await?.mutex("lock:invoice:42");

    // `run` cancels the work if the lock is lost, and releases it afterwards.
    let work = |worker| invoice.lock().run(move |lease| save(worker, lease));
    tokio::try_join!(work("first"), work("second"), work("third"))?;
    Ok(())
}
