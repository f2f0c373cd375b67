-- The choice of cards and cores, in a plain write and in book().
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();

CREATE PROCEDURE four_cards() LANGUAGE sql AS $$
    CALL empty_fleet();
    SELECT add_instance('kestrel', 'gpu=4', gpu_model => 'L40', gpu_memory => '48Gi');
$$;
CREATE FUNCTION pins_after(booking bigint, change text, OUT pins text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('UPDATE bookings SET %s WHERE id = %s', change, booking);
    SELECT b.pins::text INTO STRICT pins FROM bookings b WHERE id = booking;
END
$$;

-- Shares and memory
SELECT add_instance('wren', 'gpu=1', gpu_memory => 48 * 2 ^ 30);
PREPARE shares (integer) AS
INSERT INTO bookings (instance, during, demand) SELECT 'wren', hours(1, 2), 'gpu=0.1, gpu_mem=24Gi' FROM generate_series(1, $1);
SELECT throws_saying('EXECUTE shares(3)', '23P01', 'gpu_mem has 0 of 48Gi free; 24Gi were asked', 'one statement cannot overfill a card');
SELECT is(count(*), 0::bigint, 'none of its rows stays') FROM bookings;
EXECUTE shares(2);
SELECT is(count(*), 2::bigint, 'but it can fill one') FROM bookings;

CALL four_cards();
INSERT INTO bookings (instance, during, demand) SELECT 'kestrel', hours(1, 2), 'gpu=0.5' FROM generate_series(1, 8);
SELECT results_eq('SELECT gpus(pins), count(*)::integer FROM bookings GROUP BY 1 ORDER BY 1', $$VALUES ('0', 2), ('1', 2), ('2', 2), ('3', 2)$$,
                  'shares in one statement fill every card');

CALL four_cards();
SELECT is(answer_after(insertion('kestrel', hours(1, 2), demand, given), 'SELECT pins::text FROM bookings'), expected,
          format('memory goes with the card for %s, pinned to %s', demand, coalesce(given, 'nothing')))
FROM (VALUES ('gpu=0.25', NULL, 'gpu/0=0.25, gpu/0/mem=12Gi'),
             ('gpu=0.25, gpu_mem=1Gi', NULL, 'gpu/0=0.25, gpu/0/mem=1Gi'),
             ('gpu=2, gpu_mem=2Gi', NULL, 'gpu/0=1, gpu/0/mem=48Gi, gpu/1=1, gpu/1/mem=48Gi'),
             ('gpu_mem=5Gi', NULL, 'gpu/0/mem=5Gi'),
             ('gpu=1', 'gpu/3=1', 'gpu/3=1, gpu/3/mem=48Gi'),
             ('gpu=0.5, gpu_mem=40Gi', 'gpu/2=0.5, gpu/2/mem=1Gi', 'gpu/2=0.5, gpu/2/mem=40Gi'),
             ('gpu=0.5', 'gpu/2=0.5, gpu/2/mem=1Gi', 'gpu/2=0.5, gpu/2/mem=24Gi')) AS cases (demand, given, expected);
SELECT ok(NOT takes('kestrel', hours(1, 2), 'gpu=1, gpu_mem=49Gi'), 'a whole card must have the memory asked');
SELECT put('kestrel', hours(1, 2), 'gpu=3');
SELECT is(available('kestrel', hours(1, 2))::text, 'gpu=1, gpu_mem=48Gi', 'the memory of whole cards shows as used');

CALL four_cards();
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'gpu=1.5'), '22023', 'neither a share of one card nor a number of whole cards',
                     'more than one card must be whole');
SELECT is((SELECT gpus FROM book(hours(1, 2), 'gpu=1.5', cards => 3)), '0,1,2', 'unless book() is told how many to share');

CALL empty_fleet();
SELECT add_instance('wren', 'gpu=2', gpu_memory => '80Gi');
UPDATE devices SET memory = NULL WHERE ordinal = 1;
SELECT is(answer_after(format('SELECT book(hours(1, 2), %L, cards => 2);', demand) || change, 'SELECT pins::text FROM bookings'), expected,
          format('a card of unknown memory answers for its part of %s, %s', demand, moment))
FROM (VALUES ('gpu=2, gpu_mem=100Gi', 'gpu/0=1, gpu/0/mem=80Gi, gpu/1=1'),
             ('gpu=1, gpu_mem=100Gi', 'gpu/0=0.5, gpu/0/mem=50Gi, gpu/1=0.5')) AS cases (demand, expected),
     (VALUES ('', 'when booked'), ('UPDATE bookings SET during = hours(1, 3)', 'when extended')) AS moments (change, moment);

-- Models and health
CALL four_cards();
UPDATE devices SET model = 'A100' WHERE ordinal = 2;
SELECT results_eq($$SELECT gpu FROM pick_gpus('kestrel', hours(1, 2), 'gpu=4', '{A100, L40}')$$, ARRAY[2, 0, 1, 3],
                  'models are taken in order of preference');
SELECT is_empty($$SELECT gpu FROM pick_gpus('kestrel', hours(1, 2), 'gpu=2', '{A100}')$$, 'and no others are');
SELECT throws_saying($$INSERT INTO bookings (instance, during, demand, models) VALUES ('kestrel', hours(1, 2), 'gpu=2', '{A100}')$$,
                     '23P01', 'too few healthy cards of model "A100"', 'a refusal names the model');

