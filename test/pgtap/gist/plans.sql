-- What the planner makes of windows and of the set-returning functions.
\ir ../bookings.psql
\ir ../outcomes.psql
\ir plans.psql
SELECT no_plan();

CREATE FUNCTION estimate(query text) RETURNS integer RETURN (plan_of(query) -> 'Plan Rows')::integer;

-- Forty instances, of which the last is free.  A transaction's counts of scans only grow, so they are compared.
CREATE FUNCTION reads_fleet(owners integer, extra_index boolean, expected text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    label CONSTANT text := format('with %s owners%s, ', owners, CASE WHEN extra_index THEN ' and an index of windows' END);
    outcome text[];
BEGIN
    outcome := answer_after(format($q$
        SELECT add_instance('node' || n, 'cpu=20') FROM generate_series(0, 39) n;
        INSERT INTO bookings (instance, during, demand, owner) SELECT 'node' || n %% 39, hours(0, 1), 'cpu=1', n %% %s FROM generate_series(1, 780) n;
        %s;
        ANALYZE bookings, instances, capacities, devices, quotas;
        CREATE VIEW scans AS
        SELECT indexrelid::regclass AS index, pg_stat_get_xact_numscans(indexrelid) FROM pg_index WHERE indrelid = 'bookings'::regclass;
        CREATE TABLE earlier_scans AS TABLE scans;
        CREATE TABLE found AS SELECT instance FROM candidates(hours(0, 1), 'cpu=1')$q$,
        owners, CASE WHEN extra_index THEN 'CREATE INDEX by_window ON bookings USING gist (during resched.window_ops)' END),
        $q$SELECT ARRAY[(SELECT string_agg(instance, ', ') FROM found),
                        (SELECT string_agg(index::text, ', ') FROM (TABLE scans EXCEPT TABLE earlier_scans) used)]$q$);
    RETURN NEXT is(outcome[1], 'node39', label || 'the free instance is found');
    RETURN NEXT is(outcome[2], expected, label || 'a fleet is read by the index with the fewest leading values');
END
$$;
SELECT reads_fleet(owners, extra_index, expected)
FROM (VALUES (2, false, 'bookings_owner_during_idx'), (400, false, 'bookings_instance_during_idx'), (2, true, 'by_window')
     ) AS cases (owners, extra_index, expected);

-- Ten instances, each with a booking in each of 2,000 hours.
SELECT add_instance('node' || n, 'cpu=8') FROM generate_series(0, 9) n;
INSERT INTO bookings (instance, during, demand)
SELECT 'node' || n % 10, span(timestamptz '2130-03-01' + n / 10 * interval '1 hour'), 'cpu=1' FROM generate_series(0, 19999) n;
CREATE TABLE shifts AS SELECT hours(1, 2) AS shift UNION SELECT hours(7, 9);
ANALYZE bookings, instances, capacities, devices, quotas, shifts;

SELECT unnest(ARRAY[ok(searches_by_window(query), label || 'the window is an index condition'),
                    cmp_ok(estimate(query), '>', 5 * length, label || 'the estimate is not too low'),
                    cmp_ok(estimate(query), '<', 20 * length, label || 'nor too high')])
FROM (VALUES ('bookings WHERE during && %L'), ('overlapping(%L)')) AS sources (source),
     (VALUES (10), (40), (160)) AS lengths (length),
     format('SELECT * FROM ' || source, hours(500, 500 + length)) query,
     concat(format(source, length || ' hours'), ': ') label;

SELECT unnest(ARRAY[ok(searches_by_window('SELECT * FROM ' || tables), 'the window is an index condition in ' || tables),
                    is(answer_after('', 'SELECT count(*) FROM ' || tables)::integer, count, 'and the join has all its rows')])
FROM (VALUES ('shifts JOIN bookings b ON b.during && shift', 30),
             ('shifts, overlapping(shift)', 30),
             ($$instances i JOIN overlapping('[2130-03-02, 2130-03-03)') b ON b.instance = i.name$$, 240)) AS cases (tables, count);

SELECT is(estimate($$SELECT * FROM timeline('node1', '[2130-03-01,2130-03-08)', '1 hour')$$), 168, 'timeline estimates a row for each step');
SELECT is(estimate($$SELECT * FROM candidates('[2130-03-01 00:00,2130-03-01 01:00)', 'cpu=1')$$), 5, 'candidates estimates half the fleet');

SELECT * FROM finish();
ROLLBACK;
