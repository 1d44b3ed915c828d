-- What the operations beyond plain acquires and releases have in common.

local prefix, sharded = ARGV[2], string.find(flags, 's', 1, true)

-- How long a queue entry lives without a refresh. The client counts on this figure.
local ENTRY_MS = 3000
local GONE, REVOKED = { 'gone' }, { 'revoked' }

-- Lua would print 14 digits only.
local function digits(number)
  return string.format('%d', number)
end

-- How long this server must still grant nothing.
local grace_left = read_server

local function next_token()
  read_server()
  last_token = last_token + 1
  return last_token
end

-- Makes a side key live at least this long. The slack saves most writes.
local function keep(side, ms)
  if redis.call('PTTL', side) < ms then
    redis.call('PEXPIRE', side, digits(ms + math.min(ms, 2000)))
  end
end

-- Sets when a lock ends.
local function set_ttl(name, ms, sole_id)
  redis.call('PEXPIRE', name, digits(ms))
  record_in_ledger(name, ms, sole_id)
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
