-- The questions that a booking screen asks: has_room, free_slots, "ignore" and "time_zone".
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();
SET search_path = public, resched;
SET timezone = 'UTC';

CREATE TABLE rooms (id int PRIMARY KEY, seats int);
CREATE TABLE visits (room int REFERENCES rooms, starts timestamptz, ends timestamptz, n int, PRIMARY KEY (starts, room));
SELECT add_constraint('visits', 'room', 'starts, ends', 'n', capacity_column => 'rooms.seats');
INSERT INTO rooms VALUES (1, 4), (2, NULL);
INSERT INTO visits VALUES (1, '2130-03-01 10:00', '2130-03-01 11:00', 4), (1, '2130-03-01 11:30', '2130-03-01 14:30', 1);
\set morning '''[2130-03-01 09:00,2130-03-01 12:00)'''

SELECT results_eq(format($$SELECT id, has_room('visits', id, %L::tstzrange) FROM rooms ORDER BY id$$, :morning),
                  'VALUES (1, false), (2, true)', 'there is room where there is no limit');
SELECT is(ARRAY[has_room('visits', 1, w, 3), has_room('visits', 1, w, '3.5'), has_room('visits', 1, w::text, 'units=3'::resources),
                has_room('visits', 1, w, 'cpu=1'), has_room('visits', 1, :morning, 0)], '{t,f,t,f,t}', 'for an amount in any form')
FROM tstzrange('2130-03-01 11:00', '2130-03-01 12:00') w;
SELECT throws_ok($$SELECT has_room('visits', 1, '(,)', -1)$$, '22003', NULL, 'but not a negative one');

-- A primary key of several columns, in its own order
SELECT is(remaining('visits', 1, :morning, ignore => ROW('2130-03-01 10:00', 1)), 3::numeric, 'a row is ignored');
SELECT is(remaining('visits', 1, :morning, ignore => ARRAY(SELECT (starts, room) FROM visits)), 4::numeric, 'and several');
SELECT throws_saying($$SELECT remaining('visits', 1, '(,)', ignore => 1)$$, '22023', 'has 2 columns', 'one value will not do');
SELECT throws_saying($$SELECT remaining('visits', 1, '(,)', ignore => ROW(1, 2, 3))$$, '22023', '3 were given', 'nor three');
SELECT is(ARRAY[has_room('visits', 1, :morning, 3, ignore => edited)::text,
                lower(first_opening('visits', 1, 3, '2h', :morning::tstzrange, ignore => edited))::time::text,
                (SELECT max(used)::text FROM remaining_timeline('visits', 1, :morning, ignore => edited)),
                (SELECT count(*)::text FROM free_slots('visits', 1, tstzmultirange(:morning::tstzrange), '1h', ignore => edited))],
          '{true,09:00:00,1,3}', 'every question can ignore it')
FROM (SELECT ROW('2130-03-01 10:00'::timestamptz, 1) AS edited) e;

-- Slots
CREATE FUNCTION slots(room int, length interval, amount numeric DEFAULT 1, step interval DEFAULT NULL) RETURNS text RETURN (
    SELECT string_agg(to_char(lower(during), 'HH24:MI') || coalesce('=' || places, ''), ' ')
    FROM free_slots('visits', room, '{[2130-03-01 09:00,2130-03-01 12:15), [2130-03-01 13:45,2130-03-01 16:00)}'::tstzmultirange, length, amount, step));
