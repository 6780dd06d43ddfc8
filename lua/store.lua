-- store: the pool's hash, KEYS[1]. All state is in this one key, so it expires, moves and is evicted as a whole.
--
--   state6         the epoch; the chain's head, what is durable and what has been dropped; the last limit.set
--   i<item>        a level
--   o<id>, c<id>   the latest entry of a recent order, or of a stock change or limit.set
--   u<name>\31<customer>     a recent customer's use of a limit
--   l<seq>, r<seq>, k<seq>   the journal record that follows seq: its link, its bytes, the o, c and u fields in it

local store = {}

local CHUNK = 1000 -- unpack() fails near 8,000 values

local function in_chunks(command, arguments, each_reply)
  for first = 1, #arguments, CHUNK do
    local reply = redis.call(command, KEYS[1], unpack(arguments, first, math.min(first + CHUNK - 1, #arguments)))
    if each_reply then each_reply(reply, first - 1) end
  end
end

function store.get(field)
  return redis.call('HGET', KEYS[1], field)
end

-- Returns the values in order, with false for a missing one.
function store.get_all(fields)
  local values
  in_chunks('HMGET', fields, function(reply, offset)
    if not values then
      values = reply
    else
      for index = 1, #reply do values[offset + index] = reply[index] end
    end
  end)
  return values or {}
end

function store.set_all(fields_and_values)
  in_chunks('HSET', fields_and_values)
end

function store.delete_all(fields)
  in_chunks('HDEL', fields)
end

function store.wipe()
  redis.call('UNLINK', KEYS[1])
end

function store.keep_for(milliseconds)
  redis.call('PEXPIRE', KEYS[1], string.format('%d', milliseconds))
end

function store.now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

return store
