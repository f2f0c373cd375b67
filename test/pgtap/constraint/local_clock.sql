-- Series and durations follow the local clock.  In 2041 Paris skips an hour on 31 March and repeats one on 27 October.
\ir ../bookings.psql
SELECT no_plan();
SET LOCAL timezone = 'Europe/Paris';
SELECT add_instance('barge', 'berths=1');

CREATE FUNCTION local(during tstzrange) RETURNS text RETURN to_char(lower(during), 'MM-DD HH24:MI') || to_char(upper(during), '/MM-DD HH24:MI');
CREATE FUNCTION series(first tstzrange, rule text) RETURNS text[] BEGIN ATOMIC
    DELETE FROM bookings;
    SELECT array_agg(local(during)) FROM book_series(first, rule, 'Europe/Paris', 'berths=1');
END;
CREATE FUNCTION shift(wanted tstzrange) RETURNS text[]
RETURN ARRAY(SELECT local(during) FROM reschedule((SELECT min(id) FROM bookings), wanted, whole_group => true));
CREATE FUNCTION days(first date, rule text) RETURNS date[] BEGIN ATOMIC
    SELECT series(tstzrange(first, first + 1), rule);
    SELECT array_agg(lower(during)::date ORDER BY id) FROM bookings;
END;

SELECT is(series('[2041-03-30,2041-03-31)', 'FREQ=DAILY;COUNT=3'), '{03-30 00:00/03-31 00:00, 03-31 00:00/04-01 00:00, 04-01 00:00/04-02 00:00}',
          'midnight to midnight is one day');
SELECT is(series('[2041-10-27,2041-10-28)', 'FREQ=WEEKLY;COUNT=2'), '{10-27 00:00/10-28 00:00, 11-03 00:00/11-04 00:00}',
          'also if the first has 25 hours');
SELECT is(series('[2041-03-29 22:00,2041-03-30 06:00)', 'FREQ=DAILY;COUNT=3'),
          '{03-29 22:00/03-30 06:00, 03-30 22:00/03-31 06:00, 03-31 22:00/04-01 06:00}', 'a night shift ends at six');
SELECT is(shift('[2041-03-29 21:00,2041-03-30 07:00)'), '{03-29 21:00/03-30 07:00, 03-30 21:00/03-31 07:00, 03-31 21:00/04-01 07:00}',
          'and both ends move by the clock');
SELECT is(series('[2041-01-01,2041-02-01)', 'FREQ=MONTHLY;COUNT=3'), '{01-01 00:00/02-01 00:00, 02-01 00:00/03-01 00:00, 03-01 00:00/04-01 00:00}',
          'a whole month ends on the first');

SELECT is(series('[2041-03-30 02:15,2041-03-30 02:45)', 'FREQ=DAILY;COUNT=3'),
          '{03-30 02:15/03-30 02:45, 03-31 03:15/03-31 03:45, 04-01 02:15/04-01 02:45}', 'a skipped time is read with the earlier offset');
SELECT is(shift('[2041-03-30 08:00,2041-03-30 08:30)'), '{03-30 08:00/03-30 08:30, 03-31 08:00/03-31 08:30, 04-01 08:00/04-01 08:30}',
          'and a move does not inherit that');
SELECT shift('[2041-03-30 02:15,2041-03-30 02:45)');
SELECT is(shift('[2041-03-30 08:00,2041-03-30 08:30)'), '{03-30 08:00/03-30 08:30, 03-31 08:00/03-31 08:30, 04-01 08:00/04-01 08:30}',
          'nor does a move there and back');

SELECT is(days('2040-02-29', 'FREQ=YEARLY;COUNT=2'), '{2040-02-29, 2044-02-29}', 'a year that lacks the day is passed over');
SELECT is(days('2041-11-28', 'FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;COUNT=3'), '{2041-11-28, 2042-11-27, 2043-11-26}', 'a weekday is numbered in its month');
SELECT is(days('2041-01-07', 'FREQ=YEARLY;BYDAY=1MO,-1FR;COUNT=3'), '{2041-01-07, 2041-12-27, 2042-01-06}', 'or else in its year');
SELECT is(days('2041-06-24', 'FREQ=WEEKLY;BYMONTH=6,9;COUNT=3'), '{2041-06-24, 2041-09-02, 2041-09-09}', 'BYMONTH narrows a shorter period');
SELECT is(days('2041-06-24', 'FREQ=WEEKLY; BYDAY=MO, WE; COUNT=3'), '{2041-06-24, 2041-06-26, 2041-07-01}', 'spaces may follow separators');

-- A later start can end sooner.
DELETE FROM bookings;
SELECT book('[2041-02-28 06:00,)', 'berths=1');
\set month '''[2041-01-31,2041-02-28)''::tstzrange'
SELECT is(earliest('barge', 'berths=1', '1 month', '[2041-01-30 12:00,)'), :month, 'earliest finds such a month');
SELECT is((SELECT during FROM openings('berths=1', '1 month', '[2041-01-30 12:00,)')), :month, 'so does openings');
SELECT is((SELECT during FROM book('[2041-01-30 12:00,)', 'berths=1', duration => '1 month')), :month, 'and book');
DELETE FROM bookings;
SELECT book('[2041-03-31 03:10,)', 'berths=1');
SELECT is(local(earliest('barge', 'berths=1', '1 day', '[2041-03-30 02:30,)')), '03-30 03:00/03-31 03:00', 'and a day that would end in the skipped hour');

SELECT * FROM finish();
ROLLBACK;
