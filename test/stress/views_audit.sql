-- Every day on which gear or a van is short, and any surplus of holds, found without resched and without the views.
WITH live_holds AS MATERIALIZED (
    SELECT * FROM holds WHERE lapses IS NULL OR lapses > clock_timestamp()
), loan_days AS (
    SELECT id, van, starts + n AS day FROM loans, generate_series(0, ends - starts - 1) n WHERE stage <> 'draft'
), taken AS (
    SELECT gear, day, quantity + (tag % 8 = spare_for_tag)::integer AS quantity
    FROM terms, lines JOIN loan_days ON loan_days.id = loan
    UNION ALL
    SELECT gear, day, quantity FROM loan_kits JOIN kit_parts USING (kit) JOIN loan_days ON loan_days.id = loan
    UNION ALL
    SELECT gear, starts + n, quantity FROM terms, live_holds, generate_series(0, ends - starts - 1) n WHERE counts_holds
)
SELECT 'gear', gear, day, used
FROM (SELECT gear, day, sum(quantity) AS used FROM taken WHERE gear IS NOT NULL GROUP BY gear, day) daily
WHERE (SELECT used > coalesce(sum(units), 0) AND count(units) = count(*)
       FROM terms, items JOIN depots ON depots.id = depot
       WHERE items.gear = daily.gear AND is_open AND tag <> unusable_tag AND day >= arrives AND (day < leaves) IS NOT FALSE)
UNION ALL
SELECT 'van', van::text, day, count(*) FROM loan_days WHERE van IS NOT NULL GROUP BY van, day HAVING count(*) > 1
UNION ALL
SELECT 'holds', NULL, NULL, count(*) FROM live_holds HAVING count(*) > 4
