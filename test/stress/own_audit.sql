-- Every night on which a room or a guide has too much, found without resched.
WITH nights AS MATERIALIZED (
    SELECT stays.*, check_in + n AS night
    FROM stays, generate_series(0, check_out - check_in - 1) n
    WHERE status <> 'cancelled' AND (lapses IS NULL OR lapses > clock_timestamp())
)
SELECT 'beds', room, night, sum(heads)
FROM nights JOIN rooms ON rooms.name = room
GROUP BY room, night, beds HAVING sum(heads) > beds
UNION ALL
SELECT 'guide', guide::text, night, count(*)
FROM nights WHERE guide IS NOT NULL
GROUP BY guide, night HAVING count(*) > 2
