
-- Changing a booking or its group.  Each change is plain SQL, so the guard and the caller's rights apply as ever.
--
-- The functions that write leave search_path alone, for the sake of users' triggers, and so qualify every name and operator.

CREATE FUNCTION resched_internal.present() RETURNS timestamptz
AS 'MODULE_PATHNAME', 'resched_present' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched_internal.present IS 'the instant before which a confirmed booking is history';

CREATE FUNCTION resched_internal.split_booking(id bigint, demand resched.resources, ends timestamptz) RETURNS void
AS 'MODULE_PATHNAME', 'resched_split_booking' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.split_booking IS 'resizes a running booking from now, keeping its elapsed time as a row apart';

CREATE FUNCTION resched_internal.lock_bookings(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    its_group CONSTANT uuid := (SELECT group_id FROM resched.bookings WHERE id = booking AND whole_group);
    ids bigint[];
BEGIN
    IF booking IS NULL THEN
        RAISE null_value_not_allowed USING MESSAGE = 'argument "id" must not be null', HINT = 'Pass the id of a booking.';
    END IF;
    -- In order, so that two calls on one group do not deadlock.
    ids := ARRAY(SELECT id FROM resched.bookings WHERE id = booking OR group_id = its_group ORDER BY id FOR NO KEY UPDATE);
    IF booking <> ALL (ids) THEN
        RAISE no_data_found USING MESSAGE = format('booking %s does not exist', booking), HINT = 'Look up the id in resched.bookings.';
    END IF;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.lock_bookings IS 'locks a booking, or its whole group, and returns the ids';

CREATE FUNCTION resched_internal.require_not_cancelled(booking bigint) RETURNS void
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM resched.bookings WHERE id = booking AND state = 'cancelled') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('booking %s is cancelled', booking), HINT = 'Book it anew.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.require_not_cancelled IS 'refuses a cancelled booking';

CREATE FUNCTION resched_internal.booking_rows(ids bigint[])
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE plpgsql VOLATILE STRICT ROWS 1 SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT b.id, b.instance, b.during, b.demand, b.pins, resched.cpuset(b.pins), resched.gpus(b.pins), b.state, b.expires_at, b.group_id
    FROM resched.bookings b WHERE b.id = ANY (ids) ORDER BY b.member, b.id;
END
$$;
COMMENT ON FUNCTION resched_internal.booking_rows IS 'bookings as book() returns them';

CREATE FUNCTION resched_internal.confirm(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking);
    UPDATE resched.bookings SET state = 'confirmed', expires_at = NULL
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.=) 'held';
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.confirm IS 'the writes of confirm()';

CREATE FUNCTION resched_internal.end_bookings(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
    -- The end of history moves on in a long transaction, and must not overtake the end that we write.
    elapsed CONSTANT pg_catalog.tstzrange := pg_catalog.tstzrange(NULL, CASE
        WHEN resched_internal.present() OPERATOR(pg_catalog.=) pg_catalog.now() THEN pg_catalog.now() ELSE pg_catalog.clock_timestamp() END);
BEGIN
    UPDATE resched.bookings SET state = 'cancelled'
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.<>) 'cancelled'
      AND (state OPERATOR(pg_catalog.=) 'held' OR NOT resched_internal.meets(during, elapsed));
    UPDATE resched.bookings SET during = during OPERATOR(pg_catalog.*) elapsed
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.<>) 'cancelled' AND NOT during OPERATOR(pg_catalog.<@) elapsed;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.end_bookings IS 'the writes of cancel() and release()';

CREATE FUNCTION resched_internal.local_instant(local timestamp, zone text) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'resched_local_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.local_instant IS 'as AT TIME ZONE, but the first of a repeated time, as a series takes it';

-- An occurrence whose time the clocks skipped shows another.  The rest of its series tells which was meant.
CREATE FUNCTION resched_internal.meant_local(bound timestamptz, zone text, series_times time[]) RETURNS timestamp
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(min(meant), timezone(zone, bound))
    FROM unnest(series_times) t, LATERAL (SELECT timezone(zone, bound)::date + t) m (meant)
    WHERE resched_internal.local_instant(meant, zone) = bound
$$;
COMMENT ON FUNCTION resched_internal.meant_local IS 'the local time at which an occurrence was meant to start or end';

-- A member's start or end moves by as much as that of the booking that was named, on the clock of the series' zone.  No
-- distance can be measured to or from an open end, which is NULL or infinite.
CREATE FUNCTION resched_internal.moved_bound(own timestamptz, named timestamptz, wanted timestamptz, zone text, series_times time[])
RETURNS timestamptz LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN isfinite(named) IS NOT TRUE THEN CASE WHEN isfinite(own) THEN own ELSE wanted END
                WHEN isfinite(wanted) IS NOT TRUE OR own = named THEN wanted
                WHEN isfinite(own) IS NOT TRUE OR wanted = named THEN own
                ELSE resched_internal.local_instant(
                    resched_internal.meant_local(own, zone, series_times)
                    + (timezone(zone, wanted) - resched_internal.meant_local(named, zone, series_times)), zone) END
