-- Every excess in the built-in tables, worked out with none of the extension's code but the cast to jsonb.
--
-- The clock is read after the snapshot is taken, so a hold that counts here counted for every write that is seen.
-- Load can pass a bound only where a booking or a quota starts or a capacity ends, so only those instants are tried.
WITH clock AS MATERIALIZED (
    SELECT clock_timestamp() AS now
), live AS MATERIALIZED (
    SELECT id, instance, owner, state, during, exclusive, demand::jsonb, pins::jsonb
    FROM resched.bookings, clock
    WHERE state <> 'cancelled' AND (state <> 'held' OR expires_at IS NULL OR expires_at > now)
), demands AS MATERIALIZED (
    SELECT id, instance, owner, state, during, key AS dimension, value::numeric AS amount
    FROM live, jsonb_each(demand)
), loads AS MATERIALIZED (
    SELECT 'capacity' AS rule, instance, dimension, during, amount FROM demands
    UNION ALL
    SELECT 'device', instance, key, during, value::numeric FROM live, jsonb_each(pins)
), supplies AS MATERIALIZED (
    SELECT 'capacity' AS rule, instance, key AS dimension, during, value::numeric AS amount
    FROM resched.capacities, jsonb_each(amount::jsonb)
    UNION ALL
    SELECT 'device', instance, kind || '/' || ordinal, '(,)', share FROM resched.devices WHERE kind <> 'numa'
    UNION ALL
    SELECT 'device', instance, kind || '/' || ordinal || CASE kind WHEN 'gpu' THEN '/mem' ELSE '/ram' END, '(,)', memory
    FROM resched.devices WHERE memory IS NOT NULL
), instants AS (
    SELECT rule, instance, dimension, lower(during) AS instant FROM loads
    UNION
    SELECT rule, instance, dimension, upper(during) FROM supplies
), balances AS (
    SELECT * FROM loads
    UNION ALL
    SELECT rule, instance, dimension, during, -amount FROM supplies
), charged AS MATERIALIZED (
    SELECT q.id, q.owner, d.dimension, d.during * q.during AS during, d.amount,
           (q.amount::jsonb ->> d.dimension)::numeric AS most, (q.hours::jsonb ->> d.dimension)::numeric AS hours
    FROM resched.quotas q JOIN demands d ON d.owner = q.owner AND d.during && q.during AND d.state <> 'blocked'
)
SELECT rule, instance AS key, format('%s is over by %s at %s', dimension, sum(amount), instant) AS excess
FROM instants JOIN balances USING (rule, instance, dimension)
WHERE during @> instant
GROUP BY rule, instance, dimension, instant HAVING sum(amount) > 0
UNION ALL
SELECT 'exclusive', a.instance, format('booking %s meets booking %s', a.id, b.id)
FROM live a JOIN live b ON b.instance = a.instance AND b.during && a.during AND b.id <> a.id
WHERE a.exclusive AND (b.exclusive OR b.demand @? '$.* ? (@ > 0)')
UNION ALL
SELECT 'quota', owner, format('%s is %s of %s at %s', dimension, sum(amount), most, instant)
FROM (SELECT DISTINCT id, dimension, lower(during) AS instant FROM charged WHERE most IS NOT NULL) starts
JOIN charged USING (id, dimension)
WHERE during @> instant
GROUP BY id, owner, dimension, most, instant HAVING sum(amount) > most
UNION ALL
SELECT 'budget', owner, format('%s is %s of %s hours', dimension, sum(amount * seconds) / 3600, hours)
FROM charged, LATERAL (SELECT extract(epoch FROM upper(during) - lower(during))) length (seconds)
GROUP BY id, owner, dimension, hours HAVING sum(amount * seconds) > hours * 3600
