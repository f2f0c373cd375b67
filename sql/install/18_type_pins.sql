-- Reading pins.

CREATE FUNCTION resched.cpuset(pins resched.resources) RETURNS text
    AS 'MODULE_PATHNAME', 'resched_cpuset' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.cpuset(resched.resources) IS 'the pinned cores as a Linux CPU list, such as 0-3,8';

CREATE FUNCTION resched.gpus(pins resched.resources) RETURNS text
    AS 'MODULE_PATHNAME', 'resched_gpus' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched.gpus(resched.resources) IS 'the pinned cards as a list of ordinals, such as 0,2';

CREATE FUNCTION resched_internal.pin_parts(pins resched.resources) RETURNS TABLE (kind text, ordinal integer, suffix text, amount numeric)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$ SELECT part[1], part[2]::integer, part[3], amount FROM resched.amounts(pins), regexp_match(dimension, '^([a-z]+)/([0-9]+)(.*)') part $$;
COMMENT ON FUNCTION resched_internal.pin_parts IS 'the device that each pin names, and what follows it: /mem, /ram or nothing';
