
-- The views of bookings.  A view reads tables with its owner's rights, and security_invoker needs PostgreSQL 15.  These
-- read through overlapping(), which runs with the caller's, so everyone may be granted them.

-- The server prints a query differently from version to version, so this has it print both.
CREATE FUNCTION resched_internal.view_differs(view regclass, query text) RETURNS boolean
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    differs boolean;
BEGIN
    EXECUTE format('CREATE VIEW resched.wanted_view AS %s', query);
    differs := pg_get_viewdef(view) <> pg_get_viewdef('resched.wanted_view'::text);
    DROP VIEW resched.wanted_view;
    RETURN differs;
END
$$;
COMMENT ON FUNCTION resched_internal.view_differs IS 'part of setup(): whether a view has another query';

CREATE FUNCTION resched_internal.create_views() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shared CONSTANT text[] := '{id, instance, during, demand, exclusive, pins, owner, state, expires_at, group_id, meta}';
    wanted record;
    described record;
    present regclass;
    query text;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('running', 'the live bookings whose window includes the present, soonest to end first',
             'ends_in', 'the time until it ends; null if it never does', 'nullif(upper(during), ''infinity'')',
             'statement_timestamp()', 'true'),
            ('upcoming', 'the live bookings that have not begun, soonest first',
             'starts_in', 'the time until it starts', 'lower(during)',
             'NULL', 'NOT during @> statement_timestamp()'),
            ('lapsing', 'the holds on present or future time that lapse unless confirmed, soonest first',
             'lapses_in', 'the time until it lapses', 'expires_at',
             'NULL', 'state = ''held'' AND isfinite(expires_at)')
        ) AS v (name, description, countdown, countdown_description, moment, horizon, condition)
    LOOP
        present := to_regclass(format('resched.%I', wanted.name));
        query := format($v$
            SELECT %1$s, %2$s - statement_timestamp() AS %3$I
            FROM resched.overlapping(tstzrange(statement_timestamp(), %4$s, '[]'))
            WHERE %5$s
            ORDER BY %3$I, id
        $v$, array_to_string(shared, ', '), wanted.moment, wanted.countdown, wanted.horizon, wanted.condition);
        CONTINUE WHEN present IS NOT NULL AND resched_internal.view_differs(present, query) IS NOT TRUE;

        EXECUTE format('CREATE OR REPLACE VIEW resched.%I AS %s', wanted.name, query);
        EXECUTE format('COMMENT ON VIEW resched.%1$I IS %2$L; COMMENT ON COLUMN resched.%1$I.%3$I IS %4$L',
                       wanted.name, wanted.description, wanted.countdown, wanted.countdown_description);
        IF present IS NULL THEN
            EXECUTE format('GRANT SELECT ON resched.%I TO PUBLIC', wanted.name);
        END IF;
        FOR described IN
            SELECT attname, col_description(attrelid, attnum) AS description
            FROM pg_attribute WHERE attrelid = 'resched.bookings'::regclass AND attname = ANY (shared)
        LOOP
            EXECUTE format('COMMENT ON COLUMN resched.%I.%I IS %L', wanted.name, described.attname, described.description);
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_views IS 'part of setup(): the views running, upcoming and lapsing';