SELECT is(slots(1, '1h'), '09:00=4 11:00=3 13:45=3 14:45=4', 'slots start with each opening, and end within it');
SELECT is(slots(1, '1h', 4, '15min'), '09:00=1 14:30=1 14:45=1 15:00=1', 'with a step and an amount');
SELECT is(slots(2, '2h'), '09:00 13:45', 'with no limit');
SELECT is(slots(1, '4h'), NULL, 'none is long enough');
SELECT is_empty($$SELECT free_slots('visits', 1, '{}', '1h')$$, 'no hours');
SELECT throws_saying(format('SELECT free_slots(''visits'', 1, %s)', arguments), state, said, arguments)
FROM (VALUES ($$'{[2130-01-01,)}', '1h'$$, '22023', 'no end'), ($$'{}'::datemultirange, '1h'$$, '42804', 'tstzmultirange'),
             ($$'{}', '0'$$, '22023', 'positive'), ($$'{[2130-01-01,2131-01-01)}', '1h', step => '1s'$$, '54000', 'steps'),
             ($$NULL, '1h'$$, '22004', 'hours'), ($$'{}', '1h', time_zone => 'Nowhere'$$, '22023', 'Nowhere')) cases (arguments, state, said);

SELECT setseed(0.17);
CREATE TABLE desks (desk int, starts timestamp, ends timestamp, need resources);
SELECT add_constraint('desks', 'desk', 'starts, ends', 'need', bounds => '[]', capacity => 'cpu=6, seats=3');
DO $$BEGIN
    FOR i IN 1..60 LOOP
        BEGIN
            INSERT INTO desks SELECT 1, at, at + ceil(random() * 6) * interval '30min', format('cpu=%s, seats=1', ceil(random() * 3))::resources
            FROM (SELECT timestamp '2130-03-01' + floor(random() * 96) * interval '30min' AS at) drawn;
        EXCEPTION WHEN exclusion_violation THEN
        END;
    END LOOP;
END$$;
CREATE TABLE accepted AS
SELECT tsrange(at, at + '1h') AS slot FROM generate_series(timestamp '2130-03-01', '2130-03-02 23:00', '30min') at
WHERE (error_of(format($$INSERT INTO desks VALUES (1, %L, %L, 'cpu=2, seats=1')$$, at, at + '1h'))).state IS NULL;
SELECT ok((SELECT count(*) FROM accepted) BETWEEN 10 AND 85, 'some slots are taken and some are not');
SELECT set_eq($$SELECT during FROM free_slots('desks', 1, '{[2130-03-01,2130-03-03)}'::tsmultirange, '1h', 'cpu=2, seats=1', '30min')$$,
              'TABLE accepted', 'the free slots are those that an INSERT gets, with closed ends and several dimensions');

CREATE TABLE shifts (k int, starts timestamp, ends timestamp);
INSERT INTO shifts VALUES (1, '2130-03-01 09:00', '2130-03-01 10:00');
SELECT is(answer_after(format($$SELECT add_constraint('shifts', 'k', 'starts, ends', bounds => %L, capacity => 1)$$, bounds), $$
              SELECT string_agg(lower(during)::time::text, ' ') || ', ' || lower(first_opening('shifts', 1, 1, '1h', '[2130-03-01 08:00,)'::tsrange))::time
              FROM free_slots('shifts', 1, '{[2130-03-01 08:00,2130-03-01 12:00)}'::tsmultirange, '1h')$$), starts, 'slots and openings under ' || bounds)
FROM (VALUES ('[]', '11:00:00, 10:00:00.000001'), ('(]', '08:00:00 10:00:00 11:00:00, 08:00:00'),
             ('()', '08:00:00 10:00:00 11:00:00, 08:00:00')) cases (bounds, starts);

CREATE TABLE seats (departs timestamptz);
SELECT add_constraint('seats', 'departs', capacity => 1);
INSERT INTO seats VALUES ('2130-03-01 08:00');
SELECT ok(NOT has_room('seats', '2130-03-01 09:00', time_zone => 'Europe/Paris'), 'a key is read in the time zone');

-- The clocks go forward in Paris on 26 March 2130.
SELECT is((SELECT array_agg(upper(during) - lower(during))
           FROM remaining_timeline('visits', 1, tstzrange('2130-03-24 23:00', '2130-03-26 22:00'), '1 day', time_zone => 'Europe/Paris')),
          '{1 day,23:00}', 'days are those of the time zone');
