-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local EVENT = '<ssI4c0I4' -- kind, field, its lines, facts or request, and the length of the terms that follow
local TERMS = '<ssi8i8i8' -- details, flags, a number, a serial number, a time
local RECALLED = '<sI4c0' -- field, value
-- An entry starts with its subject as it leaves it, and so serves as Redis's copy of that.
local START = '<i8sI4c0' -- seq, and an order's status and lines, or 'change' and a request
local ORDER = START .. 'I4i8sssI4c0' -- version, deadline, cart, payment, flags, life
local LIFE = '<i8i8i8I4c0s' -- revision, last revision, tracked since, facts, receipts; empty if it has none of them
-- Then type, reason and shortages; and the seq, status, flags, lines and facts from before.
local ORDER_ENTRY = ORDER .. 'ssI4c0' .. 'i8ssI4c0I4c0'
local SAME_LINES = '='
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

-- Shows the event's order as it was, which undoes what a rule has changed.
function batch.reset_order()
  local last, status, items, version, deadline, cart, payment, letters, life = 0, 'noted', '', 0, 0, '', '', '', ''
  local revision, last_revision, tracked_since, sums, receipts = 0, 0, 0, '', ''
  local packed = latest[event.field]
  if packed then last, status, items, version, deadline, cart, payment, letters, life = parse(ORDER, packed) end
  if life ~= '' then revision, last_revision, tracked_since, sums, receipts = parse(LIFE, life) end
  before.seq, before.status, before.lines, before.cart = last, status, items, cart
  before.flags, before.tracked_since, before.facts = letters, tracked_since, sums
  order.status, order.lines, order.version, order.deadline = status, items, version, deadline
  order.cart, order.payment, order.flags, order.tracked_since = cart, payment, letters, tracked_since
  order.revision, order.last_revision, order.facts, order.receipts = revision, last_revision, sums, receipts
end
local reset_order, move = batch.reset_order, positions.move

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
  local kind, field, time = kinds[index], fields[index]
  event.details, event.flags, event.number, event.serial, time = parse(TERMS, packed_events, terms_at[index])
  event.field, event.bytes, event.time = field, bytes[index], time ~= NO_TIME and time
  if kind == 'change' then
    event.earlier = latest[field] and select(3, parse(START, latest[field]))
  else
    reset_order()
  end
  return kind
end

local function add_entry(entry)
  local field = event.field
  entry_count, entry_bytes = entry_count + 1, entry_bytes + #entry
  entries[entry_count], entry_fields[entry_count], latest[field] = entry, field, entry
  writes[2 * entry_count - 1] = field
  writes[2 * entry_count] = entry
  batch.is_full = entry_bytes > MAX_BYTES -- an order's facts can grow within a call
  return 'entry'
end

-- Records the order as its rule has left it, and moves the levels to match.
function batch.record_order(entry_type, reason, shortages)
  seq, shortages = seq + 1, shortages or ''
  move(before, order, seq)
  local items, old_items, old_facts, life = order.lines, before.lines, before.facts, ''
  if order.last_revision > 0 or order.tracked_since ~= 0 or order.receipts ~= '' then
    local sums = order.facts
    life = pack(LIFE, order.revision, order.last_revision, order.tracked_since, #sums, sums, order.receipts)
  end
  if old_items == items then old_items = SAME_LINES end
  return add_entry(pack(ORDER_ENTRY,
    seq, order.status, #items, items, order.version + 1, order.deadline, order.cart, order.payment, order.flags,
    #life, life, entry_type, reason or '', #shortages, shortages,
    before.seq, before.status, before.flags, #old_items, old_items, #old_facts, old_facts))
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
