-- facts: what an order's shipments and reductions add up to, as in src/domain/fact.rs.
-- An order's facts are in no order. The item of one with no location ends at the separator.

local facts = {}

local pack, parse, min, max = struct.pack, struct.unpack, math.min, math.max

local FACT = '<i8i8i8i8i8s' -- the five sums, and the item
local SHIPPED, RETURNED, CANCELLED, RESTOCKED, WRITTEN_OFF, ITEM = 1, 2, 3, 4, 5, 6
local MAX_ITEMS, MAX_ITEM_BYTES = 2000, 128 * 1024

local list_of, items = lines.list_of, levels.items
local standings = {}

function facts.read(packed)
  local all, at = {}, 1
  while at <= #packed do
    local fact = { parse(FACT, packed, at) }
    all[#all + 1], at = fact, fact[ITEM + 1]
  end
  return all
end

local function sku_of(item)
  return string.match(item, '^[^\31]*\31')
end

local function is_located(fact)
  return string.byte(fact[ITEM], -1) ~= 31
end

-- Fills the lines at `indexes` up to their quantities: cancellations from the last, and the rest from the first.
local function fill(list, sums, indexes, fact)
  for kind = SHIPPED, WRITTEN_OFF do
    local rest, is_backwards = fact[kind], kind == CANCELLED or kind == WRITTEN_OFF
    for step = 1, rest > 0 and #indexes or 0 do
      local index = indexes[is_backwards and #indexes + 1 - step or step]
      local units = min(rest, list[index + 1] - sums[index][kind])
      sums[index][kind], rest = sums[index][kind] + units, rest - units
    end
  end
end

-- Returns the order's lines, with the two numbers that `measure(quantity, sums)` gives in place of each one's own.
local function measured(order, measure)
  local list, all, sums, indexes_of = list_of(order.lines), facts.read(order.facts), {}, {}
  for index = 1, #list, 3 do
    local item = items[list[index]]
    local sku = sku_of(item)
    sums[index], indexes_of[item], indexes_of[sku] = { 0, 0, 0, 0, 0 }, { index }, indexes_of[sku] or {}
    table.insert(indexes_of[sku], index)
  end
  for _, is_wanted in ipairs({ true, false }) do
    for _, fact in ipairs(all) do
      if is_located(fact) == is_wanted then fill(list, sums, indexes_of[fact[ITEM]] or {}, fact) end
    end
  end
  local result = {}
  for index = 1, #list, 3 do
    result[index], result[index + 1], result[index + 2] = list[index], measure(list[index + 1], sums[index])
  end
  return result
end

local function floor(quantity, sums)
  return min(quantity, max(sums[SHIPPED], sums[RETURNED]) + sums[WRITTEN_OFF]), 0
end

local function open_and_gone(quantity, sums)
  local left = max(sums[SHIPPED], sums[RETURNED])
  return max(0, quantity - left - sums[CANCELLED]), floor(quantity, sums) - min(left, sums[RESTOCKED])
end

local function unshipped(quantity, sums)
  return quantity - sums[SHIPPED] - sums[CANCELLED], 0
end

-- Returns slot, open, gone, slot, open, gone…
function facts.standing(order)
  if order.facts == '' then return list_of(order.lines) end
  local by_lines = standings[order.facts] or {}
  standings[order.facts], by_lines[order.lines] = by_lines, by_lines[order.lines] or measured(order, open_and_gone)
  return by_lines[order.lines]
end

-- Returns the packed lines of a new cart, in which none of the order's lines falls below its floor.
function facts.with_floors(order, cart)
  return lines.merge(measured(order, floor), list_of(cart))
end

-- Returns the facts that ship all that is left.
function facts.of_the_rest(order)
  local rest, new = measured(order, unshipped), {}
  for index = 1, #rest, 3 do
    if rest[index + 1] > 0 then new[#new + 1] = { rest[index + 1], 0, 0, 0, 0, items[rest[index]] } end
  end
  return new
end

function facts.count_as_restocked(new)
  for _, fact in ipairs(new) do fact[WRITTEN_OFF] = 0 end
end

-- A fact with no location names no further item if its SKU is named with one.
local function is_within_limits(list, all)
  local named, count, bytes = {}, 0, 0
  local function name(item)
    if named[item] then return end
    named[item], named[sku_of(item)] = true, true
    count, bytes = count + 1, bytes + #item - #'i\31'
  end
  for index = 1, #list, 3 do name(items[list[index]]) end
  for _, fact in ipairs(all) do
    if is_located(fact) then name(fact[ITEM]) end
  end
  for _, fact in ipairs(all) do name(fact[ITEM]) end
  return count <= MAX_ITEMS and bytes <= MAX_ITEM_BYTES
end

-- Adds the new facts to the order's. Returns whether it is still within its limits.
function facts.add(order, new)
  local all, by_item, packed = facts.read(order.facts), {}, {}
  for _, fact in ipairs(all) do by_item[fact[ITEM]] = fact end
  for _, fact in ipairs(new) do
    local sums = by_item[fact[ITEM]]
    if sums then
      for kind = SHIPPED, WRITTEN_OFF do sums[kind] = sums[kind] + fact[kind] end
    else
      all[#all + 1] = fact
    end
  end
  for index, fact in ipairs(all) do packed[index] = pack(FACT, unpack(fact, SHIPPED, ITEM)) end
  order.facts = table.concat(packed)
  return is_within_limits(list_of(order.lines), all)
end

return facts
