-- Reading a lock's key, and telling a lock from other people's data.
--
-- Ours is a hash with a TTL: "mode" = "write", one field for each hold, and, where holds are
-- shared, "shared" = "read" or "permits <used>/<limit>".

local function clash(what)
  error({ err = 'CLASH ' .. what })
end

local function is_redisson_field(field, value)
  if field == 'mode' then
    return value == 'read' or value == 'write'
  end
  return string.find(field, '^%x+%-%x+%-%x+%-%x+%-%x+:%-?%d+') and string.find(value, '^%d+$')
end

-- Whose hash this is, judged by its first page.
local function hash_holder(name)
  local fields = redis.call('HSCAN', name, 0, 'COUNT', 32)[2]
  local holder
  for i = 1, #fields, 2 do
    local field, value = fields[i], fields[i + 1]
    if string.find(value, '^token=%d+') and string.find(field, ':%d+:%w+:%d+$') then
      holder = 'ours'
    elseif field == 'shared' then
      -- Only the holds can tell whose it is.
    elseif not is_redisson_field(field, value) then
      return nil
    elseif field ~= 'mode' then
      holder = holder or 'redisson'
    end
  end
  return holder
end

local function set_free(lock)
  lock.holder, lock.mode, lock.used, lock.limit, lock.ttl = nil, nil, nil, nil, nil
end

local function read_sharing(lock, shared)
  local used, limit = string.match(shared or '', '^permits (%d+)/(%d+)$')
  lock.mode = (used and 'permits') or (shared == 'read' and 'read') or 'write'
  lock.used, lock.limit = tonumber(used or 0), tonumber(limit or 0)
end

local function new_lock(name, side)
  read_clock()
  return { name = name, side = side, free_steps = 2 }
end

-- Finds out who holds the lock: nobody, "ours", "redisson", "string" or "evicted".
local function read_lock(name, side)
  local lock = new_lock(name, side)
  local ttl = redis.call('PTTL', name)
  if ttl == -2 then
    local deadline = ledger_key and tonumber(redis.call('ZSCORE', ledger_key, name) or 0)
    -- No lease comes near 100 days, so a later deadline is garbage.
    if deadline and deadline > now and deadline < now + 100 * 86400000 then
      lock.holder, lock.ttl = 'evicted', deadline - now
    end
    return lock
  end
  local kind = redis.call('TYPE', name).ok
  if kind ~= 'hash' and kind ~= 'string' then
    clash('its key holds a ' .. kind)
  elseif ttl == -1 then
    clash('its key holds a ' .. kind .. ' that never expires')
  end
  lock.ttl, lock.holder = ttl, 'string'
  if kind == 'hash' then
    local meta = redis.call('HMGET', name, 'mode', 'shared')
    read_sharing(lock, meta[1] == 'write' and meta[2])
    local has_deadlines = lock.mode ~= 'write' and redis.call('ZCOUNT', side, 0, HOLDS_TO) > 0
    lock.holder = has_deadlines and 'ours' or hash_holder(name)
    if not lock.holder then
      clash('its key holds a hash of other data')
    end
  end
  return lock
end

-- The value of one hold of ours and its lock, if the hold exists.
local function read_hold(name, side, id)
  local fields = redis.pcall('HMGET', name, id, 'shared')
  if fields.err and not string.find(fields.err, 'WRONGTYPE', 1, true) then
    error(fields)
  elseif fields[1] and string.find(fields[1], '^token=%d') then
    local lock = new_lock(name, side)
    lock.holder = 'ours'
    read_sharing(lock, fields[2])
    return fields[1], lock
  end
end

local function is_shared(lock)
  return lock.holder == 'ours' and lock.mode ~= 'write'
end
