-- The views running, upcoming and lapsing.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'cpu=64');

-- In days from a moment ago, since now() stands still.
INSERT INTO bookings (instance, demand, owner, during, state, expires_at)
SELECT 'kestrel', 'cpu=1', owner, tstzrange(moment + starts * day, moment + ends * day), state, moment + lapses * day
FROM (VALUES (now() - interval '1 millisecond', interval '1 day')) t (moment, day), (VALUES
    ('over', -2, -1, 'confirmed', NULL),
    ('endless', -1, NULL, 'confirmed', NULL),
    ('begun', -1, 1, 'confirmed', NULL),
    ('later', 3, 4, 'confirmed', 1),
    ('held', 2, 3, 'held', 1),
    ('lapsed', 2, 3, 'held', -1),
    ('cancelled', -1, 1, 'cancelled', NULL)
) b (owner, starts, ends, state, lapses);

SELECT results_eq($$SELECT owner, ends_in < '1 day' FROM running$$, $$VALUES ('begun', true), ('endless', NULL)$$,
                  'running has the live bookings that have begun, the first to end first');
SELECT results_eq($$SELECT owner, starts_in < '2 days' FROM upcoming$$, $$VALUES ('held', true), ('later', false)$$,
                  'upcoming has those that have not, the first to start first');
SELECT results_eq($$SELECT owner, lapses_in BETWEEN '23 hours' AND '1 day' FROM lapsing$$, $$VALUES ('held', true)$$,
                  'lapsing has the holds that are yet to expire');

SELECT * FROM finish();
ROLLBACK;
