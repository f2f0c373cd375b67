-- complain if script is sourced in psql, rather than via CREATE EXTENSION
\echo Use "CREATE EXTENSION resched CASCADE" to load this file. \quit

-- btree_gist's schema is on the path, and others may be able to write there.
SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever can write in the schema could plant an overload of one of our functions.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner WHERE n.nspname = 'resched') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'schema "resched" is owned by a role that is not a superuser',
            HINT = 'Drop or rename the schema, and CREATE EXTENSION will make it anew.';
    END IF;
    IF EXISTS (SELECT FROM pg_namespace n, aclexplode(n.nspacl) a LEFT JOIN pg_roles r ON r.oid = a.grantee
               WHERE n.nspname = 'resched' AND a.privilege_type = 'CREATE' AND r.rolsuper IS NOT TRUE) THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'a role that is not a superuser can create objects in schema "resched"',
            HINT = 'Drop or rename the schema, and CREATE EXTENSION will make it anew.';
    END IF;
END
$$;

COMMENT ON SCHEMA resched IS 'bookings, capacities and placement';
GRANT USAGE ON SCHEMA resched TO PUBLIC;

CREATE SCHEMA resched_internal;
COMMENT ON SCHEMA resched_internal IS 'machinery of resched; not part of its public interface';
GRANT USAGE ON SCHEMA resched_internal TO PUBLIC;

CREATE FUNCTION resched.library_version() RETURNS text
AS 'MODULE_PATHNAME', 'resched_version' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched.library_version IS 'the version of the library that this session has loaded';
