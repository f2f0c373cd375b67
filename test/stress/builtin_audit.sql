-- Every excess in the built-in tables, worked out with none of the extension's code but the cast to jsonb.
--
-- The clock is read after the snapshot is taken, so a hold that counts here counted for every write that is seen.
-- Load can pass a bound only where a booking or a quota starts or a capacity ends, so only those instants are tried.
-- Every window is far ahead, so only an owner's present parent counts.
WITH RECURSIVE clock AS MATERIALIZED (
    SELECT clock_timestamp() AS now
), live AS MATERIALIZED (
    SELECT id, instance, owner, state, during, exclusive, unchosen, preemptible, expires_at, demand::jsonb, pins::jsonb
    FROM resched.bookings, clock
    WHERE state <> 'cancelled' AND (state <> 'held' OR expires_at IS NULL OR expires_at > now)
), failed AS MATERIALIZED (
    SELECT instance, 'gpu/' || ordinal AS card FROM resched.devices WHERE NOT healthy
), demands AS MATERIALIZED (
    SELECT id, instance, owner, state, during, key AS dimension, value::numeric AS amount,
           key LIKE 'gpu%' AND EXISTS (SELECT FROM failed f
                                       WHERE f.instance = live.instance AND pins ?| ARRAY[card, card || '/mem']) AS has_failed
    FROM live, jsonb_each(demand)
), cards AS MATERIALIZED (
    SELECT instance, 'gpu/' || ordinal AS card, share, memory FROM resched.devices WHERE kind = 'gpu'
), asks AS MATERIALIZED (
    -- An exclusive booking has its cards' memory however that is spread.
    SELECT id, instance, state, during, unchosen, pins, coalesce((demand ->> 'gpu')::numeric, 0) AS gpu,
           CASE WHEN exclusive THEN 0 ELSE coalesce((demand ->> 'gpu_mem')::numeric, 0) END AS gpu_mem
    FROM live WHERE demand ?| '{gpu, gpu_mem}' OR pins::text LIKE '%gpu/%'
), card_pins AS MATERIALIZED (
    SELECT id, card, coalesce((pins ->> card)::numeric, 0) AS share, coalesce((pins ->> (card || '/mem'))::numeric, 0) AS memory,
           count(*) OVER (PARTITION BY id) AS spread
    FROM asks, LATERAL (SELECT DISTINCT substring(key FROM '^gpu/\d+') FROM jsonb_object_keys(pins) key) named (card)
    WHERE card IS NOT NULL
), pinned AS MATERIALIZED (
    -- What a booking takes of a card's memory follows from its demand, even where its pins say less.
    SELECT instance, card, state, during, p.share, p.memory AS pinned_memory,
           greatest(p.memory, CASE WHEN spread = 1 THEN gpu_mem END,
                    CASE WHEN gpu_mem = 0 OR p.share >= 1 THEN floor(least(p.share, 1) * c.memory) END) AS memory
    FROM card_pins p JOIN asks USING (id) JOIN cards c USING (instance, card)
), unpinned AS MATERIALIZED (
    -- Each needs a share and some memory of so many cards.
    SELECT id, instance, during, pieces, gpu / pieces AS share, gpu_mem / pieces AS memory
    FROM asks, greatest(ceil(gpu), 1) pieces
    WHERE gpu + gpu_mem > 0 AND state <> 'blocked' AND id NOT IN (SELECT id FROM card_pins) AND instance IN (SELECT instance FROM cards)
), moments AS MATERIALIZED (
    SELECT DISTINCT instance, lower(a.during) AS instant
    FROM asks a JOIN unpinned u USING (instance) WHERE u.during @> lower(a.during)
), free AS MATERIALIZED (
    SELECT m.instance, instant, c.memory AS size, greatest(c.share - coalesce(sum(p.share), 0), 0) AS share,
           greatest(c.memory - coalesce(sum(p.memory), 0), 0) AS memory
    FROM moments m JOIN cards c USING (instance)
    LEFT JOIN pinned p ON (p.instance, p.card) = (c.instance, c.card) AND p.during @> instant
    GROUP BY m.instance, instant, c.card, c.share, c.memory
), needs AS MATERIALIZED (
    SELECT instance, instant, pieces, dimension, amount
    FROM moments JOIN unpinned USING (instance), LATERAL (VALUES ('gpu', share), ('gpu_mem', memory)) v (dimension, amount)
    WHERE during @> instant AND amount > 0
), rooms AS MATERIALIZED (
    SELECT instance, instant, dimension, room FROM free, LATERAL (VALUES ('gpu', share), ('gpu_mem', memory)) v (dimension, room)
), loads AS MATERIALIZED (
    SELECT 'capacity' AS rule, instance, dimension, during, amount, state FROM demands WHERE NOT has_failed
    UNION ALL
    SELECT 'device', instance, key, during, value::numeric, state FROM live, jsonb_each(pins)
    UNION ALL
    SELECT 'device', instance, card || '/mem', during, memory - pinned_memory, state FROM pinned WHERE memory > pinned_memory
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
    SELECT rule, instance, dimension, during, -amount, NULL FROM supplies
), above AS (
    SELECT name, parent AS ancestor FROM resched.owners WHERE parent IS NOT NULL
    UNION
    SELECT a.name, o.parent FROM above a JOIN resched.owners o ON o.name = a.ancestor WHERE o.parent IS NOT NULL
), accounts AS MATERIALIZED (
    SELECT owner, owner AS account FROM live UNION TABLE above
), bounds AS MATERIALIZED (
    -- A row applies to its owner or to each child, and the default's rows stand in for an owner that has none.
    SELECT account, q.*
    FROM (SELECT DISTINCT account FROM accounts) a LEFT JOIN resched.owners o ON o.name = account,
         LATERAL (VALUES (account, false), (o.parent, true)) source (name, per_child)
    JOIN resched.quotas q ON q.per_child = source.per_child AND source.name IS NOT NULL
     AND q.owner = CASE WHEN source.name IN (SELECT owner FROM resched.quotas) THEN source.name ELSE '*' END
), counted AS MATERIALIZED (
    SELECT q.id AS quota, account, b.id, b.during, b.state, b.expires_at,
           CASE WHEN q.models IS NULL THEN b.demand ELSE jsonb_build_object('gpu', share) END AS demand
    FROM bounds q JOIN accounts a USING (account) JOIN live b ON b.owner = a.owner AND b.during && q.during,
         LATERAL (SELECT sum((b.pins ->> ('gpu/' || ordinal))::numeric) FROM resched.devices d
                  WHERE d.instance = b.instance AND kind = 'gpu' AND model = ANY (q.models)) of_models (share)
    WHERE b.state <> 'blocked' AND NOT (q.exempts_preemptible AND b.preemptible) AND (q.models IS NULL OR share > 0)
), charged AS MATERIALIZED (
    SELECT q.id, account, key AS dimension, c.during * q.during AS during, value::numeric AS amount, period, time_zone,
           (q.amount::jsonb ->> key)::numeric AS most, (q.hours::jsonb ->> key)::numeric AS hours
    FROM counted c JOIN resched.quotas q ON q.id = quota, jsonb_each(demand)
), spent AS (
    SELECT id, account, dimension, hours, amount, NULL AS since, during FROM charged WHERE period IS NULL
    UNION ALL
    SELECT id, account, dimension, hours, amount, since,
           during * tstzrange(since AT TIME ZONE time_zone, (since + length) AT TIME ZONE time_zone)
    FROM charged, CAST(replace('1 ' || period, '1 quarter', '3 months') AS interval) length,
         generate_series(date_trunc(period, lower(during) AT TIME ZONE time_zone), upper(during) AT TIME ZONE time_zone, length) since
)
SELECT rule, instance AS key, format('%s is over by %s at %s', dimension, sum(amount), instant) AS excess
FROM instants JOIN balances USING (rule, instance, dimension)
WHERE during @> instant AND (instance, substring(dimension FROM '^gpu/\d+|$')) NOT IN (TABLE failed)
-- Maintenance by itself exceeds nothing.
GROUP BY rule, instance, dimension, instant HAVING sum(amount) > 0 AND bool_or(state <> 'blocked' AND amount > 0)
UNION ALL
SELECT 'pins', instance, format('booking %s has gpu=%s, gpu_mem=%s on %s', id, gpu, gpu_mem, pins)
FROM asks JOIN card_pins USING (id)
GROUP BY id, instance, gpu, gpu_mem, pins, unchosen HAVING sum(share) <> gpu OR (sum(memory) < gpu_mem AND NOT unchosen)
UNION ALL
SELECT 'lost', a.instance, format('booking %s is on a card that was lost', a.id)
FROM asks a JOIN card_pins USING (id) JOIN resched.devices d ON (d.instance, 'gpu/' || ordinal) = (a.instance, card)
WHERE kind = 'gpu' AND topology ? 'lost' AND state <> 'blocked'
UNION ALL
-- Unpinned bookings cannot be placed if, beside the pinned ones, one of them finds too few cards,
SELECT 'unpinned', u.instance, format('booking %s finds too few cards at %s', id, instant)
FROM unpinned u JOIN free f ON f.instance = u.instance AND during @> instant
GROUP BY u.instance, id, pieces, instant
HAVING pieces > count(*) FILTER (
    WHERE f.share >= u.share
      AND f.memory >= greatest(u.memory, CASE WHEN u.memory = 0 OR u.share = 1 THEN floor(u.share * size) END))
