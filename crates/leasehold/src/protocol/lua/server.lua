-- The server record: the last token, which server process wrote it, and since when that one serves.

-- No server stops, starts and loads its data in less time than this.
local RESTART_US = 2000
-- A server that has been up for longer has long finished loading.
local LOADING_MS = 600000

local last_token, saved_token, serving_since
-- Differs after every restart and flush, where `serving_since` may be estimated alike.
local epoch

local function whole(text)
  return text and #text <= 16 and tonumber(string.match(text, '^%d+$') or '')
end

local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end

-- When a server process that we have not met before began to answer, at the latest.
local function estimate_start(uptime, written_us)
  local started = math.min(now, (math.floor(now / 1000) - uptime + 1) * 1000)
  -- A record written after that came by replication or resharding, and not from a disk.
  if now - started > LOADING_MS or (written_us and written_us > started * 1000) then
    return started
  end
  local persistence = written_us and '' or info('persistence')
  local began_empty = string.find(persistence, 'rdb_last_load_keys_loaded:0', 1, true)
    and string.find(persistence, 'aof_enabled:0', 1, true)
  return began_empty and started or now
end

local function notice_restart(recorded_run, script_was_unknown)
  local about = info('server')
  local run = string.match(about, 'run_id:(%x+)')
  local uptime = whole(string.match(about, 'uptime_in_seconds:(%d+)'))
  local since = serving_since
  if run and uptime then
    if run ~= recorded_run or not since then
      since = estimate_start(uptime, last_token)
    end
  elseif script_was_unknown or not (since or sharded) then
    -- Without INFO the signs of a restart are an empty script cache and a missing record.
    since = now
  end
  since = math.min(since or 1, now)
  if since ~= serving_since or (run and run ~= recorded_run) then
    serving_since = since
    local saved = redis.pcall('HSET', server_key, 'run', run or recorded_run or '',
      'since', digits(since), 'epoch', digits(now_us))
    epoch = type(saved) == 'number' and now_us
  end
end

local function read_server()
  if saved_token then
    return
  end
  read_clock()
  local record = redis.call('HMGET', server_key, 'token', 'run', 'since', 'epoch')
  last_token, serving_since, epoch = whole(record[1]), whole(record[3]), whole(record[4])
  local script_was_unknown = string.find(flags, 'f', 1, true)
  -- Tokens follow the clock, so a very recent one shows that there was no time for a restart.
  local recent = last_token and serving_since and math.abs(now_us - last_token) < RESTART_US
  if script_was_unknown or not recent then
    notice_restart(record[2], script_was_unknown)
  end
  last_token = math.max(last_token or 0, now_us - 1)
  saved_token = last_token
  -- Every later grant has a greater token, by which a client tells a stale message from a new one.
  replies[1], replies[2] = epoch or serving_since, last_token
end

-- How long this server must still grant nothing, so that holders it has forgotten hear first.
local function grace_left()
  read_server()
  return serving_since + ARGV[3] - now
end

local function next_token()
  read_server()
  last_token = last_token + 1
  return last_token
end

local function save_server()
  if last_token ~= saved_token then
    redis.pcall('HSET', server_key, 'token', digits(last_token))
  end
end
