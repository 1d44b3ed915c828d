-- Whole runs of the common operations, in as few commands as possible. Each function answers the
-- operations that meet nothing unusual, and leaves the rest to the verb of the same name.
--
-- Operation i of a run has the lock KEYS[k + i], the side key KEYS[k + count + i], the id
-- ARGV[a + i] and the reply replies[r + i].

-- Takes names that have neither a holder nor a queue.
local function acquire_all(count, k, a, r, parameters)
  local redis, KEYS, ARGV = redis, KEYS, ARGV
  local mode, permits, lease, note = string.match(parameters, '^%S+ %d (%a+) (%d+ %d+) (%d+) 0(.*)')
  if not mode or (note ~= '' and string.find(note, ' value=', 1, true)) or read_server() > 0 then
    return
  end
  local all_idle = redis.call('EXISTS', unpack(KEYS, k + 1, k + 2 * count)) == 0
  if count == 1 and not all_idle then
    return
  end
  -- Different names can share a token.
  last_token = last_token + 1
  local token, value = last_token, string.format('token=%d', last_token) .. note
  local sharing, deadline = mode == 'read' and mode, mode ~= 'write' and string.format('%d', now + lease)
  if mode == 'permits' then
    sharing, value = 'permits ' .. string.gsub(permits, ' ', '/'), value .. ' permits=' .. string.match(permits, '%d+')
  end
  for i = 1, count do
    local name, id = KEYS[k + i], ARGV[a + i]
    local is_idle = all_idle or redis.call('EXISTS', name, KEYS[k + count + i]) == 0
    if is_idle and not (ledger_key and redis.call('ZSCORE', ledger_key, name)) then
      if redis.call('HSET', name, id, value, 'mode', 'write') == 2 then
        redis.call('PEXPIRE', name, lease)
        if ledger_key then
          record_in_ledger(name, lease, not sharing and id)
          sweep_ledger()
        end
        if sharing then
          redis.call('HSET', name, 'shared', sharing)
          redis.call('ZADD', KEYS[k + count + i], deadline, 'h' .. id)
          redis.call('PEXPIRE', KEYS[k + count + i], lease)
        end
        replies[r + i] = token
      else
        -- An earlier operation of this run has taken the name.
        redis.call('HDEL', name, id)
      end
    end
  end
end

-- Releases holds that are their lock's only one, and that nobody of ours waits for. Returns a list
-- of side keys and how many heard of their release, if any did.
local function release_all(count, k, a, r, kind)
  local redis, KEYS, ARGV = redis, KEYS, ARGV
  if kind ~= 'sole' and kind ~= 'shared' then
    return
  end
  local no_queues = kind == 'sole' and redis.call('EXISTS', unpack(KEYS, k + count + 1, k + 2 * count)) == 0
  -- The operations from `first` on have lost their holds, and their keys go in one command.
  local first, listeners = 1, nil
  for i = 1, count + 1 do
    local name, side = KEYS[k + i], KEYS[k + count + i]
    local is_alone = i <= count and (no_queues
      or (kind == 'sole' and count > 1 and redis.call('EXISTS', side) == 0)
      or (kind == 'shared' and redis.pcall('ZCARD', side) == 1 and redis.pcall('HLEN', name) == 3))
    if not is_alone or redis.pcall('HDEL', name, ARGV[a + i]) ~= 1 then
      if first < i then
        redis.call('DEL', unpack(KEYS, k + first, k + i - 1))
        if kind == 'shared' then
          redis.call('DEL', unpack(KEYS, k + count + first, k + count + i - 1))
        end
      end
      for freed = first, i - 1 do
        forget_in_ledger(KEYS[k + freed], ARGV[a + freed])
        local heard = publish_free(KEYS[k + freed])
        replies[r + freed] = 1
        if heard > 0 then
          listeners = listeners or {}
          listeners[#listeners + 1] = { KEYS[k + count + freed], heard }
        end
      end
      first = i + 1
    end
  end
  return listeners
end
