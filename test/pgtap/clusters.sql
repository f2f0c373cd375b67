\ir setup.psql
SELECT no_plan();

CREATE FUNCTION pg_temp.hint_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE query;
    RETURN NULL;
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN hint;
END
$$;

SELECT matches(pg_temp.hint_of($$SELECT * FROM resched.pick_clusters('cpu')$$), 'resched\.setup\(\)',
               'without the tables, the hint names setup()');
DO $$BEGIN PERFORM resched.setup(); END$$;

SELECT throws_ok($$SELECT * FROM resched.pick_clusters('cpu')$$, '23P01', NULL, 'no clusters');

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

SELECT * FROM finish();
ROLLBACK;
