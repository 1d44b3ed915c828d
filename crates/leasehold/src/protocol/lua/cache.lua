-- Writing a cache's entries. Beside the keys of the entry's lock, these verbs take the keys of its
-- value and of its stale copy. They are built only for a call that has one.

local function load_cache()
  local cache = {}

  -- The id and the value of the hold of whoever is loading.
  local function read_loader(name)
    local fields = redis.call('HSCAN', name, 0, 'COUNT', 32)[2]
    for i = 1, #fields, 2 do
      if live_token(fields[i + 1]) then
        return fields[i], fields[i + 1]
      end
    end
  end

  -- Parameters: the loader's token, the ms that the value lives, and those of the copy or "keep".
  function cache.fill(name, side, stored, parameters, value_key, stale_key)
    local token, ms, stale_ms = string.match(parameters, '^(%d+) (%d+) (%w+)')
    local _, hold = read_loader(name)
    if live_token(hold) ~= tonumber(token) or string.find(hold, ' void', 1, true) then
      return GONE
    end
    redis.call('SET', value_key, stored, 'PX', ms)
    if stale_ms == '0' then
      redis.call('DEL', stale_key)
    elseif stale_ms ~= 'keep' then
      redis.call('SET', stale_key, stored, 'PX', stale_ms)
    end
    publish(side, 'changed')
    return 1
  end

  -- A loader keeps its lock, so that loads do not pile up, but may no longer store what it loads.
  function cache.invalidate(name, _, _, _, value_key, stale_key)
    if redis.call('DEL', value_key, stale_key) == 0 then
      -- Always writes, so that a replica's acknowledgement covers an earlier copy of this call.
      redis.call('SET', value_key, '', 'PX', 1000)
      redis.call('DEL', value_key)
    end
    local id, hold = read_loader(name)
    if id and not string.find(hold, ' void', 1, true) then
      redis.call('HSET', name, id, hold .. ' void')
    end
    return 1
  end

  return cache
end

