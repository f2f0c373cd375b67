-- A log of every change to a booking.  A worker does LISTEN booking_changes, and then, at its start and at each notice:
--
--     BEGIN; DELETE FROM booking_changes RETURNING *;  -- act on the rows, in order of id
--     COMMIT;
--
-- The notice only wakes it.  The table is the record, so a worker that was away misses nothing, whatever order the
-- writers commit in.  A hold that lapses is no change: its row says when that will be.
CREATE TABLE booking_changes (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    booking    bigint NOT NULL,
    old_row    jsonb,
    new_row    jsonb
);

-- It runs as its owner, so that those who book need no right to the log.
CREATE FUNCTION log_booking_change() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_jsonb(OLD) IS DISTINCT FROM to_jsonb(NEW) THEN
        INSERT INTO public.booking_changes (booking, old_row, new_row) VALUES (coalesce(NEW.id, OLD.id), to_jsonb(OLD), to_jsonb(NEW));
        NOTIFY booking_changes;
    END IF;
    RETURN NULL;
END
$$;
REVOKE EXECUTE ON FUNCTION log_booking_change FROM PUBLIC;

CREATE TRIGGER log_change AFTER INSERT OR UPDATE OR DELETE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION log_booking_change();
