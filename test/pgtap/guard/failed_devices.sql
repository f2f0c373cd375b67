-- A failed device is subtracted once, and its neighbours stay bookable.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION break_card(place text, card integer) RETURNS void BEGIN ATOMIC
    UPDATE devices SET healthy = false WHERE instance = place AND kind = 'gpu' AND ordinal = card;
END;

SELECT add_instance('condor', 'gpu=4', gpu_memory => '40Gi'), break_card('condor', 2);
SELECT is(available('condor', hours(0, 1)), 'gpu=3, gpu_mem=120Gi', 'available leaves it out');
SELECT is((SELECT capacity FROM timeline('condor', hours(0, 1))), 'gpu=3, gpu_mem=120Gi', 'so does timeline');
SELECT is((SELECT free FROM candidates(hours(0, 1), 'gpu=1')), 'gpu=3, gpu_mem=120Gi', 'and candidates');
SELECT is((SELECT capacity_hours FROM utilization(hours(0, 1)) WHERE dimension = 'gpu'), 3::numeric, 'and utilization');
SELECT is((SELECT capacity_hours FROM utilization(from_now(-2, -1)) WHERE dimension = 'gpu'), 4::numeric, 'though not from the past');
SELECT results_eq($$SELECT dimension, capacity FROM conflicts('condor', hours(0, 1), 'gpu=4')$$, $$VALUES ('gpu', 3::numeric)$$, 'and conflicts');
SELECT is((SELECT booked FROM try_book(hours(0, 1), 'gpu=4', exclusive => true)), false, 'the whole instance has too few');
SELECT is((SELECT gpus FROM book(hours(0, 1), exclusive => true)), '0,1,3', 'it is its healthy cards');
SELECT is((SELECT hours FROM usage(hours(0, 1)) WHERE dimension = 'gpu'), 3::numeric, 'and is charged as those');
SELECT set_capacity('condor', 'gpu=3, gpu_mem=120Gi');
SELECT is(available('condor', hours(2, 3)), 'gpu=3, gpu_mem=120Gi', 'lowering the totals too does not subtract it twice');
SELECT is_empty('SELECT FROM audit()', 'nothing is exceeded');
SELECT break_card('condor', card) FROM generate_series(0, 3) card;
SELECT is(available('condor', hours(2, 3)), 'gpu=0, gpu_mem=0', 'with no healthy card nothing is free');

SELECT add_instance('plover', 'cpu=8', numa_nodes => 1);
UPDATE devices SET healthy = false WHERE instance = 'plover' AND kind = 'cpu' AND ordinal > 2;
SELECT ok(fits('plover', hours(0, 1), 'cpu=3'), 'healthy cores can be booked');
SELECT throws_ok($$SELECT book(hours(0, 1), 'cpu=4', instance => 'plover')$$, '23P01', NULL, 'failed ones cannot, even without pins');

-- Under a running job
SELECT add_instance('pair', 'gpu=2');
SELECT book(from_now(-1, 5), 'gpu=1', instance => 'pair'), break_card('pair', 0);
SELECT ok(fits('pair', from_now(1, 2), 'gpu=1'), 'the neighbour stays free');
SELECT lives_ok($$SELECT set_capacity('pair', 'gpu=1')$$, 'the totals can be lowered without force');
SELECT is((SELECT gpus FROM book(from_now(1, 2), 'gpu=1', instance => 'pair')), '1', 'and the neighbour is still booked');
SELECT throws_ok($$SELECT book(from_now(1, 2), 'gpu=0.1', instance => 'pair')$$, '23P01', NULL, 'once');
SELECT results_eq($$SELECT DISTINCT dimension FROM audit() WHERE instance = 'pair'$$, ARRAY['gpu/0'], 'audit shows the failed card alone');

SELECT throws_ok($$UPDATE devices SET healthy = true WHERE instance = 'pair'$$, '23P01', NULL,
                 'its job would count again beside the neighbour''s, so it is not mended under the lowered totals');
SELECT throws_ok($$DELETE FROM devices WHERE instance = 'pair' AND NOT healthy$$, '23P01', NULL, 'or removed');
SELECT set_capacity('pair', 'gpu=2');
SELECT lives_ok($$UPDATE devices SET healthy = true WHERE instance = 'pair'$$, 'but is once they are raised');
SELECT break_card('pair', 0), set_capacity('pair', 'gpu=1');

SELECT add_instance('busy', 'gpu=1');
SELECT book(hours(0, 1), 'gpu=1', instance => 'busy');
SELECT block('busy', hours(0, 1), force => true);
SELECT break_card('busy', 0);
SELECT lives_ok($$UPDATE devices SET healthy = true WHERE instance = 'busy'$$, 'an excess that it has no part in does not keep it failed');
DELETE FROM bookings WHERE instance = 'busy';

