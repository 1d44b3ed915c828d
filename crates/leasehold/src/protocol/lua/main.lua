-- Runs the call. `load_general` wraps the files that the common operations can do without: Redis
-- builds every function of a script anew on each call.

-- An empty script cache may be the only sign of a restart, and only this call sees it.
if flags ~= '' and server_key and string.find(flags, 'f', 1, true) then
  pcall(read_server)
end

local k, a, r = first_key - 1, 4, 2
local general, fatal
while ARGV[a] and not fatal do
  local verb, count, width, parameters = string.match(ARGV[a], '^(%S+) (%d+) (%d) (.*)')
  count = count + 0
  local bulk = (verb == 'acquire' and acquire_all) or (verb == 'release' and release_all)
  local ok, listeners
  if bulk then
    -- An error is met again, and reported, by the verb of the operation that caused it.
    ok, listeners = pcall(bulk, count, k, a, r, parameters)
  end
  for i = r + 1, r + count do
    if not replies[i] or listeners then
      general = general or load_general()
      fatal = general(verb, count, k, a, r, parameters, ok and listeners)
      break
    end
  end
  k, a, r = k + count * width, a + count + 1, r + count
end
if last_token ~= saved_token then
  redis.pcall('HSET', server_key, 'token', string.format('%d', last_token))
end
return fatal and redis.error_reply(fatal) or replies
