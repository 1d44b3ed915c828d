-- What every operation of one call shares.
--
-- KEYS: the server record (unless the call is lean), the ledger (if the server evicts), then the
--       keys of each run: all its locks, then all their side keys.
-- ARGV: flags, prefix, grace in ms, then each run: "verb count keys-per-operation parameters"
--       followed by one argument for each operation, usually the id of its hold.
--       Digits among the flags say since when, in ms, a sharded server has served this client.

local flags = ARGV[1]
local server_key, first_key = KEYS[1], 2
local ledger_key, shard_channels
if flags ~= '' then
  shard_channels = string.find(flags, 'p', 1, true)
  if string.find(flags, 'l', 1, true) then
    server_key, first_key = nil, 1
  end
  if string.find(flags, 'e', 1, true) then
    ledger_key, first_key = KEYS[first_key], first_key + 1
  end
end

-- Two slots for the header, then one reply for each operation. The first is made in advance.
local replies = { 0, 0, nil }

local now, now_us
local function read_clock()
  if not now then
    local time = redis.call('TIME')
    now_us = time[1] * 1000000 + time[2]
    now = (now_us - now_us % 1000) / 1000
  end
end

-- Returns how many heard it. Messages are hints, so a denied one fails nothing.
local function publish(channel, message)
  local heard = shard_channels and redis.pcall('SPUBLISH', channel, message)
    or redis.pcall('PUBLISH', channel, message)
  return heard ~= 0 and tonumber(heard) or 0
end

-- Says on Redisson's channel that a lock is free.
local function publish_free(name)
  if string.find(name, '{', 1, true) then
    return publish('redisson_lock__channel:' .. name, '0')
  end
  return publish('redisson_lock__channel:{' .. name .. '}', '0')
end
