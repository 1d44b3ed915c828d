-- What every operation of one call shares.
--
-- KEYS: the server record (unless the call is lean), the ledger (if the server evicts), then the
--       keys of each run: all its locks, then all their side keys.
-- ARGV: flags, prefix, grace in ms, then each run: "verb count keys-per-operation parameters"
--       followed by one argument for each operation, usually the id of its hold.

local flags, prefix = ARGV[1], ARGV[2]
local sharded = string.find(flags, 's', 1, true)
local shard_channels = string.find(flags, 'p', 1, true)
local first_key = 1
local server_key, ledger_key
if not string.find(flags, 'l', 1, true) then
  server_key, first_key = KEYS[1], 2
end
if string.find(flags, 'e', 1, true) then
  ledger_key, first_key = KEYS[first_key], first_key + 1
end

-- How long a queue entry lives without a refresh. The client counts on this figure.
local ENTRY_MS = 3000
local GONE, REVOKED = { 'gone' }, { 'revoked' }

-- Two slots for the header, then one reply for each operation.
local replies = { 0, 0 }

-- Lua would print 14 digits only.
local function digits(number)
  return string.format('%d', number)
end

local now, now_us
local function read_clock()
  if not now then
    local time = redis.call('TIME')
    now_us = time[1] * 1000000 + time[2]
    now = math.floor(now_us / 1000)
  end
end

-- Returns how many heard it. Messages are hints, so a denied one fails nothing.
local function publish(channel, message)
  local heard
  if shard_channels then
    heard = redis.pcall('SPUBLISH', channel, message)
  else
    heard = redis.pcall('PUBLISH', channel, message)
  end
  return type(heard) == 'number' and heard or 0
end

-- Says on Redisson's channel that a lock is free.
local function publish_free(name)
  if string.find(name, '{', 1, true) then
    return publish('redisson_lock__channel:' .. name, '0')
  end
  return publish('redisson_lock__channel:{' .. name .. '}', '0')
end

-- Makes a side key live at least this long. The slack saves most writes.
local function keep(side, ms)
  if redis.call('PTTL', side) < ms then
    redis.call('PEXPIRE', side, digits(ms + math.min(ms, 2000)))
  end
end

-- Sets when a lock ends. Where keys with a TTL can be evicted the ledger, which has none, keeps a
-- copy of that deadline under the lock's name, and under the id of a sole holder.
local function set_ttl(name, ms, sole_id)
  redis.call('PEXPIRE', name, digits(ms))
  if ledger_key then
    read_clock()
    local deadline = digits(now + ms)
    redis.call('ZADD', ledger_key, deadline, name, deadline, sole_id or name)
  end
end

-- Reads a hold's value: "token=N" and then words. Returns its token, or why it may not go on.
local function live_token(value)
  local token = type(value) == 'string' and string.match(value, '^token=(%d+)')
  if not token or string.find(value, ' finished', 1, true) then
    return nil, GONE
  elseif string.find(value, ' revoked', 1, true) then
    return nil, REVOKED
  end
  return tonumber(token)
end

-- Always writes, so that a replica's acknowledgement covers the hold.
local function prolong(name, ms, sole_id)
  set_ttl(name, math.max(ms, redis.call('PTTL', name)), sole_id)
end
