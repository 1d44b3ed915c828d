//! A client keeps nothing for a name that is idle.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use leasehold::{Client, Owner};
use leasehold_testkit::{Worker, eventually};

use crate::support::{Primitive, Rig, connect, start};

static BYTES_IN_USE: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES_IN_USE.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES_IN_USE.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Holds each name, with one wait for it that is cancelled and one that succeeds.
async fn use_names(client: &Client, owner: &Owner, numbers: Range<usize>) {
    for batch in Vec::from_iter(numbers).chunks(25) {
        join_all(batch.iter().map(async |number| {
            let (primitive, name) =
                (Primitive::ALL[number % Primitive::ALL.len()], format!("job{number}"));
            let rival = || start(primitive.rival().request(client, &name));
            let holder = primitive.request(client, &name).owner(owner).await.unwrap();
            let (cancelled, served) = (rival(), rival());
            holder.confirm().await.unwrap();
            cancelled.cancel().await;
            drop(holder);
            served.outcome().await.unwrap().release().await.unwrap();
        }))
        .await;
        Worker::say("still working");
    }
}

#[tokio::test]
async fn memory_does_not_grow_with_the_number_of_names_used() {
    // Other tests allocate too, so the count needs a process of its own.
    let Some([url]) = Worker::args() else {
        let rig = Rig::start();
        let worker = Worker::spawn([&rig.url()]);
        while worker.hear() != "done" {}
        return worker.finish();
    };
    let (client, owner) = (connect(&url).await, Owner::new());
    use_names(&client, &owner, 0..500).await;
    let before = BYTES_IN_USE.load(Relaxed);
    use_names(&client, &owner, 500..2500).await;
    Worker::say("done");
    // A name that was remembered would take over 100 bytes. Buffers vary by less.
    eventually("the memory is back", || BYTES_IN_USE.load(Relaxed) < before + 2000 * 40);
}
