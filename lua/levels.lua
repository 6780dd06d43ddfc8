-- levels: the batch's working copy of stock. An item's counts are at its slot in plain lists, as tables are costly.

-- `shelf_seq` is the last entry that moved the item's shelf, or 0 if none has since Redis was given its level.
local levels = { items = {}, on_hand = {}, reserved = {}, unshipped = {}, shelf_seq = {}, changed = {} }

local pack, parse = struct.pack, struct.unpack

local LEVEL = '<i8i8i8i8' -- on_hand, reserved, unshipped, shelf_seq
local ABSENT = '' -- in place of the level of an item that does not exist

local on_hand, reserved, unshipped, shelf_seq = levels.on_hand, levels.reserved, levels.unshipped, levels.shelf_seq
local items, changed, slots, count = levels.items, levels.changed, {}, 0
local as_read

function levels.slot_of(item)
  local slot = slots[item]
  if not slot then
    count = count + 1
    slot, slots[item], items[count] = count, count, item
  end
  return slot
end

-- Fills in every slot from Redis, or else from `recalled`. Returns the items that are in neither.
function levels.read(recalled)
  for item in pairs(recalled) do levels.slot_of(item) end -- a level is kept even if no event needs it
  local missing = {}
  as_read = store.get_all(items)
  for slot = 1, count do
    local copy = as_read[slot]
    local packed = copy or recalled[items[slot]]
    as_read[slot], changed[slot] = packed, not copy and packed ~= ABSENT
    if not packed then
      missing[#missing + 1] = items[slot]
    elseif packed == ABSENT then
      on_hand[slot], reserved[slot], unshipped[slot], shelf_seq[slot] = 0, 0, 0, 0
    else
      on_hand[slot], reserved[slot], unshipped[slot], shelf_seq[slot] = parse(LEVEL, packed)
    end
  end
  return missing
end

function levels.exists(slot)
  return changed[slot] or as_read[slot] ~= ABSENT
end

-- Adds the changed levels to `writes`. Returns the items that were read, and their levels as they were.
function levels.close(writes)
  local written = #writes
  for slot = 1, count do
    if changed[slot] then
      writes[written + 1] = items[slot]
      writes[written + 2] = pack(LEVEL, on_hand[slot], reserved[slot], unshipped[slot], shelf_seq[slot])
      written = written + 2
    end
  end
  return items, as_read
end

return levels
