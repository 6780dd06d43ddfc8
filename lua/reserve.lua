-- reserve: order.created. Holds all lines of a new order, or none.
-- Expects  lines already validated, sorted and summed, so that equal orders have equal bytes;
--          a hold 'for' a number of milliseconds, or 'until' a time
-- Changes  the batch's working copy; only the driver writes to Redis
-- Returns  'entry' (reserved, rejected, sold to an early payment, or only recorded), 'repeat' or 'other_items'

return function(event, now)
  local order = event.subject
  if order.cart ~= '' then return order.lines == event.bytes and 'repeat' or 'other_items' end
  order.lines, order.cart = event.bytes, event.details

  if order.status == 'awaiting_order' then return confirm.sell(event) end
  if order.status ~= '' then return batch.move_order(event, order.status, nil, 0, 0) end

  local shortages, reason = batch.shortages(batch.lines_of(order.lines), false)
  if shortages then return batch.move_order(event, 'rejected', reason, 0, 0, shortages) end
  return batch.move_order(event, 'reserved', nil, 1, 0, nil, (event.text == 'for' and now or 0) + event.number)
end
