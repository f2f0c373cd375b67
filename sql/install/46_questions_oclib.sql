
-- The planner document of OpenCloud's oc-lib: bookings as slots, with what they use as percentages.

CREATE FUNCTION resched_internal.planner_window(during tstzrange) RETURNS tstzrange
AS 'MODULE_PATHNAME', 'resched_planner_window' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched_internal.planner_window IS 'checks the window of planner(), and the caller''s right to ask';

-- To oc-lib a missing end means one hour, so "for ever" is the last time that RFC 3339 can write.
CREATE FUNCTION resched_internal.planner_time(moment timestamptz) RETURNS text
LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN (to_jsonb(least(greatest(moment AT TIME ZONE 'UTC', '0001-01-01'), '9999-12-31 23:59:59')) #>> '{}') || 'Z';
COMMENT ON FUNCTION resched_internal.planner_time IS 'a time in UTC, as RFC 3339 writes it';

CREATE FUNCTION resched_internal.planner_times(during tstzrange) RETURNS jsonb
LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN jsonb_build_object(
    'start', resched_internal.planner_time(
        coalesce(lower(during), '-infinity') + CASE WHEN lower_inc(during) THEN interval '0' ELSE '1 microsecond' END),
    'end', resched_internal.planner_time(
        coalesce(upper(during), 'infinity') + CASE WHEN upper_inc(during) THEN interval '1 microsecond' ELSE '0' END));
COMMENT ON FUNCTION resched_internal.planner_times IS 'the start and end of a slot, which is half-open';

-- As on the timeline, the memory of pinned cards is used even if the demand does not name it.
CREATE FUNCTION resched_internal.with_pinned_memory(demand resched.resources, pins resched.resources) RETURNS resched.resources
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN sum(amount) > resched.amount(demand, 'gpu_mem')
                THEN (demand::jsonb || jsonb_build_object('gpu_mem', sum(amount)))::resched.resources ELSE demand END
    FROM resched_internal.pin_parts(pins) WHERE suffix = '/mem'
$$;
COMMENT ON FUNCTION resched_internal.with_pinned_memory IS 'a demand with the memory of its cards';

-- What the timeline still shows when every visible booking is ignored belongs to hidden ones.  It becomes slots
-- with no id, or the document would offer room that is taken.
CREATE FUNCTION resched_internal.planner_slots(target text, period tstzrange)
RETURNS TABLE (id bigint, during tstzrange, used resched.resources, exclusive boolean)
LANGUAGE plpgsql STABLE STRICT PARALLEL RESTRICTED ROWS 30 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH visible AS (SELECT b.id, b.during, b.demand, b.pins, b.exclusive FROM resched.overlapping(period, target) b)
    SELECT v.id, v.during, coalesce(resched_internal.with_pinned_memory(v.demand, v.pins), v.demand), v.exclusive
    FROM visible v
    UNION ALL
    SELECT NULL, t.during, held.amounts::resched.resources, false
    FROM resched.timeline(target, period, ignore => ARRAY(SELECT v.id FROM visible v)) t,
         LATERAL (SELECT jsonb_object_agg(a.dimension, a.amount) FROM resched.amounts(t.used) a WHERE a.amount > 0) held (amounts)
    WHERE row_security_active('resched.bookings') AND held.amounts IS NOT NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.planner_slots IS 'what is booked on an instance in a window';

CREATE FUNCTION resched_internal.planner_usage(used resched.resources, capacity resched.resources) RETURNS jsonb
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_object_agg(regexp_replace(u.dimension, '^gpu_mem_', 'gpu_'), trim_scale(u.amount * 100 / total))
    FROM resched.amounts(used) u, resched.amount(capacity, u.dimension) total
    WHERE total > 0 AND (u.amount > 0 OR u.dimension NOT IN ('ram', 'storage'))
$$;
COMMENT ON FUNCTION resched_internal.planner_usage IS 'amounts as percentages of a capacity; null if there are none';

CREATE FUNCTION resched_internal.planner_capacity(capacity resched.resources) RETURNS jsonb
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_strip_nulls(jsonb_build_object(
        'cpu_cores', jsonb_object_agg(substring(dimension FROM '^cpu_(.*)'), amount) FILTER (WHERE dimension ^@ 'cpu_'),
        'gpu_mem_gb', jsonb_object_agg(substring(dimension FROM '^gpu_mem_(.*)'), gb) FILTER (WHERE dimension ^@ 'gpu_mem_'),
        'ram_gb', max(gb) FILTER (WHERE dimension = 'ram' AND amount > 0),
        'storage_gb', max(gb) FILTER (WHERE dimension = 'storage' AND amount > 0),
        'other', jsonb_object_agg(dimension, amount) FILTER (WHERE dimension !~ '^(cpu_|gpu_mem_|ram$|storage$)')))
    FROM resched.amounts(capacity), trim_scale(amount * 1e-9) gb
$$;
COMMENT ON FUNCTION resched_internal.planner_capacity IS 'a capacity in the keys and units of the planner document';

-- The document has room for one capacity per instance.  It is the greatest during the slots, so that none of them
-- loses a dimension.
CREATE FUNCTION resched_internal.planner_instance_capacity(target text, period tstzrange) RETURNS resched.resources
LANGUAGE sql STABLE STRICT PARALLEL RESTRICTED COST 1000 SET search_path = pg_catalog, pg_temp AS $$
    SELECT resched.peak(t.during, t.capacity) FROM resched.timeline(target, period) t
$$;
COMMENT ON FUNCTION resched_internal.planner_instance_capacity IS 'the most that an instance has at any time in a window';

CREATE FUNCTION resched.planner(shallow boolean DEFAULT false, during tstzrange DEFAULT NULL) RETURNS jsonb
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000
SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    period CONSTANT tstzrange := resched_internal.planner_window(during);
BEGIN
    RETURN (
        WITH slots AS MATERIALIZED (
            SELECT coalesce(i.cluster, i.name) AS resource, i.name AS instance, s.*
            FROM resched.instances i, resched_internal.planner_slots(i.name, period) s
        ), booked AS MATERIALIZED (
            SELECT s.resource, s.instance,
                   resched_internal.planner_instance_capacity(s.instance, range_merge(range_agg(s.during)) * period) AS capacity
            FROM slots s GROUP BY s.resource, s.instance
        ), schedule AS (
            SELECT s.resource,
                   jsonb_agg(resched_internal.planner_times(s.during) || jsonb_strip_nulls(jsonb_build_object(
                                 'instance_id', s.instance,
                                 'booking_id', CASE WHEN shallow IS NOT TRUE THEN s.id::text END,
                                 'usage', resched_internal.planner_usage(
                                     CASE WHEN s.exclusive THEN b.capacity ELSE s.used END, b.capacity)))
                             ORDER BY s.id, s.instance COLLATE "C", s.during) AS slots
            FROM slots s JOIN booked b ON b.instance = s.instance GROUP BY s.resource
        ), capacities AS (
            SELECT b.resource, jsonb_object_agg(b.instance, resched_internal.planner_capacity(b.capacity)) AS instances
            FROM booked b GROUP BY b.resource
        )
        SELECT jsonb_build_object(
            'generated_at', resched_internal.planner_time(statement_timestamp()),
            'schedule', (SELECT coalesce(jsonb_object_agg(resource, slots), '{}') FROM schedule),
            'capacities', (SELECT coalesce(jsonb_object_agg(resource, instances), '{}') FROM capacities)));
END
$$;
COMMENT ON FUNCTION resched.planner IS 'the live bookings as a planner document, from now on by default; a shallow one has no ids';
