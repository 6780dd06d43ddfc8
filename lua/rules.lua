-- rules: the order rules, a function for each step, as in src/domain/rules/order.rs.
-- Expects  the batch to show the event and its order, which is 'noted' before its first entry;
--          lines already validated, sorted and summed, so that equal orders have equal bytes;
--          `order.cart` as the details of its cart, which are '' until it has items
-- Changes  the order's state, which counts only if it is recorded
-- Returns  'entry', 'repeat', 'outdated', or the name of a conflict

local rules = {}

local event, order, before, has, set = batch.event, batch.order, batch.before, flags.has, flags.set
local record_order, shortages_of, bind = batch.record_order, positions.shortages, limits.bind

-- A ruling names the entry's type, and the order's status if that changes.
local RESERVED = { type = 'stock.reserved', status = 'reserved' }
local ACCEPTED = { type = 'stock.accepted', status = 'accepted' }
local CONFIRMED = { type = 'stock.confirmed', status = 'confirmed' }
local REJECTED = { type = 'stock.rejected', status = 'rejected' }
local REFUND_DUE = { type = 'stock.refund_due', status = 'refund_due' }
local AWAITING_ORDER = { type = 'stock.awaiting_order', status = 'awaiting_order' }
local RELEASED = { type = 'stock.released', status = 'released' }
local EXPIRED = { type = 'stock.expired', status = 'expired' }
local RECORDED, NOTED = { type = 'stock.recorded' }, { type = 'stock.noted' }
local AMENDED, AMENDMENT_REFUSED = { type = 'stock.amended' }, { type = 'stock.amendment_refused' }
local SHIPPED, REDUCED = { type = 'stock.shipped' }, { type = 'stock.reduced' }

local PAID = { awaiting_order = true, confirmed = true, refund_due = true }
local SOLD = { accepted = true, confirmed = true }
local ENDED = { released = true, refund_due = true }
local DENIED = { rejected = true, expired = true }

local MAX_OPERATIONS, RECEIPT_KEY_BYTES = 1000, 17

local function record(ruling, reason, refusal)
  if reason == 'outdated' then return reason end
  local status = ruling.status or before.status
  order.status = status
  if status ~= 'reserved' then order.deadline = 0 end
  if event.tracks_shipping and SOLD[status] and not SOLD[before.status] then order.tracked_since = event.now end
  return record_order(ruling.type, reason, refusal)
end

-- Returns why stock, or else a limit, does not allow the order that status, and its shortages or that limit.
local function objection(status)
  local reason, shortages = shortages_of(before, order, SOLD[status])
  if reason then return reason, shortages end
  return bind(before, order)
end

-- Asks for all the order's units, or none.
local function request(granted, refused)
  local reason, refusal = objection(granted.status)
  if reason or order.flags ~= '' then set(order, flags.DENIED, reason ~= nil) end
  return record(reason and refused or granted, reason, refusal)
end

-- A request that leaves the order as it was if it is refused.
local function change(granted)
  local reason, refusal = objection(granted.status or before.status)
  if not reason then return record(granted) end
  batch.reset_order()
  order.last_revision = event.serial
  return record(AMENDMENT_REFUSED, reason, refusal)
end

-- What a cart asks for, in an order that has no units.
local function place()
  local status = before.status
  if status == 'awaiting_order' then return request(CONFIRMED, REFUND_DUE) end
  if ENDED[status] then return record(RECORDED) end
  if has(order, flags.PAY_LATER) then return request(ACCEPTED, REJECTED) end
  if status == 'expired' and before.cart == '' then return record(RECORDED) end
  return request(RESERVED, REJECTED)
end

-- Also ships all that is left, if that was asked for and the items are known. Returns whether the order fits.
local function add_facts(new)
  if order.cart ~= '' and has(order, flags.SHIPS_ALL) then
    set(order, flags.SHIPS_ALL, false)
    new = facts.of_the_rest(order)
  end
  return facts.add(order, new)
end

-- Details are an id and a JSON object, either of which may be empty.
local function split(details)
  return string.match(details, '^([^\31]*)\31?(.*)')
end

