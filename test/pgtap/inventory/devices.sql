-- Devices that are added under bookings.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'seats=8'), set_capacity('kestrel', 'gpu=1');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('kestrel', hours(10, 12), 'gpu=1', 'ann');
INSERT INTO quotas (owner, amount) VALUES ('ann', 'gpu_mem=20Gi');
SELECT lives_ok($$INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('kestrel', 'gpu', 0, 80 * 2^30)$$,
                'a quota does not hold up an instance''s first cards');
SELECT is((SELECT pins::text FROM bookings), 'gpu/0=1, gpu/0/mem=80Gi', 'and the booking is pinned to them');

SELECT add_instance('merlin', 'seats=8'), set_capacity('merlin', 'gpu=2');
INSERT INTO bookings (instance, during, demand, owner) SELECT 'merlin', hours(12, 14), 'gpu=1', 'ann' FROM generate_series(1, 2);
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('merlin', 'gpu', 0, 16 * 2^30), ('merlin', 'gpu', 1, 80 * 2^30);
SELECT lives_ok('SET CONSTRAINTS ALL IMMEDIATE', 'nor does it under a deferred guard');

-- A booking that has begun gets no pins.
SELECT add_instance('osprey', 'seats=8'), set_capacity('osprey', 'gpu=1, gpu_mem=80Gi', '(,)');
INSERT INTO quotas (owner, amount) VALUES ('bob', 'gpu_mem=2Gi');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('osprey', tstzrange(now(), NULL), 'gpu=0.5, gpu_mem=1Gi', 'bob');
INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('osprey', 'gpu', 0, 80 * 2^30);
SELECT throws_like($$UPDATE bookings SET demand = 'gpu=0.5' WHERE owner = 'bob'$$, '%quota%', 'without gpu_mem it would take its share of the card');
SELECT lives_ok($$UPDATE bookings SET demand = 'gpu=0.25, gpu_mem=1Gi' WHERE owner = 'bob'$$, 'but it can shrink');
DELETE FROM quotas WHERE owner = 'bob';
INSERT INTO bookings (instance, during, demand) VALUES ('osprey', hours(10, 12), 'gpu=0.25, gpu_mem=70Gi');
SELECT throws_ok($$UPDATE bookings SET demand = 'gpu=0.25' WHERE owner = 'bob'$$, '23P01', NULL, 'nor may that share be more than the card has left');

SELECT * FROM finish();
ROLLBACK;
