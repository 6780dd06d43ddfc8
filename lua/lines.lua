-- lines: an order's lines, and where their units are. The formats are those of src/redis/codec.rs.

local lines = {}

local pack, parse = struct.pack, struct.unpack

local LINE = '<sI4' -- item, quantity
local POSITION = '<I4I4' -- held, sold: one for each line, or none if nothing is held or sold
local SHORTAGE = '<I4i8' -- line number, available

local slot_of, on_hand, reserved, changed = levels.slot_of, levels.on_hand, levels.reserved, levels.changed
local unpacked, packed_positions, moved = { [''] = {} }, {}, {}

-- Returns slot, quantity, slot, quantity… Each item gets a slot, so its level will be read.
local function list_of(packed)
  local list = unpacked[packed]
  if not list then
    local count, at, item = 0, 1
    list = { nil, nil, nil, nil } -- room for two lines, which saves growing the table
    while at <= #packed do
      item, list[count + 2], at = parse(LINE, packed, at)
      list[count + 1], count = slot_of(item), count + 2
    end
    unpacked[packed] = list
  end
  return list
end
lines.list_of = list_of

-- Returns the lines that stock does not cover, and the reason; or nothing.
-- A line that holds its units needs only that they are on hand.
function lines.shortages(order)
  local list, positions, shortages, reason = list_of(order.lines), order.positions
  for index = 1, #list, 2 do
    local slot, quantity = list[index], list[index + 1]
    local supply = on_hand[slot] - reserved[slot]
    if supply < quantity and positions ~= '' and parse(POSITION, positions, 4 * index - 3) > 0 then
      supply = on_hand[slot]
    end
    if supply < quantity then
      shortages = shortages or {}
      shortages[#shortages + 1] = pack(SHORTAGE, (index - 1) / 2, math.max(supply, 0))
      reason = not levels.exists(slot) and 'unknown_sku' or reason or 'insufficient_stock'
    end
  end
  return shortages and table.concat(shortages), reason
end

-- Most lines have one of a few positions, and to look one up is much cheaper than to pack it.
local function packed_position(held, sold)
  local by_sold = packed_positions[held] or {}
  local packed = by_sold[sold]
  if not packed then
    packed = pack(POSITION, held, sold)
    packed_positions[held], by_sold[sold] = by_sold, packed
  end
  return packed
end

-- Moves each line to the position that `place(quantity, held, sold)` gives, and its level by as much.
-- With no `place`, all units are freed. Returns the new positions.
function lines.move(order, place)
  local positions = order.positions
  if not place and positions == '' then return '' end
  local list, count, at = list_of(order.lines), 0, 1
  for index = 1, #list, 2 do
    local slot, held, sold, to_held, to_sold = list[index], 0, 0, 0, 0
    if positions ~= '' then held, sold, at = parse(POSITION, positions, at) end
    if place then
      to_held, to_sold = place(list[index + 1], held, sold)
      count = count + 1
      moved[count] = packed_position(to_held, to_sold)
    end
    if to_held ~= held or to_sold ~= sold then
      on_hand[slot], reserved[slot] = on_hand[slot] - (to_sold - sold), reserved[slot] + (to_held - held)
      changed[slot] = true
    end
  end
  return count == 1 and moved[1] or table.concat(moved, '', 1, count)
end

return lines