local function fill_in(own, given)
  local id, json = split(own)
  local given_id, given_json = split(given)
  return (id ~= '' and id or given_id) .. '\31' .. (json ~= '' and json or given_json)
end

-- Makes the event's cart the order's, except that no line falls below its floor. Returns whether the order fits.
local function take_cart()
  if order.cart == '' then
    order.cart = event.details
  elseif not has(order, flags.ERASED) then
    order.cart = fill_in(order.cart, event.details)
  end
  if has(event, flags.PAY_LATER) then set(order, flags.PAY_LATER, true) end
  if has(order, flags.STAYS_SOLD) then return true end
  order.revision = event.serial
  if order.receipts == '' then
    order.lines = event.bytes
    return true
  end
  order.lines = facts.with_floors(order, event.bytes)
  return add_facts({})
end

function rules.created()
  if order.last_revision > 0 then return 'repeat' end
  if order.cart ~= '' then return order.lines == event.bytes and 'repeat' or 'other_items' end
  order.deadline = (event.time or event.now) + event.number
  return take_cart() and place() or 'too_many_items'
end

function rules.amended()
  local status = before.status
  if event.serial <= order.last_revision then return 'repeat' end
  if not take_cart() then return 'too_many_items' end
  order.last_revision = event.serial
  if status ~= 'reserved' or has(event, flags.RESTARTS_HOLD) then order.deadline = event.now + event.number end
  if status == 'reserved' then return change(has(event, flags.PAY_LATER) and ACCEPTED or AMENDED) end
  if SOLD[status] then return change(AMENDED) end
  if DENIED[status] and before.cart ~= '' then set(order, flags.RETRIED, true) end
  return place()
end

function rules.accepted()
  local status = before.status
  if has(order, flags.PAY_LATER) or not (status == 'noted' or status == 'reserved' or DENIED[status]) then
    return 'repeat'
  end
  set(order, flags.PAY_LATER, true)
  return order.cart == '' and record(NOTED) or request(ACCEPTED, REJECTED)
end

function rules.paid()
  if PAID[order.status] then
    local first, second = split(order.payment), split(event.details)
    return first ~= '' and second ~= '' and first ~= second and 'other_payment' or 'repeat'
  end
  order.payment = has(order, flags.ERASED) and split(event.details) .. '\31' or event.details
  if order.status == 'released' then return record(REFUND_DUE, 'cancelled') end
  if order.cart == '' then return record(AWAITING_ORDER) end
  return request(CONFIRMED, REFUND_DUE)
end

local function fact(ruling)
  local receipt, receipts = event.details, order.receipts
  if string.find(receipts, receipt, 1, true) then return 'repeat' end
  if string.find(receipts, string.sub(receipt, 1, RECEIPT_KEY_BYTES), 1, true) then return 'other_operation' end
  if #receipts >= MAX_OPERATIONS * #receipt then return 'too_many_operations' end
  order.receipts = receipts .. receipt
  if has(event, flags.SHIPS_ALL) then set(order, flags.SHIPS_ALL, true) end
  local new = facts.read(event.bytes)
  -- A refund for units that the order never got must not take another's.
  if has(order, flags.DENIED) then facts.count_as_restocked(new) end
  return add_facts(new) and record(ruling) or 'too_many_items'
end

function rules.shipped() return fact(SHIPPED) end
function rules.reduced() return fact(REDUCED) end

function rules.cancelled()
  local status = order.status
  if ENDED[status] then return 'repeat' end
  if SOLD[status] and not has(event, flags.RESTOCK) then set(order, flags.STAYS_SOLD, true) end
  return record(PAID[status] and REFUND_DUE or RELEASED, 'cancelled')
end

local function expire()
  set(order, flags.DENIED, true)
  return record(EXPIRED, 'timeout')
end

function rules.timeout()
  local ignores_timeouts = has(order, flags.PAY_LATER) or has(order, flags.RETRIED)
  return (order.status == 'noted' or order.status == 'reserved') and not ignores_timeouts and expire() or 'repeat'
end

function rules.expire()
  return order.status == 'reserved' and order.deadline < event.time and expire() or 'repeat'
end

return rules
