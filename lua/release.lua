-- release: order.cancelled and timeouts. Frees a hold, or undoes a sale. A timeout never undoes a payment.
-- Expects  an order in any status, or none; a cancellation's number is 1 to restock, and the timer's is its cutoff
-- Changes  the batch's working copy; only the driver writes to Redis
-- Returns  'entry' (released, expired or refund_due) or 'repeat'

local release = {}

function release.cancel(event)
  local status = event.subject.status
  if status == 'released' or status == 'refund_due' then return 'repeat' end
  if status == 'confirmed' then return batch.move_order(event, 'refund_due', 'cancelled', 0, -event.number) end
  if status == 'awaiting_order' then return batch.move_order(event, 'refund_due', 'cancelled', 0, 0) end
  return batch.move_order(event, 'released', 'cancelled', status == 'reserved' and -1 or 0, 0)
end

function release.time_out(event)
  local status = event.subject.status
  if status ~= '' and status ~= 'reserved' then return 'repeat' end
  return batch.move_order(event, 'expired', 'timeout', status == 'reserved' and -1 or 0, 0)
end

function release.expire(event)
  if event.subject.status ~= 'reserved' or batch.deadlines[event.field] >= event.number then return 'repeat' end
  return release.time_out(event)
end

return release
