-- change: stock.set and stock.adjusted. Each id takes effect once.
-- Expects  equal requests to have equal bytes; the number 1 for a change that must leave an existing item alone
-- Changes  the batch's working copy; only the driver writes to Redis
-- Returns  'entry' (changed or refused), 'repeat', 'other_change' or 'exists'

local MAX_ON_HAND = 1e15

return function(earlier, event)
  if earlier.request then return earlier.request == event.bytes and 'repeat' or 'other_change' end

  local slot, sets, amount, expected = batch.request_of(event)
  if event.number == 1 and levels.exists(slot) then return 'exists' end

  -- A delta too large for a Lua number to hold exactly is far out of range either way.
  local before = levels.on_hand[slot]
  local on_hand = sets and amount or before + amount
  local refusal
  if expected and expected ~= before then
    refusal = 'stale'
  elseif on_hand < 0 or on_hand > MAX_ON_HAND then
    refusal = 'out_of_range'
  end
  local entry_type = refusal and 'stock.change_refused' or 'stock.changed'
  return batch.record_change(earlier, event, entry_type, slot, on_hand, refusal)
end
