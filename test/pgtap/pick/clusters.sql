-- How pick_clusters() divides replicas among clusters.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT matches((error_of($$SELECT * FROM resched.pick_clusters('cpu')$$)).hint, 'resched\.setup\(\)',
               'without the tables, the hint names setup()');
DO $$BEGIN PERFORM resched.setup(); END$$;

SELECT throws_ok($$SELECT * FROM resched.pick_clusters('cpu')$$, '23P01', NULL, 'no clusters');

INSERT INTO resched.clusters (name) VALUES ('east');
SELECT throws_saying(format('SELECT resched.pick_clusters(%L)', resource), '23P01', format('passes over a cluster whose %s is NULL', hours),
                     resource || ' hours that are NULL are not said to be spent')
FROM (VALUES ('cpu', 'cpu_core_hours'), ('gpu', 'card_hours')) cases (resource, hours);
UPDATE resched.clusters SET cpu_core_hours = 0, card_hours = '{}';
SELECT throws_saying(format('SELECT resched.pick_clusters(%L)', resource), '23P01', format('no cluster has %s hours left', resource),
                     resource || ' hours that are spent are')
FROM unnest('{cpu, gpu}'::text[]) resource;
DELETE FROM resched.clusters;

INSERT INTO resched.clusters (name, cpu_core_hours, card_hours)
VALUES ('unknown', NULL, NULL), ('spent', 0, '{"t4": 0.00049999999, "a10": -1}');
SELECT throws_ok($$SELECT * FROM resched.pick_clusters('cpu')$$, '23P01', NULL, 'no core-hours');
SELECT throws_ok($$SELECT * FROM resched.pick_clusters('gpu')$$, '23P01', NULL, 'no card hours, once rounded');

INSERT INTO resched.clusters (name, cpu_core_hours, card_hours)
VALUES ('east', 9, '{"t4": 5, "a10": 5, "l4": 5}'), ('West', 9.0, '{"t4": 1}'), ('north', 2, '{"h100": 6}');
SELECT results_eq($$SELECT * FROM resched.pick_clusters('cpu', 3)$$, $$VALUES ('West', 3)$$,
                  'a tie goes to the first name in byte order');
SELECT results_eq($$SELECT * FROM resched.pick_clusters('gpu')$$, $$VALUES ('north', 1)$$,
                  'the best card counts, not the sum');
SELECT results_eq($$SELECT * FROM resched.pick_clusters('computeCard', strategy => 'dynamic')$$,
                  $$VALUES ('north', 1)$$, 'computeCard is gpu');

UPDATE resched.clusters SET cpu_core_hours = 9.000000000001, card_hours = '{"t4": 6.0004}' WHERE name = 'spent';
SELECT is((SELECT cluster FROM resched.pick_clusters('cpu')), 'spent', 'core-hours are not rounded');
SELECT is((SELECT cluster FROM resched.pick_clusters('gpu')), 'north', 'card hours are');

UPDATE resched.clusters SET cpu_core_hours = -1e-9, card_hours = '{"t4": 1e30}' WHERE name = 'unknown';
SELECT is((SELECT cluster FROM resched.pick_clusters('cpu')), 'unknown', 'negative core-hours are unmetered');
SELECT is((SELECT cluster FROM resched.pick_clusters('gpu')), 'unknown', 'card hours may be vast');

SELECT throws_ok(format('SELECT * FROM resched.pick_clusters(%s)', arguments), sqlstate, NULL, arguments)
FROM (VALUES
    ($$'ram'$$, '22023'),
    ($$'cpu', 0$$, '22023'),
    ($$'cpu', 1, 'random'$$, '22023'),
    ($$'cpu', demand => 'cpu=1'$$, '22023'),
    ($$'cpu', during => '[2030-01-01,)'$$, '22023'),
    ($$'cpu', during => 'empty', demand => 'cpu=1'$$, '22023'),
    ($$NULL$$, '22004'),
    ($$'cpu', NULL$$, '22004'),
    ($$'cpu', 1, NULL$$, '22004')) bad (arguments, sqlstate);

CREATE ROLE regress_picker;
SET ROLE regress_picker;
SELECT throws_ok($$SELECT * FROM resched.pick_clusters('cpu')$$, '42501', NULL, 'the caller needs SELECT');
RESET ROLE;
GRANT SELECT ON resched.clusters TO regress_picker;
ALTER TABLE resched.clusters ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_north ON resched.clusters USING (name = 'north');
SET ROLE regress_picker;
SELECT is((SELECT cluster FROM resched.pick_clusters('cpu')), 'north', 'and is offered only clusters that it can see');
RESET ROLE;

-- The answer as one line, or the SQLSTATE.  The window is this many hours long.
CREATE FUNCTION pg_temp.pick(replicas integer, strategy text, demand resched.resources DEFAULT NULL,
                             hours integer DEFAULT 1, resource text DEFAULT 'cpu') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    start timestamptz := '2030-03-01 09:00Z';
