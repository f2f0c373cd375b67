-- Which cores a pinned booking has after its demand changes.
\ir ../bookings.psql
\ir machines.psql
SELECT no_plan();

\set running '[2020-01-01,2130-01-01)'

CREATE FUNCTION resized(booking bigint, size resources) RETURNS text BEGIN ATOMIC
    UPDATE bookings SET demand = size WHERE id = booking RETURNING pins::text;
END;

CALL only_host(6, 2);
SELECT take('wren', :'running', 'cpu=1.5, ram=1Gi', 'cpu/4=1, cpu/5=0.5, numa/1/ram=1Gi') AS id \gset
SELECT is(resized(:id, 'cpu=2.5, ram=2Gi'), 'cpu/3=1, cpu/4=1, cpu/5=0.5, numa/1/ram=2Gi', 'a running booking grows in place');
SELECT is(resized(:id, 'cpu=2.5, ram=5Gi'), 'cpu/3=1, cpu/4=1, cpu/5=0.5, numa/1/ram=2Gi', 'it keeps its pins when its memory outgrows the node');
SELECT is(resized(:id, 'cpu=4, ram=5Gi'), 'cpu/0=1, cpu/3=1, cpu/4=1, cpu/5=1, numa/1/ram=2Gi', 'and when its cores do');

CALL only_host(6, 2);
SELECT take('wren', '(,)', 'cpu=1', 'cpu/0=1');
PREPARE on_one_node (tstzrange) AS
INSERT INTO bookings (instance, during, demand, pins, request) VALUES ('wren', $1, 'cpu=1', 'cpu/1=1', '{"policy": "single-numa-node"}') RETURNING id;
EXECUTE on_one_node(hours(1, 2)) \gset
SELECT is(resized(:id, 'cpu=3'), 'cpu/3=1, cpu/4=1, cpu/5=1', 'a booking that has not begun moves to obey its policy');
EXECUTE on_one_node(:'running') \gset
SELECT throws_ok(format($$SELECT resized(%s, 'cpu=3')$$, :id), '23P01', NULL, 'a running one is refused');

CALL only_host_with_threads();
CALL take_cores(0);
SELECT id FROM book(hours(1, 2), 'cpu=4', pin_cpus => true, policy => 'full-pcpus-only') \gset
SELECT throws_saying(format($$SELECT resized(%s, 'cpu=3')$$, :id), '23P01', 'full-pcpus-only', 'half a physical core cannot be given back');
SELECT is(resized(:id, 'cpu=2'), 'cpu/2=1, cpu/6=1', 'shrinking keeps physical cores whole');

CALL only_host(2);
CALL oversell(3, 3);
SELECT take('wren', hours(1, 2), 'cpu=1', 'cpu/1=1') AS id \gset
SELECT is(resized(:id, 'cpu=2'), 'cpu/0=1, cpu/1=1', 'an oversold core gives a booking one cpu at most');
SELECT throws_saying(format($$SELECT resized(%s, 'cpu=3')$$, :id), '23P01', 'No cores', 'so two of them cannot give three');

CALL only_host(4, 2);
SELECT take('wren', hours(1, 2), 'cpu=1, ram=1Gi', 'cpu/3=1, numa/1/ram=1Gi') AS id \gset
SELECT is(resized(:id, 'cpu=1, ram=1Gi'), 'cpu/3=1, numa/1/ram=1Gi', 'the same demand keeps the same pins');
SELECT is(resized(:id, 'cpu=1.5, ram=3Gi'), 'cpu/2=0.5, cpu/3=1, numa/1/ram=3Gi', 'a resize takes more of the memory of its node');
SELECT ok(EXISTS (SELECT FROM cpu_plans('wren', hours(1, 2), 0.5, 1073741824) WHERE numa = 1), 'the rest of that memory is offered');
SELECT is_empty($$SELECT * FROM cpu_plans('wren', hours(1, 2), 0.5, 1073741825) WHERE numa = 1$$, 'and not a byte more');

SELECT * FROM finish();
ROLLBACK;
