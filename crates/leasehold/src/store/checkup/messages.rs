//! Sending a message to ourselves, the way that a hand-over does.

use std::time::Duration;

use futures_util::StreamExt;
use redis::Value;
use tokio::time::timeout;

use super::Patient;
use crate::finding::{Finding, Severity};
use crate::protocol::Scope;

const DELIVERY: Duration = Duration::from_secs(2);

pub(super) async fn check(patient: &mut Patient<'_>, scope: &Scope) -> Finding {
    let channel = format!("{}:checkup", scope.client_channel());
    let allow =
        format!("Allow +subscribe +unsubscribe +publish and the channels &{}*.", scope.prefix);
    let (trouble, fix) = match timeout(DELIVERY, echo(patient, &channel)).await {
        Ok(Ok(())) => {
            let message = "Messages arrive, so waiters are woken at once.";
            return Finding::new("messages", Severity::Fine, message);
        }
        Ok(Err(command)) => (format!("{command} is refused"), allow),
        Err(_) => (
            "Messages do not arrive".into(),
            "Connect to the server itself, or through a proxy that carries pub/sub.".into(),
        ),
    };
    let message =
        format!("{trouble}, so waiters poll, and a holder hears of a revocation when it renews.");
    Finding::new("messages", Severity::Warning, message).with_fix(fix)
}

/// Fails with the command that was refused.
async fn echo(patient: &mut Patient<'_>, channel: &str) -> Result<(), &'static str> {
    let mut listener = patient.dialer.messages().await.map_err(|_| "SUBSCRIBE")?;
    listener.subscribe(channel).await.map_err(|_| "SUBSCRIBE")?;
    let published = patient.ask(redis::cmd("PUBLISH").arg(channel).arg("")).await;
    if !matches!(published, Ok(Value::Int(_))) {
        return Err("PUBLISH");
    }
    listener.on_message().next().await.map(drop).ok_or("SUBSCRIBE")
}
