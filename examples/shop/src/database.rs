//! SQLite, off the async threads.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rusqlite::Connection;

#[derive(Clone)]
pub struct Database(Arc<Path>);

impl Database {
    pub(crate) async fn open(file: &str) -> Result<Self> {
        let database = Self(Path::new(file).into());
        database.run(|db| Ok(db.execute_batch(include_str!("schema.sql"))?)).await?;
        Ok(database)
    }

    /// Once begun, `work` runs to its end, even if this future is dropped.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.0.clone();
        tokio::task::spawn_blocking(move || {
            let mut db = Connection::open(file)?;
            db.busy_timeout(Duration::from_secs(30))?;
            work(&mut db)
        })
        .await?
    }
}
