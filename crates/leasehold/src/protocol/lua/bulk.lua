-- Whole runs of the common operations, in as few commands as possible. Each function answers the
-- operations that meet nothing unusual, and leaves the rest to the verb of the same name.
--
-- Operation i of a run has the lock KEYS[k + i], the side key KEYS[k + count + i], the id
-- ARGV[a + i] and the reply replies[r + i].

local bulk = {}
local general

-- Takes sole holds on names that have neither a holder nor a queue.
function bulk.acquire(count, k, a, r, parameters)
  local lease, note = string.match(parameters, '^%S+ %d write 0 0 (%d+) 0(.*)')
  if not lease or ledger_key or string.find(note, ' value=', 1, true) or grace_left() > 0 then
    return
  end
  local all_idle = redis.call('EXISTS', unpack(KEYS, k + 1, k + 2 * count)) == 0
  if count == 1 and not all_idle then
    return
  end
  -- Different names can share a token.
  local token = next_token()
  local value, taken = 'token=' .. digits(token) .. note, {}
  for i = 1, count do
    local name = KEYS[k + i]
    if not taken[name] and (all_idle or redis.call('EXISTS', name, KEYS[k + count + i]) == 0) then
      redis.call('HSET', name, ARGV[a + i], value, 'mode', 'write')
      redis.call('PEXPIRE', name, lease)
      taken[name], replies[r + i] = true, token
    end
  end
end

-- Releases sole holds that nobody of ours waits for.
function bulk.release(count, k, a, r, parameters)
  if parameters ~= 'sole' or ledger_key then
    return
  end
  local no_queues = redis.call('EXISTS', unpack(KEYS, k + count + 1, k + 2 * count)) == 0
  if count == 1 and not no_queues then
    return
  end
  local freed, n = {}, 0
  for i = 1, count do
    local name = KEYS[k + i]
    if (no_queues or redis.call('EXISTS', KEYS[k + count + i]) == 0)
      and redis.pcall('HDEL', name, ARGV[a + i]) == 1
    then
      n = n + 1
      freed[n], replies[r + i] = name, 1
    end
  end
  if n > 0 then
    redis.call('DEL', unpack(freed))
  end
  for i = 1, count do
    local heard = replies[r + i] and publish_free(KEYS[k + i])
    if heard and heard > 0 then
      general().offer_turn(KEYS[k + count + i], heard)
    end
  end
end

-- Renews sole holds. It needs no side key, so it works while a slot migrates.
function bulk.renew(count, k, a, r, ms)
  ms = tonumber(ms)
  for i = 1, count do
    local name, id = KEYS[k + i], ARGV[a + i]
    local value = redis.pcall('HGET', name, id)
    if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE', 1, true) then
      error(value)
    end
    local token, ended = live_token(value)
    if token then
      prolong(name, ms, id)
    end
    replies[r + i] = token or ended
  end
end

-- Keeps queue entries alive behind a holder, and answers with the holder's time left. On "gone"
-- the client sends its whole request again.
function bulk.refresh(count, k, a, r)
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
