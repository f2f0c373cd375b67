
-- setup(), which makes whatever is missing and leaves the rest alone, so that it holds up nobody if nothing is.

CREATE FUNCTION resched_internal.create_indexes() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('bookings_instance_during_idx', 'CREATE INDEX %I ON resched.bookings USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an instance in a window'),
            ('bookings_owner_during_idx', 'CREATE INDEX %I ON resched.bookings USING gist (owner resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an owner in a window'),
            ('bookings_request_key', 'ALTER TABLE resched.bookings ADD CONSTRAINT %I UNIQUE (owner, request_key, member)',
             'lets a request be booked only once'),
            ('bookings_group_id_idx', 'CREATE INDEX %I ON resched.bookings (group_id) WHERE group_id IS NOT NULL',
             'finds the members of a group'),
            ('capacities_instance_during_idx', 'CREATE INDEX %I ON resched.capacities USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the capacity of an instance in a window'),
            ('devices_ordinal_key', 'ALTER TABLE resched.devices ADD CONSTRAINT %I UNIQUE (instance, kind, ordinal)',
             'finds the devices of an instance'),
            ('quotas_owner_idx', 'CREATE INDEX %I ON resched.quotas (owner)',
             'finds the quotas of an owner')
        ) AS i (name, command, description)
        WHERE to_regclass(format('resched.%I', i.name)) IS NULL
    LOOP
        EXECUTE format(wanted.command, wanted.name);
        EXECUTE format('COMMENT ON INDEX resched.%I IS %L', wanted.name, wanted.description);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_indexes IS 'part of setup(): the indexes';

CREATE FUNCTION resched_internal.create_triggers() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    guard CONSTANT text := 'CREATE CONSTRAINT TRIGGER %I AFTER %s ON resched.%I DEFERRABLE FOR EACH ROW EXECUTE FUNCTION resched_internal.%I()';
    for_row CONSTANT text := 'CREATE TRIGGER %I %s ON resched.%I FOR EACH ROW EXECUTE FUNCTION resched_internal.%I()';
    for_statement CONSTANT text := 'CREATE TRIGGER %I %s ON resched.%I FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.%I()';
    wanted record;
BEGIN
    -- Triggers fire in order of name, and these come after the foreign keys', whose names start with a capital.
    FOR wanted IN
        SELECT * FROM (VALUES
            (guard, 'within_capacity', 'INSERT OR UPDATE', 'bookings', 'guard'),
            (guard, 'within_capacity', 'UPDATE OR DELETE', 'capacities', 'guard'),
            (guard, 'within_capacity', 'UPDATE OR DELETE', 'devices', 'guard'),
            (guard, 'within_capacity', 'INSERT OR UPDATE', 'quotas', 'guard'),
            (for_statement, 'resched_truncate', 'AFTER TRUNCATE', 'capacities', 'guard_truncate'),
            (for_statement, 'resched_truncate', 'AFTER TRUNCATE', 'devices', 'guard_truncate'),
            (for_statement, 'resched_truncate', 'BEFORE TRUNCATE', 'bookings', 'authorize'),
            (for_row, 'resched_authorize', 'BEFORE INSERT OR UPDATE OR DELETE', 'bookings', 'authorize'),
            (for_row, 'resched_complete', 'BEFORE INSERT OR UPDATE', 'bookings', 'complete_booking'),
            (for_statement, 'resched_end_turn', 'AFTER INSERT OR UPDATE', 'bookings', 'end_turn'),
            (for_row, 'resched_track_rename', 'AFTER UPDATE', 'instances', 'track_rename')
        ) AS w (command, name, events, relation, function)
        WHERE NOT resched_internal.table_has(w.relation, 'trigger', w.name)
    LOOP
        EXECUTE format(wanted.command, wanted.name, wanted.events, wanted.relation, wanted.function);
        EXECUTE format('COMMENT ON TRIGGER %I ON resched.%I IS %L', wanted.name, wanted.relation,
                       obj_description(format('resched_internal.%I', wanted.function)::regproc, 'pg_proc'));
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_triggers IS 'part of setup(): the triggers';

-- This returns the table's own row type, with any columns that users add, so it cannot exist before the table.
CREATE FUNCTION resched_internal.create_overlapping() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $setup$
BEGIN
    CREATE OR REPLACE FUNCTION resched.overlapping(during tstzrange, instance text DEFAULT NULL)
    RETURNS SETOF resched.bookings LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED AS $$
        SELECT b.* FROM resched.bookings b
        WHERE resched_internal.check_overlapping($1, $2)
          AND resched_internal.meets(b.during, $1)
          AND ($2 IS NULL OR b.instance OPERATOR(pg_catalog.=) $2)
          AND b.state OPERATOR(pg_catalog.<>) 'cancelled'
          AND (b.state OPERATOR(pg_catalog.<>) 'held' OR b.expires_at IS NULL
               OR b.expires_at OPERATOR(pg_catalog.>) resched_internal.clock())
    $$;
    COMMENT ON FUNCTION resched.overlapping(tstzrange, text) IS 'the live bookings that meet a window';
    GRANT EXECUTE ON FUNCTION resched.overlapping(tstzrange, text) TO PUBLIC;
END
$setup$;
COMMENT ON FUNCTION resched_internal.create_overlapping IS 'part of setup(): the function overlapping()';

CREATE FUNCTION resched.setup(owner text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    relation text;
BEGIN
    IF NOT has_schema_privilege('resched', 'CREATE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to set up resched',
            HINT = 'Have a superuser call resched.setup(), naming the role that is to own the tables.';
    END IF;
    -- Several application servers may start at once.
    PERFORM pg_advisory_xact_lock('pg_namespace'::regclass::integer, 'resched'::regnamespace::integer);

    PERFORM resched_internal.create_columns(ARRAY(SELECT resched_internal.create_tables()));
    PERFORM resched_internal.create_checks();
    PERFORM resched_internal.create_indexes();
    PERFORM resched_internal.create_triggers();
    PERFORM resched_internal.create_overlapping();
    PERFORM resched_internal.create_views();

    IF owner IS NOT NULL THEN
        FOREACH relation IN ARRAY ARRAY['clusters', 'instances', 'capacities', 'devices', 'bookings', 'quotas'] LOOP
            EXECUTE format('ALTER TABLE resched.%I OWNER TO %I', relation, owner);
        END LOOP;
    END IF;
END
$$;
COMMENT ON FUNCTION resched.setup IS 'creates the tables, or brings them up to date';