BEGIN
    RETURN (SELECT string_agg(p.cluster || p.replicas, ' ')
            FROM resched.pick_clusters(resource, replicas, strategy,
                     CASE WHEN demand IS NOT NULL THEN tstzrange(start, start + hours * interval '1 hour') END, demand) p);
EXCEPTION WHEN exclusion_violation OR data_exception THEN
    RETURN SQLSTATE;
END
$$;

DELETE FROM resched.clusters;
INSERT INTO resched.clusters (name, weight) VALUES ('a', 11), ('b', 7), ('c', 4);
SELECT is(pg_temp.pick(5, 'weighted'), 'a2 b2 c1', 'five replicas by 11:7:4');
SELECT is(pg_temp.pick(6, 'weighted'), 'a3 b2 c1', 'a sixth takes none away');
SELECT is(pg_temp.pick(2147483646, 'weighted'), 'a1073741823 b683290251 c390451572', 'very many');
SELECT is(pg_temp.pick(6, 'aggregated'), 'a6', 'without a demand, one cluster is enough');
SELECT is(pg_temp.pick(6, 'replicated'), 'a6 b6 c6', 'all replicas on each');

DO $$BEGIN
    PERFORM resched.add_instance(name, capacity::resched.resources, cluster => cluster, gpu_model => 'T4')
    FROM (VALUES ('a1', 'a', 'cpu=6, gpu=1'), ('a2', 'a', 'cpu=6, gpu=1'), ('b1', 'b', 'cpu=12, gpu=2'),
                 ('c1', 'c', 'cpu=16, gpu=4'), ('stray', NULL, 'cpu=99, gpu=8')) fleet (name, cluster, capacity);
END$$;
SELECT is(pg_temp.pick(8, 'weighted', 'cpu=4'), 'a2 b3 c3', 'what a full cluster cannot take goes to the others');
SELECT is(pg_temp.pick(10, 'weighted', 'cpu=4'), '23P01', 'leftovers on two instances do not add up');
SELECT is(pg_temp.pick(9, 'weighted', 'gpu=0.6', resource => 'gpu'), '23P01', 'nor do those on two cards');
SELECT is(pg_temp.pick(3, 'aggregated', 'cpu=4'), 'b3', 'the first cluster that takes all');
SELECT is(pg_temp.pick(6, 'aggregated', 'cpu=4'), 'b2 c4', 'or else the largest first');
SELECT is(pg_temp.pick(3, 'replicated', 'cpu=4'), 'b3 c3', 'only clusters that can take all');
SELECT is(pg_temp.pick(5, 'replicated', 'cpu=4'), '23P01', 'of which there must be one');
SELECT is(pg_temp.pick(1, 'dynamic', 'cpu=4'), '23P01', 'dynamic cannot rank unknown hours');

UPDATE resched.clusters SET cpu_core_hours = hours, card_hours = cards::jsonb
FROM (VALUES ('a', 1000, '{"T4": 1}'), ('b', 24, '{"T4": 0}'), ('c', 0, NULL)) given (cluster, hours, cards)
WHERE name = cluster;
SELECT is(pg_temp.pick(1, 'dynamic'), 'a1', 'a cluster with no hours does not win');
SELECT is(pg_temp.pick(1, 'replicated'), 'a1 b1', 'under any strategy');
SELECT is(pg_temp.pick(3, 'dynamic', 'cpu=4', 2), 'b3', 'dynamic passes over a cluster without room; hours may be used up');
SELECT is(pg_temp.pick(3, 'dynamic', 'cpu=4', 3), '23P01', 'but not overdrawn');
SELECT is(pg_temp.pick(3, 'weighted', 'cpu=4', 6), 'a2 b1', 'hours cap a share');
SELECT is(pg_temp.pick(6, 'weighted', 'gpu=0.5', 2, 'gpu'), 'a1 c5', 'so do card hours, unless they are NULL');
SELECT is(pg_temp.pick(1, 'weighted', 'cpu=1', NULL), '23P01', 'no hours pay for an endless window');
UPDATE resched.clusters SET cpu_core_hours = -1 WHERE name = 'c';
SELECT is(pg_temp.pick(2, 'weighted', 'cpu=1', NULL), 'c2', 'unless they are not metered');

UPDATE resched.clusters SET weight = CASE name WHEN 'a' THEN 0 WHEN 'b' THEN 0.5 END;
SELECT is(pg_temp.pick(6, 'weighted'), 'b2 c4', 'a weight of 0 gets nothing, and NULL is 1');
UPDATE resched.clusters SET weight = 0;
SELECT is(pg_temp.pick(1, 'weighted'), '23P01', 'no weights');
UPDATE resched.clusters SET weight = 1e18;
SELECT is(pg_temp.pick(1, 'weighted'), '22003', 'a weight that is too large is refused');
SELECT is(pg_temp.pick(1, 'dynamic'), 'c1', 'only where it matters');

SELECT * FROM finish();
ROLLBACK;
