
-- Windows.

CREATE FUNCTION resched.span(starts timestamptz, ends timestamptz DEFAULT NULL) RETURNS tstzrange
AS 'MODULE_PATHNAME', 'resched_span' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched.span IS 'a half-open window, of one hour if no end is given';

CREATE FUNCTION resched_internal.peak_add(internal, tstzrange, resched.resources) RETURNS internal
AS 'MODULE_PATHNAME', 'resched_peak_add' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.peak_add IS 'transition function of peak()';

CREATE FUNCTION resched_internal.peak_final(internal) RETURNS resched.resources
AS 'MODULE_PATHNAME', 'resched_peak_final' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.peak_final IS 'final function of peak()';

CREATE AGGREGATE resched.peak(during tstzrange, resources resched.resources) (
    SFUNC = resched_internal.peak_add,
    STYPE = internal,
    SSPACE = 8192,
    FINALFUNC = resched_internal.peak_final,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE resched.peak(tstzrange, resched.resources) IS 'the most of each dimension that is held at any one instant';

CREATE FUNCTION resched_internal.clock() RETURNS timestamptz
AS 'clock_timestamp' LANGUAGE internal STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.clock IS 'the wall clock, by which holds lapse; not volatile, so that it hinders no plan';

CREATE FUNCTION resched_internal.meets_support(internal) RETURNS internal
AS 'MODULE_PATHNAME', 'resched_meets_support' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.meets_support IS 'planner support for meets()';

CREATE FUNCTION resched_internal.meets(tstzrange, tstzrange) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_meets' LANGUAGE C IMMUTABLE LEAKPROOF CALLED ON NULL INPUT PARALLEL SAFE
SUPPORT resched_internal.meets_support;
COMMENT ON FUNCTION resched_internal.meets IS 'do two windows share a microsecond?  Unlike &&, it can use an index under row security';
