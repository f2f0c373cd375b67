
-- setup(), which makes whatever is missing or has changed and leaves the rest alone, so that it holds up nobody if
-- nothing is.  Indexes and triggers are written as the server prints them, so that a changed one can be told.

-- A table that was renamed keeps the names of its indexes.
CREATE FUNCTION resched_internal.vacate_index_name(index regclass, relation regclass) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name CONSTANT text := (SELECT relname FROM pg_class WHERE oid = index);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = index AND indrelid = relation) THEN
        EXECUTE format('ALTER INDEX %s RENAME TO %I', index, name || '_' || index::oid);
    ELSIF EXISTS (SELECT FROM pg_constraint WHERE conindid = index AND conrelid = relation AND conname = name) THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', relation, name);
    ELSE
        EXECUTE format('DROP INDEX %s', index);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.vacate_index_name IS 'part of setup(): drops an index of the table, or renames another table''s';

CREATE FUNCTION resched_internal.create_indexes() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT i.*, part[1] IS NOT NULL AS is_unique, name, part[3] AS relation, present FROM (VALUES
            ('CREATE INDEX bookings_instance_during_idx ON resched.bookings USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an instance in a window'),
            ('CREATE INDEX bookings_owner_during_idx ON resched.bookings USING gist (owner resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an owner in a window'),
            ('CREATE UNIQUE INDEX bookings_request_key ON resched.bookings USING btree (owner, request_key, member)',
             'lets a request be booked only once'),
            ('CREATE INDEX bookings_group_id_idx ON resched.bookings USING btree (group_id) WHERE (group_id IS NOT NULL)',
             'finds the members of a group'),
            ('CREATE INDEX bookings_displaceable_idx ON resched.bookings USING gist (during resched.window_ops) WHERE (flexible OR preemptible)',
             'finds the bookings that may be moved or cut'),
            ('CREATE INDEX capacities_instance_during_idx ON resched.capacities USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the capacity of an instance in a window'),
            ('CREATE UNIQUE INDEX devices_ordinal_key ON resched.devices USING btree (instance, kind, ordinal)',
             'finds the devices of an instance'),
            ('CREATE INDEX devices_failed_idx ON resched.devices USING btree (instance) WHERE (NOT healthy)',
             'finds the failed devices of an instance'),
            ('CREATE INDEX owners_parent_idx ON resched.owners USING btree (parent)',
             'finds the children of an owner'),
            ('CREATE INDEX quotas_owner_idx ON resched.quotas USING btree (owner)',
             'finds the quotas of an owner')
        ) AS i (command, description),
        regexp_match(command, '(UNIQUE )?INDEX ([a-z_]+) ON resched[.]([a-z]+)') part, concat(part[2]) name, to_regclass('resched.' || name) present
        -- Storage parameters are the owner's to set.  An old snapshot can show the index as REINDEX CONCURRENTLY was
        -- building it, invalid and under another name.
        WHERE present IS NULL OR regexp_replace(pg_get_indexdef(present), ' WITH [(].*?[)]', '') <> command
           OR EXISTS (SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                      WHERE indexrelid = present AND NOT indisvalid AND c.relname = name)
    LOOP
        PERFORM resched_internal.vacate_index_name(wanted.present, format('resched.%I', wanted.relation)::regclass);
        EXECUTE wanted.command;
        IF wanted.is_unique THEN
            EXECUTE format('ALTER TABLE resched.%I ADD UNIQUE USING INDEX %I', wanted.relation, wanted.name);
        END IF;
        EXECUTE format('COMMENT ON INDEX resched.%I IS %L', wanted.name, wanted.description);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_indexes IS 'part of setup(): the indexes';

