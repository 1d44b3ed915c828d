//! Runs the script over a keyspace, as Redis would. Nothing carries over from one call to the next.

use std::mem;

use mlua::{BString, Function, Lua, LuaOptions, LuaString, StdLib, Table, Variadic};
use redis::{Arg, Cmd, Value};

use super::keyspace::{Answer, Keyspace};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::script;

/// Is given the keyspace's commands and the script, and returns what runs one call.
const PRELUDE: &str = r"
local command, script = ...
assert(string.format('%d', 2 ^ 52) == '4503599627370496', 'tokens need a 64-bit C long')
redis = {
  pcall = function(...) return (command(...)) end,
  call = function(...)
    local reply, failed = command(...)
    if failed then error(reply) end
    return reply
  end,
  error_reply = function(text) return { err = text } end,
}
return function(keys, arguments)
  KEYS, ARGV = keys, arguments
  local ok, reply = pcall(script)
  return (ok or type(reply) == 'table') and reply or not ok and { err = 'ERR ' .. tostring(reply) }
end";

/// Making one compiles the script, so keep it. It can serve any number of keyspaces.
pub(crate) struct Interpreter {
    lua: Lua,
    call: Function,
}

impl Interpreter {
    pub(crate) fn new() -> Result<Self> {
        Self::with_script(script::SOURCE)
    }

    pub(crate) fn with_script(source: &str) -> Result<Self> {
        let start = || {
            let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH;
            let lua = Lua::new_with(libraries, LuaOptions::new())?;
            lua.set_app_data(Keyspace::default());
            let script = lua.load(source).set_name("=script").into_function()?;
            let call = lua.load(PRELUDE).call((lua.create_function(command)?, script))?;
            mlua::Result::Ok(Self { lua, call })
        };
        start().map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("cannot start the embedded store: {error}"))
        })
    }

    /// Answers what would have been sent to a server. `EVAL` and `EVALSHA` both mean our script.
    pub(crate) fn run(&mut self, keyspace: &mut Keyspace, cmd: &Cmd) -> Answer {
        let words =
            cmd.args_iter().map(|word| if let Arg::Simple(word) = word { word } else { b"0" });
        let words: Vec<&[u8]> = words.collect();
        let [b"EVAL" | b"EVALSHA", _, key_count, ref rest @ ..] = words[..] else {
            return keyspace.command(&words);
        };
        let key_count = str::from_utf8(key_count).ok().and_then(|count| count.parse().ok());
        let (keys, arguments) =
            key_count.and_then(|count| rest.split_at_checked(count)).ok_or("ERR bad key count")?;

        self.swap(keyspace);
        let reply = self.evaluate(keys, arguments);
        self.swap(keyspace);
        reply.map_err(|error| format!("ERR {error}"))?
    }

    /// Lends the keyspace to `command`, or takes it back.
    fn swap(&self, keyspace: &mut Keyspace) {
        if let Some(mut lent) = self.lua.app_data_mut::<Keyspace>() {
            mem::swap(&mut *lent, keyspace);
        }
    }

    fn evaluate(&self, keys: &[&[u8]], arguments: &[&[u8]]) -> mlua::Result<Answer> {
        let table =
            |words: &[&[u8]]| self.lua.create_sequence_from(words.iter().map(LuaString::wrap));
        let reply: mlua::Value = self.call.call((table(keys)?, table(arguments)?))?;
        if let Some(table) = reply.as_table()
            && let Some(error) = table.raw_get::<Option<LuaString>>("err")?
        {
            return Ok(Err(error.to_string_lossy()));
        }
        from_lua(reply).map(Ok)
    }
}

/// Lua prints a number with 14 digits, so the script formats longer ones itself.
type Word = Option<BString>;

/// Returns the reply, and whether it is an error. A parameter of its own is copied straight from
/// Lua's stack, at a fraction of the cost of a variadic one.
fn command(
    lua: &Lua,
    (a, b, c, d, e, f, rest): (Word, Word, Word, Word, Word, Word, Variadic<BString>),
) -> mlua::Result<(mlua::Value, bool)> {
    let mut words = Vec::with_capacity(6 + rest.len());
    let first = [&a, &b, &c, &d, &e, &f].into_iter().flatten();
    words.extend(first.chain(rest.iter()).map(|word| word.as_slice()));
    let mut keyspace =
        lua.app_data_mut::<Keyspace>().ok_or_else(|| mlua::Error::runtime("no keyspace"))?;
    Ok(match keyspace.command(&words) {
        Ok(reply) => (into_lua(lua, reply)?, false),
        Err(text) => (mlua::Value::Table(lua.create_table_from([("err", text)])?), true),
    })
}

fn into_lua(lua: &Lua, reply: Value) -> mlua::Result<mlua::Value> {
    let status = |text: &str| lua.create_table_from([("ok", text)]).map(mlua::Value::Table);
    match reply {
        Value::Int(number) => Ok(mlua::Value::Number(number as f64)),
        Value::BulkString(bytes) => lua.create_string(bytes).map(mlua::Value::String),
        Value::Okay => status("OK"),
        Value::SimpleString(text) => status(&text),
        Value::Array(values) => {
            let values = values.into_iter().map(|value| into_lua(lua, value));
            lua.create_sequence_from(values.collect::<mlua::Result<Vec<_>>>()?)
                .map(mlua::Value::Table)
        }
        _ => Ok(mlua::Value::Boolean(false)),
    }
}

fn from_lua(value: mlua::Value) -> mlua::Result<Value> {
    Ok(match value {
        mlua::Value::Integer(number) => Value::Int(number),
        mlua::Value::Number(number) => Value::Int(number as i64),
        mlua::Value::Boolean(true) => Value::Int(1),
        mlua::Value::String(text) => Value::BulkString(text.as_bytes().to_vec()),
        mlua::Value::Table(table) => sequence(&table)?,
        _ => Value::Nil,
    })
}

fn sequence(table: &Table) -> mlua::Result<Value> {
    let values = table.sequence_values().map(|value| from_lua(value?));
    values.collect::<mlua::Result<_>>().map(Value::Array)
}
