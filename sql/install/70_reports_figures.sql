
-- Reports in figures.

CREATE FUNCTION resched.utilization(
    during tstzrange,
    step interval DEFAULT NULL,
    cluster text DEFAULT NULL,
    instance text DEFAULT NULL,
    time_zone text DEFAULT NULL,
    models text[] DEFAULT NULL
) RETURNS TABLE (instance text, during tstzrange, dimension text, capacity_hours numeric, used_hours numeric,
                 peak numeric, utilization numeric, blocked_hours numeric)
AS 'MODULE_PATHNAME', 'resched_utilization' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION resched.utilization IS 'how full each instance is in each step of a window, with maintenance apart';

CREATE FUNCTION resched_internal.report_bounds(during tstzrange, step interval, time_zone text) RETURNS timestamptz[]
AS 'MODULE_PATHNAME', 'resched_report_bounds' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.report_bounds IS 'the instants that bound the steps of a report';

CREATE FUNCTION resched_internal.takings(instance text, during tstzrange, demand resched.resources, pins resched.resources, exclusive boolean,
                                         models text[])
RETURNS TABLE (during tstzrange, amount resched.resources)
AS 'MODULE_PATHNAME', 'resched_takings' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION resched_internal.takings IS 'what a booking takes from others, in rows that add up';

CREATE FUNCTION resched_internal.owners_beneath(top text) RETURNS TABLE (owner text, during tstzrange)
AS 'MODULE_PATHNAME', 'resched_owners_beneath' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION resched_internal.owners_beneath IS 'an owner and those that are beneath it, with when they are';

-- Unlike utilization() this names owners, so it reads the bookings with SQL, under the caller's row security.
CREATE FUNCTION resched_internal.usage(within tstzrange, only_owner text, bounds timestamptz[], only_models text[])
RETURNS TABLE (owner text, during tstzrange, dimension text, hours numeric, bookings bigint)
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    tick CONSTANT interval := '1 microsecond';
BEGIN
    RETURN QUERY
    WITH counted AS (
        SELECT b.id, b.owner, b.instance, b.during, b.demand, b.pins, b.exclusive, b.state
        FROM resched.overlapping(within) b WHERE only_owner IS NULL
        UNION ALL
        SELECT b.id, only_owner, b.instance, b.during * o.during, b.demand, b.pins, b.exclusive, b.state
        FROM resched_internal.owners_beneath(only_owner) o JOIN resched.overlapping(within) b ON b.owner = o.owner
        WHERE NOT isempty(b.during * o.during * within)
    ), live AS (
        SELECT b.id, b.owner, b.instance, b.during * within AS during, b.demand, b.pins, b.exclusive,
               b.exclusive OR resched.amount(b.demand, 'gpu') + resched.amount(b.demand, 'gpu_mem') > 0 AS may_take_more
        FROM counted b WHERE b.state <> 'blocked'
    ), held AS (
        SELECT b.id, b.owner, b.during, b.demand FROM live b WHERE NOT b.may_take_more AND coalesce(only_models, '{}') = '{}'
        UNION ALL
        SELECT b.id, b.owner, t.during, t.amount
        FROM (SELECT * FROM live e WHERE e.may_take_more OFFSET 0) b,
             resched_internal.takings(b.instance, b.during, b.demand, b.pins, b.exclusive, only_models) t
    ), half_open AS (
        SELECT h.id, h.owner, h.demand,
               coalesce(lower(h.during) + tick * (NOT lower_inc(h.during))::integer, '-infinity') AS starts,
               coalesce(upper(h.during) + tick * upper_inc(h.during)::integer, 'infinity') AS ends
        FROM held h
    )
    SELECT h.owner::text, tstzrange(nullif(bounds[n], '-infinity'), nullif(bounds[n + 1], 'infinity')), a.dimension,
           trim_scale(sum(a.amount * (extract(epoch FROM least(h.ends, bounds[n + 1]))
                                      - extract(epoch FROM greatest(h.starts, bounds[n])))) / 3600),
           count(DISTINCT h.id)
    FROM half_open h, resched.amounts(h.demand) a,
         generate_series(width_bucket(h.starts, bounds), least(width_bucket(h.ends - tick, bounds), cardinality(bounds) - 1)) n
    WHERE a.amount > 0
    GROUP BY h.owner, n, a.dimension
    ORDER BY h.owner COLLATE "C", n, a.dimension COLLATE "C";
END
$$;
COMMENT ON FUNCTION resched_internal.usage IS 'usage(), given the bounds of its steps';

-- PL/pgSQL does not let an argument and a result column share a name.
CREATE FUNCTION resched.usage(during tstzrange, owner text DEFAULT NULL, step interval DEFAULT NULL, time_zone text DEFAULT NULL,
                              models text[] DEFAULT NULL)
RETURNS TABLE (owner text, during tstzrange, dimension text, hours numeric, bookings bigint)
LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED AS $$
    SELECT * FROM resched_internal.usage($1, $2, resched_internal.report_bounds($1, $3, $4), $5)
$$;
COMMENT ON FUNCTION resched.usage IS 'the dimension-hours of each owner in each step of a window, from the bookings that the caller can see';

CREATE FUNCTION resched.format_bytes(bytes numeric) RETURNS text
AS 'MODULE_PATHNAME', 'resched_format_bytes' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.format_bytes(numeric) IS 'bytes in a unit that divides them exactly, such as 64Gi';

CREATE FUNCTION resched.format_bytes(bytes numeric, places integer) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT trim_scale(round(bytes / 1024::numeric ^ (u.number - 1), places)) || u.name
    FROM unnest(ARRAY['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei']) WITH ORDINALITY AS u (name, number)
    WHERE u.number = 1 OR abs(round(bytes / 1024::numeric ^ (u.number - 2), greatest(places, 0))) >= 1024 AND abs(bytes) < 'Infinity'
    ORDER BY u.number DESC LIMIT 1
$$;
COMMENT ON FUNCTION resched.format_bytes(numeric, integer) IS 'bytes in the largest binary unit, rounded to so many places, such as 1.5Ti';
