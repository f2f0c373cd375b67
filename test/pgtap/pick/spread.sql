-- spread(): the strategies each, fill and drained, the largest numbers, and bad input.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION node(name text, capacity numeric, count integer DEFAULT 0, usage numeric DEFAULT 0) RETURNS jsonb
RETURN jsonb_build_object('name', name, 'capacity', capacity, 'count', count, 'usage', usage, 'rate', 0);

-- The answer as one line, in the order of its rows.
CREATE FUNCTION shares(nodes jsonb, need integer, strategy text, node_limit integer DEFAULT 0) RETURNS text
RETURN (SELECT string_agg(node || '=' || replicas, ' ') FROM resched.spread(nodes, need, strategy, node_limit));

CREATE FUNCTION spread_call(nodes jsonb, need integer, strategy text DEFAULT 'auto', node_limit integer DEFAULT 0) RETURNS text
RETURN format('SELECT * FROM resched.spread(%L, %L, %L, %L)', nodes, need, strategy, node_limit);

SELECT jsonb_build_array(node('d', 1, 4), node('c', 5, 1), node('b', 5), node('a', 3, 1)) AS four \gset
SELECT is(shares(:'four', need, strategy, node_limit), expected, format('%s %s with a node_limit of %s gives %s', strategy, need, node_limit, expected))
FROM (VALUES
    (1, 'each', 0, 'a=1 b=1 c=1 d=1'),
    (3, 'each', 1, 'b=3'),
    (3, 'each', 3, 'a=3 b=3 c=3'),
    (3, 'fill', 0, 'a=2 b=3 c=2 d=0'),
    (3, 'fill', 2, 'c=2 d=0'),
    (5, 'fill', 3, 'b=5 c=4 d=1')) cases (need, strategy, node_limit, expected);
SELECT alike(state || ': ' || said, format('%s: %s%%', sqlstate, saying),
             format('%s %s on %s nodes with a node_limit of %s is refused', strategy, need, jsonb_array_length(nodes::jsonb), node_limit))
FROM (VALUES
    (:'four', 3, 'each', 0, '23P01', 'too few nodes have room'),
    (:'four', 6, 'each', 1, '23P01', 'no node has room'),
    (:'four', 6, 'each', 5, '23P01', 'too few nodes have room'),
    (:'four', 5, 'fill', 0, '23P01', 'too few nodes have room'),
    (:'four', 4, 'fill', 1, '23P01', 'the nodes already run'),
    (:'four', 0, 'fill', 1, '22023', 'need must be at least 1'),
    ('[]', 1, 'each', 0, '23P01', 'no node has room'),
    ('[]', 1, 'fill', 0, '23P01', 'too few nodes have room')) cases (nodes, need, strategy, node_limit, sqlstate, saying),
    error_of(spread_call(nodes::jsonb, need, strategy, node_limit));

SELECT is(shares(jsonb_build_array(node('small', 2, usage => 0.2), node('busy', 7, usage => 0.8)), 1, 'drained'), 'small=1',
          'drained takes the smallest node');
SELECT is(shares(jsonb_build_array(node('busy', 7, usage => 0.8), node('small', 2, usage => 0.2)), 1, 'drained'), 'small=1',
          'whatever the order given');

-- The largest numbers
\set unlimited 9223372036854775807
\set most 2147483647
SELECT is(shares(jsonb_build_array(node('a', :unlimited, 2)), 5, 'fill'), 'a=3', 'an unlimited node can be filled');
SELECT jsonb_build_array(node('a', :unlimited, :most), node('b', :unlimited, :most - 1)) AS vast \gset
SELECT is(shares(:'vast', need, strategy), expected, strategy || ' does not overflow')
FROM (VALUES
    (:most, 'auto', 'a=1073741823 b=1073741824'),
    (:most, 'drained', 'a=2147483647'),
    (:most, 'each', 'a=2147483647 b=2147483647'),
    (:most, 'fill', 'a=0 b=1'),
    (3, 'global', 'a=3')) cases (need, strategy, expected);
SELECT throws_ok(spread_call(:'vast', 10000001, 'global'), '54000', NULL, 'global has a limit of replicas');

-- Bad input
\set good '[{"name": "a", "capacity": 1, "count": null}]'
SELECT results_eq(format('SELECT * FROM resched.spread(%L, 1)', :'good'), $$VALUES ('a', 1)$$, 'a null count is none');
SELECT throws_saying(spread_call(nodes, 1), '22023', saying, format('the nodes %s are refused', left(nodes::text, 40)))
FROM (VALUES
    ('{}', 'must be a JSON array'),
    ('7', 'must be a JSON array'),
    ('[null]', 'node 1 is not a JSON object'),
    ('[[]]', 'node 1 is not a JSON object'),
    ('[{"capacity": 1}]', 'has no "name"'),
    ('[{"name": "a"}]', 'has no "capacity"'),
    ('[{"name": 1}]', 'invalid "name"'),
    ('[{"size": 1}]', 'unknown key "size"'),
    ('[{"count": 2147483648}]', 'invalid "count"'),
    (jsonb_build_array(node('a', 1), node('b', 1), node('a', 2)), '"a" is listed more than once'),
    ('[{"capacity": null}]', 'invalid "capacity"'),
    ('[{"capacity": -1}]', 'invalid "capacity"'),
    ('[{"capacity": 1.5}]', 'invalid "capacity"'),
    ('[{"capacity": "1"}]', 'invalid "capacity"'),
    ('[{"capacity": 9223372036854775808}]', 'invalid "capacity"'),
    ('[{"rate": -0.5}]', 'invalid "rate"'),
    ('[{"rate": 1e400}]', 'invalid "rate"'),
    ('[{"rate": []}]', 'invalid "rate"')) bad (nodes, saying);
SELECT throws_saying(command, sqlstate, saying, description || ' is refused')
FROM (VALUES
    (spread_call(:'good', 1, 'even'), '22023', 'unknown spread strategy', 'an unknown strategy'),
    (spread_call(:'good', 1, 'auto', -1), '22023', 'node_limit', 'a negative node_limit'),
    (spread_call(NULL, 1), '22004', 'nodes', 'a NULL list of nodes'),
    (spread_call(:'good', NULL), '22004', 'need', 'a NULL need'),
    (spread_call(:'good', 1, NULL), '22004', 'strategy', 'a NULL strategy'),
    (spread_call(:'good', 1, 'auto', NULL), '22004', 'node_limit', 'a NULL node_limit')) bad (command, sqlstate, saying, description);

SELECT * FROM finish();
ROLLBACK;
