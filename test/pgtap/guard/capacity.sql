-- What is booked at any one moment stays within an instance's capacity.
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();

CALL fresh_fleet();
SELECT put('kestrel', hours(8, 10), 'gpu=5'), put('kestrel', hours(10, 12), 'gpu=5');
SELECT ok(takes('kestrel', hours(8, 12), 'gpu=3'), 'load is the peak, and not the sum');
SELECT ok(NOT takes('kestrel', hours(8, 12), 'gpu=4'), 'and no more fits than the peak leaves');

CALL fresh_fleet();
SELECT put('kestrel', hours(8, 12), 'gpu=3'), put('kestrel', hours(8, 12), 'gpu=3');
SELECT throws_saying(insertion('kestrel', hours(8, 12), 'gpu=3'), '23P01', 'gpu has 2 of 8 free; 3 were asked', 'bookings count together');
SELECT results_eq($$SELECT table_name, constraint_name FROM error_of(insertion('kestrel', hours(8, 12), 'gpu=3'))$$,
                  $$VALUES ('bookings', 'within_capacity')$$, 'a refusal names the table and the constraint');

CALL fresh_fleet();
SELECT put('kestrel', hours(10, 12), 'gpu=8');
SELECT lives_ok('UPDATE bookings SET during = hours(10, 13)', 'a booking does not conflict with itself');
SELECT ok(NOT takes('kestrel', hours(12, 13), 'gpu=1'), 'and holds what it has grown into');

-- Amounts
CALL fresh_fleet();
SELECT ok(NOT takes('kestrel', hours(1, 2), 'seats=1'), 'an unlisted dimension has no capacity');
SELECT ok(takes('kestrel', hours(1, 2), 'seats=0'), 'but none of it can be booked');
SELECT add_instance('wren', 'cpu=0.3');
SELECT lives_ok(insertion('wren', hours(1, 2), 'cpu=0.1'), format('tenth %s of three fits in 0.3', n)) FROM generate_series(1, 3) n;
SELECT ok(NOT takes('wren', hours(1, 2), 'cpu=0.000001'), 'and not a millionth more');

-- Bounds
CALL fresh_fleet();
SELECT put('kestrel', hours(10, 11), 'gpu=8');
SELECT ok(takes('kestrel', hours(11, 12), 'gpu=8'), 'touching is not overlapping');
SELECT results_eq($$SELECT state, said LIKE '%closed%'
                    FROM error_of(insertion('kestrel', '[2130-03-01 10:59:59.999999,2130-03-01 12:00)', 'gpu=8'))$$,
                  $$VALUES ('23P01', false)$$, 'a microsecond is, and no closed end is blamed');

CALL fresh_fleet();
SELECT put('kestrel', '(2130-03-01 10:00,2130-03-01 11:00]', 'gpu=8');
SELECT ok(takes('kestrel', '[2130-03-01 09:00,2130-03-01 10:00]', 'gpu=8'), 'a closed end can meet an open start');
SELECT ok(takes('kestrel', '(2130-03-01 11:00,2130-03-01 12:00)', 'gpu=8'), 'and an open start a closed end');
SELECT throws_saying(insertion('kestrel', hours(11, 12), 'gpu=8'), '23P01', 'closed end', 'a closed end holds its instant');
SELECT throws_saying(insertion('kestrel', '[2130-03-01 09:00,2130-03-01 10:00:00.000001]', 'gpu=8'), '23P01', 'closed end', 'and asks for it');

CALL fresh_fleet();
SELECT throws_saying(insertion('kestrel', '[9000-01-01,9000-01-02)', 'gpu=1'), '23P01', 'No later window fits', during || ' is for ever',
                     given => insertion('kestrel', during::tstzrange, 'gpu=8'))
FROM (VALUES ('[2130-03-01,)'), ('[2130-03-01,infinity)')) AS cases (during);

-- Exclusive bookings
SELECT put('kestrel', hours(1, 2), NULL, exclusive => true);
SELECT results_eq('SELECT demand::text, gpus(pins) FROM bookings', $$VALUES ('cpu=64, gpu=8', '0,1,2,3,4,5,6,7')$$,
                  'an exclusive booking is given all that the instance has');
SELECT set_capacity('kestrel', 'seats=5');
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'seats=1'), '23P01', 'an exclusive booking has the whole instance',
                     'it takes what is added later');
SELECT is(available('kestrel', hours(1, 2))::text, 'cpu=0, gpu=0, seats=0', 'so nothing is available');
SELECT ok(takes('kestrel', hours(1, 2), ''), 'a booking of nothing fits beside it');

CALL fresh_fleet();
SELECT put('kestrel', hours(1, 2), 'cpu=1'), put('osprey', hours(1, 2), 'cpu=0');
SELECT ok(NOT takes('kestrel', hours(0, 3), 'cpu=1', exclusive => true), 'an exclusive booking needs an empty instance');
SELECT ok(NOT fits('kestrel', hours(0, 3)), 'fits agrees');
SELECT ok(takes('osprey', hours(0, 3), NULL, exclusive => true), 'a booking of nothing leaves it empty');
SELECT ok(fits('osprey', hours(0, 3)), 'and fits agrees again');

-- Statements of many rows
CALL fresh_fleet();
SELECT put('kestrel', hours(1, 2), 'gpu=8'), put('osprey', hours(1, 2), 'gpu=8');
UPDATE bookings SET instance = CASE instance WHEN 'osprey' THEN 'kestrel' ELSE 'osprey' END;
SELECT results_eq('SELECT instance FROM bookings ORDER BY id', ARRAY['osprey', 'kestrel'], 'a statement is judged by its final state');

CALL fresh_fleet();
PREPARE bulk (integer) AS
INSERT INTO bookings (instance, during, demand)
SELECT 'kestrel', span(timestamptz '2130-03-01' + n * interval '1 min', timestamptz '2130-03-01' + (n + 64) * interval '1 min'),
       CASE WHEN n = $1 THEN 'cpu=2' ELSE 'cpu=1' END::resources
FROM generate_series(1, 5000) n ORDER BY hashint4(n);
SELECT throws_ok(format('EXECUTE bulk(%s)', bad), '23P01', NULL, format('row %s of 5000 is too large, and fails the statement', bad))
FROM (VALUES (70), (2500), (4990)) AS cases (bad);
EXECUTE bulk(0);
SELECT is(peak(during, demand)::text, 'cpu=64', 'without it, they fill the instance') FROM bookings;

SELECT * FROM finish();
ROLLBACK;
