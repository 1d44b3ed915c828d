//! The directory and its files, as one process meets them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use leasehold::{Client, ErrorKind, Loss};
use leasehold_testkit::{eventually, eventually_async, soon};
use tempfile::TempDir;

use crate::support::{LONG, assert_fails_saying, connect};

pub(super) const STATE: &str = "leasehold.state";

pub(super) fn url(directory: &Path) -> String {
    format!("file://{}?lease=10m", directory.display())
}

fn files(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[tokio::test]
async fn the_directory_is_made_private_and_is_the_same_however_it_is_typed() {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("new/my locks");
    let _guard = connect(&url(&directory)).await.mutex("job").lock().await.unwrap();
    for path in [directory.clone(), directory.join(STATE)] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }

    let parent = parent.path().display();
    let to_root = "../".repeat(std::env::current_dir().unwrap().components().count());
    for url in [
        format!("FILE://{parent}/new/my%20locks/\n"),
        format!("file://{to_root}{parent}/new/./my locks"),
    ] {
        assert!(connect(&url).await.mutex("job").try_lock().await.unwrap().is_none(), "{url}");
    }
}

#[tokio::test]
async fn a_url_that_names_no_directory_is_refused() {
    for url in ["file://", "file://tmp/locks", "file://~/locks", "file:///a%00"] {
        assert_fails_saying(Client::connect_lazy(url), ErrorKind::Invalid, &["file:///ABSOLUTE"]);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    let refusal = Client::connect(url(file.path())).await;
    assert_fails_saying(refusal, ErrorKind::Invalid, &["Not a directory"]);
}

#[tokio::test]
async fn a_damaged_file_or_a_later_format_is_named_and_left_alone() {
    let directory = TempDir::new().unwrap();
    let (url, path) = (url(directory.path()), directory.path().join(STATE));
    drop(connect(&url).await.mutex("job").lock().await.unwrap());
    let whole = fs::read(&path).unwrap();
    let later = [&whole[..12], &[2], &whole[13..]].concat();

    for (bytes, kind, cause) in [
        (&whole[..whole.len() - 1], ErrorKind::Unsafe, "damaged"),
        (b"my notes", ErrorKind::Unsafe, "not Leasehold's"),
        (&later, ErrorKind::Unsupported, "format 2"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_fails_saying(Client::connect(&url).await, kind, &[path.to_str().unwrap(), cause]);
        let request = Client::connect_lazy(&url).unwrap().mutex("job").lock();
        assert_fails_saying(soon("it is refused", request).await, kind, &[cause]);
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[tokio::test]
async fn deleting_the_file_tells_the_holder_and_tokens_go_on_rising() {
    let directory = TempDir::new().unwrap();
    let client = connect(&url(directory.path())).await;
    let guard = client.mutex("job").lock().await.unwrap();
    fs::remove_file(directory.path().join(STATE)).unwrap();
    assert_eq!(soon("the holder is told", guard.lost()).await, Loss::Gone);
    assert!(client.mutex("job").lock().await.unwrap().token() > guard.token());
}

/// Without a message a holder would hear of a revocation only when it renews, minutes later.
#[tokio::test]
async fn messages_arrive_in_a_directory_too_deep_for_a_sockets_path() {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("deep".repeat(40));
    let (holder, rival) = (connect(&url(&directory)).await, connect(&url(&directory)).await);
    for _ in 0..2 {
        let guard = holder.mutex("job").lock().await.unwrap();
        rival.revoke("job").await.unwrap();
        assert_eq!(soon("the holder is told", guard.lost()).await, Loss::Revoked);
    }
    drop((holder, rival));
    eventually("the inboxes are gone", || files(&directory) == [STATE]);
}

#[tokio::test]
async fn a_call_adds_few_bytes_among_many_locks_and_the_file_shrinks_when_they_go() {
    let directory = TempDir::new().unwrap();
    let client = connect(&url(directory.path())).await;
    let size = || fs::metadata(directory.path().join(STATE)).unwrap().len();
    let take = |number| client.mutex(format!("job{number}")).lock().fixed_lease(LONG).into_future();
    let guards = futures_util::future::try_join_all((0..2000).map(take)).await.unwrap();

    let mut growths = Vec::new();
    for _ in 0..9 {
        let before = size();
        take(2000).await.unwrap().release().await.unwrap();
        growths.push(size().abs_diff(before));
    }
    growths.sort();
    assert!((1..1000).contains(&growths[4]) && size() > 200_000, "{growths:?} of {}", size());

    drop(guards);
    eventually_async("the file is small again", async || {
        take(0).await.unwrap().release().await.unwrap();
        size() < 50_000
    })
    .await;
}
