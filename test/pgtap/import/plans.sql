-- An import changes what its file changed, and it and set_capacity() leave an admin's plans.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION load(settings text) RETURNS text RETURN (SELECT action FROM import_slurm('NodeName=a ' || settings));

-- Now, in the first three hours of hours(), and long after.
CREATE FUNCTION figures(dimension text) RETURNS numeric[]
RETURN ARRAY(SELECT amount(available('a', during), dimension) FROM unnest(ARRAY[from_now(0, 1), hours(0, 1), hours(1, 2), hours(2, 3), hours(999, 1000)]) during);

SELECT load('CPUs=64 Gres=gpu:a100:4 Features=ib');
SELECT set_capacity('a', '0', hours(0, 1)), set_capacity('a', 'cpu=48, gpu=0', hours(1, 2)), set_capacity('a', 'cpu=96', hours(2, 3)),
       set_capacity('a', '0', hours(100, NULL));
SELECT is(load('CPUs=64 Gres=gpu:a100:4'), 'unchanged', 'the same file changes nothing');
SELECT load('CPUs=80');
SELECT is(figures('cpu'), '{80, 0, 48, 96, 0}', 'growth leaves a closure, a reserve, an upgrade and a retirement');
SELECT load('CPUs=32');
SELECT is(figures('cpu'), '{32, 0, 32, 96, 0}', 'a reserve cannot leave more than there is');
SELECT load('CPUs=64');
SELECT is(figures('cpu'), '{64, 0, 48, 96, 0}', 'but comes back');
SELECT load('Gres=""'), load('Gres=gpu:a100:4');
SELECT is(figures('gpu'), '{4, 0, 0, 4, 0}', 'so does a closure of the cards, when they go and return');
SELECT load('Gres=gpu:a100:4,scratch:9');
SELECT is(figures('scratch'), '{9, 0, 9, 9, 0}', 'a new dimension opens nothing');

SELECT set_capacity('a', 'gpu=3');
SELECT is(figures('gpu'), '{3, 0, 0, 3, 0}', 'set_capacity with no window leaves the plans too');
SELECT load('CPUs=64 Gres=gpu:a100:4');
SELECT is(figures('gpu'), '{3, 0, 0, 3, 0}', 'and the same file leaves its figure');
SELECT set_capacity('a', '0', from_now(-1, 8));
SELECT load('CPUs=64'), load('CPUs=60'), set_capacity('a', 'gpu=2');
SELECT is(available('a', from_now(0, 1)), 'cpu=0, gpu=0, scratch=0', 'a closure that has begun stays');
SELECT is(available('a', from_now(9, 10)), 'cpu=60, gpu=2, scratch=9', 'and the changes apply after it');
SELECT set_capacity('a', 'cpu=8', from_now(0, NULL));
SELECT is(figures('cpu'), '{8, 8, 8, 8, 8}', 'a window replaces all that is planned in it');
SELECT set_capacity('a', '0');
SELECT load('CPUs=64');
SELECT is(figures('cpu'), '{0, 0, 0, 0, 0}', 'a retired instance stays retired');
SELECT set_capacity('a', 'cpu=4');
SELECT is(figures('cpu'), '{4, 4, 4, 4, 4}', 'until its admin says otherwise');

UPDATE instances SET labels = labels || '{"slurm/features": ["eth"]}';
UPDATE devices SET model = 'A100';
SELECT load('Gres=gpu:a100:5 Features=ib');
SELECT is(labels -> 'slurm/features', '["eth"]', 'an admin''s label stays') FROM instances;
SELECT is(array_agg(model ORDER BY ordinal), '{A100, A100, A100, A100, a100}', 'and an admin''s name for a model') FROM devices;
SELECT load('Features=ib,nvme');
SELECT is(labels -> 'slurm/features', '["ib", "nvme"]', 'until the file changes it') FROM instances;

-- An instance that no import remembers
DELETE FROM instances;
SELECT add_instance('a', 'cpu=64, gpu=4');
SELECT set_capacity('a', 'cpu=8', from_now(-1, 8)), set_capacity('a', '0', hours(100, NULL));
SELECT is(load('CPUs=64 Gres=gpu:4'), 'unchanged', 'a reserve that gives way to the listed figure is a plan');
SELECT load('CPUs=128');
SELECT is(figures('cpu'), '{8, 128, 128, 128, 0}', 'and stays one');

DELETE FROM instances;
SELECT load('CPUs=2'), import_lscpu('a', E'CPU,Core\n0,0\n1,1');
SELECT import_lscpu('a', E'CPU,Core\n0,0');
SELECT load('CPUs=1');
SELECT load('CPUs=2');
SELECT is(figures('cpu'), '{2, 2, 2, 2, 2}', 'what another import has changed first is no plan');

SELECT book(hours(n, n + 1), 'cpu=2') FROM generate_series(0, 1) n;
SELECT matches(note, 'room for bookings [0-9]+, [0-9]+', 'a node that is kept names every booking in the way') FROM import_slurm('NodeName=a CPUs=1');

SELECT is(action || schedulable, 'kepttrue', 'it stays open') FROM import_slurm('NodeName=a CPUs=1'), instances;
SELECT load('CPUs=1 State=DOWN');
SELECT is(schedulable, false, 'unless the file closes it') FROM instances;

DELETE FROM bookings;
DELETE FROM instances;
SELECT add_instance('a', 'cpu=64');
SELECT set_capacity('a', 'cpu=16', from_now(0, 8)), set_capacity('a', 'cpu=32', hours(0, 1));
SELECT set_capacity('a', 'cpu=32');
SELECT is(figures('cpu'), '{16, 32, 32, 32, 32}', 'a reserve that has begun is not the standing figure');
SELECT set_capacity('a', 'cpu=64');
SELECT is(figures('cpu'), '{16, 32, 64, 64, 64}', 'a reserve that set_capacity has cut short comes back');
SELECT set_capacity('a', 'cpu=8'), set_capacity('a', 'cpu=8', from_now(0, NULL)), set_capacity('a', 'cpu=64');
SELECT is(figures('cpu'), '{64, 64, 64, 64, 64}', 'but not one that a window has replaced');
SELECT load('CPUs=64'), set_capacity('a', 'cpu=80'), load('CPUs=64');
SELECT is(figures('cpu'), '{80, 80, 80, 80, 80}', 'a raised figure stays');
SELECT load('CPUs=16');
SELECT is(figures('cpu'), '{16, 16, 16, 16, 16}', 'until the node shrinks');

SELECT * FROM finish();
ROLLBACK;
