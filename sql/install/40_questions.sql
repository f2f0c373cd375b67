
-- The questions.  None is strict, so that a null where a value is needed is an error rather than a null.

CREATE FUNCTION resched_internal.timeline_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'resched_timeline_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.timeline_support IS 'estimates the rows of timeline()';

CREATE FUNCTION resched_internal.fleet_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'resched_fleet_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.fleet_support IS 'estimates the rows of a search of the fleet';

CREATE FUNCTION resched.fits(
    instance text,
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    ignore bigint[] DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_fits' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.fits IS 'would this booking be accepted?  No demand asks for the whole instance';

CREATE FUNCTION resched.available(instance text, during tstzrange, ignore bigint[] DEFAULT NULL) RETURNS resched.resources
AS 'MODULE_PATHNAME', 'resched_available' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.available IS 'what is free throughout a window';

CREATE FUNCTION resched.conflicts(instance text, during tstzrange, demand resched.resources, ignore bigint[] DEFAULT NULL)
RETURNS TABLE (dimension text, during tstzrange, capacity numeric, used numeric, asked numeric, bookings bigint[])
AS 'MODULE_PATHNAME', 'resched_conflicts' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 3;
COMMENT ON FUNCTION resched.conflicts IS 'where and why a booking would not fit';

CREATE FUNCTION resched.timeline(instance text, during tstzrange, step interval DEFAULT NULL, ignore bigint[] DEFAULT NULL)
RETURNS TABLE (during tstzrange, capacity resched.resources, used resched.resources, free resched.resources)
AS 'MODULE_PATHNAME', 'resched_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30
SUPPORT resched_internal.timeline_support;
COMMENT ON FUNCTION resched.timeline IS 'capacity and use over a window: a row for each change, or the worst of each step';

CREATE FUNCTION resched.earliest(
    instance text,
    demand resched.resources,
    duration interval,
    within tstzrange DEFAULT NULL,
    ignore bigint[] DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS tstzrange
AS 'MODULE_PATHNAME', 'resched_earliest' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.earliest IS 'the first window that fits, from now on by default; null if there is none';

CREATE FUNCTION resched.candidates(
    during tstzrange,
    demand resched.resources,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS TABLE (instance text, free resched.resources)
AS 'MODULE_PATHNAME', 'resched_candidates' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 20
SUPPORT resched_internal.fleet_support;
COMMENT ON FUNCTION resched.candidates IS 'every schedulable instance that a booking would fit';

CREATE FUNCTION resched.openings(
    demand resched.resources,
    duration interval,
    within tstzrange DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS TABLE (instance text, during tstzrange)
AS 'MODULE_PATHNAME', 'resched_openings' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 20
SUPPORT resched_internal.fleet_support;
COMMENT ON FUNCTION resched.openings IS 'the first window that fits on each schedulable instance, earliest first';

CREATE FUNCTION resched.audit(during tstzrange DEFAULT NULL)
RETURNS TABLE (instance text, dimension text, during tstzrange, capacity numeric, used numeric, bookings bigint[], owner text)
AS 'MODULE_PATHNAME', 'resched_audit' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 3;
COMMENT ON FUNCTION resched.audit IS 'wherever a capacity or a quota is exceeded, and by which bookings, from now on by default';

CREATE FUNCTION resched.allowance(owner text, at timestamptz DEFAULT NULL)
RETURNS TABLE (owner text, rule text, dimension text, models text[], period tstzrange, cap numeric, used numeric, remaining numeric, quota bigint)
AS 'MODULE_PATHNAME', 'resched_allowance' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 100 ROWS 5;
COMMENT ON FUNCTION resched.allowance IS 'each limit that bears on an owner, with its use and what is left, now by default';

CREATE FUNCTION resched_internal.check_overlapping(during tstzrange, instance text) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_overlapping' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched_internal.check_overlapping IS 'true for good arguments of overlapping(), and otherwise an error';
