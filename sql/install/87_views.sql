
-- The views of bookings.  A view reads tables with its owner's rights, and security_invoker needs PostgreSQL 15.  These
-- read through overlapping(), which runs with the caller's, so everyone may be granted them.

CREATE FUNCTION resched_internal.create_views() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shared CONSTANT text[] := '{id, instance, during, demand, exclusive, pins, owner, state, expires_at, group_id, meta}';
    wanted record;
    described record;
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
        WHERE to_regclass(format('resched.%I', v.name)) IS NULL
    LOOP
        EXECUTE format($v$
            CREATE VIEW resched.%1$I AS
            SELECT %2$s, %3$s - statement_timestamp() AS %4$I
            FROM resched.overlapping(tstzrange(statement_timestamp(), %5$s, '[]'))
            WHERE %6$s
            ORDER BY %4$I, id;
            COMMENT ON VIEW resched.%1$I IS %7$L;
            COMMENT ON COLUMN resched.%1$I.%4$I IS %8$L;
            GRANT SELECT ON resched.%1$I TO PUBLIC
        $v$, wanted.name, array_to_string(shared, ', '), wanted.moment, wanted.countdown, wanted.horizon, wanted.condition,
             wanted.description, wanted.countdown_description);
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
