-- Draws the README's picture, from an invented week.  See questions.md for the command.
\set ON_ERROR_STOP on
SET client_min_messages = warning;
CREATE EXTENSION resched CASCADE;

DO $$
DECLARE
    monday CONSTANT timestamptz := '2130-03-06 00:00Z';
    starts timestamptz;
    dice bytea;
BEGIN
    PERFORM resched.setup();
    PERFORM resched.add_instance('kestrel', 'gpu=8');
    PERFORM resched.add_instance('merlin', 'gpu=8');
    PERFORM resched.add_instance('osprey', 'gpu=4');
    PERFORM resched.block('merlin', tstzrange(monday + '78 hours', monday + '90 hours'));

    -- The bytes of a hash stand in for random(), whose sequence differs between versions of PostgreSQL.
    FOR job IN 1..110 LOOP
        dice := sha256(int4send(job));
        starts := monday + make_interval(days => get_byte(dice, 0) % 7, hours => 7 + get_byte(dice, 1) % 11);
        PERFORM resched.try_book(tstzrange(starts, starts + make_interval(hours => 1 + get_byte(dice, 2) % 16)),
                                 format('gpu=%s', 1 + get_byte(dice, 3) % 3)::resched.resources,
                                 instance => (ARRAY['kestrel', 'merlin', 'osprey'])[1 + job % 3]);
    END LOOP;
END
$$;

SELECT resched.chart_svg('[2130-03-06 00:00Z, 2130-03-13 00:00Z)');
