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

SELECT add_instance(name, 'seats=8'), set_capacity(name, 'gpu=2, cpu=2, gpu_mem=160Gi', '(,)') FROM unnest('{heron,egret,stork}'::text[]) name;
INSERT INTO devices (instance, kind, ordinal) VALUES ('egret', 'cpu', 0);
INSERT INTO bookings (instance, during, demand, owner, exclusive, pins)
VALUES ('heron', tstzrange(now(), NULL), 'gpu=2', 'cy', true, NULL), ('egret', tstzrange(now(), NULL), 'gpu=1, cpu=1', 'dee', false, 'cpu/0=1');
INSERT INTO devices (instance, kind, ordinal, model)
SELECT name, 'gpu', n - 1, model FROM unnest('{heron,egret}'::text[]) name, unnest('{T4,A100}'::text[]) WITH ORDINALITY m (model, n);
INSERT INTO quotas (owner, amount, models) VALUES ('cy', 'gpu=1', '{A100}');
SELECT throws_like($$UPDATE bookings SET exclusive = false WHERE owner = 'cy'$$, '%quota%', 'with no pins, it is charged for the model once it is not exclusive');
SELECT throws_like($$INSERT INTO quotas (owner, amount, models) VALUES ('dee', 'gpu=0', '{A100}')$$, '%quota%', 'as it is with pins of CPUs alone');

INSERT INTO quotas (owner, amount) VALUES ('eve', 'gpu_mem=10Gi');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('stork', hours(10, 12), 'gpu=0.1, gpu_mem=1Gi', 'eve');
CREATE FUNCTION public.take_more() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.pins := 'gpu/0=0.1, gpu/0/mem=70Gi'; RETURN NEW; END$$;
CREATE TRIGGER take_more BEFORE UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION public.take_more();
INSERT INTO devices (instance, kind, ordinal, memory) VALUES ('stork', 'gpu', 0, 80 * 2^30);
SELECT is(pins, NULL, 'a trigger''s own pins do not pass for those that the cards give') FROM bookings WHERE owner = 'eve';

SELECT * FROM finish();
ROLLBACK;