UNION ALL
-- or together they need more than the cards have left,
SELECT 'unpinned', instance, format('the cards lack %s at %s', dimension, instant)
FROM needs n
GROUP BY instance, instant, dimension
HAVING sum(pieces * amount) > (SELECT sum(room) FROM rooms r
                               WHERE (r.instance, r.instant, r.dimension) = (n.instance, n.instant, n.dimension))
UNION ALL
-- or more pieces of some size than can be cut from that.
SELECT 'unpinned', instance, format('the cards lack pieces of %s=%s at %s', dimension, size, instant)
FROM (SELECT DISTINCT instance, instant, dimension, amount AS size,
             sum(pieces) OVER (PARTITION BY instance, instant, dimension ORDER BY amount DESC) AS wanted
      FROM needs) sizes
JOIN rooms USING (instance, instant, dimension)
GROUP BY instance, instant, dimension, size, wanted HAVING wanted > sum(div(room, size))
UNION ALL
SELECT 'exclusive', a.instance, format('booking %s meets booking %s', a.id, b.id)
FROM live a JOIN live b ON b.instance = a.instance AND b.during && a.during AND b.id <> a.id
WHERE a.exclusive AND (b.exclusive OR b.demand @? '$.* ? (@ > 0)') AND (a.state, b.state) <> ('blocked', 'blocked')
UNION ALL
SELECT 'quota', account, format('%s is %s of %s at %s, under quota %s', dimension, sum(amount), most, instant, id)
FROM (SELECT DISTINCT id, account, dimension, lower(during) AS instant FROM charged WHERE most IS NOT NULL) starts
JOIN charged USING (id, account, dimension)
WHERE during @> instant
GROUP BY id, account, dimension, most, instant HAVING sum(amount) > most
UNION ALL
SELECT 'budget', account, format('%s is %s of %s hours, under quota %s', dimension, sum(amount * seconds) / 3600, hours, id)
FROM spent, LATERAL (SELECT extract(epoch FROM upper(during) - lower(during))) length (seconds)
GROUP BY id, account, dimension, hours, since HAVING sum(amount * seconds) > hours * 3600
UNION ALL
SELECT 'rule', account, format('%s breaks a rule of %s', c, q)
FROM counted c JOIN resched.quotas q ON q.id = quota, clock
WHERE upper(c.during) > lower(c.during) + max_duration OR lower(c.during) > now + max_advance
   OR (state = 'held' AND coalesce(expires_at, 'infinity') > now + max_hold)
UNION ALL
SELECT 'cycle', name, 'is beneath itself' FROM above WHERE name = ancestor
UNION ALL
-- Others may have been let in before they moved, or before the instance's owners changed.
SELECT 'kept', instance, format('booking %s is on an instance that is kept for others', id)
FROM live JOIN resched.instances i ON i.name = instance WHERE owner = 'eve' AND i.owners IS NOT NULL AND state <> 'blocked'
