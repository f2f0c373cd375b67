-- request turns oc-lib's request into a demand, and fits answers for it.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION asked(instance text, parts jsonb, during tstzrange DEFAULT hours(1, 2)) RETURNS text RETURN request(instance, during, parts)::text;
CREATE FUNCTION nothing() RETURNS jsonb RETURN '{"cpu_cores": {}, "gpu_mem_gb": {}, "ram_gb": 0, "storage_gb": 0}'::jsonb;
CREATE FUNCTION cores_fit(instance text, cores numeric, during tstzrange, model text DEFAULT 'arm') RETURNS boolean
RETURN fits(instance, during, request(instance, during, jsonb_set(nothing(), '{cpu_cores}', jsonb_build_object(model, cores))));

-- A missing part is all that lasts through the window.
SELECT add_instance('wren', 'cpu_arm=12, cpu_risc=4, gpu_mem_l40=48G, ram=100G, seats=2');
INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(1, 2), 'cpu_arm=5');
SELECT is(asked('wren', parts::jsonb), 'cpu_arm=12, cpu_risc=4, gpu_mem_l40=48G, ram=100G, seats=2', parts || ' asks for the whole instance')
FROM (VALUES ('null'), ('{}'), ('{"ram_gb": null}')) v (parts);
SELECT is(asked('wren', '{"cpu_cores": {"ARM": 1.5}, "ram_gb": null}'), 'cpu_arm=1.5, gpu_mem_l40=48G, ram=100G', 'a part that is given has only its own models');
SELECT is(asked('wren', '{"gpu_mem_gb": {}, "ram_gb": 0.25}'), 'cpu_arm=12, cpu_risc=4, ram=250M', 'an empty part asks for none');
SELECT set_capacity('wren', 'ram=60G', hours(3, 4));
SELECT is(asked('wren', nothing() || '{"ram_gb": null}', hours(1, 5)), 'ram=60G, storage=0', 'a missing part is the least in the window');

SELECT add_instance('plain', 'cpu=8, gpu=4, ram=16G', gpu_memory => '10G');
SELECT is(asked('plain', '{"ram_gb": 1}'), 'cpu=8, gpu=4, gpu_mem=40G, ram=1G', 'plain CPUs and cards are parts too');
UPDATE devices SET healthy = false WHERE ordinal = 0;
SELECT is(asked('plain', '{"ram_gb": 1}'), 'cpu=8, gpu=3, ram=1G', 'a failed card is not asked for');
SELECT lives_ok($$INSERT INTO bookings (instance, during, demand) VALUES ('plain', hours(1, 2), asked('plain', 'null'))$$, 'so that everything can be booked');

CREATE FUNCTION check_everything(description text, change text, expected text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM bookings;
    DELETE FROM instances;
    PERFORM add_instance('plain', 'cpu=1, gpu=2', gpu_memory => '10G');
    EXECUTE change;
    RETURN NEXT is(asked('plain', 'null'), expected, 'everything, with ' || description);
    RETURN NEXT lives_ok(format($q$INSERT INTO bookings (instance, during, demand) VALUES ('plain', hours(1, 2), %L)$q$, expected),
                         'everything can be booked, with ' || description);
END
$$;
SELECT check_everything(description, change, expected) FROM (VALUES
    ('cards of unequal memory', 'UPDATE devices SET memory = 5e9 + ordinal * 1e10', 'cpu=1, gpu=2'),
    ('a card set aside', $$SELECT set_capacity('plain', 'gpu=1')$$, 'cpu=1, gpu=1'),
    ('both cards set aside', $$SELECT set_capacity('plain', 'gpu=0')$$, 'cpu=1, gpu=0')
) v (description, change, expected);

SELECT add_instance('busy', 'cpu_arm=12');
INSERT INTO bookings (instance, during, demand) VALUES ('busy', hours(1, 3), 'cpu_arm=5'), ('busy', hours(2, 4), 'cpu_arm=5');
SELECT ok(NOT cores_fit('busy', 3, hours(1, 4)), 'simultaneous bookings add up');
SELECT ok(cores_fit('busy', 2, hours(1, 4)), 'what they leave fits');
SELECT ok(cores_fit('busy', 7, hours(3, 4)), 'and more once one has ended');

SELECT add_instance('idle', 'cpu_arm=12');
SELECT ok(NOT cores_fit('idle', 13, hours(5, 6)), 'size is tested on an instance with no bookings');
INSERT INTO bookings (instance, during, demand) VALUES ('idle', hours(1, 2), 'cpu_arm=1');
SELECT ok(NOT cores_fit('idle', 13, hours(5, 6)), 'and in a window with none');
SELECT ok(cores_fit('idle', 12, hours(5, 6)), 'where all the cores fit');
SELECT ok(NOT cores_fit('idle', 1, hours(5, 6), 'risc'), 'a model that is not there does not');
SELECT ok(cores_fit('idle', 0, hours(5, 6), 'risc'), 'unless none of it is wanted');
SELECT throws_ok($$SELECT asked('nowhere', nothing())$$, 'P0002', NULL, 'an unknown instance is an error');
SELECT throws_like($$SELECT asked('nowhere', nothing())$$, '%nowhere%', 'that names it');

SELECT add_instance('eleven', 'cpu_arm=11');
INSERT INTO bookings (instance, during, demand) SELECT 'eleven', hours(n, n + 1), 'cpu_arm=' || n FROM generate_series(1, 10) n;
SELECT ok(cores_fit('eleven', 11 - n, hours(n, n + 1)), format('an exact fit beside %s of 11 is not lost to percentages', n)) FROM generate_series(1, 10) n;
SELECT ok(NOT cores_fit('eleven', 11.5 - n, hours(n, n + 1)), format('half a core more beside %s of 11 does not fit', n)) FROM generate_series(1, 10) n;

SELECT add_instance('spare', 'cpu_arm=12');
SELECT throws_ok($$SELECT request('spare', span('2130-03-01 02:00Z', '2130-03-01 01:00Z'), NULL)$$, '22023', NULL, 'a window that runs backwards is an error');
SELECT throws_ok($$SELECT cores_fit('spare', -1, hours(1, 2))$$, '22003', NULL, 'so is a negative amount');
SELECT throws_like($$SELECT cores_fit('spare', -1, hours(1, 2))$$, '%request.cpu\_cores.arm is negative%', 'which is named');
SELECT throws_ok($$INSERT INTO bookings (instance, during, demand) VALUES ('spare', hours(2, 2), 'cpu_arm=12')$$, '22023', NULL, 'an empty booking is refused');
SELECT ok(cores_fit('spare', 12, hours(1, 3)), 'and so blocks nothing');

SELECT * FROM finish();
ROLLBACK;
