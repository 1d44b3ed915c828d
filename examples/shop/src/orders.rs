//! Taking stock: a lock keeps orders in line, and its token keeps out a holder who was paused.

use std::time::Duration;

use anyhow::Result;
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use crate::{Failure, Shop};

pub type Verdict = (StatusCode, &'static str);

const OVERTAKEN: Verdict = (StatusCode::SERVICE_UNAVAILABLE, "the lock was lost: try again\n");

#[derive(Deserialize)]
pub struct Order {
    pub product: i64,
    quantity: std::num::NonZeroU32,
    /// Stands for a slow decision, such as a check for fraud.
    #[serde(default)]
    decision_ms: u16,
}

pub(crate) async fn place(
    State(shop): State<Shop>,
    Json(order): Json<Order>,
) -> Result<Verdict, Failure> {
    let product = shop.locks.mutex(format!("lock:product:{}", order.product));
    let guard = product.lock().timeout(Duration::from_secs(30)).await?;
    // axum drops this handler if its client disconnects, but the work goes on. So the work owns the guard.
    let sale = shop.database.run(move |db| {
        let verdict = sell(db, &order, guard.token().into());
        drop(guard);
        verdict
    });
    Ok(sale.await?)
}

/// A read, a decision and a write, with no transaction around them.
pub fn sell(db: &mut Connection, order: &Order, token: i64) -> Result<Verdict> {
    // The read stamps the row, which shuts out every earlier holder from here on.
    let read = "UPDATE products SET stamp = max(stamp, ?2) WHERE id = ?1 RETURNING stock, stamp";
    let row = db.query_one(read, (order.product, token), |row| <(i64, i64)>::try_from(row));
    let Some((stock, stamp)) = row.optional()? else {
        return Ok((StatusCode::NOT_FOUND, "no such product\n"));
    };
    if stamp != token {
        return Ok(OVERTAKEN);
    }

    std::thread::sleep(Duration::from_millis(order.decision_ms.into()));
    let left = stock - i64::from(order.quantity.get());
    if left < 0 {
        return Ok((StatusCode::CONFLICT, "out of stock\n"));
    }

    // The write counts only if no later holder has read the row since.
    let write = "UPDATE products SET stock = ?3 WHERE id = ?1 AND stamp = ?2";
    let sale = db.transaction()?;
    if sale.execute(write, (order.product, token, left))? == 0 {
        return Ok(OVERTAKEN);
    }
    sale.execute("INSERT INTO orders VALUES (?, ?)", (order.product, order.quantity))?;
    sale.commit()?;
    Ok((StatusCode::CREATED, "sold\n"))
}
