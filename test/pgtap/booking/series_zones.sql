-- A series keeps its local time, across clock changes and when it is moved.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('room', 'seats=2');

-- Books a series in the empty room.
CREATE FUNCTION only_series(first tstzrange, rule text, zone text) RETURNS TABLE (id bigint, during tstzrange) BEGIN ATOMIC
    DELETE FROM bookings;
    SELECT id, during FROM book_series(first, rule, zone, 'seats=2');
END;

-- Of hour-long occurrences, in UTC.
CREATE FUNCTION starts(start timestamp, rule text, zone text) RETURNS timestamp[]
RETURN ARRAY(SELECT lower(during) AT TIME ZONE 'UTC'
             FROM only_series(tstzrange(start AT TIME ZONE 'UTC', (start + '1 hour') AT TIME ZONE 'UTC'), rule, zone));

CREATE FUNCTION mondays_seen_from(own_zone text) RETURNS timestamp[] BEGIN ATOMIC
    SELECT set_config('timezone', own_zone, true);
    SELECT starts('2027-03-22 08:00', 'FREQ=WEEKLY;BYDAY=MO;COUNT=3', 'Europe/Berlin');
END;

SELECT is(mondays_seen_from(own_zone), '{2027-03-22 08:00, 2027-03-29 07:00, 2027-04-05 07:00}',
          'local time is kept for a connection in ' || own_zone)
FROM unnest('{UTC, America/Los_Angeles, Pacific/Kiritimati}'::text[]) own_zone;
SET LOCAL timezone = 'UTC';

SELECT is(starts(expected[1], 'FREQ=DAILY;COUNT=3', zone), expected, description || ' in ' || zone)
FROM (VALUES
    ('Europe/Berlin', '{2027-03-27 01:30, 2027-03-28 01:30, 2027-03-29 00:30}'::timestamp[], 'a time in a gap moves forward'),
    ('europe/berlin', '{2027-10-30 00:30, 2027-10-31 00:30, 2027-11-01 01:30}', 'a time that comes twice is the first'),
    ('Europe/Berlin', '{2027-10-31 01:30, 2027-11-01 01:30, 2027-11-02 01:30}', 'but the first window may be the second'),
    ('America/New_York', '{2027-03-13 07:30, 2027-03-14 07:30, 2027-03-15 06:30}', 'a time in a gap moves forward'),
    ('America/New_York', '{2027-11-06 05:30, 2027-11-07 05:30, 2027-11-08 06:30}', 'a time that comes twice is the first'),
    ('Pacific/Apia', '{2011-12-29 19:00, 2011-12-30 19:00, 2011-12-31 19:00}', 'a day that was skipped doubles no occurrence')
) cases (zone, expected, description);

SELECT is(cardinality(starts('2029-12-31 23:00', 'FREQ=DAILY;UNTIL=' || until, 'Asia/Tokyo')), count,
          format('UNTIL=%s is inclusive, and gives %s', until, count))
FROM (VALUES
    ('20300103', 3),
    ('20300102', 2),
    ('20300103T080000', 3),
    ('20300103T075959', 2),
    ('20300102T230000Z', 3),
    ('20300102T225959Z', 2),
    ('20300101', 1)) cases (until, count);

-- In 2130 Berlin's clocks change on 26 March and 29 October.
SELECT min(id) AS first FROM only_series('[2130-03-13 09:00+01, 2130-03-13 10:00+01)', 'FREQ=WEEKLY;COUNT=3', 'Europe/Berlin') \gset
SELECT is(ARRAY(SELECT to_char(lower(during) AT TIME ZONE 'Europe/Berlin', 'MM-DD HH24:MI')
                FROM reschedule(:first, '[2130-03-20 09:00+01, 2130-03-20 10:00+01)', whole_group => true)),
          '{03-20 09:00, 03-27 09:00, 04-03 09:00}', 'a series that is moved across a clock change keeps its local hour');

CREATE FUNCTION booked_at(first tstzrange) RETURNS tstzrange[]
RETURN ARRAY(SELECT during FROM only_series(first, 'FREQ=DAILY;COUNT=3', 'Europe/Berlin'));

CREATE FUNCTION moved_to(wanted tstzrange, first tstzrange) RETURNS tstzrange[] LANGUAGE plpgsql AS $$
DECLARE
    named bigint := (SELECT min(id) FROM only_series(first, 'FREQ=DAILY;COUNT=3', 'Europe/Berlin'));
BEGIN
    RETURN (SELECT array_agg(during ORDER BY id) FROM reschedule(named, wanted, whole_group => true));
END
$$;

SET LOCAL timezone = 'Europe/Berlin';
SELECT is(moved_to(wanted::tstzrange, first::tstzrange), booked_at(wanted::tstzrange),
          format('a series moved from %s to %s is as if booked there', first, wanted))
FROM (VALUES
    ('[2130-10-28 02:30, 2130-10-28 04:00)', '[2130-10-28 02:30, 2130-10-28 04:00)'),
    ('[2130-10-28 02:30, 2130-10-28 03:15)', '[2130-10-28 02:30, 2130-10-28 03:20)'),
    ('[2130-10-28 01:00, 2130-10-28 01:30)', '[2130-10-28 02:30, 2130-10-28 03:00)'),
    ('[2130-03-25 01:00, 2130-03-25 01:45)', '[2130-03-25 02:30, 2130-03-25 03:15)'),
    ('[2130-03-25 01:00, 2130-03-25 01:45)', '[2130-03-25 02:00, 2130-03-25 03:00)'),
    ('[2130-03-25 01:00, 2130-03-25 05:00)', '[2130-04-01 01:00, 2130-04-01 05:00)')) cases (first, wanted);

SELECT * FROM finish();
ROLLBACK;