CALL four_cards();
SELECT put('kestrel', hours(1, 2), 'gpu=0.5') AS id \gset
UPDATE devices SET healthy = false WHERE ordinal = 0;
SELECT results_eq('SELECT dimension, during FROM audit()', $$VALUES ('gpu/0', hours(1, 2)), ('gpu/0/mem', hours(1, 2))$$,
                  'what is on an unhealthy card is audited');
SELECT put('kestrel', hours(1, 2), 'gpu=0.5') AS next \gset
SELECT alike((SELECT pins::text FROM bookings WHERE id = :next), 'gpu/1=%', 'the card is not offered');
SELECT ok(NOT takes('kestrel', hours(5, 6), 'gpu=4'), 'nor counted');
SELECT ok(takes('kestrel', hours(5, 6), NULL, exclusive => true), 'the instance can still be booked whole');
SELECT alike(pins_after(:id, 'pins = NULL'), 'gpu/1=%', 'clearing the pins moves a booking off it');

-- Over time
CALL empty_fleet();
SELECT add_instance('wren', 'gpu=2');
SELECT put('wren', hours(1, 2), 'gpu=1', 'gpu/0=1') AS id, put('wren', hours(2, 3), 'gpu=1', 'gpu/1=1') \gset
SELECT throws_saying(insertion('wren', hours(1, 3), 'gpu=1'), '23P01', 'gpu/0 has 0 of 1 free', 'a booking keeps its cards for its whole window');
SELECT is(earliest('wren', 'gpu=1', '2h', '[2130-03-01 01:00,)'), hours(2, 4), 'earliest waits for one card');
SELECT results_eq($$SELECT dimension, bookings FROM conflicts('wren', hours(1, 3), 'gpu=1')$$, format($$VALUES ('gpu/0', ARRAY[%s::bigint])$$, :id),
                  'conflicts names the card, and who is on it');

CALL empty_fleet();
SELECT add_instance('wren', 'gpu=4'), add_instance('pool', 'cpu=1');
SELECT put('wren', hours(1, 2), 'gpu=2', 'gpu/2=1, gpu/3=1') AS id, put('wren', hours(2, 3), 'gpu=1', 'gpu/2=1') \gset
SELECT is(pins_after(:id, 'during = hours(0, 2)'), 'gpu/2=1, gpu/3=1', 'an update keeps the cards that still fit');
SELECT is(pins_after(:id, 'during = hours(0, 3)'), 'gpu/0=1, gpu/3=1', 'replaces one that does not');
SELECT is(pins_after(:id, $$demand = 'gpu=3'$$), 'gpu/0=1, gpu/1=1, gpu/3=1', 'adds to them');
SELECT is(pins_after(:id, $$demand = ''$$), NULL, 'and gives them up');

CALL empty_fleet();
SELECT add_instance('wren', 'gpu=2');
SELECT put('wren', '[2020-01-01,2100-01-01)', 'gpu=1') AS id, put('wren', hours(1, 2), 'gpu=1', 'gpu/0=1') \gset
SELECT throws_saying(format($$UPDATE bookings SET during = '[2020-01-01,)' WHERE id = %s$$, :id), '23P01', 'gpu/0',
                     'a booking that has begun is not moved');

-- Cores
CALL empty_fleet();
SELECT add_instance('wren', 'cpu=4', numa_nodes => 1);
SELECT put('wren', hours(1, 2), 'cpu=1', 'cpu/3=1') AS id, put('wren', hours(2, 3), 'cpu=1', 'cpu/3=1') \gset
SELECT ok(NOT takes('wren', hours(1, 2), 'cpu=0.5', 'cpu/3=0.5'), 'a pinned core is guarded');
SELECT ok(NOT takes('wren', hours(1, 2), 'cpu=1', 'cpu/4=1'), 'one that is not there cannot be pinned');
SELECT results_eq($$SELECT cpuset FROM cpu_plans('wren', hours(1, 2), 1)$$, ARRAY['0', '1', '2'], 'plans offer the others');
SELECT is(pins_after(:id, $$demand = 'cpu=0.5'$$), 'cpu/3=0.5', 'a booking that shrinks keeps its core');
SELECT is(pins_after(:id, 'during = hours(1, 3)'), 'cpu/0=0.5', 'and gets another where that one is taken');

CALL empty_fleet();
SELECT add_instance(name, 'cpu=4, ram=8Gi, gpu=1', cluster, numa_nodes => 2)
FROM (VALUES ('c', 'east'), ('b', 'east'), ('a', 'west')) AS fleet (name, cluster);
PREPARE book_east AS
SELECT instance, pins::text, cpuset, gpus
FROM book(hours(1, 2), 'cpu=1.5, ram=1Gi, gpu=0.5', cluster => 'east', pin_cpus => true, strategy => 'first_fit');
SELECT results_eq('book_east', $$VALUES ('b', 'cpu/0=0.5, cpu/1=1, gpu/0=0.5, numa/0/ram=1Gi', '0-1', '0')$$, 'book() puts the choosers together');
SELECT results_eq('book_east', $$VALUES ('c', 'cpu/0=0.5, cpu/1=1, gpu/0=0.5, numa/0/ram=1Gi', '0-1', '0')$$,
                  'goes on to an instance with cores beside its card');
SELECT results_eq('book_east', $$VALUES ('b', 'cpu/2=0.5, cpu/3=1, gpu/0=0.5, numa/1/ram=1Gi', '2-3', '0')$$, 'and then to another NUMA node');
UPDATE instances SET schedulable = false WHERE name = 'c';
SELECT throws_saying('EXECUTE book_east', '23P01', 'no instance has room', 'but not to one that is unschedulable');

SELECT * FROM finish();
ROLLBACK;
