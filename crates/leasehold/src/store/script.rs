//! Running the script on a connection.

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value};

use crate::protocol::{Call, Scope, Source, encode};

/// An error reply is returned as a value.
pub(super) async fn run(
    connection: &mut MultiplexedConnection,
    call: &Call,
    scope: &Scope,
) -> RedisResult<Value> {
    match connection.send_packed_command(&encode(call, scope, Source::Cached)).await? {
        Value::ServerError(error) if error.code() == "NOSCRIPT" => {
            connection.send_packed_command(&encode(call, scope, Source::Unknown)).await
        }
        reply => Ok(reply),
    }
}
