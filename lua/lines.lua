-- lines: an order's lines, which are sorted by the bytes of their items. The format is that of src/redis/codec.

local lines = {}

local pack, parse = struct.pack, struct.unpack

local LINE = '<sI4' -- item, quantity

local slot_of, items = levels.slot_of, levels.items
local unpacked = { [''] = {} }

-- Returns slot, quantity, 0, slot, quantity, 0… which are also the open and gone units of an order with no facts.
-- Each item gets a slot, so its level will be read.
function lines.list_of(packed)
  local list = unpacked[packed]
  if not list then
    local count, at, item = 0, 1
    list = { nil, nil, nil, nil, nil, nil } -- room for two lines, which saves growing the table
    while at <= #packed do
      item, list[count + 2], at = parse(LINE, packed, at)
      list[count + 1], list[count + 3], count = slot_of(item), 0, count + 3
    end
    unpacked[packed] = list
  end
  return list
end

-- Lua's own comparison follows the server's locale.
local function precedes(a, b)
  local at = 1
  while at <= #a and string.byte(a, at) == string.byte(b, at) do at = at + 1 end
  return (string.byte(a, at) or 0) < (string.byte(b, at) or 0)
end

-- Returns the lines of two lists, packed, each with the greater of its quantities unless that is 0.
function lines.merge(first, second)
  local merged, i, j = {}, 1, 1
  while first[i] or second[j] do
    local a, b, quantity = first[i], second[j], 0
    local slot = (a == b or not b or a and precedes(items[a], items[b])) and a or b
    if a == slot then quantity, i = first[i + 1], i + 3 end
    if b == slot then quantity, j = math.max(quantity, second[j + 1]), j + 3 end
    if quantity > 0 then merged[#merged + 1] = pack(LINE, items[slot], quantity) end
  end
  return table.concat(merged)
end

return lines
