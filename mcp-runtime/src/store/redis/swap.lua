-- Sets a record if it still has the expected value, which is empty for no record.
-- Gives 1 if it was set, 0 if another writer came between, and -1 if the table is full.
local record, index, attachments = KEYS[1], KEYS[2], KEYS[3]
local expected, value, ttl = ARGV[1], ARGV[2], tonumber(ARGV[3])
local capacity, makes_room, keeps_attachments = tonumber(ARGV[4]), ARGV[5] == '1', ARGV[6] == '1'
-- Only for the record of a verified caller.
local owners_index = KEYS[4]

if (redis.call('GET', record) or '') ~= expected then
  return 0
end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if expected == '' and not makes_room and redis.call('ZCOUNT', index, now + 1, '+inf') >= capacity then
  return -1
end

-- This must be the first write: `maxmemory` refuses a script only there.
redis.call('SET', record, value, 'PX', ttl)
if keeps_attachments then
  redis.call('PEXPIRE', attachments, ttl)
else
  redis.call('DEL', attachments)
end
while makes_room and expected == '' and redis.call('ZCARD', index) >= capacity do
  redis.call('DEL', redis.call('ZPOPMIN', index)[1])
end
for _, set in ipairs({ index, owners_index }) do
  redis.call('ZREMRANGEBYSCORE', set, '-inf', now)
  redis.call('ZADD', set, now + ttl, record)
  redis.call('PEXPIREAT', set, redis.call('ZRANGE', set, -1, -1, 'WITHSCORES')[2])
end
return 1
