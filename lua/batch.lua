-- batch: the working copy that the rules change. It reads from Redis first, and only collects what is to be written.
-- The formats are those of src/redis/codec.rs.

local batch = {}

local pack, parse = struct.pack, struct.unpack

local EVENT = '<ssI4c0ssi8I4c0' -- kind, subject, lines or request, two texts, a number, source
local RECALLED = '<sI4c0' -- field, value
local LEVEL = '<i8i8' -- on_hand, reserved
local LEVEL_READ = '<sBi8i8' -- item, whether it exists, on_hand, reserved
local LINE = '<sI4' -- item, quantity
local SHORTAGE = '<I4i8' -- line number, available
local ORDER = '<i8sI4I4c0sss' -- seq, status, version, lines, cart, payment id, payment
local ORDER_ENTRY = ORDER .. 'sssbbi8I4c0i8I4c0' -- subject, previous, reason, effect, deadline, shortages, last seq, source
local REQUEST = '<sBi8i8' -- item, whether it sets, amount, expected on_hand or -1
local CHANGE = '<i8sI4c0' -- seq, 'change', request
local CHANGE_ENTRY = CHANGE .. 'ssi8i8I4c0' -- subject, refusal, on_hand, delta, source

-- Redis serves nobody else during a call. The caller cannot bound this itself: it may not know a paid order's size.
local MAX_LINES, MAX_BYTES = 4000, 1000000

local recalled, levels, items, lines_by_bytes = {}, {}, {}, {}
local entries, subjects, writes, written = {}, {}, {}, 0
local seq

local function write(field, value)
  writes[written + 1], writes[written + 2], written = field, value, written + 2
end

local function level_of(item)
  local level = levels[item]
  if not level then
    level = { exists = false, on_hand = 0, reserved = 0, changed = false }
    levels[item], items[#items + 1] = level, item
  end
  return level
end

-- Returns level, quantity, level, quantity…
local function lines_of(bytes)
  local lines = lines_by_bytes[bytes]
  if not lines then
    local count, position, item = 0, 1
    lines = { nil, nil, nil, nil } -- room for two lines, which saves growing the table
    while position <= #bytes do
      item, lines[count + 2], position = parse(LINE, bytes, position)
      lines[count + 1], count = level_of(item), count + 2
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
    seq = last, status = status, version = version, lines = lines, cart = cart, payment_id = payment_id, payment = payment,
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
    if string.byte(field) == 105 then level_of(field) end -- 'i': a level is kept even if no event needs it
  end
end

-- Returns the events that fit in one call, each with its order or earlier change: Redis's copy, or else the recalled.
function batch.open(head_seq, packed_events, packed_recalled)
  seq = head_seq
  read_recalled(packed_recalled)
  local events, fields, count, position = {}, {}, 0, 1
  while position <= #packed_events do
    local kind, field, bytes, text, details, number, source
    kind, field, bytes, text, details, number, source, position = parse(EVENT, packed_events, position)
    count = count + 1
    fields[count] = field
    events[count] = {
      kind = kind, field = field, bytes = bytes, text = text, details = details, number = number, source = source,
    }
  end

  local copies, known, line_count, byte_count = store.get_all(fields), {}, 0, 0
  for index = 1, count do
    if line_count > MAX_LINES or byte_count > MAX_BYTES then return events, index - 1 end
    local event = events[index]
    local field, kind = event.field, event.kind
    local packed, subject = copies[index] or recalled[field], known[field]
    if kind == 'change' or kind == 'create' then
      subject = subject or read_change(packed)
      level_of((parse('s', event.bytes)))
    else
      subject = subject or read_order(packed)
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

-- Fills in every level that the events may touch. Returns them as they were read, and the items that nobody supplied.
function batch.read_levels()
  local copies, read, missing = store.get_all(items), {}, {}
  for index = 1, #items do
    local item = items[index]
    local level, packed = levels[item], copies[index] or recalled[item]
    if not packed then
      missing[#missing + 1] = item
    elseif packed ~= '' then
      level.exists, level.changed = true, not copies[index]
      level.on_hand, level.reserved = parse(LEVEL, packed)
    end
    read[index] = pack(LEVEL_READ, item, level.exists and 1 or 0, level.on_hand, level.reserved)
  end
  return read, missing
end

-- Returns the lines that stock does not cover, and the reason; or nothing. A hold's own units count as its supply.
function batch.shortages(lines, held)
  local shortages, reason
  for index = 1, #lines, 2 do
    local level = lines[index]
    local supply = held and level.on_hand or level.on_hand - level.reserved
    if supply < lines[index + 1] then
      shortages = shortages or {}
      shortages[#shortages + 1] = pack(SHORTAGE, (index - 1) / 2, math.max(supply, 0))
      reason = not level.exists and 'unknown_sku' or reason or 'insufficient_stock'
    end
  end
  return shortages and table.concat(shortages), reason
end

local function add_entry(field, entry)
  local count = #entries + 1
  entries[count], subjects[count] = entry, field
  write(field, entry)
  return 'entry'
end

-- Moves the event's order to `status`. Each unit of it changes `reserved` and `sold` by the given -1, 0 or 1.
function batch.move_order(event, status, reason, reserved, sold, shortages, deadline)
  local order = event.subject
  if reserved ~= 0 or sold ~= 0 then
    local lines = lines_of(order.lines)
    for index = 1, #lines, 2 do
      local level, quantity = lines[index], lines[index + 1]
      level.on_hand, level.reserved = level.on_hand - sold * quantity, level.reserved + reserved * quantity
      level.exists, level.changed = true, true
    end
  end
  local previous, last, source = order.status, order.seq, event.source
  seq, shortages = seq + 1, shortages or ''
  order.seq, order.status, order.version = seq, status, order.version + 1
  return add_entry(event.field, pack(ORDER_ENTRY,
    seq, status, order.version, #order.lines, order.lines, order.cart, order.payment_id, order.payment,
    event.field, previous, reason or '', reserved, sold, deadline or 0, #shortages, shortages, last, #source, source))
end

-- Returns a stock change's level, whether it sets rather than adjusts, its amount, and the on_hand that it expects.
function batch.request_of(event)
  local item, sets, amount, expected = parse(REQUEST, event.bytes)
  return levels[item], sets == 1, amount, expected >= 0 and expected
end

-- Records a stock change, and puts `on_hand` in its level unless it is refused.
function batch.change_level(event, level, on_hand, refusal)
  local before, request, source = level.on_hand, event.bytes, event.source
  if not refusal then level.on_hand, level.exists, level.changed = on_hand, true, true end
  event.subject.request, seq = request, seq + 1
  return add_entry(event.field, pack(CHANGE_ENTRY,
    seq, 'change', #request, request, event.field, refusal or '', level.on_hand, level.on_hand - before,
    #source, source))
end

-- Returns field, value, field, value… to write; the entries; and the order or change of each.
function batch.close()
  for index = 1, #items do
    local level = levels[items[index]]
    if level.changed then write(items[index], pack(LEVEL, level.on_hand, level.reserved)) end
  end
  return writes, entries, subjects
end

return batch
