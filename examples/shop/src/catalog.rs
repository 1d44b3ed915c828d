//! The category tree: one query for all copies, however many requests miss at once.

use anyhow::Result;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::{Failure, Shop};

const KEY: &str = "all";

#[derive(Serialize, Deserialize)]
pub(crate) struct Category {
    id: i64,
    name: String,
    children: Vec<Category>,
}

pub(crate) async fn show(State(shop): State<Shop>) -> Result<Json<Vec<Category>>, Failure> {
    let load = || {
        println!("querying the catalog");
        shop.database.run(|db| children(db, None).map(Some))
    };
    let tree = shop.catalog.get_or_load(KEY, load).await?;
    Ok(Json(tree.unwrap_or_default()))
}

fn children(db: &Connection, parent: Option<i64>) -> Result<Vec<Category>> {
    let mut query = db.prepare("SELECT id, name FROM categories WHERE parent IS ? ORDER BY id")?;
    let category = |row: &rusqlite::Row| {
        let id = row.get(0)?;
        Ok(Category { id, name: row.get(1)?, children: children(db, Some(id))? })
    };
    query.query_and_then([parent], category)?.collect()
}

#[derive(Deserialize)]
pub(crate) struct Rename {
    name: String,
}

pub(crate) async fn rename(
    State(Shop { database, catalog, .. }): State<Shop>,
    Path(id): Path<i64>,
    Json(Rename { name }): Json<Rename>,
) -> Result<StatusCode, Failure> {
    // Write first, then invalidate, in one piece of work that a disconnect cannot cut in two.
    let rename = database.run(move |db| {
        if db.execute("UPDATE categories SET name = ? WHERE id = ?", (name, id))? == 0 {
            return Ok(StatusCode::NOT_FOUND);
        }
        catalog.invalidate(KEY).wait()?;
        Ok(StatusCode::NO_CONTENT)
    });
    Ok(rename.await?)
}
