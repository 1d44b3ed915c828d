-- A lock's side key: one sorted set with three ranges of scores.
--
--   below 0          marks, scored with minus their deadline: "w<id>" keeps a waiter alive,
--                    "x<id>" bars a late request, and "turn" and "no-turn" serve Redisson's waiters
--   0 to 1e14        "h<id>" for each shared hold, scored with its deadline in ms
--   from 1e14        the queue: "<id> <terms>", scored with its place, which is a token

local QUEUE_FROM, HOLDS_TO = '100000000000000', '(100000000000000'
-- No mark lasts longer than a bar: `LONGEST_BAR` in `engine/claim.rs`.
local LONGEST_MARK_MS = 10000

-- Reaping and admission take steps from one allowance, so that no call keeps the server long.
local steps_left = 128
local function take_step(lock)
  if lock.free_steps > 0 then
    lock.free_steps = lock.free_steps - 1
  elseif steps_left > 0 then
    steps_left = steps_left - 1
  else
    lock.unsettled = true
  end
  return not lock.unsettled
end

-- A deadline that is further off than a waiter's can be counts as past, or garbage would never end.
local function mark_deadline(side, mark)
  local score = redis.call('ZSCORE', side, mark)
  local deadline = score and -tonumber(score)
  return deadline and deadline > now + 2 * ENTRY_MS and 0 or deadline
end

local function set_mark(side, mark, ms)
  redis.call('ZADD', side, digits(-(now + ms)), mark)
  keep(side, ms)
end

-- Ends a side key after `ms` or with its last mark, if a hold that has left made it live longer.
local function keep_at_most(side, ms)
  if redis.call('PTTL', side) > ms + ENTRY_MS then
    local last_mark = redis.call('ZRANGEBYSCORE', side, digits(-(now + LONGEST_MARK_MS)), '(0', 'WITHSCORES', 'LIMIT', 0, 1)[2]
    redis.call('PEXPIRE', side, digits(math.max(ms + 1, last_mark and -tonumber(last_mark) - now or 0)))
  end
end

local function sweep_marks(side)
  local ended = redis.call('ZRANGEBYSCORE', side, digits(-now), '(0', 'LIMIT', 0, 8)
  if #ended > 0 then
    redis.call('ZREM', side, unpack(ended))
  end
end

-- Keeps out a copy of a request that is still on its way.
local function bar(side, id, ms)
  if tonumber(ms or 0) > 0 then
    redis.call('ZREM', side, 'x' .. id) -- lets a full server go on
    sweep_marks(side)
    set_mark(side, 'x' .. id, tonumber(ms))
  end
end

-- Terms are "<mode> <permits> <limit> <lease ms> <least ms>", then words that go into the hold.
local function parse_terms(text)
  local mode, permits, limit, lease, least, note = string.match(text, '^(%a+) (%d+) (%d+) (%d+) (%d+)(.*)')
  if mode == 'write' or mode == 'read' or mode == 'permits' then
    return {
      mode = mode, permits = tonumber(permits), limit = tonumber(limit),
      lease = tonumber(lease), least = tonumber(least), note = note,
    }
  end
end

local function enqueue(side, id, terms_text, place)
  redis.call('ZADD', side, digits(place), id .. ' ' .. terms_text, digits(-(now + ENTRY_MS)), 'w' .. id)
  keep(side, ENTRY_MS)
end

local function dequeue(side, id, entry)
  redis.call('ZREM', side, entry, 'w' .. id)
end

-- The first waiter that is alive. Dead ones before it are dropped.
local function first_waiter(lock)
  while true do
    local entry, place = unpack(redis.call('ZRANGEBYSCORE', lock.side, QUEUE_FROM, '+inf', 'WITHSCORES', 'LIMIT', 0, 1))
    if not entry or not take_step(lock) then
      return nil
    end
    local id, terms_text = string.match(entry, '^(%S*:%d+:%w+:%d+) (.*)')
    local terms = id and parse_terms(terms_text)
    local deadline = terms and terms.lease > 0 and mark_deadline(lock.side, 'w' .. id)
    if deadline and deadline > now then
      return { id = id, entry = entry, place = place, terms = terms, ms = math.min(deadline - now, ENTRY_MS) }
    end
    dequeue(lock.side, id or '', entry)
  end
end
