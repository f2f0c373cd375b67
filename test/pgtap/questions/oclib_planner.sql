-- planner writes oc-lib's document, with the slots that the caller can see and room for those that it cannot.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION slot(starts integer, ends integer, instance text, booking bigint, usage jsonb) RETURNS jsonb
RETURN jsonb_strip_nulls(jsonb_build_object(
    'start', format('2130-03-01T%s:00:00Z', to_char(starts, 'FM00')), 'end', format('2130-03-01T%s:00:00Z', to_char(ends, 'FM00')),
    'instance_id', instance, 'booking_id', booking::text, 'usage', usage));

SELECT is(planner() -> 'schedule', '{}', 'with no instances, the schedule is empty');
SELECT is(planner() -> 'capacities', '{}', 'and so are the capacities');
SELECT throws_ok($$SELECT planner(during => 'empty')$$, '22023', NULL, 'an empty window is an error');

SET LOCAL timezone = 'Asia/Kathmandu';
SELECT add_instance('wren', 'cpu_arm=16, cpu_none=0, gpu_mem_L40=48G, ram=62500M', 'roost');
SELECT add_instance('idle', 'cpu_arm=16', 'roost');
SELECT add_instance('shelf', 'storage=2T');
INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(5, 6), 'cpu_arm=0, gpu_mem_l40=12G, ram=0') RETURNING id AS late \gset
INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(1, 3), 'cpu_arm=2, ram=25G') RETURNING id AS early \gset
INSERT INTO bookings (instance, during, demand) VALUES ('shelf', hours(1, 2), '') RETURNING id AS empty \gset
INSERT INTO bookings (instance, during, demand, state, expires_at)
VALUES ('wren', hours(1, 2), 'cpu_arm=1', 'cancelled', NULL), ('wren', hours(1, 2), 'cpu_arm=1', 'held', '2001-01-01Z');
INSERT INTO bookings (instance, during, demand) VALUES ('shelf', '[2001-01-01Z, 2001-01-02Z)', 'storage=1T') RETURNING id AS past \gset

SELECT planner() ->> 'generated_at' AS generated_at \gset
SELECT matches(:'generated_at'::text, '^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$', 'the time of writing is in ISO 8601, with a zone');
SELECT cmp_ok(:'generated_at'::timestamptz, '<=', statement_timestamp(), 'and has passed');
SELECT is(planner() -> 'schedule',
          jsonb_build_object('roost', ARRAY[slot(5, 6, 'wren', :late, '{"cpu_arm": 0, "gpu_l40": 25}'), slot(1, 3, 'wren', :early, '{"cpu_arm": 12.5, "ram": 40}')],
                             'shelf', ARRAY[slot(1, 2, 'shelf', :empty, NULL)]),
          'each live booking to come is a slot of its cluster, in UTC and in percentages');
SELECT is(planner() -> 'capacities',
          '{"roost": {"wren": {"cpu_cores": {"arm": 16, "none": 0}, "gpu_mem_gb": {"l40": 48}, "ram_gb": 62.5}}, "shelf": {"shelf": {"storage_gb": 2000}}}',
          'the instances with slots have their capacities, in oc-lib''s units');
SELECT is(planner(true, hours(2, 5)) -> 'schedule', jsonb_build_object('roost', ARRAY[slot(1, 3, 'wren', NULL, '{"cpu_arm": 12.5, "ram": 40}')]),
          'a shallow document has no ids, and a window picks slots');
SELECT is(planner(during => '(,)') #> '{schedule, shelf, 1, booking_id}', to_jsonb(:past::text), 'the past is there on request');
SET LOCAL timezone = 'UTC';

-- Slots show what the timeline counts.
DELETE FROM bookings;
DELETE FROM instances;
SELECT add_instance('wren', 'cpu=8, gpu=2', gpu_memory => '10G');
INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(1, 2), 'gpu=0.5') RETURNING id AS share \gset
INSERT INTO bookings (instance, during, demand, exclusive) VALUES ('wren', hours(2, 3), 'cpu=1', true) RETURNING id AS whole \gset
SELECT set_capacity('wren', 'cpu=16', hours(4, NULL));
INSERT INTO bookings (instance, during, demand) VALUES ('wren', '(2130-03-01 04:00Z, 2130-03-01 05:00Z]', 'cpu=4'), ('wren', hours(6, NULL), 'cpu=4');

SELECT is(jsonb_array_length(planner() #> '{schedule, wren}'), 4, 'four bookings are four slots');
SELECT is(planner() #> path::text[], expected, description) FROM (VALUES
    ('a share of a card takes its share of memory', '{schedule, wren, 0}', slot(1, 2, 'wren', :share, '{"gpu": 25, "gpu_mem": 25}')),
    ('an exclusive booking takes everything', '{schedule, wren, 1}', slot(2, 3, 'wren', :whole, '{"cpu": 100, "gpu": 100, "gpu_mem": 100}')),
    ('an open start is a microsecond later', '{schedule, wren, 2, start}', '"2130-03-01T04:00:00.000001Z"'),
    ('so is a closed end', '{schedule, wren, 2, end}', '"2130-03-01T05:00:00.000001Z"'),
    ('an endless booking ends with the year 9999', '{schedule, wren, 3, end}', '"9999-12-31T23:59:59Z"'),
    ('usage is of the raised capacity', '{schedule, wren, 3, usage}', '{"cpu": 25}'),
    ('dimensions that oc-lib lacks are listed apart', '{capacities, wren, wren}', '{"other": {"cpu": 16, "gpu": 2, "gpu_mem": 20000000000}}')
) v (description, path, expected);
SELECT is(planner(during => hours(1, 2)) #> '{capacities, wren, wren, other, cpu}', '8', 'capacity is that of the window');

-- Hidden bookings
DELETE FROM bookings;
DELETE FROM instances;
SELECT add_instance('wren', 'cpu_arm=10, ram=8G');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('wren', hours(1, 3), 'cpu_arm=2', 'other'), ('wren', hours(2, 3), 'cpu_arm=3', 'other');
CREATE ROLE planner_user;
SET ROLE planner_user;
SELECT throws_ok('SELECT resched.planner()', '42501', NULL, 'a role without access cannot call planner');
SELECT throws_ok($$SELECT resched.request('wren', hours(1, 2), 'null')$$, '42501', NULL, 'or request');
RESET ROLE;
SELECT grant_access('planner_user', 'book', own_only => true);
SET ROLE planner_user;
INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(2, 4), 'cpu_arm=5') RETURNING id AS own \gset
SELECT is(planner() #> '{schedule, wren}',
          jsonb_build_array(slot(2, 4, 'wren', :own, '{"cpu_arm": 50}'), slot(1, 2, 'wren', NULL, '{"cpu_arm": 20}'), slot(2, 3, 'wren', NULL, '{"cpu_arm": 50}')),
          'hidden bookings are summed into slots with no id');
SELECT throws_ok($$INSERT INTO bookings (instance, during, demand) VALUES ('wren', hours(2, 3), 'cpu_arm=1')$$, '23P01', NULL, 'and do take that room');
RESET ROLE;
ALTER TABLE instances ENABLE ROW LEVEL SECURITY;
SET ROLE planner_user;
SELECT is(planner() -> 'schedule', '{}', 'a hidden instance has no slots');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
