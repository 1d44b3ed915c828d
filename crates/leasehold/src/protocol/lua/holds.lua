-- Adding, prolonging and removing holds.

-- The fields of a shared lock that are not holds: "mode" and "shared".
local META_FIELDS = 2

local function sharing_text(lock)
  return lock.mode == 'read' and 'read' or 'permits ' .. digits(lock.used) .. '/' .. digits(lock.limit)
end

local function prolong_hold(lock, id, ms)
  if lock.mode == 'write' then
    return prolong(lock.name, ms, id)
  end
  prolong(lock.name, ms)
  redis.call('ZADD', lock.side, 'GT', digits(now + ms), 'h' .. id)
  keep(lock.side, ms)
end

-- Gives a hold all that its terms ask for, the time that outlasts its release included.
local function complete_hold(lock, id, value, terms)
  prolong_hold(lock, id, math.max(terms.lease, terms.least))
  if terms.least > 0 and not string.find(value, ' until=', 1, true) then
    redis.call('HSET', lock.name, id, value .. ' until=' .. digits(now + terms.least))
  end
end

-- Writes a hold. The caller gives it a deadline.
local function add_hold(lock, id, terms)
  local token = next_token()
  local value = 'token=' .. digits(token) .. terms.note
  lock.holder, lock.mode, lock.limit, lock.ttl = 'ours', terms.mode, terms.limit, nil
  lock.used = (lock.used or 0) + terms.permits
  if terms.mode == 'write' then
    redis.call('HSET', lock.name, id, value, 'mode', 'write')
  else
    value = terms.permits > 0 and value .. ' permits=' .. digits(terms.permits) or value
    redis.call('HSET', lock.name, id, value, 'mode', 'write', 'shared', sharing_text(lock))
  end
  if string.find(terms.note, ' value=', 1, true) then
    publish(lock.side, 'changed')
  end
  sweep_ledger()
  return token, value
end

local function remove_hold(lock, id, value)
  if lock.mode ~= 'write' then
    redis.call('HDEL', lock.name, id)
  end
  if lock.mode == 'write' or redis.call('HLEN', lock.name) <= META_FIELDS then
    if lock.mode ~= 'write' then
      -- Holds that ended with an earlier key may have left their deadlines too.
      redis.pcall('ZREMRANGEBYSCORE', lock.side, 0, HOLDS_TO)
      pcall(keep_at_most, lock.side, 0)
    end
    redis.call('DEL', lock.name)
    forget_in_ledger(lock.name, id)
    return set_free(lock)
  end
  redis.pcall('ZREM', lock.side, 'h' .. id)
  if lock.mode == 'permits' then
    lock.used = math.max(0, lock.used - tonumber(string.match(value, ' permits=(%d+)') or 0))
    redis.call('HSET', lock.name, 'shared', sharing_text(lock))
  end
end

-- False if the side key was evicted or overwritten under the holders, or they are too many to tell.
local function knows_all_deadlines(lock)
  local page = redis.call('HLEN', lock.name) <= 128 and redis.call('HSCAN', lock.name, 0, 'COUNT', 1000)
  if not page or page[1] ~= '0' then
    return false
  end
  for i = 1, #page[2], 2 do
    local field = page[2][i]
    if field ~= 'mode' and field ~= 'shared' and not redis.call('ZSCORE', lock.side, 'h' .. field) then
      return false
    end
  end
  return true
end

-- Makes a shared lock end with the latest of its holds, if that is worth looking at them all.
local function fit_ttl(lock)
  local WORTH_MS = 50
  local latest = redis.call('ZREVRANGEBYSCORE', lock.side, HOLDS_TO, 0, 'WITHSCORES', 'LIMIT', 0, 1)[2]
  local ms = latest and math.max(1, tonumber(latest) - now)
  if ms and ms + WORTH_MS < redis.call('PTTL', lock.name) and knows_all_deadlines(lock) then
    set_ttl(lock.name, ms)
    keep_at_most(lock.side, ms)
  end
end

-- Leaves a released hold in place until the time that it was promised.
local function finish_hold(lock, id, value, deadline)
  redis.call('PEXPIRE', lock.name, digits(math.max(1, redis.call('PTTL', lock.name)))) -- lets a full server go on
  redis.call('HSET', lock.name, id, value .. ' finished')
  lock.ends_early = true
  if lock.mode == 'write' then
    forget_in_ledger(id)
    return set_ttl(lock.name, deadline - now)
  end
  redis.call('ZADD', lock.side, digits(deadline), 'h' .. id)
  fit_ttl(lock)
end

-- Gives holds that lost their deadline the key's, so that a dead one does not stay for ever.
local function adopt_holds(lock)
  local ms = math.max(1, redis.call('PTTL', lock.name))
  for _, field in ipairs(redis.call('HRANDFIELD', lock.name, 16)) do
    if field ~= 'mode' and field ~= 'shared' then
      redis.call('ZADD', lock.side, 'NX', digits(now + ms), 'h' .. field)
    end
  end
  keep(lock.side, ms)
end

-- Removes shared holds whose time is up.
local function reap_holds(lock)
  while is_shared(lock) do
    local member = redis.call('ZRANGEBYSCORE', lock.side, 0, '(' .. digits(now), 'LIMIT', 0, 1)[1]
    if not member or not take_step(lock) then
      break
    end
    local id = string.sub(member, 2)
    local value = redis.call('HGET', lock.name, id)
    redis.call('ZREM', lock.side, member)
    if value and string.find(value, '^token=') then
      remove_hold(lock, id, value)
    end
  end
  if ledger_key and is_shared(lock)
    and redis.call('ZCOUNT', lock.side, 0, HOLDS_TO) < redis.call('HLEN', lock.name) - META_FIELDS then
    adopt_holds(lock)
  end
end
