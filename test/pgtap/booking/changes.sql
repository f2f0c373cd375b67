-- Confirming and rescheduling, by a role that is held to its own bookings.
\ir ../bookings.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'cpu=8, gpu=4', numa_nodes => 1);
CREATE ROLE changes_booker;
SELECT grant_access('changes_booker', 'book', own_only => true);

CREATE PROCEDURE start_over_as_booker() LANGUAGE sql AS $$
    RESET SESSION AUTHORIZATION;
    TRUNCATE bookings;
    SET SESSION AUTHORIZATION changes_booker;
$$;

-- Books a pair in "named", moves the second to "other", and then moves the group so that the first has "wanted".
CREATE FUNCTION pair_after_move(named tstzrange, other tstzrange, wanted tstzrange) RETURNS tstzrange[] LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[];
BEGIN
    CALL start_over_as_booker();
    ids := ARRAY(SELECT id FROM book(named, 'cpu=1', replicas => 2));
    PERFORM reschedule(ids[2], other);
    RETURN ARRAY(SELECT during FROM reschedule(ids[1], wanted, whole_group => true) ORDER BY id);
END
$$;

CREATE FUNCTION ending(during tstzrange, open_end timestamptz) RETURNS tstzrange
RETURN tstzrange(lower(during), coalesce(upper(during), open_end));

SELECT id AS hidden FROM book(hours(1, 2), 'cpu=1') \gset
SET SESSION AUTHORIZATION changes_booker;
SELECT throws_ok(format('SELECT %s(%s)', function, :hidden), 'P0002', NULL, function || ' does not find a hidden booking')
FROM unnest('{confirm, cancel, release, reschedule}'::text[]) function;
SELECT throws_ok(format('SELECT %s(NULL)', function), '22004', NULL, function || ' needs an id')
FROM unnest('{confirm, cancel, release, reschedule}'::text[]) function;

CALL start_over_as_booker();
SELECT id AS lapsed FROM book(hours(1, 2), 'gpu=2', hold => '1 microsecond') \gset
SELECT book(hours(1, 2), 'gpu=2');
SELECT id AS last FROM book(hours(1, 2), 'gpu=1') \gset
SELECT throws_ok(format('SELECT confirm(%s)', :lapsed), '23P01', NULL, 'a lapsed hold needs its room again');
SELECT cancel(:last);
SELECT is((SELECT gpus FROM confirm(:lapsed)), '2,3', 'and gets the cards that are free by then');
SELECT throws_saying(format('SELECT confirm(%s)', :last), '22023', 'cancelled', 'a cancelled booking cannot be confirmed');

CALL start_over_as_booker();
SELECT min(id) AS first FROM book(hours(1, 2), 'gpu=1', replicas => 2) \gset
CREATE TEMP TABLE before AS TABLE bookings;
SELECT throws_ok(format($$SELECT reschedule(%s, hours(5, 6), 'gpu=3', whole_group => true)$$, :first), '23P01', NULL,
                 'a group cannot grow where only one member could');
SELECT throws_ok(format($$SELECT reschedule(%s, 'empty')$$, :first), '22023', NULL, 'a window cannot become empty');
SELECT results_eq('SELECT * FROM bookings ORDER BY id', 'SELECT * FROM before ORDER BY id', 'a failed change changes nothing');
SELECT is(ARRAY(SELECT during FROM reschedule(:first, hours(5, 6), 'gpu=2', whole_group => true)), ARRAY[hours(5, 6), hours(5, 6)],
          'one that fits moves every member');

SELECT is(pair_after_move(ending(named, open_end), ending(other, open_end), ending(wanted, open_end)),
          ARRAY[ending(wanted, open_end), ending(moved, open_end)],
          format('%s, with no end written as %L', description, open_end))
FROM (VALUES
    (hours(1, 2), hours(5, 6), hours(2, 4), hours(6, 8), 'a group moves by as much as the named booking'),
    (hours(1, 2), hours(5, 6), hours(2, NULL), hours(6, NULL), 'it loses its ends with that booking'),
    (hours(1, 2), hours(5, NULL), hours(2, 4), hours(6, NULL), 'an endless member stays endless'),
    (hours(1, NULL), hours(5, NULL), hours(2, 9), hours(6, 9), 'an endless group gets the same end'),
    (hours(1, NULL), hours(5, 8), hours(2, 9), hours(6, 8), 'but a member that has an end keeps it')) cases (named, other, wanted, moved, description),
    unnest('{NULL, infinity}'::timestamptz[]) open_end;

CALL start_over_as_booker();
SELECT id FROM book(hours(1, 2), 'gpu=1.5', cards => 3) \gset
SELECT book(hours(5, 6), 'gpu=1');
SELECT is((SELECT pins::text FROM reschedule(:id, hours(5, 6))), 'gpu/1=0.5, gpu/2=0.5, gpu/3=0.5', 'a booking that is spread over cards can be moved');

SELECT * FROM finish();
ROLLBACK;
