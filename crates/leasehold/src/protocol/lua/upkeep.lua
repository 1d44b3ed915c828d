-- Whole runs of renewals and refreshes. They take the arguments that `bulk.lua` describes.

local upkeep = {}

-- Renews sole holds. It needs no side key, so it works while a slot migrates.
function upkeep.renew(count, k, a, r, ms)
  ms = tonumber(ms)
  for i = 1, count do
    local name, id = KEYS[k + i], ARGV[a + i]
    local value = redis.pcall('HGET', name, id)
    if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE', 1, true) then
      error(value)
    end
    local token, ended = live_token(value)
    if token then
      -- A late copy can find the hold downgraded, and must not enter it in the ledger as a sole one.
      prolong(name, ms, not (ledger_key and redis.call('HGET', name, 'shared')) and id)
    end
    replies[r + i] = token or ended
  end
end

-- Keeps queue entries alive behind a holder, and answers with the holder's time left. On "gone"
-- the client sends its whole request again.
function upkeep.refresh(count, k, a, r)
  read_server()
  local score, ttls = digits(-(now + ENTRY_MS)), {}
  for i = 1, count do
    local name, side = KEYS[k + i], KEYS[k + count + i]
    local ttl = ttls[name]
    if not ttl then
      ttl = redis.call('PTTL', name)
      ttls[name] = ttl
      keep(side, ENTRY_MS)
    end
    local queued = ttl >= 0 and redis.pcall('ZADD', side, 'XX', 'CH', score, 'w' .. ARGV[a + i]) == 1
    replies[r + i] = queued and ttl or GONE
  end
end
