-- maintain: everything but deciding. It runs even when Redis is out of memory, since it is how memory is freed.
-- Keys     the pool's hash, which it never creates
-- Args     'read', seq, max bytes   the journal's records after seq
--          'scan', cursor           the next cursor, then a page of item, level, item, level…; changes nothing
--          'tick', caller           aligns with MySQL and trims; 'more' if there is more to trim
-- Returns  a reply as decide's

local operation, now, state = ARGV[1], store.now(), journal.load()
if not state then return journal.reply('ok', now) end

if operation == 'read' then
  return journal.reply('ok', now, state, journal.read(tonumber(ARGV[2]), tonumber(ARGV[3])))
end

if operation == 'scan' then
  local cursor, page = unpack(redis.call('HSCAN', KEYS[1], ARGV[2], 'MATCH', 'i*', 'COUNT', 1000))
  table.insert(page, 1, cursor)
  return journal.reply('ok', now, state, page)
end

local aligned, refusal = journal.align(state, journal.caller(ARGV[2]))
if refusal then return journal.reply(refusal, now, aligned) end
local more = journal.trim(aligned, now)
journal.save(aligned)
return journal.reply(more and 'more' or 'ok', now, aligned)
