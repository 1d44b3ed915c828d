//! The one script that every store runs.

use std::sync::LazyLock;

macro_rules! lua {
    ($($file:literal),+) => { concat!($(include_str!(concat!("lua/", $file))),+) };
}

/// The Lua source. A file may use what the files before it define.
pub(crate) const SOURCE: &str = concat!(
    lua!("call.lua", "server.lua", "ledger.lua", "bulk.lua"),
    "local function load_general()\n",
    lua!("general.lua", "upkeep.lua", "side.lua", "lock.lua", "holds.lua", "admission.lua"),
    lua!("verbs.lua", "cache.lua", "quorum.lua", "inspection.lua"),
    lua!("run.lua"),
    "end\n",
    lua!("main.lua"),
);

pub(super) static HASH: LazyLock<String> =
    LazyLock::new(|| redis::Script::new(SOURCE).get_hash().to_owned());
