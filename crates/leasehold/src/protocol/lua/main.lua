-- Runs the call. `load_general` wraps the files that the common operations can do without: Redis
-- builds every function of a script anew on each call.

local loaded
function general()
  loaded = loaded or load_general()
  return loaded
end

-- These concern the server and not one key, so they end the call.
local FATAL = { 'READONLY', 'NOREPLICAS', 'MISCONF' }

local fatal
local function failure(problem)
  local text = type(problem) == 'table' and problem.err or tostring(problem)
  for _, code in ipairs(FATAL) do
    fatal = fatal or string.match(text, '^' .. code .. ' .*') or string.match(text, ': %-(' .. code .. ' .*)')
  end
  return { 'error', text }
end

local k, a, r = first_key - 1, 4, 2
while ARGV[a] and not fatal do
  local verb, count, width, parameters = string.match(ARGV[a], '^(%S+) (%d+) (%d) (.*)')
  count, width = tonumber(count), tonumber(width)
  local ok, problem = true, nil
  if bulk[verb] then
    ok, problem = pcall(bulk[verb], count, k, a, r, parameters)
  end
  for i = 1, count do
    if not replies[r + i] then
      local run, reply = general().verbs[verb], problem
      if run then
        -- Any further key of the operation comes last, for the verbs that have one.
        ok, reply = pcall(run, KEYS[k + i], KEYS[k + count + i], ARGV[a + i], parameters, KEYS[k + 2 * count + i])
      end
      replies[r + i] = ok and reply or failure(reply)
    end
  end
  k, a, r = k + count * width, a + count + 1, r + count
end
save_server()
return fatal and redis.error_reply(fatal) or replies
