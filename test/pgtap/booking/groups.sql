-- Replicas and parts, which are booked together or not at all.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT add_instance('a', 'gpu=2'), add_instance('b', 'gpu=1');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=1', replicas => 4)$$, '23P01', '3 of 4 replicas would fit', 'replicas are all or nothing');
SELECT is((SELECT count(DISTINCT group_id) FROM book(hours(1, 2), 'gpu=1', replicas => 3)), 1::bigint, 'they share a group');
SELECT results_eq('SELECT member FROM bookings WHERE group_id IS NOT NULL ORDER BY id', ARRAY[1, 2, 3], 'in which they are numbered');

CALL start_over();
SELECT add_instance('n1', 'gpu=8'), add_instance('n2', 'gpu=8');
SELECT take('n1', hours(0, 9), 'gpu=8'), take('n2', hours(0, 11), 'gpu=8'), take('n2', hours(12, 13), 'gpu=8');
SELECT results_eq($$SELECT instance, during FROM book(hours(0, 24), 'gpu=8', replicas => 2, duration => '1h')$$,
                  $$VALUES ('n1', hours(11, 12)), ('n2', hours(11, 12))$$, 'a group starts when all of it fits');
DELETE FROM bookings WHERE group_id IS NOT NULL;
SELECT results_eq($$SELECT instance, during FROM book(hours(0, 24), 'gpu=8', replicas => 2, duration => '2h')$$,
                  $$VALUES ('n1', hours(13, 15)), ('n2', hours(13, 15))$$, 'a longer one passes over a gap that is too short');
DELETE FROM bookings WHERE group_id IS NOT NULL;
SELECT throws_saying($$SELECT book(hours(0, 14), 'gpu=8', replicas => 2, duration => '2h')$$,
                     '23P01', 'The earliest window that fits starts at 2130-03-01 13:00', 'if it would end too late, the hint names that start');

CALL start_over();
SELECT add_instance('a', 'cpu=9, gpu=1'), add_instance('b', 'cpu=9, gpu=2');
SELECT results_eq($$SELECT instance, gpus FROM book_together(hours(1, 2), '{gpu=0.6, cpu=1, gpu=0.6}')$$,
                  $$VALUES ('b', '0'), ('b', NULL), ('b', '1')$$, 'parts share an instance and see each other');
SELECT throws_ok($$SELECT book_together(hours(1, 2), '{gpu=0.6, gpu=0.6}')$$, '23P01', NULL, 'parts that no one instance holds are refused');
SELECT throws_ok($$SELECT book_together(hours(1, 2), '{}')$$, '22023', NULL, 'there must be a part');
SELECT throws_saying($$SELECT book_together(hours(1, 2), NULL)$$, '22004', '"demands"', 'a NULL list of parts is named');

CALL start_over();
SELECT add_instance('a', 'cpu=3, gpu=2', numa_nodes => 1);
SELECT is(replica_capacity('a', hours(1, 2), demand::resources, pin_cpus)::integer, expected, 'replica_capacity ' || description)
FROM (VALUES
    ('cpu=0.7', false, 4, 'divides the total'),
    ('cpu=0.7', true, 3, 'counts cores if they are pinned'),
    ('gpu=0.6', false, 2, 'counts cards'),
    ('seats=1', false, 0, 'is 0 for what the instance lacks')) cases (demand, pin_cpus, expected, description);

SELECT * FROM finish();
ROLLBACK;
