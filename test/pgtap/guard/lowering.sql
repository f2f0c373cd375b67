-- Capacity cannot fall below what is booked from now on.
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();

CALL fresh_fleet();
SELECT put('kestrel', hours(24, 48), 'gpu=6') AS id \gset
SELECT throws_saying($$SELECT set_capacity('kestrel', 'gpu=4', '[2130-03-01,)')$$, '23P01',
                     format('gpu would have 4, with 6 booked. In the way is booking %s.', :id), 'a refusal names the booking');
SELECT set_capacity('kestrel', 'gpu=4', '[2130-03-03,)');
SELECT results_eq($$SELECT during, capacity::text FROM timeline('kestrel', hours(40, 50))$$,
                  $$VALUES (hours(40, 48), 'cpu=64, gpu=8'), (hours(48, 50), 'cpu=64, gpu=4')$$, 'it can fall once the booking has ended');

CALL fresh_fleet();
SELECT put('kestrel', hours(1, 2), 'gpu=1');
SELECT throws_saying(change, '23P01', 'capacity of instance "kestrel" would fall below what is booked', change || ' is checked')
FROM (VALUES ('DELETE FROM capacities'),
             ($$UPDATE capacities SET instance = 'osprey'$$),
             ($$UPDATE capacities SET during = '(,2100-01-01)'$$),
             ('DELETE FROM devices WHERE ordinal = 0'),
             ('UPDATE devices SET share = 0.5'),
             ('UPDATE devices SET ordinal = ordinal + 8')) AS cases (change);

CALL fresh_fleet();
SELECT put('kestrel', '[2020-01-01,2020-01-02)', 'cpu=64');
SELECT lives_ok($$UPDATE capacities SET amount = 'cpu=1'$$, 'history does not block a lowering');
SELECT is_empty('SELECT * FROM audit()', 'audit looks from now on');
SELECT results_eq($$SELECT dimension, capacity, used FROM audit('(,)')$$, $$VALUES ('cpu', 1.0, 64.0)$$, 'unless it is asked about the past');

SELECT * FROM finish();
ROLLBACK;
