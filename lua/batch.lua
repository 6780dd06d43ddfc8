-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.rs.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local EVENT = '<ssI4c0si8i8' -- kind, field, lines or request, details, a number, a time
local RECALLED = '<sI4c0' -- field, value
-- An entry starts with its subject as it leaves it, and so serves as Redis's copy of that.
local ORDER = '<i8sI4I4c0I4c0i8ss' -- seq, status, version, lines, positions, deadline, cart, payment
local CHANGE = '<i8sI4c0' -- seq, 'change', request
local ENTRY = 'ss' -- type, reason
local ORDER_ENTRY = ORDER .. ENTRY .. 'sI4c0I4c0i8' -- previous status and positions, shortages, previous seq
local CHANGE_ENTRY = CHANGE .. ENTRY .. 'i8i8' -- on_hand, delta
local REQUEST = '<sBi8i8' -- item, whether it sets, amount, expected on_hand or -1
local SIZES = '<I4I4I4' -- levels, outcomes, unread bytes; these follow, and then the entries
local NO_TIME = -2 ^ 63

-- Redis serves nobody else during a call. The caller cannot bound this itself: it may not know a paid order's size.
local MAX_LINES, MAX_BYTES = 4000, 1000000

local slot_of, on_hand, changed, list_of = levels.slot_of, levels.on_hand, levels.changed, lines.list_of
local recalled, entries, entry_fields, writes, entry_count = {}, {}, {}, {}, 0
local seq

-- The events are in plain lists, as a table for each is costly. This one shows each in its turn.
local kinds, fields, bytes, details, numbers, times, subjects = {}, {}, {}, {}, {}, {}, {}
local current = {}

local function read_order(packed)
  local last, status, version, items, positions, deadline, cart, payment = 0, '', 0, '', '', 0, '', ''
  if packed then last, status, version, items, positions, deadline, cart, payment = parse(ORDER, packed) end
  return {
    seq = last, status = status, version = version,
    lines = items, positions = positions, deadline = deadline, cart = cart, payment = payment,
  }
end

local function read_change(packed)
  return { request = packed and select(3, parse(CHANGE, packed)) }
end

local function read_recalled(packed)
  local at = 1
  while at <= #packed do
    local field, value
    field, value, at = parse(RECALLED, packed, at)
    recalled[field] = value
    if string.byte(field) == 105 then slot_of(field) end -- 'i': a level is kept even if no event needs it
  end
end

-- Returns how many of the events fit in one call. Those have their order or earlier change: Redis's copy, or else the
-- recalled one.
function batch.open(head_seq, packed_events, packed_recalled)
  seq = head_seq
  read_recalled(packed_recalled)
  local n, at = 0, 1
  while at <= #packed_events do
    n = n + 1
    kinds[n], fields[n], bytes[n], details[n], numbers[n], times[n], at = parse(EVENT, packed_events, at)
  end

  local copies, known, line_count, byte_count, longest = store.get_all(fields), {}, 0, 0, 0
  for index = 1, n do
    if line_count > MAX_LINES or byte_count > MAX_BYTES then return index - 1 end
    local field = fields[index]
    local packed, subject = copies[index] or recalled[field], known[field]
    if kinds[index] == 'change' then
      subject = subject or read_change(packed)
      slot_of((parse('s', bytes[index])))
    else
      subject = subject or read_order(packed)
      local size = (#list_of(subject.lines) + #list_of(bytes[index])) / 2
      if size > longest then longest = size end
      -- An order with no lines may have those of an earlier event by the time that this one is decided.
      line_count, byte_count = line_count + (size > 0 and size or longest), byte_count + (packed and #packed or 0)
    end
    subjects[index], known[field] = subject, subject
  end
  return n
end

-- Returns an event's order or earlier change, and the event, which is good until the next call.
function batch.event(index)
  current.kind, current.field, current.bytes = kinds[index], fields[index], bytes[index]
  current.details, current.number = details[index], numbers[index]
  current.time = times[index] ~= NO_TIME and times[index]
  return subjects[index], current
end

-- Reads every level that the events may touch. Returns the items that nobody supplied.
function batch.read_levels()
  return levels.read(recalled)
end

local function add_entry(field, entry)
  entry_count = entry_count + 1
  entries[entry_count], entry_fields[entry_count] = entry, field
  writes[2 * entry_count - 1] = field
  writes[2 * entry_count] = entry
  return 'entry'
end

-- Applies a ruling of rules.lua to the order, and records the entry. Only a reserved order keeps its deadline.
function batch.record_order(order, event, ruling, reason, shortages)
  local last, previous, from = order.seq, order.status, order.positions
  local status, to = ruling.status or previous, lines.move(order, ruling.place)
  seq, shortages = seq + 1, shortages or ''
  order.seq, order.status, order.version, order.positions = seq, status, order.version + 1, to
  if status ~= 'reserved' then order.deadline = 0 end
  return add_entry(event.field, pack(ORDER_ENTRY,
    seq, status, order.version, #order.lines, order.lines, #to, to, order.deadline, order.cart, order.payment,
    ruling.type, reason or '', previous, #from, from, #shortages, shortages, last))
end

-- Returns a stock change's slot, whether it sets rather than adjusts, its amount, and the on_hand that it expects.
function batch.request_of(event)
  local item, sets, amount, expected = parse(REQUEST, event.bytes)
  return slot_of(item), sets == 1, amount, expected >= 0 and expected
end

-- Records a stock change, and makes `count` its item's on_hand unless it is refused.
function batch.record_change(earlier, event, entry_type, slot, count, refusal)
  local before, request = on_hand[slot], event.bytes
  if not refusal then on_hand[slot], changed[slot] = count, true end
  earlier.request, seq = request, seq + 1
  return add_entry(event.field, pack(CHANGE_ENTRY,
    seq, 'change', #request, request, entry_type, refusal or '', on_hand[slot], on_hand[slot] - before))
end

-- Returns field, value, field, value… to write; the order or change of each entry; and the journal record. That is
-- joined only once, as Lua reads every byte of each string that it makes.
function batch.close(header, letters, unread)
  local level_count, items, as_read = levels.close(writes)
  local sizes = pack(SIZES, level_count, #letters, #unread)
  return writes, entry_fields, header .. sizes .. items .. as_read .. letters .. unread .. table.concat(entries)
end

return batch
