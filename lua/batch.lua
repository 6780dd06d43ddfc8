-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local TERMS = 7 -- of an event: kind; its lines, facts or request; details, flags, a number, a serial number, a time
-- An entry starts with its subject as it leaves it, and so serves as Redis's copy of that.
local START = '<i8sI4c0' -- seq, and an order's status and lines, or 'change' or 'limit' and a request
local ORDER = START .. 'I4i8sssI4c0' -- version, deadline, cart, payment, flags, life
-- Revision, last revision, tracked since, facts, receipts and the lines' limits; empty if it has none of them.
local LIFE = '<i8i8i8I4c0sI4c0'
-- Then type, reason, and the shortages or limit; and the seq, status, flags, lines, facts and limits from before.
local ORDER_ENTRY = ORDER .. 'ssI4c0' .. 'i8ssI4c0I4c0I4c0'
local SAME_LINES = '='
local CHANGE_ENTRY = START .. 'ssi8i8' -- type, reason, on_hand, delta

-- Redis serves nobody else during a call. The caller cannot bound this itself: it may not know a paid order's size.
local MAX_LINES, MAX_BYTES = 4000, 1000000

local slot_of, list_of = levels.slot_of, lines.list_of
local entries, subjects, writes, entry_count, entry_bytes = {}, {}, {}, 0, 0
local state, seq

-- The events are in plain lists, as a table for each is costly. `latest` has the last entry of each one's field.
local fields, terms, latest
-- These show each event in its turn, and its order: as the rule changes it, and as it was.
local event, order, before = {}, {}, {}
batch.event, batch.order, batch.before = event, order, before

-- Shows the event's order as it was, which undoes what a rule has changed.
function batch.reset_order()
  local last, status, items, version, deadline, cart, payment, letters, life = 0, 'noted', '', 0, 0, '', '', '', ''
  local revision, last_revision, tracked_since, sums, receipts, bindings = 0, 0, 0, '', '', ''
  local packed = latest[event.field]
  if packed then last, status, items, version, deadline, cart, payment, letters, life = parse(ORDER, packed) end
  if life ~= '' then revision, last_revision, tracked_since, sums, receipts, bindings = parse(LIFE, life) end
  before.bindings, order.plan = bindings, false
  before.seq, before.status, before.lines, before.cart = last, status, items, cart
  before.flags, before.tracked_since, before.facts = letters, tracked_since, sums
  order.status, order.lines, order.version, order.deadline = status, items, version, deadline
  order.cart, order.payment, order.flags, order.tracked_since = cart, payment, letters, tracked_since
  order.revision, order.last_revision, order.facts, order.receipts = revision, last_revision, sums, receipts
end
local reset_order, move, move_uses = batch.reset_order, positions.move, limits.move

-- Returns how many of the events fit in one call. Those have their order or earlier change: Redis's copy, or else the
-- recalled one.
function batch.open(chain, event_fields, event_terms, recalled)
  state, seq, fields, terms, latest = chain, chain.head.seq, event_fields, event_terms, recalled
  local copies, line_count, byte_count, longest = store.get_all(fields), 0, 0, 0
  for index = 1, #fields do
    if line_count > MAX_LINES or byte_count > MAX_BYTES then return index - 1 end
    local at, field = (index - 1) * TERMS, fields[index]
    local kind, bytes, packed = terms[at + 1], terms[at + 2], copies[index]
    if packed then latest[field] = packed else packed = latest[field] end
    if kind == 'change' then
      slot_of((parse('s', bytes)))
    elseif kind ~= 'limit' then
      local size = packed and #list_of((select(3, parse(START, packed)))) / 3 or 0
      if kind == 'created' or kind == 'amended' then size = size + #list_of(bytes) / 3 end
      if size > longest then longest = size end
      -- An order with no lines may have those of an earlier event by the time that this one is decided.
      line_count, byte_count = line_count + (size > 0 and size or longest), byte_count + (packed and #packed or 0)
    end
  end
  return #fields
end

-- Shows the event, with its order or, as `earlier`, the request that first had its id. Returns its kind.
function batch.show(index)
  local field, kind = fields[index]
  kind, event.bytes, event.details, event.flags, event.number, event.serial, event.time =
    unpack(terms, (index - 1) * TERMS + 1, index * TERMS)
  event.field = field
  if kind == 'change' or kind == 'limit' then
    event.earlier = latest[field] and select(3, parse(START, latest[field]))
  else
    reset_order()
  end
  return kind
end

local function add_entry(entry)
  local field = event.field
  entry_count, entry_bytes = entry_count + 1, entry_bytes + #entry
  entries[entry_count], subjects[entry_count], latest[field] = entry, field, entry
  writes[2 * entry_count - 1] = field
  writes[2 * entry_count] = entry
  batch.is_full = entry_bytes > MAX_BYTES -- an order's facts can grow within a call
  return 'entry'
end

-- Records the order as its rule has left it, and moves the levels and uses to match.
function batch.record_order(entry_type, reason, refusal)
  local bindings, old_bindings = move_uses(before, order), before.bindings
  if not bindings then return 'outdated' end
  seq, refusal = seq + 1, refusal or ''
  move(before, order, seq)
  local items, old_items, old_facts, life = order.lines, before.lines, before.facts, ''
  if order.last_revision > 0 or order.tracked_since ~= 0 or order.receipts ~= '' or bindings ~= '' then
    local sums = order.facts
    life = pack(LIFE,
      order.revision, order.last_revision, order.tracked_since, #sums, sums, order.receipts, #bindings, bindings)
  end
  if old_items == items then old_items = SAME_LINES end
  return add_entry(pack(ORDER_ENTRY,
    seq, order.status, #items, items, order.version + 1, order.deadline, order.cart, order.payment, order.flags,
    #life, life, entry_type, reason or '', #refusal, refusal,
    before.seq, before.status, before.flags, #old_items, old_items, #old_facts, old_facts, #old_bindings, old_bindings))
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

-- Only MySQL keeps what a limit.set does.
function batch.record_limit()
  seq = seq + 1
  state.limit_seq = seq
  limits.forget()
  return add_entry(pack(START, seq, 'limit', #event.bytes, event.bytes))
end

-- Appends the entries, if there are any, to the journal. Returns field, value, field, value… to write, and the record.
function batch.close(letters, unread)
  local items, levels_read = levels.close(writes)
  if entry_count == 0 then return writes end
  local uses, uses_read = limits.close(writes, subjects, seq)
  local body = { items, levels_read, uses, uses_read, letters, unread, entries }
  return writes, journal.append(state, writes, event.now, seq, subjects, body)
end

return batch
