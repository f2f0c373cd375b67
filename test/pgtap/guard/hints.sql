-- A window that a hint names is accepted if it is asked for.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION hinted(command text) RETURNS text RETURN substring((refusal(command)).hint FROM 'starts at (.*)\.$');

SELECT add_instance('condor', 'gpu=8');
INSERT INTO quotas (owner, during, hours) VALUES ('lab', hours(0, 100), 'gpu=50');
INSERT INTO quotas (owner, amount) VALUES ('team', 'gpu=6');
SELECT book(hours(0, 23), 'gpu=2', owner => 'lab');
\set replicas '$$SELECT book(hours(30, 40), ''gpu=2'', replicas => 2, owner => ''lab'')$$'
SELECT alike((refusal(:replicas)).detail, '%gpu has 4 of 50 hours left; 40 were asked.', 'replicas ask of a budget together');
SELECT is(hinted(:replicas)::timestamptz, lower(hours(99, 109)), 'and the hint has room for all');
SELECT lives_ok($$SELECT book(hours(99, 109), 'gpu=2', replicas => 2, owner => 'lab')$$, 'which is so');
SELECT results_eq($$SELECT detail LIKE '%6 of 6 free; 8 were asked.', hint LIKE 'No later window%'
                    FROM refusal('SELECT book(hours(50, 51), ''gpu=2'', replicas => 4, owner => ''team'')')$$,
                  'VALUES (true, true)', 'no window is named for what a quota never allows');

INSERT INTO bookings (instance, during, demand, pins) VALUES ('condor', hours(60, 70), 'gpu=1', 'gpu/7=1');
SELECT alike((refusal($$INSERT INTO bookings (instance, during, demand, pins) VALUES ('condor', hours(60, 61), 'gpu=1', 'gpu/7=1')$$)).hint,
             'Pin other devices%', 'a writer who chose a card is told to choose another');
SELECT book(hours(60, 62), 'gpu=7');
SELECT is(hinted($$INSERT INTO bookings (instance, during, demand, pins) VALUES ('condor', hours(60, 61), 'gpu=1', 'gpu/7=1')$$), NULL,
          'and is not sent to a window in which only others are free');

SELECT min(id) AS id FROM book(hours(80, 82), 'gpu=1', replicas => 2) \gset
SELECT alike((refusal(format($$SELECT reschedule(%s, demand => 'gpu=5', whole_group => true)$$, :id))).hint, 'Ask for less%',
             'no window is named for one member when all would move');

SELECT add_instance('mixed', 'gpu=2', gpu_model => 'T4');
UPDATE devices SET model = 'L4' WHERE instance = 'mixed' AND ordinal = 1;
SELECT set_capacity('mixed', 'gpu=1', hours(0, 5));
SELECT block('mixed', hours(0, 5));
SELECT is(hinted($$INSERT INTO bookings (instance, during, exclusive, models) VALUES ('mixed', hours(0, 1), true, '{T4}')$$), NULL,
          'nor one in which the whole instance has other models');

CREATE TABLE lessons (room integer, teacher integer, starts timestamp, ends timestamp);
SELECT add_constraint('lessons', key, 'starts, ends', capacity => 1) FROM unnest('{room, teacher}'::text[]) key;
INSERT INTO lessons VALUES (1, 1, '2130-03-01 08:00', '2130-03-01 09:00'), (2, 2, '2130-03-01 09:00', '2130-03-01 10:00'),
                           (1, 3, '2130-03-01 10:00', '2130-03-01 11:00');
SELECT is(hinted($$INSERT INTO lessons VALUES (1, 2, '2130-03-01 08:00', '2130-03-01 09:00')$$), '2130-03-01 11:00:00',
          'a hint suits all of a table''s constraints');

CREATE TABLE calls (line integer, starts timestamp(0), ends timestamp(0));
SELECT add_constraint('calls', 'line', 'starts, ends', capacity => 1, bounds => '[]');
INSERT INTO calls VALUES (1, '2130-03-01 08:00', '2130-03-01 08:29:59');
SELECT is(hinted($$INSERT INTO calls VALUES (1, '2130-03-01 08:10', '2130-03-01 08:39:59')$$), '2130-03-01 08:30:00', 'and the column''s precision');
SELECT is(lower(first_opening('calls', 1, 1, '1 hour', tsrange('2130-03-01 08:00', NULL))), '2130-03-01 08:30', 'as does first_opening');

CREATE TABLE loans (book integer, first_day date, last_day date);
SELECT add_constraint('loans', 'book', 'first_day, last_day', capacity => 1, bounds => '[]');
INSERT INTO loans VALUES (1, '2130-03-01', '2130-03-05');
SELECT results_eq($$SELECT detail LIKE '%from 2130-03-05 to 2130-03-05,%', hint LIKE '%2130-03-06.'
                    FROM refusal('INSERT INTO loans VALUES (1, ''2130-03-05'', ''2130-03-05'')')$$,
                  'VALUES (true, true)', 'days are named with the table''s bounds');

-- The first row brings its card, which is taken when the other card comes free.  The second leaves the choice to us.
SELECT add_instance('twin', 'gpu=2, cpu=1');
INSERT INTO bookings (instance, during, demand, pins) VALUES ('twin', hours(0, 9), 'gpu=1', 'gpu/0=1'), ('twin', hours(0, 1), 'gpu=1', 'gpu/1=1');
SELECT doesnt_match((refusal($$INSERT INTO bookings (instance, during, demand, pins)
                               VALUES ('twin', hours(0, 1), 'gpu=1', 'gpu/0=1'), ('twin', hours(0, 1), 'cpu=1', NULL)$$)).hint,
                    '01:00:00', 'a hint is true for a row that is not the statement''s last');

SELECT add_instance('daily', 'cpu=2');
SELECT max(id) AS id FROM book_series(from_now(-1, 1), 'FREQ=DAILY;COUNT=2', 'UTC', 'cpu=1', instance => 'daily') \gset
SELECT book(from_now(-1, 25), 'cpu=1', instance => 'daily');
SELECT alike((refusal(format($$SELECT reschedule(%s, from_now(24, 26), 'cpu=2', whole_group => true)$$, :id))).hint, '%one by one%',
             'no window is named for a member whose running sibling is to be resized too');

SELECT * FROM finish();
ROLLBACK;
