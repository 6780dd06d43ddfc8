-- permits: asks which commands the caller's ACL user may not run on the pool's key. It runs none of them.
-- Keys     the pool's hash
-- Args     commands, each with sample arguments after spaces, and KEY for the key
-- Returns  those that would be refused

local refused = {}
for _, sample in ipairs(ARGV) do
  local words = {}
  for word in sample:gmatch('%S+') do words[#words + 1] = word == 'KEY' and KEYS[1] or word end
  if not redis.acl_check_cmd(unpack(words)) then refused[#refused + 1] = sample end
end
return refused
