-- Every day on which one of the sales is oversold, found without resched.
WITH days AS (
    SELECT date '2100-01-01' + n AS day FROM generate_series(0, 7) n
), booked AS MATERIALIZED (
    SELECT day, instance, owner, (SELECT parent FROM resched.owners WHERE name = owner), (demand::jsonb ->> 'seats')::integer AS seats
    FROM resched.bookings JOIN days ON during @> (day::timestamp AT TIME ZONE 'UTC')
), caps AS (
    SELECT owner, (amount::jsonb ->> 'seats')::integer AS seats, (hours::jsonb ->> 'seats')::integer AS hours FROM resched.quotas
)
SELECT 'tickets', show::text, day, sum(tickets.seats)
FROM tickets JOIN shows ON shows.id = show JOIN days ON tickets.days @> day
WHERE lapses IS NULL OR lapses > clock_timestamp()
GROUP BY show, day, shows.seats HAVING sum(tickets.seats) > shows.seats
UNION ALL
SELECT 'stock', item::text, day, sum(lines.units)
FROM lines JOIN orders ON orders.id = "order" JOIN stock USING (item) JOIN days ON orders.days @> day
WHERE is_firm OR (TABLE terms)
GROUP BY item, day, stock.units HAVING sum(lines.units) > stock.units
UNION ALL
SELECT 'visits', NULL, (at AT TIME ZONE 'UTC')::date, count(*) FROM visits GROUP BY 3 HAVING count(*) > 2
UNION ALL
SELECT 'capacity', instance, day, sum(seats)
FROM booked
GROUP BY instance, day
HAVING sum(seats) > (SELECT sum((amount::jsonb ->> 'seats')::integer) FROM resched.capacities c WHERE c.instance = booked.instance)
UNION ALL
SELECT 'default quota', owner, day, sum(seats)
FROM booked
GROUP BY owner, day HAVING sum(seats) > (SELECT seats FROM caps WHERE owner = '*')
UNION ALL
SELECT 'quota', parent, day, sum(seats)
FROM booked WHERE parent = 'club'
GROUP BY parent, day HAVING sum(seats) > (SELECT seats FROM caps WHERE owner = 'club')
UNION ALL
SELECT 'budget', parent, NULL, sum(seats) * 24
FROM booked WHERE parent = 'club'
GROUP BY parent HAVING sum(seats) * 24 > (SELECT hours FROM caps WHERE owner = 'club')
