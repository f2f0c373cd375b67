-- What fits is booked, on cards of one model and beside its cores.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION cards_of(call text) RETURNS text RETURN answer_after('', format('SELECT string_agg(gpus, '' '') FROM %s', call));
CREATE FUNCTION devices_of(call text) RETURNS text
RETURN answer_after('', format($$SELECT string_agg(concat_ws('/', instance, nullif(gpus, ''), cpuset), ' ') FROM %s$$, call));

-- Replicas
SELECT add_instance('a', 'gpu=3');
SELECT is(cards_of($$book(hours(1, 2), 'gpu=1', cards => 2, replicas => 3)$$), '0,1 0,2 1,2', 'replicas that share cards are spread over them');
SELECT is(replica_capacity('a', hours(1, 2), 'gpu=0.4'), 6, 'copies are counted card by card');
SELECT is(answer_after('', $$SELECT count(*) FROM book(hours(1, 2), 'gpu=0.002', cards => 2, replicas => 1500)$$), '1500', 'however many there are');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=1', cards => 2, replicas => 4)$$, '23P01', '3 of 4 replicas would fit', 'the refusal counts them so too');
SELECT is(cards_of($$book(hours(1, 2), 'gpu=1', cards => 2, replicas => 3, gpu_strategy => 'canonical')$$), '0,1 0,2 1,2', 'under a strategy as well');
SELECT add_instance('b', 'gpu=3');
SELECT is(answer_after('', $$SELECT count(*) FILTER (WHERE instance = 'a') || '+' || count(*) FILTER (WHERE instance = 'b')
                             FROM book(hours(1, 2), 'gpu=1', cards => 2, replicas => 5)$$), '3+2', 'only as many instances are packed anew as need be');

CALL start_over();
SELECT add_instance('a', 'cpu=4', numa_nodes => 2);
SELECT is(replica_capacity('a', hours(1, 2), 'cpu=1.3', pin_cpus => true), 3, 'fractions of cores can share one');
SELECT is(devices_of($$book(hours(1, 2), 'cpu=1.3', replicas => 3, pin_cpus => true)$$), 'a/0-1 a/0,2 a/0,3', 'and are booked so');
SELECT throws_saying($$SELECT book(hours(1, 2), 'cpu=1.3', replicas => 3, pin_cpus => true, policy => 'single-numa-node')$$,
                     '23P01', '2 of 3 replicas', 'but not against the policy');

-- Parts
CALL start_over();
SELECT add_instance('a', 'gpu=2');
SELECT is(cards_of($$book_together(hours(1, 2), '{gpu=0.4, gpu=0.4, gpu=0.6, gpu=0.6}')$$), '0 1 0 1', 'parts fit in any order, and come back in theirs');
SELECT throws_saying($$SELECT book_together(hours(1, 2), '{gpu=0.6, gpu=0.6, gpu=0.6}')$$, '23P01', 'it fits nowhere', 'those that cannot are refused');
SELECT unalike((refusal($$SELECT book_together(hours(1, 2), '{gpu=0.6, gpu=0.6, gpu=0.6}')$$)).detail, '%limit%', 'for certain');

CALL start_over();
SELECT add_instance('a', 'gpu=3', gpu_memory => '40Gi');
SELECT take('a', hours(0, 9), 'gpu_mem=20Gi', 'gpu/0/mem=20Gi'), take('a', hours(0, 9), 'gpu_mem=10Gi', 'gpu/2/mem=10Gi');
\set leader_and_workers '''{gpu_mem=10Gi, gpu_mem=20Gi, gpu_mem=20Gi, gpu_mem=20Gi, gpu_mem=20Gi}'''
SELECT is(cards_of(format('book_together(hours(1, 2), %L)', :leader_and_workers)), '2 2 0 1 1', 'a leader goes where it strands no worker');
SELECT is(answer_after('', format($$SELECT DISTINCT during FROM book_together(hours(1, 20), %L, duration => '1h')$$, :leader_and_workers)),
          hours(1, 2)::text, 'a search for a start finds that too');

CALL start_over();
SELECT add_instance('a', 'cpu=12', numa_nodes => 2);
SELECT take('a', hours(1, 2), 'cpu=2', 'cpu/0=1, cpu/1=1');
SELECT is(devices_of($$book_together(hours(1, 2), '{cpu=3, cpu=3, cpu=4}', pin_cpus => true, policy => 'single-numa-node')$$),
          'a/6-8 a/9-11 a/2-5', 'parts are packed into NUMA nodes');

-- No card takes four, so 16 take 48, and no bound shows that.
CALL start_over();
SELECT add_instance('a', 'gpu=16');
SELECT throws_saying(format('SELECT book_together(hours(1, 2), %L)', ARRAY(SELECT 'gpu=' || 0.26 + n / 1000.0 FROM generate_series(1, 49) n)),
                     '23P01', 'The search for a packing reached its limit', 'a refusal that rests on the bound says so');