SELECT is(first_opening('visits', 1, 1, '1 day', '[2130-03-26,)', time_zone => 'Europe/Paris'),
          '["2130-03-26 00:00:00+01","2130-03-27 00:00:00+02")', 'and text is read and written in it');
SELECT is(ARRAY[remaining('visits', 1, w, time_zone => 'Europe/Paris'), remaining('visits', 1, w)], '{4,0}', 'by remaining')
FROM (VALUES ('[2130-03-01 10:00,2130-03-01 11:00)')) v (w);
SELECT ok(has_room('visits', 1, '[2130-03-01 10:00,2130-03-01 11:00)', time_zone => 'Europe/Paris'), 'and has_room');
SELECT is(current_setting('timezone'), 'UTC', 'the session keeps its own');

-- Views
CREATE TABLE orders (id int PRIMARY KEY, days daterange, spare int DEFAULT 0);
CREATE TABLE lines (order_id int, item text, n int, PRIMARY KEY (order_id, item)) PARTITION BY LIST (item);
CREATE TABLE lines_any PARTITION OF lines DEFAULT;
CREATE VIEW hired AS SELECT days, n FROM lines JOIN orders ON id = order_id;
INSERT INTO orders VALUES (1, '[2130-01-01,2130-01-05)', 6), (2, '[2130-01-05,2130-01-09)', 0);
INSERT INTO lines VALUES (1, 'a', 1), (1, 'b', 2), (2, 'a', 6);
SELECT add_constraint('hired', NULL, 'days', 'n', supply => 'orders', supply_amount => 'spare');
SELECT is(ARRAY[remaining('hired', NULL, w), remaining('hired', NULL, w, ignore => ROW(1, 'b'), ignore_in => 'lines'),
                remaining('hired', NULL, w, ignore => 1, ignore_in => 'orders')], '{3,5,6}', 'a line or a whole order is ignored, but not as a supply')
FROM daterange('2130-01-01', '2130-01-02') w;
SELECT is(first_opening('hired', NULL, 6, '4 days', '[2130-01-04,)', ignore => 2, ignore_in => 'orders'), '[2130-01-05,2130-01-09)', 'to move it');
SELECT results_eq($$SELECT * FROM free_slots('hired', NULL, '{[2130-01-03,2130-01-11)}', '2 days', 3)$$,
                  $$VALUES ('[2130-01-03,2130-01-05)', 1::bigint), ('[2130-01-09,2130-01-11)', 2)$$, 'slots of days');
SELECT throws_saying($$SELECT has_room('hired', NULL, '(,)', ignore => 1)$$, '22023', '"ignore_in"', 'the table must be named');
SELECT throws_saying($$SELECT has_room('hired', NULL, '(,)', ignore => 1, ignore_in => 'rooms')$$, '22023', 'not a table that', 'and be beneath it');
CREATE ROLE browser;
GRANT SELECT ON hired, orders TO browser;
SELECT is((error_of($$SELECT has_room('hired', NULL, '(,)', ignore => ROW(1, 'a'), ignore_in => 'lines')$$, 'SET ROLE browser')).state, '42501',
          'and be readable');

CREATE FUNCTION cost_of(query text, OUT cost numeric) LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    cost := plan -> 0 -> 'Plan' ->> 'Total Cost';
END$$;
SELECT cmp_ok(cost_of(format($$SELECT %s FROM generate_series(now(), now() + '1 month', '1 day') day,
                                              generate_series(day, day + '8h', '30min') at, tstzrange(at, at + '30min') w$$, question)),
              '<', (SELECT boot_val::numeric FROM pg_settings WHERE name = 'jit_above_cost'), 'a month of slots does not set off JIT: ' || question)
FROM unnest(ARRAY[$$remaining('visits', 1, w)$$, $$has_room('visits', 1, w)$$, $$fits('kestrel', w, 'gpu=1')$$]) question;

SELECT * FROM finish();
ROLLBACK;
