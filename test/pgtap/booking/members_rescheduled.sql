-- Members of a group that reschedule() takes to another instance, or would leave no time.
\ir ../bookings.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION places() RETURNS text
RETURN (SELECT string_agg(instance || coalesce(':' || gpus(pins), ''), ' ' ORDER BY id) FROM bookings WHERE state = 'confirmed');

-- A member keeps the model of its GPUs.
SELECT add_instance('kestrel', 'gpu=2', gpu_model => 'H100');
SELECT count(*) FROM book(hours(0, 1), 'gpu=1', replicas => 2);
SELECT add_instance('merlin', 'gpu=3', gpu_model => 'A100'), add_instance('osprey', 'gpu=2', gpu_model => 'A100');
UPDATE devices SET model = 'H100' WHERE instance = 'merlin' AND ordinal = 2;
SELECT block('kestrel', hours(2, 4));

SELECT is(answer_after($$SELECT reschedule(1, hours(2, 3), anywhere => true)$$, 'SELECT places()'), 'merlin:2 kestrel:1',
          'a member gets a GPU of its model on an instance that has others');
SELECT is(answer_after($$SELECT reschedule(1, hours(2, 3), anywhere => true); SELECT reschedule(1, instance => 'osprey')$$,
                       'SELECT places()'), 'osprey:0 kestrel:1', 'but not on one that is named afterwards');

INSERT INTO bookings (instance, during, demand, flexible) VALUES ('osprey', hours(2, 3), 'gpu=2', true);
SELECT is(answer_after($$SELECT reschedule(1, hours(2, 3), instance => 'osprey')$$, 'SELECT places()'), 'osprey:0 kestrel:1 merlin:0,1',
          'room is made for it on a named instance of another model');

-- A group that fits in another set displaces nobody in its own.
TRUNCATE bookings RESTART IDENTITY;
SELECT add_instance('east', 'seats=2', labels => '{"zone": "east"}');
SELECT count(*) FROM book(hours(0, 1), 'seats=1', replicas => 2, same => '{zone}');
SELECT add_instance('west', 'seats=2', labels => '{"zone": "west"}');
INSERT INTO bookings (instance, during, demand, flexible) VALUES ('east', hours(2, 3), 'seats=2', true);

SELECT is(answer_after($$SELECT reschedule(1, hours(2, 3), whole_group => true, anywhere => true)$$, 'SELECT places()'), 'west west east',
          'a group goes to a set that has room before it moves others');
SELECT is(answer_after($$SELECT reschedule(1, hours(2, 3), whole_group => true)$$, 'SELECT places()'), 'east east west',
          'and moves them if it may not leave');

-- A member that was cut is shorter than the others.
TRUNCATE bookings RESTART IDENTITY;
SELECT count(*) FROM book(hours(0, 8), 'seats=2', replicas => 2, preemptible => true);
SELECT count(*) FROM book(hours(2, 8), 'seats=2', instance => 'west');
SELECT throws_saying(format('SELECT reschedule(1, hours(0, %s), whole_group => true)', ends), '22023', 'too short for the change',
                     format('a group cannot be shortened by %s hours if a member has 2', 8 - ends))
FROM unnest('{6,3}'::integer[]) ends;

SELECT * FROM finish();
ROLLBACK;
