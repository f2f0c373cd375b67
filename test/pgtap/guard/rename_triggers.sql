-- A user's trigger on a renamed instance neither hides load nor holds the rename up.
\ir ../bookings.psql
\ir writes.psql
\ir follow.psql
SELECT no_plan();
\set days '[2130-01-01,2130-01-05)'

SELECT add_instance('kestrel', 'cpu=100'), add_instance('wren', 'cpu=4');
SELECT put('kestrel', :'days', 'cpu=1');
INSERT INTO bookings (instance, during, exclusive) VALUES ('wren', :'days', true);
SELECT throws_saying($$WITH gone AS (DELETE FROM instances WHERE name = 'wren' RETURNING name)
                       UPDATE instances SET name = gone.name FROM gone WHERE instances.name = 'kestrel'$$, '23P01', '',
                     'an instance cannot take over the bookings of one that is deleted' || touched, given => after_rename('instances', touch))
FROM (VALUES ('NULL', ''), ($$UPDATE bookings SET meta = '{}'$$, ', though a trigger touches them')) AS cases (touch, touched);

CALL empty_fleet();
SELECT add_instance('kestrel', 'cpu=8'), put('kestrel', '[2020-01-01,2020-01-05)', 'cpu=8'), put('kestrel', :'days', 'cpu=1');
UPDATE capacities SET amount = 'cpu=4';
SELECT is(answer_after(after_rename('instances', format($$UPDATE bookings SET meta = '{}' WHERE during = %L$$, :'days'))
                       || $$UPDATE instances SET name = 'wren'$$, 'SELECT array_agg(instance) FROM bookings'),
          '{wren,wren}', 'an old excess does not block a rename whose trigger touches some bookings');

SELECT * FROM finish();
ROLLBACK;
