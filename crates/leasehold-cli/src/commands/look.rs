//! `status` and `list`.

use leasehold::Client;

use crate::args::{Format, ListArgs};
use crate::exit::{Exit, Failure};
use crate::output::{self, locks};

pub(crate) async fn status(client: &Client, name: &str, format: Format) -> Result<Exit, Failure> {
    let status = client.status(name).await?;
    if format.json {
        output::print([output::json(&locks::json(&status))])?;
    } else {
        output::print(locks::table(&[status]).lines(usize::MAX))?;
    }
    Ok(Exit::SUCCESS)
}

pub(crate) async fn list(client: &Client, args: &ListArgs) -> Result<Exit, Failure> {
    let found = client.list(&args.pattern).await?;
    if args.format.json {
        // One at a time, since the values take far more memory than their text.
        let each: Vec<_> = found.iter().map(|status| output::json(&locks::json(status))).collect();
        output::print([format!("[{}]", each.join(","))])?;
    } else {
        output::print(locks::table(&found).lines(usize::MAX))?;
    }
    Ok(Exit::SUCCESS)
}
