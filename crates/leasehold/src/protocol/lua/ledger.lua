-- Where keys with a TTL can be evicted, the ledger, which has none, keeps a copy of each lock's
-- deadline under its name, and under the id of a sole holder.

local function record_in_ledger(name, ms, sole_id)
  if ledger_key then
    read_clock()
    local deadline = string.format('%d', now + ms)
    redis.call('ZADD', ledger_key, deadline, name, deadline, sole_id or name)
  end
end

local function forget_in_ledger(...)
  if ledger_key then
    redis.call('ZREM', ledger_key, ...)
  end
end

local ledger_swept = false
local function sweep_ledger()
  if ledger_key and not ledger_swept then
    ledger_swept = true
    local ended = redis.call('ZRANGEBYSCORE', ledger_key, '-inf', string.format('%d', now), 'LIMIT', 0, 256)
    if #ended > 0 then
      redis.call('ZREM', ledger_key, unpack(ended))
    end
  end
end
