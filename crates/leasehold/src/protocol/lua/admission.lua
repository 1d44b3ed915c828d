-- Who may enter, and handing a lock to those who wait for it.

-- How long a free lock is left to Redisson's waiters, and how long they get no further turn after
-- letting one pass.
local TURN_MS, NO_TURN_MS = 50, 1000

-- The admission rules of all primitives.
local function admits(lock, terms)
  if not lock.holder then
    return true
  elseif not is_shared(lock) or terms.mode ~= lock.mode then
    return false
  end
  return terms.mode == 'read' or (terms.limit == lock.limit and lock.used + terms.permits <= lock.limit)
end

local function client_channel(id)
  return prefix .. 'leasehold__client:' .. (string.match(id, '^(.*):%d+$') or '')
end

-- A sharded server takes messages in the lock's own slot only.
local function tell_waiter(lock, id, message)
  publish(sharded and lock.side or client_channel(id), message)
end

-- `heard` listeners were told that the lock is free. Our own also listen on the side key's channel,
-- so any others are Redisson's, whom a direct hand-over would shut out for ever.
local function offer_turn(side, heard)
  read_clock()
  if heard > 0 and heard > publish(side, 'ours') and (mark_deadline(side, 'no-turn') or 0) <= now then
    set_mark(side, 'turn', TURN_MS)
    return TURN_MS
  end
end

local function read_turn(lock, was_taken)
  local deadline = lock.holder ~= 'ours' and mark_deadline(lock.side, 'turn')
  if not deadline then
    return
  elseif was_taken or lock.holder then
    redis.call('ZREM', lock.side, 'turn')
  elseif deadline > now then
    lock.turn = math.min(deadline - now, TURN_MS)
  else
    redis.call('ZREM', lock.side, 'turn')
    set_mark(lock.side, 'no-turn', NO_TURN_MS)
  end
end

-- Grants the lock to as many waiters as may enter, in order. The first one that may not is left in
-- `lock.waiter`. If the waiter `caller` enters, it gets no message and its token is returned.
local function settle(lock, caller)
  local callers_token
  reap_holds(lock)
  while true do
    local waiter = first_waiter(lock)
    lock.waiter = waiter
    if not waiter or lock.turn or not admits(lock, waiter.terms) or grace_left() > 0 then
      return callers_token
    end
    local id, terms = waiter.id, waiter.terms
    dequeue(lock.side, id, waiter.entry)
    local token, value = add_hold(lock, id, terms)
    if id == caller then
      complete_hold(lock, id, value, terms)
      callers_token = token
    else
      -- The grant ends with the entry, so that a frozen waiter stalls the lock only briefly.
      prolong_hold(lock, id, math.min(waiter.ms, terms.lease))
      tell_waiter(lock, id, string.format('grant %s %d %d', id, token, waiter.place - token))
    end
    if terms.mode == 'write' then
      return callers_token
    end
  end
end

-- Lets others in after a hold or a waiter has left.
local function pass_on(lock, was_held)
  if was_held and not lock.holder then
    lock.turn = offer_turn(lock.side, publish_free(lock.name))
  elseif was_held and is_shared(lock) then
    fit_ttl(lock)
  else
    read_turn(lock)
  end
  settle(lock)
  -- No release will follow a turn or a finished hold, so the next waiter must learn when it ends.
  if (lock.turn or lock.ends_early) and lock.waiter then
    tell_waiter(lock, lock.waiter.id, 'look ' .. lock.waiter.id)
  end
end

-- What keeps a request out, and in how many ms that may have changed without a message.
local function obstacle(lock)
  if lock.unsettled then
    return 'unsettled', 0
  elseif is_shared(lock) then
    local earliest = redis.call('ZRANGEBYSCORE', lock.side, 0, HOLDS_TO, 'WITHSCORES', 'LIMIT', 0, 1)[2]
    local ms = math.min(earliest and tonumber(earliest) - now or ENTRY_MS, lock.waiter and lock.waiter.ms or ENTRY_MS)
    if grace_left() > 0 then
      return 'starting', grace_left()
    end
    return 'ours', ms
  elseif lock.holder then
    return lock.holder, lock.ttl or redis.call('PTTL', lock.name)
  elseif grace_left() > 0 then
    return 'starting', grace_left()
  end
  return 'redisson', lock.turn or 0
end
