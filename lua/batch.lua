-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local EVENT = '<ssI4c0I4' -- kind, field, its lines, facts or request, and the length of the terms that follow
local TERMS = '<ssi8i8i8' -- details, flags, a number, a serial number, a time
local RECALLED = '<sI4c0' -- field, value
-- An entry starts with its subject as it leaves it, and so serves as Redis's copy of that.
local START = '<i8sI4c0' -- seq, and an order's status and lines, or 'change' and a request
local ORDER = START .. 'I4i8sssi8i8i8I4c0I4c0' -- the fields of `read_order`
-- Then type, reason and shortages; the seq, status, flags, lines and facts from before, of which the lines are left out
-- if the byte before them is 0.
local ORDER_ENTRY = ORDER .. 'ssI4c0' .. 'i8ssBI4c0I4c0'
local CHANGE_ENTRY = START .. 'ssi8i8' -- type, reason, on_hand, delta
local SIZES = '<I4I4I4' -- levels, outcomes, unread bytes; these follow, and then the entries
local NO_TIME = -2 ^ 63

-- Redis serves nobody else during a call. The caller cannot bound this itself: it may not know a paid order's size.
local MAX_LINES, MAX_BYTES = 4000, 1000000

local slot_of, list_of = levels.slot_of, lines.list_of
local recalled, entries, entry_fields, writes, entry_count, entry_bytes = {}, {}, {}, {}, 0, 0
local seq, packed_events

-- The events are in plain lists, as a table for each is costly. So is the latest entry of each one's subject.
local kinds, fields, bytes, terms_at, latest = {}, {}, {}, {}, {}
-- These show each event in its turn, and its order: as the rule changes it, and as it was.
local event, order, before = {}, {}, {}
batch.event, batch.order, batch.before = event, order, before

local function read_order(into, ...)
  into.seq, into.status, into.lines, into.version, into.deadline, into.cart, into.payment, into.flags,
    into.revision, into.last_revision, into.tracked_since, into.facts, into.receipts = ...
end

local function show_order(...)
  read_order(order, ...)
  read_order(before, ...)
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
function batch.open(head_seq, events, packed_recalled)
  seq, packed_events = head_seq, events
  read_recalled(packed_recalled)
  local n, at = 0, 1
  while at <= #events do
    local length
    n = n + 1
    kinds[n], fields[n], bytes[n], length, at = parse(EVENT, events, at)
    terms_at[n], at = at, at + length
  end

  local copies, line_count, byte_count, longest = store.get_all(fields), 0, 0, 0
  for index = 1, n do
    if line_count > MAX_LINES or byte_count > MAX_BYTES then return index - 1 end
    local kind, field = kinds[index], fields[index]
    local packed = copies[index] or recalled[field]
    if kind == 'change' then
      slot_of((parse('s', bytes[index])))
    else
      local size = packed and #list_of((select(3, parse(START, packed)))) / 3 or 0
      if kind == 'created' or kind == 'amended' then size = size + #list_of(bytes[index]) / 3 end
      if size > longest then longest = size end
      -- An order with no lines may have those of an earlier event by the time that this one is decided.
      line_count, byte_count = line_count + (size > 0 and size or longest), byte_count + (packed and #packed or 0)
    end
    latest[field] = packed
  end
  return n
end

-- Reads every level that the events may touch. Returns the items that nobody supplied.
function batch.read_levels()
  return levels.read(recalled)
end

-- Shows the event, with its order or, as `earlier`, the request that first had its id. Returns its kind.
function batch.show(index)
  local kind, field = kinds[index], fields[index]
  local packed = latest[field]
  event.field, event.bytes = field, bytes[index]
  event.details, event.flags, event.number, event.serial, event.time = parse(TERMS, packed_events, terms_at[index])
  if event.time == NO_TIME then event.time = false end
  if kind == 'change' then
    event.earlier = packed and select(3, parse(START, packed))
  elseif packed then
    show_order(parse(ORDER, packed))
  else
    show_order(0, 'noted', '', 0, 0, '', '', '', 0, 0, 0, '', '')
  end
  return kind
end

-- An order's facts can grow within a call.
function batch.is_full()
  return entry_bytes > MAX_BYTES
end

local function add_entry(entry)
  local field = event.field
  entry_count, entry_bytes = entry_count + 1, entry_bytes + #entry
  entries[entry_count], entry_fields[entry_count], latest[field] = entry, field, entry
  writes[2 * entry_count - 1] = field
  writes[2 * entry_count] = entry
  return 'entry'
end

-- Records the order as its rule has left it, and moves the levels to match.
function batch.record_order(entry_type, reason, shortages)
  seq, shortages = seq + 1, shortages or ''
  order.seq = seq
  positions.move(before, order)
  local has_other_lines = before.lines ~= order.lines
  local old_lines = has_other_lines and before.lines or ''
  return add_entry(pack(ORDER_ENTRY,
    seq, order.status, #order.lines, order.lines, order.version + 1, order.deadline, order.cart, order.payment,
    order.flags, order.revision, order.last_revision, order.tracked_since,
    #order.facts, order.facts, #order.receipts, order.receipts,
    entry_type, reason or '', #shortages, shortages,
    before.seq, before.status, before.flags, has_other_lines and 1 or 0, #old_lines, old_lines,
    #before.facts, before.facts))
end

-- Records a stock change, and makes `count` its item's on_hand unless it is refused.
function batch.record_change(slot, count, refusal)
  local on_hand, request = levels.on_hand, event.bytes
  local was, entry_type = on_hand[slot], refusal and 'stock.change_refused' or 'stock.changed'
  seq = seq + 1
  if not refusal then on_hand[slot], levels.changed[slot], levels.shelf_seq[slot] = count, true, seq end
  return add_entry(pack(CHANGE_ENTRY,
    seq, 'change', #request, request, entry_type, refusal or '', on_hand[slot], on_hand[slot] - was))
end

-- Returns field, value, field, value… to write; the order or change of each entry; and the journal record. That is
-- joined only once, as Lua reads every byte of each string that it makes.
function batch.close(header, letters, unread)
  local level_count, items, as_read = levels.close(writes)
  local sizes = pack(SIZES, level_count, #letters, #unread)
  return writes, entry_fields, header .. sizes .. items .. as_read .. letters .. unread .. table.concat(entries)
end

return batch