-- Triggers fire in order of name, and no name is the last in every encoding.
CREATE FUNCTION resched_internal.last_trigger_name(relation text, usual_name text, function text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before_each_row CONSTANT integer := 3;
    latest record;
BEGIN
    SELECT tgname, tgfoid INTO latest FROM pg_trigger
    WHERE tgrelid = to_regclass('resched.' || relation) AND tgtype & before_each_row = before_each_row AND tgname > usual_name
    ORDER BY tgname DESC LIMIT 1;
    IF NOT FOUND OR latest.tgfoid = to_regproc('resched_internal.' || function) THEN
        RETURN coalesce(latest.tgname, usual_name);
    END IF;
    IF (latest.tgname || '~')::name = latest.tgname THEN
        RAISE name_too_long USING
            MESSAGE = format('the name of trigger "%s" on table resched.%s is too long', latest.tgname, relation),
            DETAIL = 'One of resched''s triggers must fire after it, and so needs a longer name.',
            HINT = 'Shorten the name.';
    END IF;
    RETURN (latest.tgname || '~resched')::name;
END
$$;
COMMENT ON FUNCTION resched_internal.last_trigger_name IS 'the name under which one of our BEFORE triggers fires after all others';

-- Those that begin with "~" come after the triggers of users, so that they see the row as it will be stored.
-- The one on instances comes after those of the foreign keys, which begin with "RI_C", and before any in lower case.
CREATE FUNCTION resched_internal.wanted_triggers() RETURNS TABLE (relation text, name text, function text, command text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT part[2], name, part[3], replace(command, format('"%s"', part[1]), quote_ident(name))
    FROM (VALUES
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR UPDATE ON resched.bookings'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER DELETE OR UPDATE ON resched.capacities'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR DELETE OR UPDATE ON resched.devices'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR DELETE OR UPDATE ON resched.quotas'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR UPDATE ON resched.owners'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE TRIGGER "~resched_history" BEFORE DELETE OR UPDATE ON resched.owners FOR EACH ROW EXECUTE FUNCTION resched_internal.keep_owner_history()'),
        ('CREATE TRIGGER "RI_resched_renamed" AFTER UPDATE ON resched.instances FOR EACH ROW EXECUTE FUNCTION resched_internal.track_rename()'),
        ('CREATE TRIGGER resched_truncate AFTER TRUNCATE ON resched.capacities FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.guard_truncate()'),
        ('CREATE TRIGGER resched_truncate AFTER TRUNCATE ON resched.devices FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.guard_truncate()'),
        ('CREATE TRIGGER resched_truncate BEFORE TRUNCATE ON resched.bookings FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.authorize()'),
        ('CREATE TRIGGER resched_authorize BEFORE INSERT OR DELETE OR UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION resched_internal.authorize()'),
        ('CREATE TRIGGER "~resched_complete" BEFORE INSERT OR UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION resched_internal.complete_booking()'),
        ('CREATE TRIGGER resched_end_turn AFTER INSERT OR UPDATE ON resched.bookings FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.end_turn()')
    ) AS w (command), regexp_match(command, 'TRIGGER "?([~A-Za-z_]+).* ON resched[.]([a-z]+) .*[.]([a-z_]+)[(]') part,
    LATERAL (SELECT CASE WHEN part[1] LIKE '~%' THEN resched_internal.last_trigger_name(part[2], part[1], part[3]) ELSE part[1] END) n (name)
    -- An update of the extension puts the triggers right before setup() has made the newer tables.
    WHERE to_regclass('resched.' || part[2]) IS NOT NULL
$$;
COMMENT ON FUNCTION resched_internal.wanted_triggers IS 'the triggers that setup() keeps on the tables';

CREATE FUNCTION resched_internal.create_triggers() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
    outdated record;
    fired_always text[] := '{}';
BEGIN
    FOR outdated IN
        SELECT t.tgname, t.tgenabled, t.tgrelid::regclass AS relation, c.relname, p.proname
        FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_proc p ON p.oid = t.tgfoid
        LEFT JOIN resched_internal.wanted_triggers() w ON (w.relation, w.name) = (c.relname, t.tgname)
        WHERE c.relnamespace = 'resched'::regnamespace AND c.relname IN ('instances', 'capacities', 'devices', 'bookings', 'owners', 'quotas')
          AND CASE WHEN w.name IS NOT NULL THEN pg_get_triggerdef(t.oid) <> w.command
                   ELSE p.pronamespace = 'resched_internal'::regnamespace AND p.proname NOT IN ('guard_rows', 'guard_limit', 'guard_base', 'watch') END
    LOOP
        -- Unlike DROP TRIGGER, this fails while checks are pending, which would be lost.
        EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', outdated.relation, outdated.tgname);
        EXECUTE format('DROP TRIGGER IF EXISTS %I ON %s', outdated.tgname, outdated.relation);
        IF outdated.tgenabled = 'A' THEN
            fired_always := fired_always || format('%s.%s', outdated.relname, outdated.proname);
        END IF;
    END LOOP;
    FOR wanted IN
        SELECT * FROM resched_internal.wanted_triggers() w WHERE resched_internal.table_part(w.relation, 'trigger', w.name) IS NULL
    LOOP
        EXECUTE wanted.command;
        IF format('%s.%s', wanted.relation, wanted.function) = ANY (fired_always) THEN
            EXECUTE format('ALTER TABLE resched.%I ENABLE ALWAYS TRIGGER %I', wanted.relation, wanted.name);
        END IF;
        EXECUTE format('COMMENT ON TRIGGER %I ON resched.%I IS %L', wanted.name, wanted.relation,
                       obj_description(format('resched_internal.%I', wanted.function)::regproc, 'pg_proc'));
    END LOOP;
    PERFORM resched_internal.watch_table(format('resched.%I', w.relation)::regclass) FROM resched_internal.wanted_triggers() w WHERE w.function = 'guard';
END
$$;
COMMENT ON FUNCTION resched_internal.create_triggers IS 'part of setup(): the triggers';

CREATE FUNCTION resched_internal.enable_triggers() RETURNS boolean
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    idle record;
    guard_was_off boolean := false;
BEGIN
    FOR idle IN
        SELECT w.* FROM resched_internal.wanted_triggers() w
        JOIN pg_trigger t ON t.oid = resched_internal.table_part(w.relation, 'trigger', w.name)
        WHERE t.tgenabled IN ('D', 'R')
    LOOP
        EXECUTE format('ALTER TABLE resched.%I ENABLE TRIGGER %I', idle.relation, idle.name);
        RAISE NOTICE 'trigger "%" of table resched.% was disabled, and is enabled again', idle.name, idle.relation;
        guard_was_off := guard_was_off OR idle.function IN ('guard', 'guard_truncate');
    END LOOP;
    RETURN guard_was_off;
END
$$;
COMMENT ON FUNCTION resched_internal.enable_triggers IS 'part of setup(): enables the triggers, and returns whether a guard was among them';

-- Tables that come without a guard, as after the extension was dropped, may hold an excess that an admin forced.
CREATE FUNCTION resched_internal.warn_of_excess() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    detail text;
BEGIN
    PERFORM resched_internal.validate_tables();
EXCEPTION WHEN exclusion_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE WARNING '%', SQLERRM USING DETAIL = detail, HINT = 'The tables had no guard.  Mend the rows that resched.audit() shows.';
END
$$;
COMMENT ON FUNCTION resched_internal.warn_of_excess IS 'part of setup(): validates the tables, but only warns';

-- This returns the table's own row type, with any columns that users add, so it cannot exist before the table.
CREATE FUNCTION resched_internal.create_overlapping() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $setup$
BEGIN
    -- It follows a table that is renamed.
    IF (SELECT prorettype FROM pg_proc WHERE oid = to_regprocedure('resched.overlapping(tstzrange, text)'))
       <> to_regtype('resched.bookings') THEN
        DROP VIEW IF EXISTS resched.running, resched.upcoming, resched.lapsing;
        DROP FUNCTION resched.overlapping(tstzrange, text);
    END IF;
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
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
DECLARE
    guard_was_missing boolean;
    guard_was_disabled boolean;
    relation text;
    new_tables text[];
BEGIN
    IF NOT has_schema_privilege('resched', 'CREATE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to set up resched',
            HINT = 'Have a superuser call resched.setup(), naming the role that is to own the tables.';
    END IF;
    -- Several application servers may start at once.
    PERFORM pg_advisory_xact_lock('pg_namespace'::regclass::integer, 'resched'::regnamespace::integer);

    new_tables := ARRAY(SELECT resched_internal.create_tables());
    PERFORM resched_internal.create_columns(new_tables);
    IF 'owners' = ANY (new_tables) AND 'capacities' <> ALL (new_tables) THEN
        PERFORM resched_internal.share_owners();
    END IF;
    PERFORM resched_internal.create_checks();
    PERFORM resched_internal.create_indexes();
    guard_was_missing := EXISTS (SELECT FROM resched_internal.wanted_triggers() w
                                 WHERE w.function = 'guard' AND w.relation <> 'owners' AND resched_internal.table_part(w.relation, 'trigger', w.name) IS NULL);
    guard_was_disabled := resched_internal.enable_triggers();
    PERFORM resched_internal.create_triggers();
    PERFORM resched_internal.create_overlapping();
    PERFORM resched_internal.create_views();
    IF guard_was_disabled THEN
        PERFORM resched_internal.validate_tables();
    ELSIF guard_was_missing THEN
        PERFORM resched_internal.warn_of_excess();
    END IF;

    IF owner IS NOT NULL THEN
        FOREACH relation IN ARRAY ARRAY['clusters', 'instances', 'capacities', 'devices', 'bookings', 'owners', 'quotas'] LOOP
            EXECUTE format('ALTER TABLE resched.%I OWNER TO %I', relation, owner);
        END LOOP;
    END IF;
END
$$;
COMMENT ON FUNCTION resched.setup IS 'creates the tables, or brings them up to date';
