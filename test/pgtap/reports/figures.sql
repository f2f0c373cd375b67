-- utilization and usage count exactly, at the edges of windows and amounts.
\ir ../bookings.psql
SELECT no_plan();

CREATE PROCEDURE start_over(name text, capacity resources)
BEGIN ATOMIC
    DELETE FROM bookings;
    DELETE FROM instances;
    SELECT add_instance(name, capacity);
END;

CALL start_over('kestrel', 'cpu=1');
SELECT results_eq($$SELECT during FROM utilization(hours(9, 40), '1 day')$$, ARRAY[hours(9, 33), hours(33, 40)], 'without a zone, steps count from the start');

\set most 999999999999999999999999
CALL start_over('vault', ('storage=' || :most)::resources);
INSERT INTO bookings (instance, during, demand) VALUES ('vault', hours(0, 1e6), 'storage=' || :most);
SELECT results_eq('SELECT capacity_hours, used_hours FROM utilization(hours(0, 2e6))', format('VALUES (%s * 2e6, %1$s * 1e6)', :most),
                  'the largest amounts stay exact in utilization');
SELECT is((SELECT hours FROM usage('(,)')), :most * 1e6, 'and in usage');

-- At 3600000000 CPUs, a microsecond is a CPU-hour.
CALL start_over('kestrel', 'cpu=9000000000');
INSERT INTO bookings (instance, during, demand, owner, state, expires_at) VALUES
    ('kestrel', '[2130-03-01 00:00Z, 2130-03-01 01:00Z]', 'cpu=3600000000', 'closed', 'confirmed', NULL),
    ('kestrel', '(2130-03-01 01:00Z,)', 'cpu=3600000000', 'open', 'confirmed', NULL),
    ('kestrel', hours(0, 2), 'cpu=1', 'lapsed', 'held', '2000-01-01');
SELECT results_eq($$SELECT owner, hours FROM usage(hours(0, 2), step => '1 hour')$$, $$VALUES ('closed', 3600000000.0), ('closed', 1), ('open', 3599999999)$$,
                  'closed ends and open starts count for what they say, and a lapsed hold for nothing');
SELECT is((SELECT used_hours FROM utilization(hours(0, 2))), 7200000000.0, 'utilization agrees');
SELECT results_eq($$SELECT during, hours FROM usage('(,)', 'open')$$, $$VALUES ('(,)'::tstzrange, 'Infinity'::numeric)$$, 'an endless booking has endless hours');

CALL start_over('kestrel', 'cpu=8');
INSERT INTO bookings (instance, during, demand) VALUES ('kestrel', hours(0, 2), 'cpu=3');
SELECT block('kestrel', hours(1, 3), force => true);
SELECT results_eq('SELECT used_hours, blocked_hours, peak FROM utilization(hours(0, 4))', 'VALUES (6.0, 13.0, 3.0)',
                  'maintenance forced over a booking takes only what is left');

CALL start_over('kestrel', 'cpu=8');
INSERT INTO bookings (instance, during, demand) VALUES ('kestrel', hours(0, 3), 'cpu=6');
SELECT set_capacity('kestrel', 'cpu=4', hours(1, 2), force => true), set_capacity('kestrel', 'cpu=0', hours(2, 3), force => true);
SELECT results_eq($$SELECT used_hours, utilization FROM utilization(hours(0, 3), '1 hour')$$, 'VALUES (6.0, 0.75), (6, 1), (6, NULL)',
                  'utilization stays between 0 and 1, and is unknown without capacity');

DELETE FROM bookings;
DELETE FROM instances;
SELECT unnest(ARRAY[throws_ok(command, state, NULL, format('%s refuses %s', report, description)),
                    throws_like(command, '%' || saying || '%', format('%s says why it refuses %s', report, description))])
FROM (VALUES ('utilization'), ('usage')) r (report), (VALUES
    ('no window', 'NULL', '22004', 'null'),
    ('an empty window', $$'empty'$$, '22023', 'empty'),
    ('steps without end', $$'[2130-01-01,)', step => '1 day', time_zone => 'UTC'$$, '22023', 'an end'),
    ('a step of 0', $$'[2130-01-01, 2131-01-01)', step => '0', time_zone => 'UTC'$$, '22023', 'positive'),
    ('a negative step', $$'[2130-01-01, 2131-01-01)', step => '-1 day', time_zone => 'UTC'$$, '22023', 'positive'),
    ('too many steps', $$'[2130-01-01, 2131-01-01)', step => '1 second', time_zone => 'UTC'$$, '54000', 'steps'),
    ('an unknown zone', $$'[2130-01-01, 2131-01-01)', time_zone => 'Europe/Atlantis'$$, '22023', 'Atlantis')
) v (description, arguments, state, saying), format('SELECT * FROM %s(%s)', report, arguments) command;
SELECT throws_ok($$SELECT utilization(hours(0, 1), instance => 'absent')$$, 'P0002', NULL, 'utilization refuses an unknown instance');

SELECT is(format_bytes(bytes), shown, format('%s bytes are exactly %s', bytes, shown))
FROM (VALUES (0, '0'), (1025, '1025'), (68719476736, '64Gi'), (16e9, '16G')) v (bytes, shown);
SELECT is(format_bytes(bytes, 1), shown, format('%s bytes are about %s', bytes, shown))
FROM (VALUES (0, '0'), (1025, '1Ki'), (68719476736, '64Gi'), (17e11, '1.5Ti'), (1048575, '1Mi')) v (bytes, shown);

SELECT * FROM finish();
ROLLBACK;
