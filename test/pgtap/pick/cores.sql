-- Planning pinned cores over the tables: policies, memory, kept pins and the shared pool.
\ir ../bookings.psql
\ir machines.psql
SELECT no_plan();

CREATE FUNCTION plans(cpu numeric, ram numeric DEFAULT NULL, keep resources DEFAULT NULL, policy text DEFAULT NULL)
RETURNS TABLE (plan integer, numa integer, cpuset text, pins text) BEGIN ATOMIC
    SELECT plan, numa, cpuset, pins::text FROM cpu_plans('wren', hours(1, 2), cpu, ram, keep, policy);
END;
CREATE FUNCTION cpusets(cpu numeric, ram numeric DEFAULT NULL, keep resources DEFAULT NULL, policy text DEFAULT NULL) RETURNS text[]
RETURN ARRAY(SELECT cpuset FROM plans(cpu, ram, keep, policy));
CREATE FUNCTION gi(count numeric) RETURNS numeric RETURN count * 1073741824;

-- Policies
CALL only_host(9, 3);
CALL take_cores(0, 1, 3, 6);
SELECT is(cpusets(cpu, policy => policy), expected, description)
FROM (VALUES
    (3, 'best-effort', ARRAY['2,4-5'], 'best-effort spans nodes if it must'),
    (3, 'restricted', '{}', 'restricted does not, where one idle node would do'),
    (4, 'restricted', ARRAY['4-5,7-8'], 'but takes two for what needs two'),
    (5, 'restricted', '{}', 'and not three'),
    (4, 'single-numa-node', '{}', 'single-numa-node never spans nodes')) cases (cpu, policy, expected, description);
SELECT is(ARRAY(SELECT numa FROM plans(2, policy => 'single-numa-node')), '{1,2}', 'it offers each node that has room');

CALL only_host(4, 2);
SELECT is(cpusets(1, gi(6), policy => 'single-numa-node'), '{}', 'a single node must have the memory too');
SELECT is(ARRAY(SELECT pins FROM plans(1, gi(6), policy => 'restricted')), ARRAY['cpu/0=1, numa/0/ram=4Gi, numa/1/ram=2Gi'],
          'restricted takes a second node for its memory');
SELECT is(ARRAY(SELECT memory::numeric FROM devices WHERE kind = 'numa'), ARRAY[gi(4), gi(4)], 'memory is divided among nodes, not cores');

CALL only_host_with_threads();
CALL take_cores(4);
SELECT is(cpusets(cpu, policy => policy), expected, description)
FROM (VALUES
    (2, 'full-pcpus-only', ARRAY['1,5', '2,6', '3,7'], 'siblings come from the topology'),
    (4, 'single-numa-node, full-pcpus-only', ARRAY['2-3,6-7'], 'policies combine'),
    (3, 'full-pcpus-only', '{}', 'an odd number of threads is no whole core'),
    (2.5, 'full-pcpus-only', '{}', 'nor is a fragment')) cases (cpu, policy, expected, description);

CALL only_host(2);
SELECT throws_saying(format('SELECT cpusets(1, policy => %L)', policy), '22023', 'single-numa-node', format('the policy %L is refused', policy))
FROM unnest(ARRAY['', 'tight', 'restricted,best-effort', 'restricted,']) policy;

CALL only_host(17, 17);
SELECT throws_saying($$SELECT cpusets(1, policy => 'restricted')$$, '54000', '16 NUMA nodes', 'restricted has a limit of nodes');
SELECT is(cardinality(cpusets(1, policy => 'single-numa-node')), 17, 'single-numa-node has none');

CALL only_host(8, 2, gpus => 2);
SELECT take('wren', hours(1, 2), 'gpu=1', 'gpu/0=1');
PREPARE beside_a_card AS SELECT gpus, cpuset FROM book(hours(1, 2), 'cpu=2, gpu=0.25', pin_cpus => true);
SELECT results_eq('beside_a_card', $$VALUES ('1', '4-5')$$, 'cores follow the card');
SELECT results_eq('beside_a_card', $$VALUES ('1', '6-7')$$, 'while its node has room');
SELECT results_eq('beside_a_card', $$VALUES ('1', '0-1')$$, 'and then go elsewhere');

