-- The operations on holds, each safe to run twice and late. A verb takes the lock's key, its side
-- key, the operation's own argument and the run's parameters. It returns a number for success.

local verbs = {}

function verbs.ping()
  read_server()
  sweep_ledger()
  return 1
end

-- Parameters: the place in the queue ("try" for none, 0 for the end), 1 if the client heard a
-- foreign holder release the lock, and the terms. Returns the token.
function verbs.acquire(name, side, id, parameters)
  local place, heard_release, terms_text = string.match(parameters, '^(%S+) (%d) (.*)')
  local terms, queues = parse_terms(terms_text), place ~= 'try'
  read_server()

  local value, lock = read_hold(name, side, id)
  if value then
    local token, ended = live_token(value)
    if token then
      complete_hold(lock, id, value, terms)
      if is_shared(lock) then
        settle(lock)
      end
    end
    return token or ended
  end
  if mark_deadline(side, 'x' .. id) then
    return GONE
  end

  lock = read_lock(name, side)
  reap_holds(lock)
  if terms.mode == 'permits' and lock.mode == 'permits' and terms.limit ~= lock.limit and not lock.unsettled then
    error({ err = 'LIMIT its holders use a limit of ' .. digits(lock.limit) .. ', not ' .. digits(terms.limit) })
  end
  read_turn(lock, heard_release == '1')
  place = queues and tonumber(redis.call('ZSCORE', side, id .. ' ' .. terms_text) or place) or 0
  if place > 0 then
    enqueue(side, id, terms_text, place)
  end
  local token = settle(lock, id)
  if token then
    return token
  end
  -- A request that will not wait need not leave the turn to others.
  local first = not (lock.waiter or lock.unsettled or (queues and lock.turn))
  if first and admits(lock, terms) and grace_left() <= 0 then
    token, value = add_hold(lock, id, terms)
    complete_hold(lock, id, value, terms)
    return token
  end
  if queues and place == 0 then
    place = next_token()
    enqueue(side, id, terms_text, place)
  end
  local cause, ms = obstacle(lock)
  return { 'blocked', cause, math.max(0, ms), place }
end

-- A renewal that needs the side key. Parameters: "<ms> <mode> <bar ms>". Renewing a sole hold as a
-- reader's downgrades it.
function verbs.prolong(name, side, id, parameters)
  local ms, mode, bar_ms = string.match(parameters, '^(%d+) (%a+) (%d+)')
  local value, lock = read_hold(name, side, id)
  local token, ended = live_token(value)
  if not token then
    return ended
  end
  ms = tonumber(ms)
  if lock.mode == 'write' and mode == 'read' then
    ms, lock.mode = math.max(ms, redis.call('PTTL', name)), 'read'
    prolong_hold(lock, id, ms)
    redis.call('HSET', name, 'shared', 'read')
    forget_in_ledger(id)
  else
    prolong_hold(lock, id, ms)
  end
  pcall(bar, side, id, bar_ms)
  -- Each reader that a bounded call admitted lets in the next ones.
  pcall(settle, lock)
  return token
end

-- Makes a hold's `hold_at_least` of this many ms count from now.
function verbs.promise(name, side, id, ms)
  local value, lock = read_hold(name, side, id)
  local token, ended = live_token(value)
  if token then
    complete_hold(lock, id, (string.gsub(value, ' until=%d+', '')), { lease = 0, least = tonumber(ms) })
  end
  return token or ended
end

-- Parameters: "sole", "shared", or "<bar ms> <undo> <terms>". An undo leaves the queue too, and is not bound
-- by `hold_at_least`.
function verbs.release(name, side, id, parameters)
  local bar_ms, undo, terms_text = string.match(parameters, '^(%d+) (%d) (.*)')
  local value, lock = read_hold(name, side, id)
  if undo == '1' then
    pcall(dequeue, side, id, id .. ' ' .. terms_text)
  end
  local finished = value and string.find(value, ' finished', 1, true)
  if value and not finished then
    local promised = undo ~= '1' and tonumber(string.match(value, ' until=(%d+)') or '')
    if promised and promised > now and not string.find(value, ' revoked', 1, true) then
      finish_hold(lock, id, value, promised)
    else
      remove_hold(lock, id, value)
    end
  elseif not value and ledger_key and redis.call('EXISTS', name) == 0 then
    -- The holder of an evicted lock has let go.
    read_clock()
    local own = tonumber(redis.call('ZSCORE', ledger_key, id) or 0) > now
    forget_in_ledger(id, own and name or id)
  end
  -- The hold is gone, whatever else is wrong with these keys.
  pcall(function()
    read_clock()
    if not value then
      redis.call('ZREM', side, 'h' .. id)
    end
    bar(side, id, bar_ms)
    pass_on(lock or read_lock(name, side), value)
  end)
  local token, ended = live_token(value)
  return token and 1 or ended
end

-- Changes the limit of a semaphore that has holders.
function verbs.resize(name, side, _, limit)
  local lock = read_lock(name, side)
  if lock.mode == 'permits' then
    lock.limit = tonumber(limit)
    redis.call('HSET', name, 'shared', sharing_text(lock))
    settle(lock)
  end
  return 1
end