SELECT add_instance('roomy', 'gpu=3', gpu_memory => '20Gi');
SELECT book(from_now(-3, 3), demand, instance => 'roomy') FROM unnest('{"gpu=0.25, gpu_mem=15Gi", "gpu=1, gpu_mem=5Gi"}'::resources[]) demand;
SELECT break_card('roomy', 0), break_card('roomy', 1);
SELECT is(available('roomy', from_now(-2, -1)), 'gpu=1.25, gpu_mem=25Gi', 'a failure leaves what was used before it');
SELECT is(available('roomy', from_now(1, 2)), 'gpu=1, gpu_mem=20Gi', 'and takes exactly its own memory');

SELECT add_instance('vague', 'cpu=2, gpu=3');
SELECT max(b.id) AS id FROM unnest('{gpu=2, gpu=0.25}'::resources[]) wanted, book(hours(0, 1), wanted, instance => 'vague') b \gset
UPDATE devices SET memory = 2^34, healthy = ordinal <> 1 WHERE instance = 'vague';
SELECT lives_ok(format($$SELECT reschedule(%s, demand => 'cpu=2')$$, :id), 'a neighbour''s failed card keeps nobody from giving up theirs');

SELECT throws_ok($$ALTER TABLE capacities ALTER amount TYPE resources USING CASE instance WHEN 'pair' THEN 'gpu=0.5' ELSE amount END$$,
                 '23P01', NULL, 'a failure excuses no excess that it did not cause');
SELECT lives_ok('ALTER TABLE capacities ALTER amount TYPE resources USING amount + ''seats=1''', 'but does those that it did');

-- By an import
CREATE FUNCTION import_node(cards integer) RETURNS text
RETURN (SELECT action FROM import_kubernetes(format(
    '{"kind": "Node", "metadata": {"name": "node"}, "status": {"allocatable": {"cpu": "4", "nvidia.com/gpu": "%s"}}}', cards)));
SELECT import_node(2);
SELECT book(from_now(-1, 5), 'gpu=1', instance => 'node'), break_card('node', 0);
SELECT is(import_node(1), 'changed', 'an import reports the loss');
SELECT is((SELECT gpus FROM book(from_now(1, 2), 'gpu=1', instance => 'node')), '1', 'and the healthy card is booked beside the job');

SELECT import_slurm(E'NodeName=up CPUTot=7 State=IDLE\nNodeName=down CPUTot=7 State=IDLE');
SELECT id FROM book(hours(0, 1), 'cpu=7') \gset
SELECT is_empty($$SELECT FROM relocate('down')$$, 'nothing needs to leave an open instance');
SELECT import_slurm('NodeName=down CPUTot=7 State=DOWN');
SELECT results_eq($$SELECT id, instance FROM relocate('down')$$, format($$VALUES (%s::bigint, 'up')$$, :id), 'but must leave one that an import closed');

SELECT add_instance('serviced', 'gpu=2', gpu_memory => '30Gi');
INSERT INTO bookings (instance, during, demand, pins) VALUES ('serviced', from_now(-2, -1), 'gpu_mem=20Gi', 'gpu/0/mem=10Gi, gpu/1/mem=10Gi');
SELECT block('serviced', from_now(-3, 3), 'gpu=1', force => true);
SELECT available('serviced', from_now(-2, -1)) AS before \gset
UPDATE devices SET healthy = false WHERE instance = 'serviced' AND 'gpu/' || ordinal || '=1' = (
    SELECT split_part(pins::text, ',', 1) FROM bookings WHERE instance = 'serviced' AND state = 'blocked');
SELECT is(available('serviced', from_now(-2, -1)), :'before', 'a failure does not change what maintenance left free in the past');

SELECT add_instance('capped', 'cpu=4, gpu=3');
UPDATE devices SET healthy = false WHERE instance = 'capped' AND kind = 'gpu' AND ordinal = 0;
SELECT count(*) FROM book(hours(0, 1), 'gpu=0.75', instance => 'capped', replicas => 2);
ALTER TABLE bookings DISABLE TRIGGER "~resched_complete";
SELECT throws_ok($$INSERT INTO bookings (instance, during, demand, state) VALUES ('capped', hours(0, 1), 'gpu=0.75', 'blocked')$$, '23P01', NULL,
                 'maintenance that has no card is not taken to be on a failed one');

SELECT * FROM finish();
ROLLBACK;
