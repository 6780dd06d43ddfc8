-- decide: the driver. Decides a batch of events and appends one journal record, in one step.
-- Keys     the pool's hash
-- Args     the caller's epoch and heads; the events' fields; their terms; the orders and changes recalled from MySQL;
--          the levels recalled; the events' ids and sources, which go into the journal unread;
--          '1' if shipping is tracked; the limits and the uses recalled
-- Returns  'ok', with a letter for each event decided, as a batch may be decided in part, and any record that it made.
--          Or, deciding nothing:
--          'stale'      the recall is older than what Redis knows
--          'diverged'   MySQL's head is not in the chain
--          'unchained'  the caller's previous batch is not in the chain, so this one could overtake it
--          'missing'    with the items whose levels are neither here nor recalled
--          'outdated'   the first event needs a shelf, limit or use that the recall lacks, or that has moved since
-- Redis does not roll a script back, so everything is read and checked before the batch's first write.

local LETTERS = {
  entry = 'e', ['repeat'] = 'r', exists = 'x', other_items = 'i', other_payment = 'p', other_change = 'c',
  other_operation = 'o', too_many_operations = 'O', too_many_items = 'I',
}

local now, caller = store.now(), journal.caller(ARGV[1])
local state, refusal = journal.align(journal.load(), caller)
if refusal then return journal.reply(refusal, now, state) end
if caller.after and not journal.contains(state, caller.after) then return journal.reply('unchained', now, state) end

local count = batch.open(state, cmsgpack.unpack(ARGV[2]), cmsgpack.unpack(ARGV[3]), cmsgpack.unpack(ARGV[4]))
local missing = levels.read(cmsgpack.unpack(ARGV[5]))
if #missing > 0 then return journal.reply('missing', now, state, missing) end

limits.open(cmsgpack.unpack(ARGV[8]), cmsgpack.unpack(ARGV[9]))
if state.limit_seq > caller.head.seq then limits.forget() end

local outcomes, event, show = {}, batch.event, batch.show
event.now, event.tracks_shipping = now, ARGV[7] == '1'
for index = 1, count do
  local kind = show(index)
  local outcome = (rules[kind] or change)(kind)
  if outcome == 'outdated' and index == 1 then return journal.reply(outcome, now, state) end
  outcomes[index] = LETTERS[outcome]
  if outcome == 'outdated' or batch.is_full then break end
end

local letters = table.concat(outcomes)
local writes, record = batch.close(letters, ARGV[6])
store.set_all(writes)
journal.trim(state, now)
journal.save(state)
store.keep_for(caller.idle_expiry)
return journal.reply('ok', now, state, { letters, record })
