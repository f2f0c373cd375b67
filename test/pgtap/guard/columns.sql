-- The guard finds the columns of the built-in tables by name.
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();

CALL fresh_fleet();
ALTER TABLE bookings DROP COLUMN expires_at CASCADE, ADD COLUMN note text;
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'cpu=1'), '42703', '"expires_at"', 'a missing column is named');
ALTER TABLE bookings ADD COLUMN expires_at date;
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'cpu=1'), '42804', 'timestamp with time zone', 'so is the type that it needs');
ALTER TABLE bookings ALTER expires_at TYPE timestamptz;
INSERT INTO bookings (instance, during, demand, state, expires_at) VALUES ('kestrel', hours(1, 2), 'cpu=64', 'held', '2020-01-01');
SELECT lives_ok(insertion('kestrel', hours(1, 2), 'cpu=64'), 'the column is found by name in its new place');
SELECT ok(NOT takes('kestrel', hours(1, 2), 'cpu=1'), 'and the guard holds');

SELECT * FROM finish();
ROLLBACK;
