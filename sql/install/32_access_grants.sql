
-- Giving roles their rights.

CREATE FUNCTION resched_internal.is_admin() RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_is_admin' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.is_admin IS 'whether the current user has UPDATE on resched.capacities';

-- Each of the two policies lists every role that is held to its own rows.  The restrictive one does the holding.  The
-- permissive one lets those roles in where row security was on already, with policies that are not ours.
CREATE FUNCTION resched_internal.hold_to_own_rows(relation regclass, member oid, held boolean) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    members CONSTANT oid[] := coalesce((SELECT polroles FROM pg_policy WHERE polrelid = relation AND polname = 'own_only'), '{}');
    is_own CONSTANT text := format($e$%I = ANY (ARRAY(SELECT rolname::text FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')))$e$,
                                   CASE relation WHEN 'resched.owners'::regclass THEN 'name' ELSE 'owner' END);
    roles text;
BEGIN
    IF NOT held AND member <> ALL (members) THEN
        RETURN;
    END IF;
    SELECT string_agg(CASE WHEN m = 0 THEN 'PUBLIC' ELSE m::regrole::text END, ', ') INTO roles
    FROM unnest(array_remove(members, member) || CASE WHEN held THEN ARRAY[member] END) m;

    IF NOT (SELECT relrowsecurity FROM pg_class WHERE oid = relation) THEN
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', relation);
        IF NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = relation AND polname = 'all_rows') THEN
            EXECUTE format('CREATE POLICY all_rows ON %s USING (true)', relation);
            EXECUTE format('COMMENT ON POLICY all_rows ON %s IS %L', relation, 'leaves other roles as they were without row security');
        END IF;
    END IF;
    IF members <> '{}' THEN
        EXECUTE format('DROP POLICY own_only ON %1$s; DROP POLICY IF EXISTS own_rows ON %1$s', relation);
    END IF;
    IF roles IS NOT NULL THEN
        EXECUTE format($p$
            CREATE POLICY own_rows ON %1$s TO %2$s USING (%3$s);
            COMMENT ON POLICY own_rows ON %1$s IS 'lets these roles at the rows that they own';
            CREATE POLICY own_only ON %1$s AS RESTRICTIVE TO %2$s
            USING (%3$s OR (SELECT has_table_privilege('resched.capacities', 'UPDATE')));
            COMMENT ON POLICY own_only ON %1$s IS 'holds these roles, unless they are admins, to the rows that they own'
        $p$, relation, roles, is_own);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.hold_to_own_rows IS 'part of grant_access(): adds a role to the policies, or takes it out';

-- For tables that are older than "owners".  Only admins may write it, since a move changes who may book what.
CREATE FUNCTION resched_internal.share_owners() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given record;
BEGIN
    EXECUTE format('ALTER TABLE resched.owners OWNER TO %s', (SELECT relowner::regrole FROM pg_class WHERE oid = 'resched.quotas'::regclass));
    FOR given IN
        SELECT a.grantee, a.privilege_type FROM pg_class, aclexplode(relacl) a WHERE oid = 'resched.quotas'::regclass
        INTERSECT
        SELECT a.grantee, a.privilege_type FROM pg_class, aclexplode(relacl) a WHERE oid = 'resched.capacities'::regclass
    LOOP
        EXECUTE format('GRANT %s ON resched.owners TO %s', given.privilege_type, CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP;
    PERFORM resched_internal.hold_to_own_rows('resched.owners', member, true)
    FROM pg_policy, unnest(polroles) member WHERE polrelid = 'resched.quotas'::regclass AND polname = 'own_only';
END
$$;
COMMENT ON FUNCTION resched_internal.share_owners IS 'part of setup(): gives a new table of owners the rights that quotas and capacities both have';

CREATE FUNCTION resched.grant_access(role text, level text, own_only boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables CONSTANT text := 'resched.clusters, resched.instances, resched.capacities, resched.devices, resched.bookings, resched.owners, resched.quotas';
    member CONSTANT oid := CASE WHEN role = 'public' THEN 0 ELSE to_regrole(quote_ident(role))::oid END;
BEGIN
    IF role IS NULL OR level IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'grant_access needs a role and a level',
            HINT = 'Call it as resched.grant_access(''lumen'', ''book'').';
    END IF;
    IF member IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', role), HINT = 'Create the role first.';
    END IF;
    IF level NOT IN ('read', 'book', 'admin') OR (level = 'admin' AND own_only) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there is no level of access "%s"%s', level, CASE WHEN level = 'admin' THEN ' with own_only' END),
            HINT = 'The levels are read, book and admin, and own_only goes with the first two.';
    END IF;
    -- GRANT would only warn.
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'resched.bookings'::regclass), 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only the owner of the tables can grant access to them',
            HINT = 'Ask the owner, or a superuser.';
    END IF;

    IF member <> (SELECT relowner FROM pg_class WHERE oid = 'resched.bookings'::regclass) THEN
        EXECUTE format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON %s FROM %I', tables, role);
    END IF;
    EXECUTE format('GRANT SELECT ON %s TO %I', tables, role);
    IF level = 'book' THEN
        EXECUTE format('GRANT INSERT, UPDATE, DELETE ON resched.bookings TO %I', role);
    ELSIF level = 'admin' THEN
        EXECUTE format('GRANT INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %I', tables, role);
    END IF;
    PERFORM resched_internal.hold_to_own_rows('resched.bookings', member, coalesce(own_only, false));
    PERFORM resched_internal.hold_to_own_rows('resched.owners', member, coalesce(own_only, false));
    PERFORM resched_internal.hold_to_own_rows('resched.quotas', member, coalesce(own_only, false));
END
$$;
COMMENT ON FUNCTION resched.grant_access IS 'sets a role''s rights to read, book or admin, and perhaps holds it to its own rows';
