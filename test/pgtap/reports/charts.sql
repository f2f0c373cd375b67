-- chart and chart_svg draw load to scale, over any window that ends.
\ir ../bookings.psql
SELECT no_plan();

SET LOCAL client_encoding = 'UTF8';

CREATE FUNCTION line(number integer, during tstzrange, dimension text DEFAULT NULL, width integer DEFAULT NULL) RETURNS text
RETURN (ARRAY(SELECT chart(during, dimension, width => width)))[number];

SET LOCAL timezone = 'Asia/Kolkata';
SELECT is(ARRAY[btrim(line(2, hours(0, 24))), btrim(line(3, hours(0, 24)))],
          ARRAY['-+-----------+-----------+-----------+----------',
                '06:00       12:00       18:00       00:00'], 'the axis has round times in the session''s zone');
SET LOCAL timezone = 'UTC';

SELECT add_instance('kestrel', 'cpu=1');
SELECT is(line(2, '[2130-03-01 00:00Z, 2130-03-01 00:00Z]'), 'kestrel cpu |.|   0%', 'an instant is one column');
SELECT alike(line(2, '[4713-01-01 BC, 294276-01-01)', width => 1000), '%' || repeat('.', 1000) || '%', 'all of time fits the widest chart');
SELECT throws_ok(format('SELECT * FROM chart(%s)', arguments), state, NULL, description) FROM (VALUES
    ('too many columns', 'hours(0, 1), width => 1001', '54000'),
    ('no columns', 'hours(0, 1), width => 0', '22023'),
    ('an unknown dimension', $$hours(0, 1), 'cpus'$$, '22023'),
    ('an unknown cluster', $$hours(0, 1), cluster => 'absent'$$, 'P0002'),
    ('an endless window', 'hours(0, NULL)', '22023')
) v (description, arguments, state);

-- An hour each: idle, three loads, full, overbooked, blocked, and without capacity.
DELETE FROM instances;
SELECT add_instance('kestrel', 'cpu=80, seats=1');
INSERT INTO bookings (instance, during, demand)
SELECT 'kestrel', hours(hour, hour + 1), 'cpu=' || cpus FROM unnest(ARRAY[1, 40, 79, 80, 80]) WITH ORDINALITY b (cpus, hour);
SELECT set_capacity('kestrel', 'cpu=40', hours(5, 6), force => true);
SELECT block('kestrel', hours(6, 7));
SELECT set_capacity('kestrel', 'cpu=0', hours(7, 8));

SELECT is(line(2, hours(0, 8), width => 8), 'kestrel cpu |.▁▄▇█!x |  54%', 'each kind of column has its glyph');
SELECT is(line(2, hours(0, 8), 'SEATS', 8), 'kestrel seats |......x.|   0%', 'another dimension can be named, in any case');
SET LOCAL client_encoding = 'LATIN1';
SELECT is(line(2, hours(0, 8), width => 8), 'kestrel cpu |.147#!x |  54%', 'a client without block characters gets digits');
SET LOCAL client_encoding = 'UTF8';

-- An hour is 84 pixels from x = 111, and the bar is 35 high from y = 113.
SELECT is(ARRAY(SELECT substring(tag[1] FROM ' d="([^"]*)"') FROM regexp_matches(chart_svg(hours(0, 8)), '<path [^>]*>', 'g') tag WHERE tag[1] ~ ' fill="[^"]'),
          ARRAY['M111 113V78H699V113Z', 'M615 113V78H699V113Z', 'M195 113V112H279V95H363V78H615V113Z', 'M531 113V78H615V113Z'],
          'the SVG draws each layer to scale');

SELECT * FROM finish();
ROLLBACK;
