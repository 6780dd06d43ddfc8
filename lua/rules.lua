-- rules: the order rules, a function for each step, as in src/domain/rules.rs.
-- Expects  an order in any status, or with the status ''; the step's terms, as `Step::terms` gives them;
--          lines already validated, sorted and summed, so that equal orders have equal bytes;
--          `order.cart` as the details of its `created`, which are '' until that has come
-- Changes  the batch's working copy; only the driver writes to Redis
-- Returns  'entry', 'repeat', 'other_items' or 'other_payment'

local rules = {}

local record = batch.record_order

local function held(quantity) return quantity, 0 end
local function sold(quantity) return 0, quantity end
local function kept(_, ...) return ... end

-- A ruling names the entry's type, the order's status, and the place of its units: without one, they are freed.
local RESERVED = { type = 'stock.reserved', status = 'reserved', place = held }
local REJECTED = { type = 'stock.rejected', status = 'rejected' }
local CONFIRMED = { type = 'stock.confirmed', status = 'confirmed', place = sold }
local REFUND_DUE = { type = 'stock.refund_due', status = 'refund_due' }
local NOT_RESTOCKED = { type = 'stock.refund_due', status = 'refund_due', place = kept }
local AWAITING_ORDER = { type = 'stock.awaiting_order', status = 'awaiting_order' }
local RELEASED = { type = 'stock.released', status = 'released' }
local EXPIRED = { type = 'stock.expired', status = 'expired' }
local RECORDED = { type = 'stock.recorded', place = kept }

local PAID = { awaiting_order = true, confirmed = true, refund_due = true }

local function id_in(details)
  return string.match(details, '^[^\31]+')
end

-- Asks for all the order's units, or none.
local function request(order, event, granted, refused)
  local shortages, reason = lines.shortages(order)
  return record(order, event, shortages and refused or granted, reason, shortages)
end

function rules.created(order, event, now)
  if order.cart ~= '' then return order.lines == event.bytes and 'repeat' or 'other_items' end
  order.lines, order.cart, order.deadline = event.bytes, event.details, (event.time or now) + event.number
  if order.status == '' then return request(order, event, RESERVED, REJECTED) end
  if order.status == 'awaiting_order' then return request(order, event, CONFIRMED, REFUND_DUE) end
  return record(order, event, RECORDED)
end

function rules.paid(order, event)
  if PAID[order.status] then
    local first, second = id_in(order.payment), id_in(event.details)
    return first and second and first ~= second and 'other_payment' or 'repeat'
  end
  order.payment = event.details
  if order.status == 'released' then return record(order, event, REFUND_DUE, 'cancelled') end
  if order.cart == '' then return record(order, event, AWAITING_ORDER) end
  return request(order, event, CONFIRMED, REFUND_DUE)
end

function rules.cancelled(order, event)
  local status, restock = order.status, event.number == 1
  if status == 'released' or status == 'refund_due' then return 'repeat' end
  if status == 'confirmed' and not restock then return record(order, event, NOT_RESTOCKED, 'cancelled') end
  return record(order, event, PAID[status] and REFUND_DUE or RELEASED, 'cancelled')
end

function rules.timeout(order, event)
  if order.status ~= '' and order.status ~= 'reserved' then return 'repeat' end
  return record(order, event, EXPIRED, 'timeout')
end

function rules.expire(order, event)
  if order.status ~= 'reserved' or order.deadline >= event.time then return 'repeat' end
  return record(order, event, EXPIRED, 'timeout')
end

return rules