-- Kept pins
\set kept 'cpu/2=1, cpu/3=0.5'
CALL only_host(4);
SELECT take('wren', hours(1, 2), 'cpu=1.5', :'kept');
SELECT is((SELECT pins FROM plans(1.5, keep => :'kept') LIMIT 1), :'kept', 'kept pins come first while their booking is in the table');
SELECT is(cpusets(4, keep => :'kept'), '{0-3}', 'and count as free');
UPDATE bookings SET state = 'cancelled';
SELECT is((SELECT pins FROM plans(1.5, keep => :'kept') LIMIT 1), :'kept', 'they come first once it is cancelled too');
SELECT is(cpusets(4, keep => :'kept'), '{0-3}', 'and are not freed twice');
CALL take_cores(2);
SELECT is(cpusets(2, keep => :'kept'), ARRAY['0,3'], 'a kept core that another has taken is given up');

CALL only_host(2);
SELECT take('wren', hours(1, 2), 'cpu=0.5', 'cpu/1=0.5') FROM generate_series(1, 2);
SELECT is(cpusets(1, keep => 'cpu/1=0.5'), '{0}', 'keep frees only one of two bookings with the same pins');

-- The shared pool
CALL only_host(4);
SELECT take('wren', hours(1, 2), 'cpu=0.5', 'cpu/1=0.5');
SELECT is(shared_cpus('wren', hours(1, 2)), '0,2-3', 'a pinned core leaves the shared pool');
SELECT is(shared_cpus('wren', hours(2, 3)), '0-3', 'only while it is pinned');
CALL take_cores(0, 2, 3);
SELECT is(shared_cpus('wren', hours(1, 2)), '0-3', 'a pool that would be empty is every core');
CALL oversell(2, 1, 1, 1);
SELECT is(shared_cpus('wren', hours(1, 2)), '0', 'an oversold core with a whole cpu free stays in it');

-- Mistakes that are easy to make in a planner of this kind, and the right answers
CALL only_host(2);
SELECT is((SELECT pins FROM plans(cpu) LIMIT 1), expected, format('a request of %s is exact', cpu))
FROM (VALUES (0.29, 'cpu/0=0.29'), (0.57, 'cpu/0=0.57'), (1.15, 'cpu/0=0.15, cpu/1=1')) cases (cpu, expected);
SELECT take('wren', hours(1, 2), 'cpu=1', 'cpu/0=0.5, cpu/1=0.5');
SELECT is(ARRAY(SELECT cpuset FROM cpu_plans('wren', hours(1, 2), 0.5, max_fragment_cores => 1)), '{0,1}', 'fragments beyond the limit stay usable');

CALL only_host(1);
SELECT throws_saying(format('SELECT cpusets(0.005, keep => %L)', keep), '22023', 'less than one piece', format('less than a piece is an error, keeping %L', keep))
FROM unnest(ARRAY[NULL, 'cpu/0=1']) keep;
SELECT take('wren', hours(1, 2), 'ram=4Gi');
SELECT is(cpusets(1, gi(ram), policy => policy), expected::text[], format('%s, under the policy %L', description, policy))
FROM (VALUES
    (4, '{0}', 'a local plan can have the memory that the instance has left'),
    (8, '{}', 'but not all that its node has')) cases (ram, expected, description), unnest(ARRAY[NULL, 'single-numa-node']) policy;

SELECT is_empty($$SELECT * FROM plan_cpus('{"capacity": {"0": 100}, "memory": 100, "memory_used": 200}', 1, 100)$$, 'overdrawn memory gives no plans');

CALL only_host(2, 2);
SELECT is(ARRAY(SELECT numa FROM plans(1)), '{0,1}', 'nodes come in order');
SELECT is(ARRAY(SELECT numa FROM plans(1, keep => 'cpu/1=1')), '{1,0}', 'after the kept one');

CALL only_host(4);
CALL oversell(2, 7, 9, 9);
SELECT is(array_position(cpusets(2), '0,3'), 4, 'equal groups stay in their order of formation');

SELECT * FROM finish();
ROLLBACK;
