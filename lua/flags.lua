-- flags: what is true of an order or an event, as a text with a letter for each. src/redis/codec has them too.

local flags = {
  -- Of an order, as in `Memory` in src/domain/order.rs. The first is also a cart's.
  PAY_LATER = 'p', DENIED = 'd', RETRIED = 'r', STAYS_SOLD = 's', SHIPS_ALL = 'a', ERASED = 'e',
  -- Of an event.
  RESTARTS_HOLD = 'h', RESTOCK = 'k', ONLY_NEW = 'n', IS_RESET = 'z',
}

function flags.has(subject, letter)
  return subject.flags ~= '' and string.find(subject.flags, letter, 1, true) ~= nil
end

function flags.set(subject, letter, is_true)
  if flags.has(subject, letter) == is_true then return end
  subject.flags = is_true and subject.flags .. letter or string.gsub(subject.flags, letter, '')
end

return flags
