-- Which bookings hold capacity, by their state and their expiry.
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();
CALL fresh_fleet();

SELECT is(answer_after(given, question), answer, format('%s, expiring %s: %s', state, coalesce(expires, 'never'), description))
FROM (VALUES ('confirmed', '2020-01-01', true),
             ('blocked', NULL, true),
             ('held', '2100-01-01', true),
             ('held', NULL, true),
             ('held', '2020-01-01', false),
             ('cancelled', NULL, false)) AS cases (state, expires, live),
     format($$INSERT INTO bookings (instance, during, demand, state, expires_at) VALUES ('kestrel', hours(1, 2), 'cpu=64', %L, %L)$$,
            state, expires) given,
     LATERAL (VALUES ($$SELECT takes('kestrel', hours(1, 2), 'cpu=1')$$, (NOT live)::text, 'it takes room if it is live'),
                     ($$SELECT count(*) FROM overlapping(hours(1, 2), 'kestrel')$$, live::integer::text, 'it is listed if it is live')
             ) AS checks (question, answer, description);

SELECT put('kestrel', hours(10, 12), 'gpu=8') AS first \gset
UPDATE bookings SET state = 'cancelled' WHERE id = :first;
SELECT lives_ok(insertion('kestrel', hours(10, 12), 'gpu=8'), 'cancelling makes room');
SELECT throws_ok(format($$UPDATE bookings SET state = 'confirmed' WHERE id = %s$$, :first), '23P01', NULL, 'and reactivating is checked');

-- A hold lapses by the clock, in the middle of a transaction too.
CALL fresh_fleet();
SELECT clock_timestamp() + '1 second' AS lapses \gset
INSERT INTO bookings (instance, during, demand, state, expires_at) VALUES ('kestrel', hours(10, 12), 'gpu=8', 'held', :'lapses');
SELECT ok(NOT fits('kestrel', hours(10, 12), 'gpu=1') OR clock_timestamp() >= :'lapses', 'a hold takes room until it lapses');
SELECT pg_sleep_until(:'lapses');
SELECT results_eq($$SELECT amount(free, 'gpu') FROM timeline('kestrel', hours(9, 13))$$, ARRAY[8.0], 'then timeline shows it free');
SELECT ok(fits('kestrel', hours(10, 12), 'gpu=8'), 'so does fits');
SELECT is(earliest('kestrel', 'gpu=8', '2h', '[2130-03-01 10:00,)'), hours(10, 12), 'and earliest');
SELECT is_empty('SELECT id FROM overlapping(hours(10, 12))', 'overlapping leaves it out');
SELECT lives_ok(insertion('kestrel', hours(10, 12), 'gpu=8'), 'another booking takes its place');
SELECT throws_ok($$UPDATE bookings SET state = 'confirmed'$$, '23P01', NULL, 'and it can no longer be confirmed');

SELECT * FROM finish();
ROLLBACK;
