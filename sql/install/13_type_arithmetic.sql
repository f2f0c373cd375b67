-- Arithmetic on resources, dimension by dimension.

CREATE FUNCTION resched.fits_within(part resched.resources, whole resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_fits_within' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.fits_within(resched.resources, resched.resources) IS 'no more in any dimension';
CREATE OPERATOR resched.<@ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.fits_within,
    COMMUTATOR = OPERATOR(resched.@>),
    RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR resched.<@ (resched.resources, resched.resources) IS 'no more in any dimension';

CREATE FUNCTION resched.covers(whole resched.resources, part resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_covers' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.covers(resched.resources, resched.resources) IS 'no less in any dimension';
CREATE OPERATOR resched.@> (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.covers,
    COMMUTATOR = OPERATOR(resched.<@),
    RESTRICT = matchingsel, JOIN = matchingjoinsel
);
COMMENT ON OPERATOR resched.@> (resched.resources, resched.resources) IS 'no less in any dimension';

CREATE FUNCTION resched.resources_add(resched.resources, resched.resources) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_add' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_add(resched.resources, resched.resources) IS 'sum';
CREATE OPERATOR resched.+ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_add,
    COMMUTATOR = OPERATOR(resched.+)
);
COMMENT ON OPERATOR resched.+ (resched.resources, resched.resources) IS 'sum';

CREATE FUNCTION resched.resources_subtract(resched.resources, resched.resources) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_subtract' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_subtract(resched.resources, resched.resources)
    IS 'difference; an error if negative';
CREATE OPERATOR resched.- (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_subtract
);
COMMENT ON OPERATOR resched.- (resched.resources, resched.resources) IS 'difference; an error if negative';

CREATE FUNCTION resched.excess(resources resched.resources, beyond resched.resources) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_excess' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.excess(resched.resources, resched.resources) IS 'difference that stops at 0';

CREATE AGGREGATE resched.sum(resched.resources) (
    SFUNC = resched.resources_add,
    STYPE = resched.resources,
    COMBINEFUNC = resched.resources_add,
    PARALLEL = SAFE
);
COMMENT ON AGGREGATE resched.sum(resched.resources) IS 'sum in every dimension';

CREATE FUNCTION resched.amount(resources resched.resources, dimension text) RETURNS numeric
    AS 'MODULE_PATHNAME', 'resched_amount' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.amount(resched.resources, text) IS 'the amount of one dimension; 0 if it is absent';

CREATE FUNCTION resched.amounts(resources resched.resources) RETURNS TABLE (dimension text, amount numeric)
    AS 'MODULE_PATHNAME', 'resched_amounts' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 4;
COMMENT ON FUNCTION resched.amounts(resched.resources) IS 'one row for each dimension listed';
