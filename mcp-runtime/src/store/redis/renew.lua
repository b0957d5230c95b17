-- Makes leases lapse some milliseconds from now. Gives those that were not there.
local leases, length = KEYS[1], tonumber(ARGV[1])

local time = redis.call('TIME')
local lapses = time[1] * 1000 + math.floor(time[2] / 1000) + length
local added = {}
-- `maxmemory` refuses a script only at its first write, and never a removal. So a full store takes
-- no new lease, but live workers keep those that they have.
for index = 2, #ARGV do
  if redis.call('ZSCORE', leases, ARGV[index]) then
    redis.call('ZREM', leases, ARGV[index])
  else
    added[#added + 1] = ARGV[index]
  end
end
for index = 2, #ARGV do
  redis.call('ZADD', leases, lapses, ARGV[index])
end
return added
