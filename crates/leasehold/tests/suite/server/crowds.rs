//! What an operation costs the server when a name has many holders or waiters.

use leasehold::Client;

use crate::support::Rig;

/// Writes ARGV[2] holds of the kind ARGV[1] and ARGV[3] waiters.
const CROWD: &str = "
    local name, side, until_ms = 'job', 'leasehold__queue:{job}', (redis.call('TIME')[1] + 600) * 1000
    redis.call('DEL', name, side)
    redis.call('HSET', name, 'mode', 'write', 'shared', ARGV[1])
    for i = 1, ARGV[2] do
      redis.call('HSET', name, 'host:1:holder:' .. i, 'token=' .. i .. ' permits=1')
      redis.call('ZADD', side, until_ms, 'hhost:1:holder:' .. i)
    end
    for i = 1, ARGV[3] do
      local id = 'host:1:waiter:' .. i
      redis.call('ZADD', side, string.format('%d', 2e14 + i), id .. ' write 0 0 600000 0', -until_ms, 'w' .. id)
    end
    redis.call('EXPIRE', name, 600)
    redis.call('EXPIRE', side, 600)";

/// Gives the waiters that one call can see a deadline that is near enough to be believed.
const REFRESH: &str = "
    local side, until_ms = 'leasehold__queue:{job}', (redis.call('TIME')[1] + 6) * 1000
    for i = 1, 200 do
      redis.call('ZADD', side, 'XX', -until_ms, 'whost:1:waiter:' .. i)
    end";

const LIMIT: u32 = 20_000;

/// The fewest commands that `work` takes, those of scripts included. A ping can add to any one try.
async fn commands(rig: &Rig, work: impl AsyncFn()) -> u64 {
    let processed = || rig.server.info("total_commands_processed").unwrap().parse::<u64>().unwrap();
    let mut fewest = u64::MAX;
    for _ in 0..5 {
        rig.server.run(&["EVAL", REFRESH, "0"]);
        let before = processed();
        work().await;
        fewest = fewest.min(processed() - before);
    }
    fewest
}

fn gather(rig: &Rig, kind: &str, holders: u32, waiters: u32) {
    rig.server.run(&["EVAL", CROWD, "0", kind, &holders.to_string(), &waiters.to_string()]);
}

async fn costs(rig: &Rig, client: &Client, size: u32) -> [(&'static str, u64); 4] {
    let cycle = async |request: leasehold::Request<_>| {
        let guard: leasehold::Guard = request.await.unwrap();
        guard.confirm().await.unwrap();
        guard.release().await.unwrap();
    };
    gather(rig, "read", size, 0);
    let read = commands(rig, async || cycle(client.rwlock("job").read()).await).await;
    gather(rig, &format!("permits {size}/{LIMIT}"), size, 0);
    let permit =
        commands(rig, async || cycle(client.semaphore("job", LIMIT).acquire(1)).await).await;
    gather(rig, "read", size, size);
    let refusal = commands(rig, async || {
        assert!(client.rwlock("job").try_read().await.unwrap().is_none());
    })
    .await;
    gather(rig, "read", 1, size);
    let hand_over = commands(rig, async || {
        assert_eq!(client.revoke("job").now().await.unwrap().len(), 1);
    })
    .await;
    [("read", read), ("permit", permit), ("refusal", refusal), ("hand-over", hand_over)]
}

#[tokio::test]
async fn an_operation_takes_no_more_commands_in_a_crowd() {
    let rig = Rig::start();
    let client = rig.client().await;
    let few = costs(&rig, &client, 10).await;
    for size in [1000, 10_000] {
        for ((what, many), (_, few)) in costs(&rig, &client, size).await.into_iter().zip(few) {
            assert!(2 * many <= 3 * few, "{what}: {few} commands with 10, {many} with {size}");
        }
    }
}

#[tokio::test]
async fn the_status_of_a_crowd_reads_one_page_of_it() {
    let rig = Rig::start();
    let client = rig.client().await;
    gather(&rig, "read", 10_000, 10_000);
    let count = commands(&rig, async || {
        let status = client.status("job").await.unwrap();
        assert_eq!((status.holder_count, status.waiter_count), (10_000, 10_000));
    })
    .await;
    assert!(count < 350, "{count} commands");
}