$$;
COMMENT ON FUNCTION resched_internal.moved_bound IS 'the new start or end of one member of a group';

-- One that the clocks would skip or turn round keeps the elapsed length that it would have had.
CREATE FUNCTION resched_internal.moved_window(own tstzrange, named tstzrange, wanted tstzrange, zone text, start_times time[], end_times time[])
RETURNS tstzrange LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    starts timestamptz;
    ends timestamptz;
BEGIN
    IF wanted IS NULL OR own = named THEN
        RETURN coalesce(wanted, own);
    END IF;
    starts := resched_internal.moved_bound(lower(own), lower(named), lower(wanted), zone, start_times);
    ends := resched_internal.moved_bound(upper(own), upper(named), upper(wanted), zone, end_times);
    IF ends <= starts AND isfinite(lower(own)) AND isfinite(lower(named)) AND isfinite(upper(named)) THEN
        ends := starts + (upper(own) - lower(own)) + (upper(wanted) - lower(wanted)) - (upper(named) - lower(named));
    END IF;
    RETURN CASE WHEN ends < starts THEN 'empty' ELSE tstzrange(starts, ends) END;
END
$$;
COMMENT ON FUNCTION resched_internal.moved_window IS 'the new window of one member of a group';

CREATE FUNCTION resched_internal.refuse_elapsed_change(is_resize boolean) RETURNS void
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF is_resize THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a running booking cannot be given another start as it is resized',
            HINT = 'Keep its start, or release it and book anew.';
    ELSIF resched_internal.is_admin() THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'reschedule does not change the elapsed time of a confirmed booking',
            HINT = 'Keep its start, or release it and book anew.  To correct the past, use UPDATE.';
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'only an admin can change the elapsed time of a confirmed booking',
        HINT = 'Keep its start, or release it and book anew.';
END
$$;
COMMENT ON FUNCTION resched_internal.refuse_elapsed_change IS 'the error of a reschedule() that would change the past';

-- The members that are not over, and the one that was named.  One that is running keeps its window unless it keeps its past.
CREATE FUNCTION resched_internal.planned_moves(booking bigint, ids bigint[], wanted tstzrange, elapsed tstzrange)
RETURNS TABLE (id bigint, during tstzrange, has_begun boolean, stays boolean)
LANGUAGE sql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
    WITH named AS (
        SELECT during, coalesce(request ->> 'time_zone', 'UTC') AS zone FROM resched.bookings WHERE id = booking
    ), series AS (
        SELECT array_agg(DISTINCT timezone(zone, lower(b.during))::time) FILTER (WHERE isfinite(lower(b.during))) AS starts,
               array_agg(DISTINCT timezone(zone, upper(b.during))::time) FILTER (WHERE isfinite(upper(b.during))) AS ends
        FROM resched.bookings b, named WHERE b.id = ANY (ids) AND zone <> 'UTC'
    )
    SELECT b.id, CASE WHEN stays THEN b.during ELSE moved END, has_begun, stays
    FROM resched.bookings b, named n, series s,
         resched_internal.moved_window(b.during, n.during, wanted, zone, coalesce(s.starts, '{}'), coalesce(s.ends, '{}')) moved,
         LATERAL (SELECT b.state = 'confirmed' AND resched_internal.meets(b.during, elapsed)) h (has_begun),
         LATERAL (SELECT has_begun AND moved * elapsed <> b.during * elapsed) k (stays)
    WHERE b.id = ANY (ids) AND (b.id = booking OR b.state <> 'cancelled' AND NOT b.during <@ elapsed)
$$;
COMMENT ON FUNCTION resched_internal.planned_moves IS 'the window that reschedule() would give each member of a group';

