-- What a quorum asks of its members. These verbs are built only for a call that has one.

local function load_quorum()
  local quorum = {}

  -- How long a vote may wait for its quorum's decision, before it counts as a holder.
  local UNDECIDED_US = 1000000

  -- Takes a sole hold with these terms. Rivals that split the vote must try again, and not all give up.
  function quorum.vote(name, side, id, terms_text)
    local reply = verbs.acquire(name, side, id, 'try 0 ' .. terms_text)
    if type(reply) == 'table' and reply[2] == 'ours' then
      for _, value in ipairs(redis.call('HSCAN', name, 0, 'COUNT', 32)[2]) do
        local token = not string.find(value, ' agreed', 1, true) and live_token(value)
        if token and math.abs(now_us - token) < UNDECIDED_US then
          reply[2] = 'unsettled'
        end
      end
    end
    return reply
  end

  -- Gives a hold the token that the quorum agreed on, and makes later tokens greater. A member that
  -- lacks the hold takes it, if the name is free. Parameters: the token, 1 if a majority has just
  -- renewed the hold (so that the grace protects nobody else), and the terms.
  function quorum.adopt(name, side, id, parameters)
    local token, is_held, terms_text = string.match(parameters, '^(%d+) (%d) (.*)')
    local terms = parse_terms(terms_text)
    read_server()
    local value, lock = read_hold(name, side, id)
    if not value then
      lock = read_lock(name, side)
      if lock.holder or mark_deadline(side, 'x' .. id) or (is_held == '0' and grace_left() > 0) then
        return GONE
      end
      value = select(2, add_hold(lock, id, terms))
    end
    local own, ended = live_token(value)
    if not own then
      return ended
    end
    local words, agreed = string.gsub(string.match(value, '^%S+(.*)'), ' agreed', '')
    -- A late copy must not bring back the token of an earlier attempt.
    token = math.max(tonumber(token), agreed > 0 and own or 0)
    last_token = math.max(last_token, token)
    prolong_hold(lock, id, terms.lease) -- lets a full server go on
    value = 'token=' .. digits(token) .. ' agreed' .. words
    redis.call('HSET', name, id, value)
    complete_hold(lock, id, value, terms)
    -- A member whose own token is greater may have seen a later grant, so it cannot back this one.
    return math.max(token, own)
  end

  -- Takes back a vote that made no majority. The request may try again under the same id, so a hold
  -- that was agreed on with a greater token than the parameter stays.
  function quorum.retract(name, side, id, token)
    local value, lock = read_hold(name, side, id)
    if value and tonumber(string.match(value, '^token=(%d+) agreed') or 0) <= tonumber(token) then
      remove_hold(lock, id, value)
    end
    return 1
  end

  return quorum
end

