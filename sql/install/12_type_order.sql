-- Equality and sort order of resources.  An absent dimension is 0.

CREATE FUNCTION resched.resources_eq(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_eq' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_eq(resched.resources, resched.resources) IS 'equal in every dimension';
CREATE OPERATOR resched.= (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_eq,
    COMMUTATOR = OPERATOR(resched.=), NEGATOR = OPERATOR(resched.<>),
    RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES
);
COMMENT ON OPERATOR resched.= (resched.resources, resched.resources) IS 'equal in every dimension';

CREATE FUNCTION resched.resources_ne(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_ne' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_ne(resched.resources, resched.resources) IS 'different in some dimension';
CREATE OPERATOR resched.<> (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_ne,
    COMMUTATOR = OPERATOR(resched.<>), NEGATOR = OPERATOR(resched.=),
    RESTRICT = neqsel, JOIN = neqjoinsel
);
COMMENT ON OPERATOR resched.<> (resched.resources, resched.resources) IS 'different in some dimension';

-- The sort order is not spelled < and <=, which would be mistaken for "fits within".

CREATE FUNCTION resched.resources_lt(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_lt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_lt(resched.resources, resched.resources) IS 'sorts before';
CREATE OPERATOR resched.~<~ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_lt,
    COMMUTATOR = OPERATOR(resched.~>~), NEGATOR = OPERATOR(resched.~>=~),
    RESTRICT = scalarltsel, JOIN = scalarltjoinsel
);
COMMENT ON OPERATOR resched.~<~ (resched.resources, resched.resources) IS 'sorts before';

CREATE FUNCTION resched.resources_le(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_le' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_le(resched.resources, resched.resources) IS 'sorts before or with';
CREATE OPERATOR resched.~<=~ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_le,
    COMMUTATOR = OPERATOR(resched.~>=~), NEGATOR = OPERATOR(resched.~>~),
    RESTRICT = scalarlesel, JOIN = scalarlejoinsel
);
COMMENT ON OPERATOR resched.~<=~ (resched.resources, resched.resources) IS 'sorts before or with';

CREATE FUNCTION resched.resources_ge(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_ge' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_ge(resched.resources, resched.resources) IS 'sorts after or with';
CREATE OPERATOR resched.~>=~ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_ge,
    COMMUTATOR = OPERATOR(resched.~<=~), NEGATOR = OPERATOR(resched.~<~),
    RESTRICT = scalargesel, JOIN = scalargejoinsel
);
COMMENT ON OPERATOR resched.~>=~ (resched.resources, resched.resources) IS 'sorts after or with';

CREATE FUNCTION resched.resources_gt(resched.resources, resched.resources) RETURNS boolean
    AS 'MODULE_PATHNAME', 'resched_resources_gt' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.resources_gt(resched.resources, resched.resources) IS 'sorts after';
CREATE OPERATOR resched.~>~ (
    LEFTARG = resched.resources, RIGHTARG = resched.resources, FUNCTION = resched.resources_gt,
    COMMUTATOR = OPERATOR(resched.~<~), NEGATOR = OPERATOR(resched.~<=~),
    RESTRICT = scalargtsel, JOIN = scalargtjoinsel
);
COMMENT ON OPERATOR resched.~>~ (resched.resources, resched.resources) IS 'sorts after';

CREATE FUNCTION resched_internal.resources_cmp(resched.resources, resched.resources) RETURNS integer
    AS 'MODULE_PATHNAME', 'resched_resources_cmp' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_cmp(resched.resources, resched.resources) IS 'B-tree support';

CREATE OPERATOR CLASS resched.resources_ops DEFAULT FOR TYPE resched.resources USING btree AS
    OPERATOR 1 resched.~<~,
    OPERATOR 2 resched.~<=~,
    OPERATOR 3 resched.=,
    OPERATOR 4 resched.~>=~,
    OPERATOR 5 resched.~>~,
    FUNCTION 1 resched_internal.resources_cmp(resched.resources, resched.resources);
COMMENT ON OPERATOR CLASS resched.resources_ops USING btree IS 'by the first dimension that differs';
COMMENT ON OPERATOR FAMILY resched.resources_ops USING btree IS 'by the first dimension that differs';

CREATE FUNCTION resched_internal.resources_hash(resched.resources) RETURNS integer
    AS 'MODULE_PATHNAME', 'resched_resources_hash' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_hash(resched.resources) IS 'hash support';

CREATE FUNCTION resched_internal.resources_hash_extended(resched.resources, bigint) RETURNS bigint
    AS 'MODULE_PATHNAME', 'resched_resources_hash_extended' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_hash_extended(resched.resources, bigint) IS 'hash support';

CREATE OPERATOR CLASS resched.resources_ops DEFAULT FOR TYPE resched.resources USING hash AS
    OPERATOR 1 resched.=,
    FUNCTION 1 resched_internal.resources_hash(resched.resources),
    FUNCTION 2 resched_internal.resources_hash_extended(resched.resources, bigint);
COMMENT ON OPERATOR CLASS resched.resources_ops USING hash IS 'equality of resources';
COMMENT ON OPERATOR FAMILY resched.resources_ops USING hash IS 'equality of resources';
