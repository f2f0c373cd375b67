-- Reading pins.

CREATE FUNCTION resched.cpuset(pins resched.resources) RETURNS text
    AS 'MODULE_PATHNAME', 'resched_cpuset' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.cpuset(resched.resources) IS 'the pinned cores as a Linux CPU list, such as 0-3,8';

CREATE FUNCTION resched.gpus(pins resched.resources) RETURNS text
    AS 'MODULE_PATHNAME', 'resched_gpus' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.gpus(resched.resources) IS 'the pinned cards as a list of ordinals, such as 0,2';
