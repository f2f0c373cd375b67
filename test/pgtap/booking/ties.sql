-- Groups that keep to one set of instances, or each to its own.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION hosts(call text) RETURNS text RETURN answer_after('', format('SELECT string_agg(instance, '' '') FROM %s', call));
CREATE FUNCTION reasons(call text) RETURNS text
RETURN answer_after('', format($$SELECT string_agg(format('%%s %%s %%s', instance, ever, reason), E'\n') FROM %s$$, call));

CREATE PROCEDURE racks() LANGUAGE sql AS $$
    CALL start_over();
    SELECT add_instance(name, 'cpu=64, gpu=8', cluster, labels => jsonb_build_object('rack', rack), gpu_model => 'H')
    FROM (VALUES ('a1', 'east', 'a'), ('a2', 'east', 'a'), ('a3', 'east', 'a'), ('b1', 'east', 'b'), ('b2', 'west', 'b'), ('x', 'west', NULL))
         i (name, cluster, rack);
$$;

CALL racks();
SELECT is(hosts($$book(hours(1, 2), 'gpu=8', replicas => 2, same => '{rack}')$$), 'b1 b2', 'the tightest rack that fits is taken');
SELECT is(hosts($$book(hours(1, 2), 'gpu=8', replicas => 3, same => '{rack}')$$), 'a1 a2 a3', 'and a larger one if need be');
SELECT is(hosts($$book(hours(1, 2), 'gpu=8', replicas => 2, same => '{cluster}')$$), 'b2 x', '"cluster" is the instance''s cluster');
SELECT is(hosts($$book(hours(1, 2), 'gpu=8', replicas => 2, same => '{rack, cluster}')$$), 'a1 a2', 'all the labels must agree');
SELECT is(hosts($$book(hours(1, 2), 'gpu=1', replicas => 3, apart => true, strategy => 'first_fit')$$), 'a1 a2 a3', 'apart gives each its own instance');
SELECT is(hosts($$book(hours(1, 2), 'gpu=1', replicas => 3, apart => true, same => '{rack}')$$), 'a1 a2 a3', 'in one rack');
SELECT is(hosts($$book(hours(1, 2), 'gpu=1', replicas => 2, apart => true, same => '{rack}', cluster_strategy => 'weighted')$$), 'b1 b2',
          'and under a strategy for clusters');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=1', replicas => 4, apart => true, same => '{rack}')$$, '23P01',
                     '3 of 4 replicas would fit on separate instances with the same rack. Instances ruled out: 1 for label.', 'the refusal names the ties');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=1', same => '{"it''s"}')$$, '23P01', '6 for label', 'a label that nobody has leaves no instance');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=1', same => '{rack, NULL}')$$, '22023', 'must not have a null', 'a null is bad input');
SELECT is(answer_after($$UPDATE clusters SET labels = '{"rack": "b"}' WHERE name = 'west'; UPDATE instances SET labels = '{}' WHERE name = 'x';
                         UPDATE instances SET schedulable = false WHERE name = 'a1'$$,
                       $$SELECT string_agg(instance, ' ') FROM book(hours(1, 2), 'gpu=8', replicas => 3, same => '{rack}')$$),
          'b1 b2 x', 'a cluster''s labels count');
SELECT is(answer_after($$UPDATE devices SET model = 'Best' WHERE instance LIKE 'a_'$$,
                       $$SELECT string_agg(instance, ' ') FROM book(hours(1, 2), 'gpu=8', replicas => 2, same => '{rack}', models => '{Best, H}')$$),
          'a1 a2', 'a better model comes before a tighter rack');
SELECT count(*) FROM book(hours(8, 9), 'gpu=1', replicas => 2, same => '{rack}', request_key => 'k');
SELECT throws_saying($$SELECT book(hours(8, 9), 'gpu=1', replicas => 2, request_key => 'k')$$, '22023', 'another request', 'a retry must have the same ties');

