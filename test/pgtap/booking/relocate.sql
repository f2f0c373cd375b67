-- Moving bookings off a blocked instance or a failed card.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT add_instance('a', 'gpu=8', 'east'), add_instance('b', 'gpu=1', 'east'), add_instance('c', 'gpu=8', 'west');
SELECT book(hours(1, 2), 'gpu=1', cluster => 'east', strategy => 'first_fit');
SELECT book(hours(1, 2), 'gpu=1', cluster => 'east', strategy => 'first_fit');
SELECT take('a', hours(1, 2), 'gpu=2');
SELECT book(hours(1, 2), 'gpu=1', instance => 'a');
SELECT take('a', '[2020-01-01,)', 'gpu=1');
SELECT take('a', hours(7, 8), 'gpu=1');
SELECT throws_saying($$SELECT block('a', hours(0, 3))$$, '23P01', 'In the way are bookings 1, 2, 3, 4, 5.', 'a block names the bookings in its way');
SELECT block('a', hours(0, 3), force => true);

CREATE FUNCTION places() RETURNS text[] RETURN ARRAY(SELECT instance FROM bookings WHERE state <> 'blocked' ORDER BY id);
PREPARE moves (boolean) AS VALUES
    (1::bigint, 'b', $1, NULL),
    (2, NULL, false, 'no instance that its request allows has room'),
    (3, 'c', $1, NULL),
    (4, NULL, false, 'its request ties it to this instance'),
    (5, NULL, false, 'it has begun');
SELECT is(places(), '{a,a,a,a,a,a}', 'a forced block moves nothing');
SELECT results_eq($$SELECT id, instance, moved, reason FROM relocate('a', apply => false)$$, 'EXECUTE moves(false)',
                  'relocate proposes a move or gives a reason');
SELECT is(places(), '{a,a,a,a,a,a}', 'a proposal moves nothing');
SELECT results_eq($$SELECT id, instance, moved, reason FROM relocate('a', apply => true)$$, 'EXECUTE moves(true)', 'it applies what it proposed');
SELECT is(places(), '{b,a,c,a,a,a}', 'and leaves the booking outside the block alone');

CREATE FUNCTION proposed_after_rename(option text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM add_instance('a', 'cpu=1', 'east'), add_instance('b', 'cpu=1', 'west'), add_instance('c', 'cpu=1', 'east');
    EXECUTE format('SELECT book(hours(1, 2), %L, %s)', 'cpu=1', option);
    UPDATE clusters SET name = 'coast' WHERE name = 'east';
    PERFORM block('a', hours(1, 2), force => true);
    RETURN ARRAY(SELECT instance FROM relocate('a'));
END
$$;
SELECT is(proposed_after_rename(option), '{c}', format('a booking made with %s stays in its cluster under any name', option))
FROM (VALUES ($$cluster => 'east'$$), ($$cluster_strategy => 'aggregated'$$)) cases (option);

CALL start_over();
SELECT add_instance('a', 'gpu=2'), add_instance('b', 'gpu=3');
SELECT take('b', hours(1, 2), 'gpu=0.5');
SELECT take('b', hours(1, 2), 'gpu=1') AS id \gset
UPDATE devices SET healthy = false WHERE instance = 'b' AND ordinal = 1;
SELECT results_eq($$SELECT id, instance, pins::text FROM relocate('b', apply => true)$$, format($$VALUES (%s::bigint, 'b', 'gpu/2=1')$$, :id),
                  'a booking leaves a failed card for another nearby');
SELECT is_empty('SELECT * FROM audit()', 'which empties the audit');

SELECT * FROM finish();
ROLLBACK;
