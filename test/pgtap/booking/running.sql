-- Editing a booking that has begun, alone or in its series.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('condor', 'cpu=8, gpu=4', numa_nodes => 1);
SELECT id AS job FROM book(from_now(-1, 1), 'gpu=1') \gset
SELECT id AS next FROM book(from_now(2, 4), 'gpu=1') \gset
SELECT ok(NOT fits('condor', from_now(-1, 3), 'gpu=1', ARRAY[:job]), 'an extension does not fit where its own card is taken');
SELECT results_eq(format($$SELECT dimension, bookings FROM conflicts('condor', from_now(-1, 3), 'gpu=1', '{%s}')$$, :job),
                  format($$VALUES ('gpu/0', '{%s}'::bigint[])$$, :next), 'conflicts names the card and its booking');
SELECT alike((refusal(format('SELECT reschedule(%s, from_now(-1, 3))', :job))).detail, format('%%In the way is booking %s.', :next),
             'so does the refusal');
SELECT ok(fits('condor', from_now(-1, 2), 'gpu=1', ARRAY[:job]), 'up to that booking it fits');
UPDATE bookings SET pins = 'gpu/1=1' WHERE id = :next;
SELECT is((SELECT gpus FROM reschedule(:job, from_now(-1, 3))), '0', 'moving what is in the way works');

SELECT id AS pinned FROM book(from_now(-1, 1), 'cpu=2', pin_cpus => true) \gset
SELECT book(from_now(2, 4), 'cpu=2', pin_cpus => true);
SELECT ok(NOT fits('condor', from_now(-1, 3), 'cpu=2', ARRAY[:pinned]), 'the same holds for cores');
SELECT throws_ok(format('SELECT reschedule(%s, from_now(-1, 3))', :pinned), '23P01', NULL, 'and is what the edit does');

SELECT id AS later FROM book(hours(0, 1), 'gpu=1') \gset
SELECT book(hours(1, 2), 'gpu=1');
SELECT ok(fits('condor', hours(0, 2), 'gpu=1', ARRAY[:later]), 'a booking that has not begun fits on another card');
SELECT is((SELECT gpus FROM reschedule(:later, hours(0, 2))), '1', 'and gets it');

SELECT book(from_now(-0.5, -0.25), 'gpu=3');
SELECT ok(fits('condor', from_now(-1, 1), 'gpu=2', ARRAY[:job]), 'a resize is asked about from now on');
SELECT lives_ok(format($$SELECT reschedule(%s, from_now(-1, 1), 'gpu=2')$$, :job), 'as it is made');

SELECT id AS ended FROM book(from_now(-1, 0), 'cpu=1') \gset
SELECT throws_ok(format($$SELECT reschedule(%s, from_now(-1, 1), 'cpu=2')$$, :ended), '22023', NULL, 'one that has just ended cannot be resized');

-- Of five days, one is over, one is running and one is cancelled.
SELECT add_instance('studio', 'seats=1');
SELECT min(id) AS first FROM book_series(from_now(-24.5, -23.5), 'FREQ=DAILY;COUNT=5', 'UTC', 'seats=1') \gset
SELECT cancel(:first + 3), book(from_now(47.5, 48.5), 'seats=1');
CREATE FUNCTION windows() RETURNS tstzrange[] RETURN ARRAY(SELECT during FROM bookings WHERE instance = 'studio' AND member > 0 AND group_id IS NOT NULL ORDER BY member);

SELECT reschedule(:first + 2, from_now(23.5, 25), whole_group => true);
SELECT is(windows(), ARRAY[from_now(-24.5, -23.5), from_now(-0.5, 1), from_now(23.5, 25), from_now(47.5, 48.5), from_now(71.5, 73)],
          'a new end reaches the running member');
SELECT reschedule(:first + 2, from_now(26, 27), whole_group => true);
SELECT is(windows(), ARRAY[from_now(-24.5, -23.5), from_now(-0.5, 1), from_now(26, 27), from_now(47.5, 48.5), from_now(74, 75)],
          'a new start does not, even for an admin');
SELECT throws_ok(format('SELECT reschedule(%s, from_now(2, 3))', :first + 1), '22023', NULL, 'nor can it be moved by itself');
SELECT throws_ok(format('SELECT reschedule(%s, from_now(2, 3))', :first), '22023', NULL, 'nor can one that is over');

CREATE ROLE running_portal;
SELECT grant_access('running_portal', 'book');
SET ROLE running_portal;
SELECT lives_ok(format('SELECT reschedule(%s, from_now(28, 29), whole_group => true)', :first + 2), 'a portal can shift the series too');
SELECT throws_ok(format('SELECT reschedule(%s, from_now(2, 3))', :first + 1), '42501', NULL, 'but not its running member');
SELECT cancel(:first + 2, whole_group => true);
RESET ROLE;
SELECT is((windows())[1:2], ARRAY[from_now(-24.5, -23.5), from_now(-0.5, 0)], 'cancelling the series keeps what has elapsed');

SELECT * FROM finish();
ROLLBACK;
