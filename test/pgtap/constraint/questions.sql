-- Asking what is left under a constraint on a table of one's own.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();
CALL fresh_hotel();
SELECT guard_stays(), stay(1, 4, 3) AS first, stay(5, 6, 4) \gset

SELECT is(resched.remaining('stays', 7, nights(2, 5)), 1.0, 'remaining is the least that is free in the window');
SELECT is(resched.remaining('stays', '7', '[2130-03-04,2130-03-05)'), 4.0, 'the key and the window can be untyped');
SELECT is(resched.remaining('stays', 7, nights(2, 5), ignore => :first), 4.0, 'a row can be ignored');
SELECT is(resched.remaining('stays', 7, nights(2, 5), ignore => ARRAY[:first]), 4.0, 'or an array of them');
SELECT is(answer_after('', format($$SELECT resched.remaining('stays', 7, nights(2, 5), ignore => %L)$$, ARRAY[:first]))::numeric, 4.0,
          'also an untyped one');
SELECT is(resched.remaining('stays', 8, nights(2, 5)), NULL, 'it is null without a limit');
SELECT throws_ok($$SELECT resched.remaining('stays', 99, '(,)')$$, 'P0002', NULL, 'an unknown key is not found');
SELECT throws_saying($$SELECT resched.remaining('stays', 7, tstzrange(now(), NULL))$$, '42804', 'daterange', 'the window must be of the table''s type');

SELECT results_eq($$SELECT * FROM resched.remaining_timeline('stays', 7, nights(3, 6))$$,
                  'VALUES (nights(3, 4), 4.0, 3.0, 1.0), (nights(4, 5), 4, 0, 4), (nights(5, 6), 4, 4, 0)', 'a timeline has a row for each change');
SELECT results_eq($$SELECT free FROM resched.remaining_timeline('stays', 7, nights(3, 9), '2 days')$$, ARRAY[1.0, 0, 4], 'or the worst of each step');

SELECT is(resched.first_opening('stays', 7, 2, '2 days', nights(1, NULL)), nights(6, 8), 'first_opening passes over a gap that is too short');
SELECT is(resched.first_opening('stays', 7, 5, '1 day', nights(1, NULL)), NULL, 'and finds none for more than the limit');
SELECT throws_saying($$SELECT resched.first_opening('stays', 7, 1, '3 hours', nights(1, 9))$$, '22023', 'whole number of days',
                     'dates are booked by the day');

SELECT * FROM finish();
ROLLBACK;
