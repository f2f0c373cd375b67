-- The type resources: a map from dimension to exact amount.

CREATE TYPE resched.resources;

CREATE FUNCTION resched_internal.resources_in(cstring) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_in' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_in(cstring) IS 'text input';

CREATE FUNCTION resched_internal.resources_out(resched.resources) RETURNS cstring
    AS 'MODULE_PATHNAME', 'resched_resources_out' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_out(resched.resources) IS 'text output';

CREATE FUNCTION resched_internal.resources_recv(internal) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_recv' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_recv(internal) IS 'binary input';

CREATE FUNCTION resched_internal.resources_send(resched.resources) RETURNS bytea
    AS 'MODULE_PATHNAME', 'resched_resources_send' LANGUAGE c STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_send(resched.resources) IS 'binary output';

-- The guard reads a value from every row that it counts, so values stay in the row if they can.
CREATE TYPE resched.resources (
    INPUT = resched_internal.resources_in,
    OUTPUT = resched_internal.resources_out,
    RECEIVE = resched_internal.resources_recv,
    SEND = resched_internal.resources_send,
    INTERNALLENGTH = VARIABLE,
    STORAGE = main
);
COMMENT ON TYPE resched.resources IS 'exact amounts by dimension, such as cpu=1.5, gpu=2, ram=64Gi';
