-- Answers the operations of one run that `bulk.lua` has left.

-- The rare verbs are built only for a call that has one.
local inspection
setmetatable(verbs, {
  __index = function(_, verb)
    inspection = inspection or load_inspection()
    local found = inspection[verb] or load_cache()[verb] or load_quorum()[verb]
    -- Kept, or each operation of a run would build these verbs again.
    verbs[verb] = found
    return found
  end,
})

-- These concern the server and not one key, so they end the call.
local FATAL = { 'READONLY', 'NOREPLICAS', 'MISCONF' }

-- Returns an error that must end the call, if there is one.
return function(verb, count, k, a, r, parameters, listeners)
  local ok, problem, fatal = true, nil, nil
  for _, heard in ipairs(listeners or {}) do
    pcall(offer_turn, heard[1], heard[2])
  end
  if upkeep[verb] then
    ok, problem = pcall(upkeep[verb], count, k, a, r, parameters)
  end
  for i = 1, count do
    if not replies[r + i] then
      local reply = problem
      if not upkeep[verb] then
        -- Any further keys of the operation come last, for the verbs that have them.
        ok, reply = pcall(verbs[verb], KEYS[k + i], KEYS[k + count + i], ARGV[a + i], parameters,
          KEYS[k + 2 * count + i], KEYS[k + 3 * count + i])
      end
      if not (ok and reply) then
        local text = type(reply) == 'table' and reply.err or tostring(reply)
        for _, code in ipairs(FATAL) do
          fatal = fatal or string.match(text, '^' .. code .. ' .*') or string.match(text, ': %-(' .. code .. ' .*)')
        end
        reply = { 'error', text }
      end
      replies[r + i] = reply
    end
  end
  return fatal
end
