//! Runs one copy of the shop.

use anyhow::{Context, Result, ensure};
use shop::Shop;
use tokio::net::TcpListener;

const USAGE: &str = "usage: shop [STORE_URL [PORT [DATABASE_FILE]]]";

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    ensure!(args.len() <= 3 && !args.iter().any(|arg| arg.starts_with('-')), USAGE);
    let arg = |index: usize, default| args.get(index).map_or(default, String::as_str);
    let port: u16 = arg(1, "3000").parse().context("the port is not a number up to 65535")?;

    let listener = TcpListener::bind(("127.0.0.1", port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
    let shop = Shop::open(arg(0, "memory://"), arg(2, "shop.db")).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, shop.router()).await?)
}
