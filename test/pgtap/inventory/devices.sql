-- Devices that are added under bookings.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'seats=8'), set_capacity('kestrel', 'gpu=1');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('kestrel', hours(10, 12), 'gpu=1', 'ann');
INSERT INTO quotas (owner, amount) VALUES ('ann', 'gpu_mem=20Gi');
SELECT lives_ok($$INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('kestrel', 'gpu', 0, 80 * 2^30)$$,
                'a quota does not hold up an instance''s first cards');
SELECT is((SELECT pins::text FROM bookings), 'gpu/0=1, gpu/0/mem=80Gi', 'and the booking is pinned to them');

SELECT add_instance('merlin', 'seats=8'), set_capacity('merlin', 'gpu=1');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('merlin', hours(12, 14), 'gpu=1', 'ann');
SET CONSTRAINTS ALL DEFERRED;
INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('merlin', 'gpu', 0, 80 * 2^30);
SELECT lives_ok('SET CONSTRAINTS ALL IMMEDIATE', 'nor does it under a deferred guard');

SELECT * FROM finish();
ROLLBACK;
