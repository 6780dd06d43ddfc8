-- confirm: order.paid. Sells all lines of an order, or none and makes a refund due.
-- Expects  an order in any status, or none
-- Changes  the batch's working copy; only the driver writes to Redis
-- Returns  'entry' (confirmed, refund_due or awaiting_order), 'repeat' or 'other_payment'

local confirm = {}

local PAID = { awaiting_order = true, confirmed = true, refund_due = true }

-- The hold, if there is one, is freed either way.
function confirm.sell(event)
  local held = event.subject.status == 'reserved'
  local freed = held and -1 or 0
  local shortages, reason = batch.shortages(batch.lines_of(event.subject.lines), held)
  if shortages then return batch.move_order(event, 'refund_due', reason, freed, 0, shortages) end
  return batch.move_order(event, 'confirmed', nil, freed, 1)
end

function confirm.pay(event)
  local order, payment_id = event.subject, event.text
  if PAID[order.status] then
    local differs = payment_id ~= '' and order.payment_id ~= '' and payment_id ~= order.payment_id
    return differs and 'other_payment' or 'repeat'
  end
  order.payment_id, order.payment = payment_id, event.details

  if order.status == 'released' then return batch.move_order(event, 'refund_due', 'cancelled', 0, 0) end
  if order.cart == '' then return batch.move_order(event, 'awaiting_order', nil, 0, 0) end
  return confirm.sell(event)
end

return confirm
