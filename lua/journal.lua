-- journal: the hash chain of decisions that MySQL may not have yet.
-- The formats are those of src/redis/codec. Numbers are packed, never printed, so no digit is lost.

local journal = {}

-- Named for the layout of entries, and renamed whenever that changes. To a worker with another layout the hash then
-- seems empty: it reads nothing in it, and wipes it before it decides.
local STATE_FIELD = 'state6'

local CALLER = '< i8 i8 s i8 s i8' -- epoch, MySQL's head, the batch to follow (seq -1 for none), idle expiry
local STATE = '< i8 i8 s i8 s i8 s i8'
local LINK = '< s i8 s i8' -- previous hash, last seq, hash, time

-- A worker recalls orders from MySQL a moment before it calls. Orders stay this long, so its recall is rarely too old.
local LINGER_MS = 500
local DROP_AT_ONCE = 250

local function field(kind, seq)
  return string.format('%s%d', kind, seq)
end

function journal.caller(packed)
  local epoch, seq, hash, after_seq, after_hash, idle_expiry = struct.unpack(CALLER, packed)
  return {
    epoch = epoch, head = { seq = seq, hash = hash }, idle_expiry = idle_expiry,
    after = after_seq >= 0 and { seq = after_seq, hash = after_hash },
  }
end

function journal.load()
  local packed = store.get(STATE_FIELD)
  if not packed then return nil end
  local epoch, seq, hash, durable_seq, durable_hash, dropped_seq, dropped_hash, limit_seq =
    struct.unpack(STATE, packed)
  return {
    epoch = epoch, limit_seq = limit_seq,
    head = { seq = seq, hash = hash },
    durable = { seq = durable_seq, hash = durable_hash },
    dropped = { seq = dropped_seq, hash = dropped_hash },
  }
end

function journal.save(state)
  local head, durable, dropped = state.head, state.durable, state.dropped
  local packed = struct.pack(STATE,
    state.epoch, head.seq, head.hash, durable.seq, durable.hash, dropped.seq, dropped.hash, state.limit_seq)
  store.set_all({ STATE_FIELD, packed })
end

-- Every reply starts with a verdict, the time and the state.
function journal.reply(verdict, now, state, payload)
  local shown = state and { state.epoch, state.head.seq, state.head.hash, state.durable.seq, state.durable.hash }
  return { verdict, now, shown or false, payload or {} }
end

function journal.contains(state, point)
  if point.seq == state.head.seq then return point.hash == state.head.hash end
  local link = store.get(field('l', point.seq))
  return link and struct.unpack(LINK, link) == point.hash
end

-- Brings the state into line with what the caller read from MySQL. Returns the state, and why not if it cannot.
function journal.align(state, caller)
  local head = caller.head
  if state and state.epoch > caller.epoch then return state, 'stale' end
  if not state or state.epoch < caller.epoch then
    -- A durable head beyond MySQL's head is the evidence that MySQL lost commits. It must not be wiped.
    if state and state.durable.seq > head.seq then return state, 'stale' end
    state = { epoch = caller.epoch, head = head, durable = head, dropped = head, limit_seq = 0 }
    store.wipe()
    journal.save(state)
    store.keep_for(caller.idle_expiry)
  end
  if head.seq < state.dropped.seq then return state, 'stale' end
  if not journal.contains(state, head) then return state, 'diverged' end
  if head.seq > state.durable.seq then state.durable = head end
  return state
end

-- Adds a record that ends at `seq` to `writes`, moves the head to it, and returns it. `subjects` are dropped with it.
function journal.append(state, writes, now, seq, subjects, body)
  local previous = state.head
  -- Lua reads every byte of each string that it makes. This makes one, where table.concat makes several on the way.
  local record = cmsgpack.pack({ state.epoch, previous.seq, previous.hash, now, body })
  state.head = { seq = seq, hash = string.sub(redis.sha1hex(record), 1, 32) }
  local link = struct.pack(LINK, previous.hash, state.head.seq, state.head.hash, now)
  for kind, value in pairs({ l = link, r = record, k = cmsgpack.pack(subjects) }) do
    writes[#writes + 1] = field(kind, previous.seq)
    writes[#writes + 1] = value
  end
  return record
end

-- Returns hash, record, hash, record… for the records after `seq`, until they pass `max_bytes`.
function journal.read(seq, max_bytes)
  local records = {}
  while max_bytes > 0 do
    local link, record = unpack(store.get_all({ field('l', seq), field('r', seq) }))
    if not (link and record) then break end
    local _, last_seq, hash = struct.unpack(LINK, link)
    records[#records + 1] = hash
    records[#records + 1] = record
    seq, max_bytes = last_seq, max_bytes - #record
  end
  return records
end

-- Forgets the oldest durable records, and their subjects that have not changed since. Returns whether more are due.
function journal.trim(state, now)
  local budget = DROP_AT_ONCE
  while state.dropped.seq < state.durable.seq do
    if budget <= 0 then return true end
    local seq = state.dropped.seq
    local link = store.get(field('l', seq))
    if not link then break end
    local _, last_seq, hash, time = struct.unpack(LINK, link)
    if math.abs(now - time) < LINGER_MS then break end

    local subjects = cmsgpack.unpack(store.get(field('k', seq)) or '') or {}
    local gone = { field('l', seq), field('r', seq), field('k', seq) }
    for index, entry in ipairs(store.get_all(subjects)) do
      if entry and struct.unpack('<i8', entry) <= last_seq then gone[#gone + 1] = subjects[index] end
    end
    store.delete_all(gone)
    state.dropped, budget = { seq = last_seq, hash = hash }, budget - #gone
  end
  return false
end

return journal
