-- What a booking was asked for with holds through every change.
\ir ../bookings.psql
\ir fleet.psql
SELECT no_plan();

-- Cards that are linked in pairs
SELECT add_instance('linked', 'gpu=6');
UPDATE devices SET topology = jsonb_build_object('link', ordinal / 2);
SELECT take('linked', hours(2, 3), 'gpu=1', 'gpu/0=1'), take('linked', hours(4, 5), 'gpu=3', 'gpu/0=1, gpu/2=1, gpu/4=1');
SELECT id AS paired FROM book(hours(0, 1), 'gpu=2', gpu_strategy => 'deviceAffinity') \gset
SELECT throws_ok(format('SELECT reschedule(%s, hours(4, 5))', :paired), '23P01', NULL, 'a move to where no pair is whole is refused');
SELECT throws_ok(format('UPDATE bookings SET during = hours(4, 5) WHERE id = %s', :paired), '23P01', NULL, 'by UPDATE too');
SELECT ok(NOT fits('linked', hours(4, 5), 'gpu=2', ignore => ARRAY[:paired]), 'as fits says');
SELECT results_eq(format($$SELECT dimension FROM conflicts('linked', hours(4, 5), 'gpu=2', '{%s}')$$, :paired), ARRAY['request'], 'and conflicts');
SELECT is((SELECT gpus FROM reschedule(:paired, hours(2, 3))), '2,3', 'a move that loses one card takes another pair');
UPDATE devices SET healthy = false WHERE ordinal = 3;
SELECT is((SELECT gpus(pins) FROM relocate('linked', hours(2, 3), apply => true)), '4,5', 'so does relocate');
UPDATE devices SET healthy = true;

SELECT id AS held FROM book(hours(6, 7), 'gpu=2', gpu_strategy => 'deviceAffinity', hold => '1 hour') \gset
UPDATE bookings SET expires_at = now() - interval '1 second' WHERE id = :held;
SELECT take('linked', hours(6, 7), 'gpu=1', 'gpu/1=1');
SELECT is((SELECT gpus FROM confirm(:held)), '2,3', 'and a lapsed hold that is confirmed');

SELECT id AS plain FROM book(hours(8, 9), 'gpu=2') \gset
SELECT is((SELECT gpus FROM reschedule(:plain, hours(2, 3))), '2,3', 'the default choice prefers a pair too');
SELECT is((SELECT gpus FROM reschedule(:plain, hours(4, 5))), '1,3', 'but does without');

SET LOCAL resched.gpu_bind = 'gpu=deviceAffinity';
SELECT id AS by_setting FROM book(hours(10, 11), 'gpu=2', request_key => 'once') \gset
RESET resched.gpu_bind;
SELECT take('linked', hours(12, 13), 'gpu=3', 'gpu/0=1, gpu/2=1, gpu/4=1');
SELECT throws_ok(format('SELECT reschedule(%s, hours(12, 13))', :by_setting), '23P01', NULL, 'an affinity that a setting required outlasts it');
SELECT is((SELECT id FROM book(hours(10, 11), 'gpu=2', request_key => 'once')), :by_setting::bigint, 'and a retry is still a retry');

-- Cores
SELECT add_instance('numa', 'cpu=8', numa_nodes => 2), take('numa', hours(2, 3), 'cpu=1', 'cpu/2=1');
SELECT id FROM book(hours(0, 1), 'cpu=4', pin_cpus => true, policy => 'single-numa-node') \gset
SELECT is((SELECT cpuset FROM reschedule(:id, hours(2, 3))), '4-7', 'a policy holds');
SELECT id FROM book(from_now(-1, 1), 'cpu=2', pin_cpus => true, hold => '1 hour') \gset
SELECT reschedule(:id, demand => 'cpu=0');
SELECT is((SELECT cpuset FROM reschedule(:id, demand => 'cpu=2')), '0-1', 'pin_cpus outlasts a time without cpu');

UPDATE devices SET topology = jsonb_build_object('core', ordinal / 2) WHERE kind = 'cpu';
SELECT id FROM book(hours(4, 5), 'cpu=4', pin_cpus => true, policy => 'full-pcpus-only') \gset
SELECT block('numa', hours(4, 5), force => true);
SELECT is((SELECT cpuset FROM reschedule(:id, demand => 'cpu=2')), '0-1', 'where there is no room, whole cores can be given back');
SELECT throws_ok(format($$SELECT reschedule(%s, demand => 'cpu=1')$$, :id), '23P01', NULL, 'but not half of one');

-- Labels and clusters
SELECT add_instance(name, 'seats=1', cluster => left(name, 1), labels => jsonb_build_object('row', right(name, 1)))
FROM unnest('{a1, a2, a3, b1}'::text[]) name;
SELECT id FROM book(hours(0, 1), 'seats=1', labels => '{"row": "1"}') \gset
SELECT throws_ok(format($$UPDATE bookings SET instance = 'a2' WHERE id = %s$$, :id), '23P01', NULL, 'labels hold');
SELECT lives_ok(format($$UPDATE bookings SET instance = 'b1' WHERE id = %s$$, :id), 'wherever it goes');
SELECT book(hours(2, 3), 'seats=1', replicas => 2, cluster_strategy => 'aggregated');
SELECT block('a1', hours(2, 3), force => true);
SELECT results_eq($$SELECT instance FROM relocate('a1')$$, ARRAY['a3'], 'a group stays in its cluster');

-- Models
SELECT add_instance('bare', 'ram=1Gi'), add_instance('old', 'ram=1Gi, gpu=1', gpu_model => 'T4'), add_instance('young', 'ram=1Gi, gpu=1', gpu_model => 'H100');
SELECT results_eq($$SELECT instance FROM why_not(hours(0, 1), exclusive => true, models => '{H100}') WHERE reason IS NULL OR reason NOT LIKE 'model:%'$$,
                  ARRAY['young'], 'only an instance with the model can be had whole');
SELECT is((SELECT instance FROM book(hours(0, 1), exclusive => true, models => '{H100}')), 'young', 'book takes it');
SELECT is((SELECT instance FROM book(hours(1, 2), 'ram=1Gi', exclusive => true, models => '{H100}')), 'young', 'also if no card is asked for');
SELECT throws_ok($$UPDATE bookings SET instance = 'bare' WHERE instance = 'young' AND during = hours(1, 2)$$, '23P01', NULL, 'and it cannot leave it');
SELECT alike((SELECT reason FROM try_book(hours(5, 6), 'gpu=1', models => '{h100}')), '%No card there is called "h100"; some are called "H100".%',
             'a misspelt model is pointed out');

SELECT is((SELECT lower(during) FROM book('(,)', 'ram=1Gi', instance => 'bare')), now(), 'a window with no start begins now');
SELECT alike((SELECT reason FROM try_book(hours(7, 8), 'seats=1', cluster_strategy => 'dynamic')), '%has the room and the hours%',
             'a refusal by clusters says so');

SELECT add_instance('half_linked', 'gpu=3');
UPDATE devices SET topology = '{"link": 0}' WHERE instance = 'half_linked' AND ordinal < 2;
INSERT INTO bookings (instance, during, demand, pins) VALUES ('half_linked', hours(300, 301), 'gpu=1', 'gpu/0=1');
SET LOCAL resched.gpu_affinity_required = on;
SELECT throws_ok($$SELECT book(hours(300, 301), 'gpu=2', instance => 'half_linked', gpu_strategy => 'deviceAffinity')$$, '23P01', NULL,
                 'a card with no label is linked to no other');

SELECT * FROM finish();
ROLLBACK;
