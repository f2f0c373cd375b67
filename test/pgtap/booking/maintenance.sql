-- Maintenance keeps bookings out, and is in the way of nothing else.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('condor', 'cpu=32, gpu=4', gpu_memory => '40Gi');
SELECT id AS first FROM block('condor', hours(0, 10)) \gset
SELECT lives_ok($$SELECT block('condor', hours(5, 15))$$, 'maintenance may overlap maintenance');
SELECT lives_ok($$SELECT block('condor', hours(5, 20), 'cpu=20'), block('condor', hours(15, 20), 'cpu=20')$$, 'also in part');
SELECT is_empty('SELECT FROM audit()', 'and that is no excess');
SELECT is((SELECT blocked_hours FROM utilization(hours(0, 20)) WHERE dimension = 'cpu'), 640::numeric, 'nor more than there is');
SELECT alike((refusal($$INSERT INTO bookings (instance, during, demand) VALUES ('condor', hours(1, 2), 'gpu=1')$$)).detail,
             '%the instance is blocked for maintenance.', 'a refusal calls it by its name');
SELECT alike((refusal($$INSERT INTO bookings (instance, during, demand) VALUES ('condor', hours(16, 17), 'cpu=1')$$)).detail,
             '%Maintenance takes some of it.', 'also a partial block');
SELECT throws_ok(format($$UPDATE bookings SET state = 'confirmed' WHERE id = %s$$, :first), '23P01', NULL,
                 'a block that overlaps another cannot become a booking');
SELECT cancel(:first);
SELECT ok(fits('condor', hours(0, 5), 'cpu=1') AND NOT fits('condor', hours(5, 10), 'cpu=1'), 'lifting one leaves the other');

SELECT book(hours(30, 31), 'cpu=16');
SELECT throws_ok($$SELECT block('condor', hours(30, 31), 'cpu=17')$$, '23P01', NULL, 'bookings are still in its way');
SELECT lives_ok($$SELECT set_capacity('condor', '0', hours(0, 30))$$, 'it is not in the way of a retirement');
SELECT is_empty('SELECT FROM audit()', 'nor an excess afterwards');
SELECT id FROM block('condor', hours(40, 41), 'cpu=32') \gset
SELECT set_capacity('condor', 'cpu=4', hours(40, 41));
SELECT throws_ok(format($$UPDATE bookings SET state = 'confirmed' WHERE id = %s$$, :id), '23P01', NULL, 'but it cannot then become a booking');
SELECT min(b.id) AS id FROM generate_series(1, 2) n, block('condor', from_now(-3, -n), 'cpu=32') b \gset
SELECT throws_ok(format($$UPDATE bookings SET state = 'confirmed' WHERE id = %s$$, :id), '23P01', NULL, 'nor can one in the past');

SELECT alike((refusal($$SELECT block('condor', hours(50, 51), 'gpus=1')$$)).detail, '%gpus has 0, and the block asks for 1.',
             'what the instance lacks cannot be blocked');
SELECT add_instance('plover', 'cpu=32, gpu=2', gpu_memory => '40Gi');
SELECT id FROM block('condor', hours(50, 51)) \gset
SELECT throws_ok(format($$UPDATE bookings SET instance = 'plover' WHERE id = %s$$, :id), '23P01', NULL, 'by moving a block either');
UPDATE devices SET healthy = false WHERE ordinal = 0;
SELECT lives_ok(format('SELECT reschedule(%s, hours(50, 52))', :id), 'but maintenance can go on after a card has failed');
SELECT lives_ok($$UPDATE instances SET name = 'vulture' WHERE name = 'condor'$$, 'and its instance be renamed');

SELECT * FROM finish();
ROLLBACK;