-- The arrays have an element for each member that reschedule() changes.  A place is null unless it is a new one.
CREATE FUNCTION resched_internal.planned_edits(booking bigint, wanted tstzrange, size resched.resources, whole_group boolean, place text,
                                               OUT ids bigint[], OUT windows tstzrange[], OUT splits boolean[], OUT places text[])
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- An instance may be chosen for it, and the members to which it is tied must then stay where they were seen.
    is_tied CONSTANT boolean := place IS NULL AND EXISTS (SELECT FROM resched.bookings WHERE id = booking AND request ?| '{same, apart}');
    locked CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group OR is_tied);
    members CONSTANT bigint[] := CASE WHEN whole_group THEN locked ELSE ARRAY[booking] END;
    elapsed CONSTANT tstzrange := tstzrange(NULL, resched_internal.present());
    changes_past boolean;
    resizes boolean;
    leaves boolean;
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking),
            resched_internal.check_bound(coalesce(wanted, (SELECT during FROM resched.bookings WHERE id = booking)), size);
    SELECT array_agg(m.id), array_agg(m.during), array_agg(is_resize),
           array_agg(CASE WHEN NOT m.has_begun THEN nullif(planned_edits.place, b.instance) END),
           bool_and(m.stays) OR bool_or(is_resize AND (m.during <@ elapsed OR b.during <@ elapsed)),
           bool_or(is_resize AND NOT m.during <@ elapsed AND NOT b.during <@ elapsed),
           bool_or(m.has_begun AND b.id = booking AND b.instance <> planned_edits.place)
    INTO ids, windows, splits, places, changes_past, resizes, leaves
    FROM resched_internal.planned_moves(booking, members, wanted, elapsed) m JOIN resched.bookings b USING (id),
         LATERAL (SELECT m.has_begun AND resched.resources_ne(b.demand, size) IS TRUE) r (is_resize);
    IF changes_past THEN
        PERFORM resched_internal.refuse_elapsed_change(resizes);
    ELSIF leaves THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a booking that has begun cannot change its instance', HINT = 'Release it, and book anew.';
    ELSIF 'empty' = ANY (windows) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a member of the group is too short for the change', HINT = 'Reschedule the members one by one.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.planned_edits IS 'locks the bookings that reschedule() is to change, and says how';

CREATE FUNCTION resched_internal.write_edits(ids bigint[], windows tstzrange[], splits boolean[], places text[], size resched.resources)
RETURNS void LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
BEGIN
    -- Naming a column needs the right to update it, and fires the triggers that are for it.
    IF EXISTS (SELECT FROM pg_catalog.unnest(places) p WHERE p IS NOT NULL) THEN
        UPDATE resched.bookings b SET during = e.during, demand = coalesce(size, demand), instance = coalesce(e.place, instance)
        FROM unnest(ids, windows, splits, places) e (id, during, is_split, place) WHERE b.id OPERATOR(pg_catalog.=) e.id AND NOT e.is_split;
    ELSE
        UPDATE resched.bookings b SET during = e.during, demand = coalesce(size, demand)
        FROM unnest(ids, windows, splits, places) e (id, during, is_split, place) WHERE b.id OPERATOR(pg_catalog.=) e.id AND NOT e.is_split;
    END IF;
    PERFORM resched_internal.split_booking(e.id, size, pg_catalog.upper(e.during)) FROM unnest(ids, windows, splits) e (id, during, is_split) WHERE e.is_split;
END
$$;
COMMENT ON FUNCTION resched_internal.write_edits IS 'the writes of reschedule()';

CREATE FUNCTION resched_internal.write_with_room(ids bigint[], windows tstzrange[], splits boolean[], places text[], size resched.resources,
                                                 place text, anywhere boolean) RETURNS bigint[]
AS 'MODULE_PATHNAME', 'resched_write_with_room' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.write_with_room IS 'calls write_edits(), moving flexible bookings if it is refused, and returns the ids';

CREATE FUNCTION resched.confirm(id bigint, whole_group boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT * FROM resched_internal.booking_rows(resched_internal.confirm($1, $2))
$$;
COMMENT ON FUNCTION resched.confirm IS 'confirms a hold; one that has lapsed, only if the room is still there';

CREATE FUNCTION resched.cancel(id bigint, whole_group boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT * FROM resched_internal.booking_rows(resched_internal.end_bookings($1, $2))
$$;
COMMENT ON FUNCTION resched.cancel IS 'cancels a booking, or ends it now if it has begun';

CREATE FUNCTION resched.release(id bigint, whole_group boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT * FROM resched_internal.booking_rows(resched_internal.end_bookings($1, $2))
$$;
COMMENT ON FUNCTION resched.release IS 'ends a booking now, or cancels it if it has not begun';

CREATE FUNCTION resched.reschedule(id bigint, during tstzrange DEFAULT NULL, demand resched.resources DEFAULT NULL,
                                   whole_group boolean DEFAULT false, instance text DEFAULT NULL, anywhere boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT b.* FROM resched_internal.planned_edits($1, $2, $3, $4, $5) e,
                    resched_internal.booking_rows(resched_internal.write_with_room(e.ids, e.windows, e.splits, e.places, $3, $5, $6)) b
$$;
COMMENT ON FUNCTION resched.reschedule IS 'moves or resizes a booking, moving flexible ones if need be; a running one is split at now';
