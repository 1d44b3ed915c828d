-- Looking at locks, and revoking holds. These verbs are built only for a call that has one.

local function load_inspection()
  local inspection = {}

  -- How many holds, and how many waiters, one look returns.
  local PAGE = 100
  -- Looks and scans share one allowance, so that no call keeps the server long.
  local rows_left = 2 * PAGE
  local LATER = { 'blocked', 'unsettled', 0, 0 }

  -- Adds the holds of one step through the hash to `rows`, as { id, value, ms left }.
  local function read_holds(lock, cursor, rows)
    local page = redis.call('HSCAN', lock.name, cursor, 'COUNT', PAGE)
    for i = 1, #page[2], 2 do
      local id, value, left = page[2][i], page[2][i + 1], lock.ttl
      if id ~= 'mode' and id ~= 'shared' then
        local deadline = is_shared(lock) and redis.call('ZSCORE', lock.side, 'h' .. id)
        left = deadline and math.min(left, deadline - now) or left
        rows_left = rows_left - 1
        if left >= 0 then
          rows[#rows + 1] = { id, value, left }
        else
          lock.used = math.max(0, lock.used - (string.match(value, ' permits=(%d+)') or 0))
        end
      end
    end
    return page[1]
  end

  local function count_holds(lock)
    if is_shared(lock) then
      local ended = redis.call('ZCOUNT', lock.side, 0, '(' .. digits(now))
      return math.max(0, redis.call('HLEN', lock.name) - META_FIELDS - ended)
    elseif lock.holder == 'redisson' then
      return redis.call('HLEN', lock.name) - redis.call('HEXISTS', lock.name, 'mode')
    end
    return lock.holder and 1 or 0
  end

  -- The first waiters that are alive, as { entry, place }, and how many there are in all.
  local function read_waiters(side)
    local rows, count = {}, 0
    local entries = redis.call('ZRANGEBYSCORE', side, QUEUE_FROM, '+inf', 'WITHSCORES', 'LIMIT', 0, PAGE)
    for i = 1, #entries, 2 do
      if (mark_deadline(side, 'w' .. string.match(entries[i], '^%S*')) or 0) > now then
        rows[#rows + 1] = { entries[i], tonumber(entries[i + 1]) }
      end
      rows_left = rows_left - 1
    end
    if #entries == 2 * PAGE then
      -- Dead waiters keep their entries for a while, and not every live mark is a waiter's.
      local alive = redis.call('ZCOUNT', side, '-inf', '(' .. digits(-now))
      count = math.min(alive, redis.call('ZCOUNT', side, QUEUE_FROM, '+inf'))
    end
    return rows, math.max(count, #rows)
  end

  -- Changes nothing. Parameters: where to go on in the hash, and 1 to see the waiters too.
  function inspection.look(name, side, _, parameters)
    if rows_left <= 0 then
      return LATER
    end
    local cursor, with_waiters = string.match(parameters, '^(%d+) (%d)')
    local lock, holds, waiters, waiter_count = read_lock(name, side), {}, {}, 0
    if lock.holder == 'ours' or lock.holder == 'redisson' then
      local enough = rows_left - PAGE
      repeat
        cursor = read_holds(lock, cursor, holds)
      until cursor == '0' or rows_left <= enough
    else
      cursor = '0'
    end
    if lock.holder == 'redisson' then
      lock.mode = redis.call('HGET', name, 'mode') or 'write'
    end
    if with_waiters == '1' then
      waiters, waiter_count = read_waiters(side)
    end
    return {
      'report', now_us, lock.holder or 'nobody', lock.ttl or 0,
      lock.mode or 'write', lock.used or 0, lock.limit or 0,
      math.max(count_holds(lock), #holds), holds, cursor, waiter_count, waiters,
    }
  end

  -- One step through the names of this server's hashes. Parameters: the cursor and the pattern.
  function inspection.scan(_, _, _, parameters)
    if rows_left <= 0 then
      return LATER
    end
    rows_left = 0
    read_server()
    local cursor, pattern = string.match(parameters, '^(%d+) (.*)')
    local page = redis.call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 1000, 'TYPE', 'hash')
    -- A hash that never expires is no lock, and saying so here spares it a look. A server may refuse
    -- the question, since the key is not declared: then the look decides.
    local names = {}
    for _, name in ipairs(page[2]) do
      if redis.pcall('PTTL', name) ~= -1 then
        names[#names + 1] = name
      end
    end
    return { 'page', replies[1], page[1], names }
  end

  -- Redisson's read-write lock has a channel of its own, on which 1 wakes every waiter.
  local function remove_redissons(lock, id)
    local has_mode = redis.call('HEXISTS', lock.name, 'mode')
    if redis.call('HDEL', lock.name, id) == 0 then
      return false
    elseif redis.call('HLEN', lock.name) <= has_mode then
      redis.call('DEL', lock.name)
      set_free(lock)
      if has_mode == 1 then
        local tag = string.find(lock.name, '{', 1, true) and lock.name or '{' .. lock.name .. '}'
        publish('redisson_rwlock:' .. tag, '1')
      end
    end
    return true
  end

  -- Removes a hold that has no field of ours: Redisson's, or an evicted one, which has no id.
  local function remove_other(name, side, id)
    local lock = read_lock(name, side)
    if lock.holder == 'evicted' and id == '' then
      forget_in_ledger(name)
      set_free(lock)
    elseif lock.holder ~= 'redisson' or not remove_redissons(lock, id) then
      return GONE
    end
    pcall(pass_on, lock, true)
    return 1
  end

  -- It names one hold, so a late copy cannot hit a successor. Parameter: "now" or "tell".
  function inspection.revoke(name, side, id, manner)
    local value, lock = read_hold(name, side, id)
    if not value then
      return manner == 'now' and remove_other(name, side, id) or GONE
    end
    local removes = manner == 'now' or string.find(value, ' finished', 1, true)
    if removes then
      remove_hold(lock, id, value)
    elseif live_token(value) then
      redis.call('PEXPIRE', name, digits(math.max(1, redis.call('PTTL', name)))) -- lets a full server go on
      redis.call('HSET', name, id, value .. ' revoked')
      publish(side, 'changed')
    end
    -- Holders listen on their client's channel only, which is in no lock's slot.
    redis.pcall('PUBLISH', client_channel(id), 'look ' .. id)
    if removes then
      pcall(pass_on, lock, true)
    end
    return 1
  end

  return inspection
end
