std = "lua51"
-- Given by Redis.
read_globals = { "redis", "struct", "KEYS", "ARGV" }
-- The modules of lua/, which src/redis/script.rs joins under their file names.
for _, module in ipairs({ "store", "journal", "lines", "batch", "rules", "change" }) do
  read_globals[#read_globals + 1] = module
end
-- The batch writes to this module's lists.
globals = { "levels" }
