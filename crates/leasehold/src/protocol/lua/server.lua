-- The server record: the last token, which server process wrote it, and since when that one serves.

local last_token, saved_token, grace_ms

-- Returns since when this server process has served, and its epoch, which differs after every
-- restart and flush.
local function notice_restart(since, epoch, recorded_run, script_was_unknown)
  -- A server that has been up for longer has long finished loading.
  local LOADING_MS = 600000

  -- Each slot of a sharded server has its own record, so the client says since when it is served.
  local sharded, served = string.find(flags, 's', 1, true), tonumber(string.match(flags, '%d+') or '')
  -- A cluster's node refuses everything at first, also to holders that would check.
  local REJOINING_MS = sharded and 2200 or 0

  local function info(section)
    local text = redis.pcall('INFO', section)
    return type(text) == 'string' and text or ''
  end

  -- When a server process that we have not met before began to answer, at the latest.
  local function estimate_start(uptime, written_us)
    local started = math.min(now, (math.floor(now / 1000) - uptime + 1) * 1000)
    -- A record written after that came by replication or resharding, and not from a disk.
    if now - started > LOADING_MS or (written_us and written_us > started * 1000) then
      return started + REJOINING_MS
    end
    local persistence = written_us and '' or info('persistence')
    local began_empty = string.find(persistence, 'rdb_last_load_keys_loaded:0', 1, true)
      and string.find(persistence, 'aof_enabled:0', 1, true)
    return began_empty and started + REJOINING_MS or (served and served > started and served) or now
  end

  local about, recorded_since = info('server'), since
  local run, uptime = string.match(about, 'run_id:(%x+)'), string.match(about, 'uptime_in_seconds:(%d+)')
  if run and uptime then
    if run ~= recorded_run or not since then
      since = estimate_start(uptime, last_token)
    end
  elseif script_was_unknown or not since then
    -- Without INFO the signs of a restart are an empty script cache and a missing record.
    since = not script_was_unknown and served or now
  end
  since = math.min(since or 1, now)
  if since ~= recorded_since or (run and run ~= recorded_run) then
    local saved = redis.pcall('HSET', server_key, 'run', run or recorded_run or '',
      'since', string.format('%d', since), 'epoch', string.format('%d', now_us))
    epoch = type(saved) == 'number' and now_us
  end
  return since, epoch
end

-- Returns how long this server must still grant nothing, so that holders it has forgotten hear first.
local function read_server()
  if grace_ms then
    return grace_ms
  end
  -- No server stops, starts and loads its data in less time than this.
  local RESTART_US = 5000

  read_clock()
  local record = redis.call('HMGET', server_key, 'token', 'since', 'epoch', 'run')
  -- The bound moves faster than tokens are used, so a counter that was once believed stays so.
  for i = 1, 3 do
    local number = tonumber(record[i])
    record[i] = number and number > 0 and number < now_us + 4e15 and number % 1 == 0 and number
  end
  local since, epoch = record[2], record[3]
  last_token = record[1]
  local script_was_unknown = flags ~= '' and string.find(flags, 'f', 1, true)
  -- Tokens follow the clock, so a very recent one shows that there was no time for a restart.
  local recent = last_token and since and math.abs(now_us - last_token) < RESTART_US
  if script_was_unknown or not recent then
    since, epoch = notice_restart(since, epoch, record[4], script_was_unknown)
  end
  if not last_token or last_token < now_us then
    last_token = now_us - 1
  end
  -- Every later grant has a greater token, by which a client tells a stale message from a new one.
  replies[1], replies[2], saved_token = epoch or since, last_token, last_token
  grace_ms = since + ARGV[3] - now
  return grace_ms
end