-- Searching for a start
CALL racks();
SELECT take('a1', hours(0, 5), 'gpu=8'), take('a2', hours(0, 7), 'gpu=8'), take('b1', hours(0, 3), 'gpu=8');
SELECT is(answer_after('', format($$SELECT DISTINCT during FROM %s, duration => '1h')$$, call)), hours(starts, starts + 1)::text, what)
FROM (VALUES ($$book(hours(0, 24), 'gpu=8', replicas => 2, same => '{rack}'$$, 3, 'a search waits for a rack'),
             ($$book(hours(0, 24), 'gpu=1', replicas => 5, apart => true$$, 5, 'or for enough instances'),
             ($$book_together(hours(0, 24), '{cpu=8, gpu=8, gpu=8}', same => '{rack}', apart => true$$, 5, 'and for parts')) c (call, starts, what);
SELECT is((refusal($$SELECT book(hours(0, 1), 'gpu=8', replicas => 3, same => '{rack}')$$)).hint,
          'The earliest window that fits starts at 2130-03-01 07:00:00+00.', 'the hint keeps the ties');

-- why_not
SELECT is(reasons($$why_not(hours(0, 1), 'gpu=8', replicas => 3, same => '{rack}')$$), concat_ws(E'\n',
          'a1 t dimension: gpu has 0 of 8 free, and 8 is asked',
          'a2 t dimension: gpu has 0 of 8 free, and 8 is asked',
          'a3 t group: the instances with {"rack": "a"} have room for 1 of 3 replicas',
          'b1 f dimension: gpu has 0 of 8 free, and 8 is asked',
          'b2 f group: the instances with {"rack": "b"} have room for 1 of 3 replicas',
          'x f label: it lacks a label that was asked for'), 'why_not explains sets');
SELECT is(reasons($$why_not(hours(0, 1), 'gpu=1', cluster => 'west', replicas => 3, apart => true)$$), concat_ws(E'\n',
          'b2 f group: the instances have room for 2 of 3 replicas', 'x f group: the instances have room for 2 of 3 replicas'), 'and apart');
SELECT is(reasons($$why_not(hours(5, 6), demands => '{cpu=8, gpu=8, gpu=8}', cluster => 'east', same => '{rack}', apart => true)$$), concat_ws(E'\n',
          'a1 t ', 'a2 t ', 'a3 t ', 'b1 f group: the instances with {"rack": "b"} have no room for all of the parts'), 'and parts');
SELECT throws_saying($$SELECT why_not(hours(0, 1), 'gpu=1', demands => '{gpu=1}')$$, '22023', 'cannot both', 'it takes a demand or parts');

-- Parts on several instances
CALL start_over();
SELECT add_instance('h' || n, ('cpu=' || n)::resources) FROM unnest('{2, 4, 3}'::int[]) n;
SELECT throws_saying($$SELECT book_together(hours(1, 2), '{cpu=1, cpu=4}')$$, '23P01', 'no instance has room', 'parts share an instance by default');
SELECT is(hosts($$book_together(hours(1, 2), '{cpu=1, cpu=2, cpu=2, cpu=2, cpu=2}', same => '{}')$$), 'h3 h2 h3 h4 h4', 'a leader fits beside a worker');
SELECT is(hosts($$book_together(hours(1, 2), '{cpu=2, cpu=3, cpu=4}', apart => true, strategy => 'auto')$$), 'h2 h3 h4', 'each part has its own');
SELECT throws_saying($$SELECT book_together(hours(1, 2), '{cpu=3, cpu=3, cpu=3}', apart => true)$$, '23P01',
                     'its 3 parts do not all fit on separate instances', 'or none is booked');

CALL start_over();
SELECT add_instance('n' || n, CASE n WHEN 10 THEN 'gpu=8, fpga=1' ELSE 'gpu=8' END::resources) FROM generate_series(10, 74) n;
SELECT is(answer_after('', format($$SELECT instance FROM book_together(hours(1, 2), %L, apart => true, strategy => 'first_fit') WHERE demand = 'fpga=1'$$,
                                  array_fill('gpu=8'::text, ARRAY[64]) || '{fpga=1}')), 'n10', '64 workers leave the head the only node that suits it');

-- relocate
CALL racks();
SELECT book(hours(1, 2), 'gpu=1', replicas => 2, same => '{rack}', apart => true, cluster => 'east');
SELECT block('a1', hours(1, 2), force => true);
SELECT is(hosts($$relocate('a1')$$), 'a3', 'relocate keeps a member in its rack, and off its sibling''s instance');
SELECT block('a3', hours(1, 2));
SELECT is(answer_after('', $$SELECT reason FROM relocate('a1')$$), 'no instance that its request allows has room', 'or leaves it');

CALL start_over();
SELECT add_instance(name, 'gpu=8', gpu_model => model) FROM (VALUES ('a', 'H'), ('b', 'H'), ('c', 'T4'), ('d', NULL)) i (name, model);
SELECT book(hours(1, 2), 'gpu=8', replicas => 2, exclusive => true, strategy => 'first_fit'), book(hours(2, 3), 'gpu=8', strategy => 'first_fit');
SELECT block('a', hours(1, 3), force => true);
SELECT is(answer_after('', $$SELECT instance FROM relocate('a', hours(1, 2))$$), NULL, 'a member is not moved to another model');
SELECT is(answer_after($$SELECT add_instance('e', 'gpu=8', gpu_model => 'H')$$, $$SELECT instance FROM relocate('a', hours(1, 2))$$), 'e', 'but to its own');
SELECT is(answer_after($$SELECT block('b', hours(2, 3))$$, $$SELECT instance FROM relocate('a', hours(2, 3))$$), 'c', 'a booking by itself may be');

SELECT * FROM finish();
ROLLBACK;
