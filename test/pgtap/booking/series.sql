-- book_series(): bad input, clashes, retries and changes to a whole series.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

\set thrice FREQ=DAILY;COUNT=3
SELECT add_instance('room', 'seats=2');

CREATE FUNCTION series_call(first tstzrange, rule text, zone text) RETURNS text
RETURN format($$SELECT book_series(%L, %L, %L, 'seats=2')$$, first, rule, zone);

SELECT throws_saying(series_call(hours(1, 2), rule, 'UTC'), sqlstate, saying, format('the rule %L is refused', rule))
FROM (VALUES
    ('FREQ=HOURLY;COUNT=2', '22023', '"FREQ=HOURLY" is not supported'),
    ('FREQ=DAILY;COUNT=3;BYHOUR=9', '22023', '"BYHOUR=9" is not supported'),
    ('FREQ=DAILY', '22023', 'never ends'),
    ('FREQ=DAILY;UNTIL=21300228', '22023', 'before the first window'),
    (NULL, '22004', '"rule"'),
    ('FREQ=DAILY;COUNT=10001', '54000', '10000 occurrences'),
    ('FREQ=DAILY;UNTIL=99991231', '54000', '10000 occurrences'),
    ('FREQ=MONTHLY;BYDAY=1MO;BYMONTHDAY=20;COUNT=2', '54000', '100 years'),
    ('FREQ=DAILY;COUNT=3;INTERVAL=99999999999', '54000', '100 years')) bad (rule, sqlstate, saying);
SELECT throws_saying(series_call(hours(1, 2), :'thrice', zone), '22023', 'IANA', format('the zone %L is refused', zone))
FROM unnest(ARRAY['CEST', 'EST', 'CET', 'UTC+2', '+02:00', 'Europe/Berlin+1', 'Etc/GMT+20', 'Europe', 'localtime', '']) zone;
SELECT throws_saying(series_call(hours(1, 2), :'thrice', NULL), '22004', '"time_zone"', 'a zone is needed');
SELECT throws_ok(series_call(first, :'thrice', 'UTC'), sqlstate, NULL, format('the first window %L is refused', first))
FROM (VALUES
    (NULL, '22004'),
    ('empty', '22023'),
    (hours(1, NULL), '22023'),
    ('[294276-12-30 00:00Z, 294276-12-30 01:00Z)', '22008')) bad (first, sqlstate);
SELECT is_empty('TABLE bookings', 'bad input books nothing');

-- Clashes
SELECT take('room', hours(25, 26), 'seats=1');
SELECT throws_saying(series_call(hours(1, 2), :'thrice', 'UTC'), '23P01', 'occurrence 2 of 3 cannot be booked', 'a clash refuses the series');
SELECT is((error_of(series_call(hours(1, 2), :'thrice', 'UTC'))).constraint_name, 'within_capacity', 'in the name of the constraint');
SELECT is((SELECT count(*) FROM bookings), 1::bigint, 'and no occurrence is kept');
SELECT results_eq($$SELECT during, booked, reason ~ 'no instance has room'
                    FROM book_series(hours(1, 2), 'FREQ=DAILY;COUNT=3', 'UTC', 'seats=2', skip_clashes => true)$$,
                  $$VALUES (hours(1, 2), true, NULL), (hours(25, 26), false, true), (hours(49, 50), true, NULL)$$,
                  'a clash can be skipped, with its reason');
SELECT results_eq('SELECT member FROM bookings WHERE group_id IS NOT NULL ORDER BY id', ARRAY[1, 3], 'the others keep their numbers');

TRUNCATE bookings;
SELECT is(ARRAY(SELECT booked FROM book_series(hours(0, 30), :'thrice', 'UTC', 'seats=2', skip_clashes => true)), '{t,f,t}',
          'occurrences count against each other');
SELECT add_instance('hall', 'seats=9');
SELECT is(ARRAY(SELECT instance FROM book_series(hours(40, 41), :'thrice', 'UTC', 'seats=2')), '{room,hall,room}', 'each goes where there is room');

-- Retries
CALL start_over();
SELECT add_instance('room', 'seats=2');
SELECT take('room', hours(25, 26), 'seats=1') AS clash \gset
PREPARE keyed (text) AS
SELECT id, booked, group_id, during FROM book_series(hours(1, 2), $1, 'UTC', 'seats=2', skip_clashes => true, request_key => 'k');
CREATE TABLE answer AS EXECUTE keyed(:'thrice');
SELECT cancel(:clash);
SELECT results_eq(format('EXECUTE keyed(%L)', :'thrice'), 'SELECT * FROM answer ORDER BY during',
                  'a retry returns every occurrence, and does not book one that was skipped');
SELECT id AS third FROM answer WHERE during = hours(49, 50) \gset
SELECT reschedule(:third, hours(25, 26));
SELECT results_eq(format('EXECUTE keyed(%L)', :'thrice'),
                  format('SELECT id, booked, group_id, CASE id WHEN %s THEN hours(25, 26) ELSE during END FROM answer ORDER BY answer.during', :third),
                  'it shows one that was moved where it is now');
SELECT throws_saying($$EXECUTE keyed('FREQ=DAILY;COUNT=4')$$, '22023', 'another request', 'its key serves no other rule');

-- Changes
TRUNCATE bookings;
SELECT min(id) AS first FROM book_series(hours(1, 2), :'thrice', 'UTC', 'seats=2', hold => '1h') \gset
SELECT is(ARRAY(SELECT state FROM confirm(:first, true)), '{confirmed,confirmed,confirmed}', 'a series is confirmed as a group');
SELECT results_eq(format('SELECT state, during FROM reschedule(%s, hours(27, 29), whole_group => true)', :first + 1),
                  $$VALUES ('confirmed', hours(3, 5)), ('confirmed', hours(27, 29)), ('confirmed', hours(51, 53))$$, 'and moved as one');
SELECT take('room', hours(54, 55), 'seats=1');
SELECT throws_ok(format('SELECT reschedule(%s, hours(6, 7), whole_group => true)', :first), '23P01', NULL, 'unless an occurrence would clash');
SELECT results_eq(format('SELECT state, during FROM cancel(%s)', :first + 1), $$VALUES ('cancelled', hours(27, 29))$$,
                  'an occurrence is cancelled alone');
SELECT results_eq(format('SELECT state, during FROM cancel(%s, true)', :first + 2),
                  $$VALUES ('cancelled', hours(3, 5)), ('cancelled', hours(27, 29)), ('cancelled', hours(51, 53))$$, 'or with the whole series');

SELECT * FROM finish();
ROLLBACK;
