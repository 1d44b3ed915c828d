//! A shop that runs as several copies, on one SQLite file and one lock store.

mod catalog;
pub mod database;
mod jobs;
pub mod orders;

use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post, put};
use leasehold::{Cache, Client, ErrorKind};

use crate::database::Database;

#[derive(Clone)]
pub struct Shop {
    pub locks: Client,
    pub database: Database,
    catalog: Cache<Vec<catalog::Category>>,
}

impl Shop {
    pub async fn open(store_url: &str, database_file: &str) -> anyhow::Result<Self> {
        let locks = Client::connect(store_url).await?;
        // This query is costly, so a slow store is worth more patience than the default 250 ms.
        let catalog =
            locks.cache("catalog", Duration::from_secs(300)).store_timeout(Duration::from_secs(5));
        Ok(Self { locks, database: Database::open(database_file).await?, catalog })
    }

    pub fn router(self) -> Router {
        Router::new()
            .route("/catalog", get(catalog::show))
            .route("/categories/{id}", put(catalog::rename))
            .route("/orders", post(orders::place))
            .route("/jobs/{name}", post(jobs::run))
            .route("/contend", post(jobs::contend))
            .with_state(self)
    }
}

/// Any error, as an HTTP response.
pub struct Failure(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.downcast_ref().map(leasehold::Error::kind) {
            Some(ErrorKind::Busy) => StatusCode::CONFLICT,
            Some(ErrorKind::Invalid) => StatusCode::BAD_REQUEST,
            Some(ErrorKind::Unreachable) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, format!("{}\n", self.0)).into_response()
    }
}
