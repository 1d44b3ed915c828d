//! A leader loses its office and a standby takes over, staged as a unit test would stage it.

use leasehold::{Client, MemoryStore};

#[tokio::main]
async fn main() -> leasehold::Result<()> {
    let east = Client::connect("memory://fleet").await?.election("lock:scheduler");
    let west = Client::connect("memory://fleet").await?.election("lock:scheduler");

    let first = east.campaign("east").await?;
    println!("east leads with token {}", first.token());

    MemoryStore::named("fleet").expire("lock:scheduler");
    println!("east steps down: {}", first.lost().await);

    let second = west.campaign("west").await?;
    println!("west leads with token {}", second.token());
    second.release().await
}
