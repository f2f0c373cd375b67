-- Adding and dropping a constraint on a table of one's own.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();
CALL fresh_hotel();

-- Mistakes
SELECT throws_ok(format($$SELECT resched.add_constraint('stays', %s)$$, arguments), state, NULL, arguments || ' is refused') FROM (VALUES
    ($$'room', 'check_in, check_out', capacity => 1$$, '42703'),
    ($$'room_id', 'room_id', capacity => 1$$, '42804'),
    ($$'room_id', 'check_in, lapses', capacity => 1$$, '42804'),
    ($$'room_id', 'check_in, check_out', 'status', capacity => 1$$, '42804'),
    ($$'room_id', 'check_in, check_out', capacity => 1, expires => 'check_in'$$, '42804'),
    ($$'room_id', 'check_in, check_out'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, capacity_column => 'rooms.beds'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => -1$$, '22003'),
    ($$'room_id', 'check_in, check_out', capacity => 'cpu=1'$$, '22023'),
    ($$'guests', 'check_in, check_out', capacity_column => 'rooms.beds'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity_column => 'rooms.cots'$$, '42703'),
    ($$'room_id', 'check_in, check_out', capacity => 1, bounds => '[['$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, timing => 'later'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'lapses > now()'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'stays IS NOT NULL'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'true FROM rooms'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'guests'$$, '42804'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => '*'$$, '22023'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'EXISTS (SELECT)'$$, '0A000'),
    ($$'room_id', 'check_in, check_out', capacity => 1, predicate => 'true)); DROP TABLE rooms; --'$$, '42601'),
    ($$'room_id', capacity => 1, supply => 'stays'$$, '22023')
) AS cases (arguments, state);
SELECT is_empty('SELECT * FROM resched.constraints', 'none of them leaves a constraint');

SELECT throws_saying($$SELECT resched.add_constraint('t', 'room_id', 'check_in, check_out', capacity => 1)$$, state, '',
                     description || ' cannot be guarded', given => shape)
FROM (VALUES ('a materialized view', 'CREATE MATERIALIZED VIEW t AS SELECT * FROM stays', '42809'),
             ('a table with children', 'CREATE TABLE t (LIKE stays); CREATE TABLE child () INHERITS (t)', '0A000'),
             ('a key without equality', 'CREATE TABLE t (room_id json, check_in date, check_out date)', '42804')) AS cases (description, shape, state);

SELECT current_setting('server_version_num')::integer >= 180000 AS has_virtual_columns \gset
\if :has_virtual_columns
SELECT throws_saying(format($$SELECT resched.add_constraint('seats', 'n', 'during', capacity => 1, %s)$$, argument), '0A000',
                     'virtual generated column', 'a virtual column is refused in ' || argument,
                     given => 'CREATE TABLE seats (n integer, during daterange, doubled integer GENERATED ALWAYS AS (n * 2) VIRTUAL)')
FROM (VALUES ($$amount => 'doubled'$$), ($$predicate => 'doubled > 0'$$)) AS cases (argument);
\else
SELECT skip('virtual generated columns came with PostgreSQL 18', 2);
\endif

SELECT throws_saying('SELECT guard_stays()', '23P01', 'For (room_id)=(7), from 2130-03-02 to 2130-03-03, beds has 4, with 7 booked.',
                     'rows that already break it are named', given => 'SELECT stay(1, 3, 4), stay(2, 4, 3)');

-- Adding twice, and dropping
CREATE FUNCTION objects() RETURNS name[]
RETURN ARRAY(SELECT tgname FROM pg_trigger WHERE NOT tgisinternal
             UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1);

CALL fresh_hotel();
SELECT objects() AS before \gset
SELECT guard_stays();
SELECT objects() AS added \gset
SELECT is(guard_stays(), 'stays_room_id_capacity', 'adding it again returns its name');
SELECT is(objects(), :'added', 'and makes nothing new');
SELECT results_eq('SELECT key, during, capacity_column, predicate, timing FROM resched.constraints',
                  $$VALUES ('room_id', 'check_in, check_out', 'rooms.beds', '(status <> ''cancelled''::text)', 'immediate')$$, 'it is listed once');
SELECT resched.add_constraint('stays', 'room_id', 'check_in, check_out', capacity => 2, name => 'two');
SELECT throws_ok($$SELECT resched.add_constraint('stays', 'room_id', 'check_in, check_out', capacity => 3, name => 'two')$$, '42710', NULL,
                 'a name cannot be given another definition');
SELECT stay(1, 2, 1), stay(1, 2, 1);
SELECT throws_saying('SELECT stay(1, 2, 1)', '23P01', '"two"', 'a second constraint holds beside the first');
SELECT throws_saying($$SELECT resched.drop_constraint('stays')$$, '22023', 'several', 'dropping one of two needs its name');
SELECT resched.drop_constraint('stays', 'stays_room_id_capacity');
SELECT isnt((SELECT index::text FROM resched.constraints), NULL, 'the other still has an index');
SELECT resched.drop_constraint('stays');
SELECT is(objects(), :'before', 'dropping both leaves nothing behind');

CALL fresh_hotel();
CREATE INDEX mine ON stays USING gist (daterange(check_in, check_out) resched.window_ops, room_id);
SELECT objects() AS before \gset
SELECT guard_stays();
SELECT is((SELECT index::text FROM resched.constraints), 'mine', 'an index that serves is used');
SELECT resched.drop_constraint('stays');
SELECT is(objects(), :'before', 'and kept');

CALL fresh_hotel();
CREATE INDEX plain ON stays USING gist (room_id, daterange(check_in, check_out));
SELECT guard_stays();
SELECT is((SELECT index::text = 'plain' FROM resched.constraints), current_setting('server_version_num')::int BETWEEN 150020 AND 159999,
          'one without window_ops serves only where its scans are known to lose no rows');
SELECT resched.drop_constraint('stays');

SELECT is(answer_after('CREATE TABLE seats (n integer, during daterange, state varchar(10));'
                       || repeat(format($$SELECT resched.add_constraint('seats', 'n', 'during', capacity => 1, predicate => %L);$$, predicate), 2),
                       'SELECT count(*) FROM resched.constraints'),
          '1', predicate || ' prints in another shape, and can be repeated')
FROM (VALUES ($$state IN ('a', 'b')$$), ($$state NOT IN ('a', 'b')$$), ('n BETWEEN 1 AND 2 AND n > 0')) AS cases (predicate);

SELECT * FROM finish();
ROLLBACK;
