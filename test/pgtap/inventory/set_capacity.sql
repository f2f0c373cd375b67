-- set_capacity() changes the dimensions and the window that it names, and nothing else.
\ir ../bookings.psql
SELECT no_plan();
SELECT add_instance('kestrel', 'cpu=64, gpu=8'), add_instance('osprey', 'cpu=64, gpu=8');

SELECT set_capacity('kestrel', 'cpu=32', hours(2, 6));
SELECT set_capacity('kestrel', 'cpu=0, seats=1', hours(4, 8));
SELECT set_capacity('kestrel', 'cpu=64', hours(5, 7));
SELECT results_eq($$SELECT during, capacity::text FROM timeline('kestrel', hours(0, 9))$$,
                  $$VALUES (hours(0, 2), 'cpu=64, gpu=8, seats=0'),
                           (hours(2, 4), 'cpu=32, gpu=8, seats=0'),
                           (hours(4, 5), 'cpu=0, gpu=8, seats=1'),
                           (hours(5, 7), 'cpu=64, gpu=8, seats=1'),
                           (hours(7, 8), 'cpu=0, gpu=8, seats=1'),
                           (hours(8, 9), 'cpu=64, gpu=8, seats=0')$$, 'it splits rows and keeps the rest');

SELECT set_capacity('osprey', '0');
SELECT is(available('osprey', hours(1, 2))::text, 'cpu=0, gpu=0', 'zero retires an instance');
SELECT is(available('osprey', '(,2020-01-01)')::text, 'cpu=64, gpu=8', 'and leaves its past');

SELECT * FROM finish();
ROLLBACK;
