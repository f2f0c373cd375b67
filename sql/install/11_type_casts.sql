-- Casts to and from resources.
--
-- Only the cast from jsonb is implicit, for drivers that send a map as jsonb.
-- An implicit cast from a number or a string would make our operators compete
-- with the built-in ones, and change the meaning of statements that never mention resched.

CREATE FUNCTION resched_internal.to_resources(text) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(text) IS 'read resources from text';
CREATE CAST (text AS resched.resources) WITH FUNCTION resched_internal.to_resources(text) AS ASSIGNMENT;
COMMENT ON CAST (text AS resched.resources) IS 'read resources from text';

CREATE FUNCTION resched_internal.to_resources(varchar) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(varchar) IS 'read resources from text';
CREATE CAST (varchar AS resched.resources) WITH FUNCTION resched_internal.to_resources(varchar) AS ASSIGNMENT;
COMMENT ON CAST (varchar AS resched.resources) IS 'read resources from text';

CREATE FUNCTION resched_internal.to_resources(json) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_text' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(json) IS 'read resources from JSON';
CREATE CAST (json AS resched.resources) WITH FUNCTION resched_internal.to_resources(json) AS ASSIGNMENT;
COMMENT ON CAST (json AS resched.resources) IS 'read resources from JSON';

CREATE FUNCTION resched_internal.to_resources(jsonb) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(jsonb) IS 'read resources from JSON';
CREATE CAST (jsonb AS resched.resources) WITH FUNCTION resched_internal.to_resources(jsonb) AS IMPLICIT;
COMMENT ON CAST (jsonb AS resched.resources) IS 'read resources from JSON';

CREATE FUNCTION resched_internal.to_resources(int2) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_int2' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(int2) IS 'a number as the dimension units';
CREATE CAST (int2 AS resched.resources) WITH FUNCTION resched_internal.to_resources(int2) AS ASSIGNMENT;
COMMENT ON CAST (int2 AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.to_resources(int4) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_int4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(int4) IS 'a number as the dimension units';
CREATE CAST (int4 AS resched.resources) WITH FUNCTION resched_internal.to_resources(int4) AS ASSIGNMENT;
COMMENT ON CAST (int4 AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.to_resources(int8) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_int8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(int8) IS 'a number as the dimension units';
CREATE CAST (int8 AS resched.resources) WITH FUNCTION resched_internal.to_resources(int8) AS ASSIGNMENT;
COMMENT ON CAST (int8 AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.to_resources(float4) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_float4' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(float4) IS 'a number as the dimension units';
CREATE CAST (float4 AS resched.resources) WITH FUNCTION resched_internal.to_resources(float4) AS ASSIGNMENT;
COMMENT ON CAST (float4 AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.to_resources(float8) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_float8' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(float8) IS 'a number as the dimension units';
CREATE CAST (float8 AS resched.resources) WITH FUNCTION resched_internal.to_resources(float8) AS ASSIGNMENT;
COMMENT ON CAST (float8 AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.to_resources(numeric) RETURNS resched.resources
    AS 'MODULE_PATHNAME', 'resched_resources_from_numeric' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.to_resources(numeric) IS 'a number as the dimension units';
CREATE CAST (numeric AS resched.resources) WITH FUNCTION resched_internal.to_resources(numeric) AS ASSIGNMENT;
COMMENT ON CAST (numeric AS resched.resources) IS 'a number as the dimension units';

CREATE FUNCTION resched_internal.resources_to_json(resched.resources) RETURNS json
    AS 'MODULE_PATHNAME', 'resched_resources_to_json' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_to_json(resched.resources) IS 'an object of plain numbers';
CREATE CAST (resched.resources AS json) WITH FUNCTION resched_internal.resources_to_json(resched.resources) AS ASSIGNMENT;
COMMENT ON CAST (resched.resources AS json) IS 'an object of plain numbers';

CREATE FUNCTION resched_internal.resources_to_jsonb(resched.resources) RETURNS jsonb
    AS 'MODULE_PATHNAME', 'resched_resources_to_jsonb' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.resources_to_jsonb(resched.resources) IS 'an object of plain numbers';
CREATE CAST (resched.resources AS jsonb) WITH FUNCTION resched_internal.resources_to_jsonb(resched.resources) AS ASSIGNMENT;
COMMENT ON CAST (resched.resources AS jsonb) IS 'an object of plain numbers';
