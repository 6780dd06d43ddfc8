-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.rs.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local EVENT = '<ssI4c0ssi8' -- kind, subject, lines or request, two texts, a number
local RECALLED = '<sI4c0' -- field, value
local LINE = '<sI4' -- item, quantity
local SHORTAGE = '<I4i8' -- line number, available
local ORDER = '<i8sI4I4c0sss' -- seq, status, version, lines, cart, payment id, payment
local DATED_ORDER = ORDER .. 'sssbbi8' -- subject, previous status, reason, effect, deadline
local ORDER_ENTRY = DATED_ORDER .. 'I4c0i8' -- shortages, last seq
local REQUEST = '<sBi8i8' -- item, whether it sets, amount, expected on_hand or -1
local CHANGE = '<i8sI4c0' -- seq, 'change', request
local CHANGE_ENTRY = CHANGE .. 'ssi8i8' -- subject, refusal, on_hand, delta
local SIZES = '<I4I4I4' -- levels, outcomes, bytes of sources; these follow, and then the entries

-- Redis serves nobody else during a call. The caller cannot bound this itself: it may not know a paid order's size.
local MAX_LINES, MAX_BYTES = 4000, 1000000

local slot_of, on_hand, reserved, changed = levels.slot_of, levels.on_hand, levels.reserved, levels.changed
local recalled, lines_by_bytes = {}, { [''] = {} }
local entries, subjects, writes, entry_count = {}, {}, {}, 0
local deadlines = {}
local seq

-- By field, for the orders that the timer names: few others need theirs unpacked.
batch.deadlines = deadlines

-- Returns slot, quantity, slot, quantity…
local function lines_of(bytes)
  local lines = lines_by_bytes[bytes]
  if not lines then
    local count, position, item = 0, 1
    lines = { nil, nil, nil, nil } -- room for two lines, which saves growing the table
    while position <= #bytes do
      item, lines[count + 2], position = parse(LINE, bytes, position)
      lines[count + 1], count = slot_of(item), count + 2
    end
    lines_by_bytes[bytes] = lines
  end
  return lines
end
batch.lines_of = lines_of

local function read_order(packed)
  local last, status, version, lines, cart, payment_id, payment = 0, '', 0, '', '', '', ''
  if packed then last, status, version, lines, cart, payment_id, payment = parse(ORDER, packed) end
  return {
    seq = last, status = status, version = version,
    lines = lines, cart = cart, payment_id = payment_id, payment = payment,
  }
end

local function read_change(packed)
  return { request = packed and select(3, parse(CHANGE, packed)) }
end

local function read_recalled(packed)
  local position = 1
  while position <= #packed do
    local field, value
    field, value, position = parse(RECALLED, packed, position)
    recalled[field] = value
    if string.byte(field) == 105 then slot_of(field) end -- 'i': a level is kept even if no event needs it
  end
end

-- Returns the events, and how many fit in one call. Those have their order or earlier change: Redis's copy, or else
-- the recalled one.
function batch.open(head_seq, packed_events, packed_recalled)
  seq = head_seq
  read_recalled(packed_recalled)
  local events, fields, count, position = {}, {}, 0, 1
  while position <= #packed_events do
    local kind, field, bytes, text, details, number
    kind, field, bytes, text, details, number, position = parse(EVENT, packed_events, position)
    count = count + 1
    fields[count] = field
    events[count] = { kind = kind, field = field, bytes = bytes, text = text, details = details, number = number }
  end

  local copies, known, line_count, byte_count = store.get_all(fields), {}, 0, 0
  for index = 1, count do
    if line_count > MAX_LINES or byte_count > MAX_BYTES then return events, index - 1 end
    local event = events[index]
    local field, kind = event.field, event.kind
    local packed, subject = copies[index] or recalled[field], known[field]
    if kind == 'change' or kind == 'create' then
      subject = subject or read_change(packed)
      slot_of((parse('s', event.bytes)))
    else
      subject = subject or read_order(packed)
      if kind == 'expire' and packed then deadlines[field] = select(13, parse(DATED_ORDER, packed)) end
      local lines = lines_of(subject.lines)
      if kind == 'created' then
        lines, subject.coming = lines_of(event.bytes), event.bytes
      elseif subject.coming and #lines == 0 then
        lines = lines_of(subject.coming)
      end
      line_count, byte_count = line_count + #lines / 2, byte_count + (packed and #packed or 0)
    end
    event.subject, known[field] = subject, subject
  end
  return events, count
end

-- Reads every level that the events may touch. Returns the items that nobody supplied.
function batch.read_levels()
  return levels.read(recalled)
end

-- Returns the lines that stock does not cover, and the reason; or nothing. A hold's own units count as its supply.
function batch.shortages(lines, held)
  local shortages, reason
  for index = 1, #lines, 2 do
    local slot = lines[index]
    local supply = held and on_hand[slot] or on_hand[slot] - reserved[slot]
    if supply < lines[index + 1] then
      shortages = shortages or {}
      shortages[#shortages + 1] = pack(SHORTAGE, (index - 1) / 2, math.max(supply, 0))
      reason = not levels.exists(slot) and 'unknown_sku' or reason or 'insufficient_stock'
    end
  end
  return shortages and table.concat(shortages), reason
end

local function add_entry(field, entry)
  entry_count = entry_count + 1
  entries[entry_count], subjects[entry_count] = entry, field
  writes[2 * entry_count - 1] = field
  writes[2 * entry_count] = entry
  return 'entry'
end

-- Moves the event's order to `status`. Each unit of it is `held` and `sold` by the given -1, 0 or 1.
function batch.move_order(event, status, reason, held, sold, shortages, deadline)
  local order = event.subject
  if held ~= 0 or sold ~= 0 then
    local lines = lines_of(order.lines)
    for index = 1, #lines, 2 do
      local slot, quantity = lines[index], lines[index + 1]
      on_hand[slot], reserved[slot] = on_hand[slot] - sold * quantity, reserved[slot] + held * quantity
      changed[slot] = true
    end
  end
  local previous, last = order.status, order.seq
  seq, shortages = seq + 1, shortages or ''
  if deadline then deadlines[event.field] = deadline end
  order.seq, order.status, order.version = seq, status, order.version + 1
  return add_entry(event.field, pack(ORDER_ENTRY,
    seq, status, order.version, #order.lines, order.lines, order.cart, order.payment_id, order.payment,
    event.field, previous, reason or '', held, sold, deadline or 0, #shortages, shortages, last))
end

-- Returns a stock change's slot, whether it sets rather than adjusts, its amount, and the on_hand that it expects.
function batch.request_of(event)
  local item, sets, amount, expected = parse(REQUEST, event.bytes)
  return slot_of(item), sets == 1, amount, expected >= 0 and expected
end

-- Records a stock change, and makes `count` its item's on_hand unless it is refused.
function batch.change_level(event, slot, count, refusal)
  local before, request = on_hand[slot], event.bytes
  if not refusal then on_hand[slot], changed[slot] = count, true end
  event.subject.request, seq = request, seq + 1
  return add_entry(event.field, pack(CHANGE_ENTRY,
    seq, 'change', #request, request, event.field, refusal or '', on_hand[slot], on_hand[slot] - before))
end

-- Returns field, value, field, value… to write; the order or change of each entry; and the body of a journal record.
function batch.close(letters, sources)
  local level_count, levels_read = levels.close(writes)
  local sizes = pack(SIZES, level_count, #letters, #sources)
  return writes, subjects, sizes .. levels_read .. letters .. sources .. table.concat(entries)
end

return batch
