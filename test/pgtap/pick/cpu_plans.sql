-- plan_cpus() on hosts that are described in JSON: exact pieces, limits and bad input.
\ir ../setup.psql
SELECT no_plan();

\set one '{"capacity": {"0": 100}}'

SELECT is_empty($$
    SELECT pieces FROM generate_series(1, 800) pieces
    WHERE pieces IS DISTINCT FROM (
        SELECT sum(taken::int)
        FROM resched.plan_cpus((SELECT jsonb_build_object('capacity', jsonb_object_agg(n, 100))
                                FROM generate_series(0, 7) n), pieces * 0.01),
             jsonb_each_text(cores) AS held (core, taken)
        WHERE plan = 1)
$$, 'every hundredth from 0.01 to 8 cpu is that many pieces');

SELECT is((SELECT count(*) FROM resched.plan_cpus(jsonb_build_object('capacity', capacity), 1.5)), 682::bigint,
          '1,024 cores take 682 copies of 1.5 cpu')
FROM (SELECT jsonb_object_agg(n, 100) FROM generate_series(0, 1023) n) host (capacity);

SELECT results_eq(
    $$SELECT * FROM resched.plan_cpus('{"capacity": {"0": 100}, "used": null, "numa": null, "memory": null}', 1,
                                      origin => 'null')$$,
    $$VALUES (1, NULL::text, '{"0": 100}'::jsonb)$$,
    'a null part is an empty one');

SELECT is_empty($$SELECT * FROM resched.plan_cpus('{"capacity": {}}', 1)$$, 'a host with no cores has no plans');
SELECT is_empty(format('SELECT * FROM resched.plan_cpus(%L, 1e23, share_base => 1000000000)', :'one'),
                'nor has a request of more pieces than a bigint holds');

SELECT throws_ok(format('SELECT * FROM resched.plan_cpus(%L, 1)', host), '22023', NULL, 'host ' || host)
FROM unnest(ARRAY[
    'null', '7', '[]', '"capacity"', '{}',
    '{"capacity": null}',
    '{"capacity": [100]}',
    '{"capacity": {"0": -100}}',
    '{"capacity": {"0": 99.5}}',
    '{"capacity": {"0": null}}',
    '{"capacity": {"0": {"pieces": 100}}}',
    '{"capacity": {"0": 1e19}}',
    '{"capacity": {"0": 1e400}}',
    '{"capacity": {}, "used": {"0": true}}',
    '{"capacity": {}, "numa": {"0": []}}',
    '{"capacity": {}, "memory": -1}',
    '{"capacity": {}, "memory_used": "1Gi"}',
    '{"capacity": {}, "numa_memory": 5}',
    '{"capacity": {}, "numa_memory_used": {"0": -5}}',
    '{"capacity": {}, "ram": 5}']) host;

SELECT throws_ok(format('SELECT * FROM resched.plan_cpus(%L, %s)', :'one', arguments), sqlstate, NULL, arguments)
FROM (VALUES
    ('0', '22023'),
    ('0.009', '22023'),
    ('1, origin => ''[0]''', '22023'),
    ('1, origin => ''{"0": 1, "9": -1}''', '22023'),
    ('1, share_base => 0', '22023'),
    ('1, share_base => -2147483647', '22023'),
    ('1, share_base => 1000000001', '22023'),
    ('1, max_fragment_cores => -2', '22023'),
    ('-1', '22003'),
    ('''NaN''', '22003'),
    ('''Infinity''', '22003'),
    ('1, memory => -1', '22003'),
    ('NULL', '22004'),
    ('1, memory => NULL', '22004'),
    ('1, share_base => NULL', '22004'),
    ('1, max_fragment_cores => NULL', '22004')) bad (arguments, sqlstate);

SELECT throws_ok('SELECT * FROM resched.plan_cpus(NULL, 1)', '22004', NULL, 'a null host');

SELECT throws_ok($$
    SELECT * FROM resched.plan_cpus((SELECT jsonb_build_object('capacity', jsonb_object_agg(n, 100))
                                     FROM generate_series(0, 65536) n), 1)
$$, '54000', NULL, 'too many cores');
SELECT throws_ok($$SELECT * FROM resched.plan_cpus('{"capacity": {"0": 9e18}}', 1)$$, '54000', NULL, 'too many shares');
SELECT throws_ok($$SELECT * FROM resched.plan_cpus('{"capacity": {"0": 1000001}}', 0.01)$$, '54000', NULL,
                 'too many plans');

SELECT * FROM finish();
ROLLBACK;
