
-- Changing a booking or its group.  Each change is plain SQL, so the guard and the caller's rights apply as ever.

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
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking);
    UPDATE resched.bookings SET state = 'confirmed', expires_at = NULL WHERE id = ANY (ids) AND state = 'held';
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.confirm IS 'the writes of confirm()';

CREATE FUNCTION resched_internal.end_bookings(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
    -- The end of history moves on in a long transaction, and must not overtake the end that we write.
    present CONSTANT timestamptz := CASE WHEN resched_internal.present() = now() THEN now() ELSE clock_timestamp() END;
    elapsed CONSTANT tstzrange := tstzrange(NULL, present);
BEGIN
    UPDATE resched.bookings SET state = 'cancelled'
    WHERE id = ANY (ids) AND state <> 'cancelled' AND (state = 'held' OR NOT resched_internal.meets(during, elapsed));
    UPDATE resched.bookings SET during = during * elapsed
    WHERE id = ANY (ids) AND state <> 'cancelled' AND NOT during <@ elapsed;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.end_bookings IS 'the writes of cancel() and release()';

-- No distance can be measured to or from an open end, which is NULL or infinite.
CREATE FUNCTION resched_internal.moved_bound(own timestamptz, named timestamptz, wanted timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
    SELECT CASE WHEN isfinite(named) IS NOT TRUE THEN CASE WHEN isfinite(own) THEN own ELSE wanted END
                WHEN isfinite(wanted) THEN own + (wanted - named)
                ELSE wanted END
$$;
COMMENT ON FUNCTION resched_internal.moved_bound IS 'the new start or end of one member of a group, in elapsed time';

CREATE FUNCTION resched_internal.local_instant(local timestamp, zone text) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'resched_local_instant' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.local_instant IS 'as AT TIME ZONE, but the first of a repeated time, as a series takes it';

-- A member of a series starts later by as much as the booking that was named, on the clock of the series' zone.  Its
-- length changes by as much elapsed time, so both its ends drift alike when the move passes a clock change.
CREATE FUNCTION resched_internal.moved_window(own tstzrange, named tstzrange, wanted tstzrange, zone text) RETURNS tstzrange
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    starts CONSTANT timestamptz := resched_internal.moved_bound(lower(own), lower(named), lower(wanted));
    drift interval := '0';
BEGIN
    IF wanted IS NULL OR own = named THEN
        RETURN coalesce(wanted, own);
    END IF;
    IF isfinite(starts) AND isfinite(lower(named)) AND lower(wanted) <> lower(named) THEN
        drift := resched_internal.local_instant(
                     timezone(zone, lower(own)) + (timezone(zone, lower(wanted)) - timezone(zone, lower(named))), zone) - starts;
    END IF;
    RETURN tstzrange(starts + drift, resched_internal.moved_bound(upper(own), upper(named), upper(wanted)) + drift);
END
$$;
COMMENT ON FUNCTION resched_internal.moved_window IS 'the new window of one member of a group';

CREATE FUNCTION resched_internal.reschedule(booking bigint, wanted tstzrange, size resched.resources, whole_group boolean)
RETURNS bigint[] LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids bigint[] := resched_internal.lock_bookings(booking, whole_group);
    named CONSTANT tstzrange := (SELECT during FROM resched.bookings WHERE id = booking);
    elapsed CONSTANT tstzrange := tstzrange(NULL, resched_internal.present());
    zone CONSTANT text := (SELECT coalesce(request ->> 'time_zone', 'UTC') FROM resched.bookings WHERE id = booking);
    running bigint[];
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking), resched_internal.check_bound(coalesce(wanted, named), size);
    ids := ARRAY(SELECT id FROM resched.bookings
                 WHERE id = ANY (ids) AND (id = booking OR state <> 'cancelled' AND NOT during <@ elapsed));
    running := ARRAY(SELECT id FROM resched.bookings
                     WHERE id = ANY (ids) AND state = 'confirmed' AND resched.resources_ne(demand, size)
                       AND resched_internal.meets(during, elapsed) AND NOT during <@ elapsed
                       AND NOT resched_internal.moved_window(during, named, wanted, zone) <@ elapsed);
    IF EXISTS (SELECT FROM resched.bookings
               WHERE id = ANY (running)
                 AND resched_internal.moved_window(during, named, wanted, zone) * elapsed <> during * elapsed) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a running booking cannot be given another start as it is resized',
            HINT = 'Keep its start, or release it and book anew.';
    END IF;

    UPDATE resched.bookings SET during = resched_internal.moved_window(during, named, wanted, zone), demand = coalesce(size, demand)
    WHERE id = ANY (ids) AND id <> ALL (running);
    PERFORM resched_internal.split_booking(id, size, upper(resched_internal.moved_window(during, named, wanted, zone)))
    FROM resched.bookings WHERE id = ANY (running);
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.reschedule IS 'the writes of reschedule()';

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
                                   whole_group boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT * FROM resched_internal.booking_rows(resched_internal.reschedule($1, $2, $3, $4))
$$;
COMMENT ON FUNCTION resched.reschedule IS 'moves or resizes a booking; a running one is split at now';