-- Models
CALL start_over();
SELECT add_instance('a', 'gpu=4');
UPDATE devices SET model = (ARRAY['Small', 'Large'])[ordinal % 2 + 1];
SELECT is(cards_of($$book(hours(1, 2), 'gpu=2')$$), '0,2', 'a booking gets cards of one model');
SELECT is(answer_after($$SELECT take('a', hours(1, 2), 'gpu=2')$$, 'SELECT whereabouts()'), 'a:0,2', 'by a plain INSERT too');
SELECT is(cards_of($$book(hours(1, 2), 'gpu=3')$$), '0,1,2', 'and of several if none has enough');
SELECT take('a', hours(1, 2), 'gpu=1', 'gpu/1=1'), take('a', hours(3, 4), 'gpu=1', 'gpu/0=1') AS small \gset
SELECT is(cards_of($$book(hours(1, 2), 'gpu=2', models => '{Large, Small}')$$), '0,2', 'the next model is better than a mixture');
SELECT is(cards_of($$book(hours(3, 4), 'gpu=2')$$), '1,3', 'whichever has enough');
SELECT is(cards_of(format($$reschedule(%s, demand => 'gpu=2')$$, :small)), '0,2', 'a booking grows within its model');
SELECT add_instance('b', 'gpu=8', gpu_model => 'Large');
SELECT is(devices_of($$book(hours(5, 6), 'gpu=3', strategy => 'first_fit')$$), 'b/0,1,2/', 'another instance is better than a mixture');

CALL start_over();
SELECT add_instance('a', 'gpu=3', gpu_model => 'Big', gpu_memory => '80Gi');
UPDATE devices SET model = 'Display', memory = 4 * 2 ^ 30 WHERE ordinal = 1;
SELECT is(cards_of($$book(hours(1, 2), 'gpu=1', replicas => 3)$$), '0 2 1', 'the odd card is taken last');
SELECT is(cards_of($$book(hours(1, 2), 'gpu_mem=2Gi')$$), '1', 'unless it has the memory that is asked');

-- Cards and cores
CALL start_over();
SELECT add_instance('a', 'cpu=32, ram=256Gi, gpu=8', numa_nodes => 2);
SELECT take('a', hours(1, 4), 'gpu=1', 'gpu/0=1'), take('a', hours(3, 4), 'gpu=1', 'gpu/4=1');
SELECT book(hours(5, 6), 'cpu=16', pin_cpus => true);
SELECT is(devices_of(format('book(%s, pin_cpus => true, policy => %L)', request, policy)), expected, format('%s, under %s', what, coalesce(policy, 'no policy')))
FROM (VALUES ($$hours(1, 2), 'cpu=8, gpu=4'$$, 'a/4,5,6,7/16-23', 'cards come from the node that has enough'),
             ($$hours(5, 6), 'cpu=4, gpu=1'$$, 'a/4/16-19', 'and from the node that has cores')) c (request, expected, what),
     unnest('{NULL, best-effort, restricted, single-numa-node}'::text[]) policy;
SELECT throws_saying($$SELECT book(hours(3, 4), 'cpu=8, gpu=4', pin_cpus => true, policy => 'single-numa-node')$$, '23P01', 'no instance has room',
                     'single-numa-node refuses cards of two nodes');
SELECT is(devices_of($$book(hours(3, 4), 'cpu=8, gpu=4', pin_cpus => true, policy => 'restricted')$$), 'a/1,2,3,5/0-7', 'other policies take them');

SELECT id AS aligned FROM book(hours(7, 8), 'cpu=8, gpu=4', pin_cpus => true, policy => 'single-numa-node') \gset
SELECT is(devices_of(format('reschedule(%s, hours(1, 2))', :aligned)), 'a/4,5,6,7/16-23', 'a booking whose card is taken moves its cores too');
SELECT is(devices_of(format('reschedule(%s, hours(5, 6))', :aligned)), 'a/4,5,6,7/16-23', 'and the other way round');
SELECT throws_saying(format('SELECT reschedule(%s, hours(3, 4))', :aligned), '23P01', 'single-numa-node', 'or is refused');
SELECT throws_saying(format($$SELECT reschedule(%s, demand => 'cpu=8, gpu=5')$$, :aligned), '23P01', 'single-numa-node', 'as it is when it outgrows a node');
SELECT add_instance('b', 'cpu=32, ram=256Gi, gpu=8', numa_nodes => 2);
SELECT is(devices_of(format($$book(hours(3, 4), 'cpu=8, gpu=4', pin_cpus => true, policy => %L)$$, policy)), 'b/0,1,2,3/0-7',
          'an instance where they are aligned wins, under ' || coalesce(policy, 'no policy'))
FROM unnest('{NULL, single-numa-node}'::text[]) policy;
SELECT add_instance('c', 'cpu=8, gpu=2', numa_nodes => 2);
SELECT is(devices_of($$book(hours(9, 10), 'cpu=2, gpu=2', pin_cpus => true, strategy => 'best_fit')$$), 'c/0,1/0-1', 'nodes that an instance always needs do not count against it');

SELECT * FROM finish();
ROLLBACK;
