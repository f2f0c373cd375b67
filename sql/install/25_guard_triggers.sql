
-- The functions behind the triggers and checks of the tables.

CREATE FUNCTION resched_internal.guard() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard IS 'refuses a change that takes load beyond a capacity or a quota';

CREATE FUNCTION resched_internal.complete_booking() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_complete_booking' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.complete_booking IS 'chooses a booking''s devices, and fills in the demand of an exclusive one';

CREATE FUNCTION resched_internal.end_turn() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_end_turn' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.end_turn IS 'lets others choose devices once a statement is over';

CREATE FUNCTION resched_internal.note_write(relation regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_note_write' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION resched_internal.note_write IS 'tells the guard''s tallies of a write that no check accounts for, and returns false';

-- A trigger's condition runs with the writer's rights.
GRANT EXECUTE ON FUNCTION resched_internal.note_write TO PUBLIC;

CREATE FUNCTION resched_internal.watch() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_watch' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.watch IS 'does nothing; its triggers are there for their condition';

CREATE FUNCTION resched_internal.watch_table(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'resched_watch_table' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION resched_internal.watch_table IS 'gives a guarded table the triggers that let its keys have tallies';

CREATE FUNCTION resched.check_counts(OUT accepted bigint, OUT refused bigint, OUT scanned bigint)
AS 'MODULE_PATHNAME', 'resched_check_counts' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched.check_counts IS 'how many of this session''s checks a tally has accepted or refused, and how many have scanned';

CREATE FUNCTION resched_internal.keep_owner_history() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_keep_owner_history' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.keep_owner_history IS 'records an owner''s move, and keeps the row of one that has a past';

CREATE FUNCTION resched_internal.track_rename() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_track_rename' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.track_rename IS 'notes that a rename has reached the instance''s bookings';

CREATE FUNCTION resched_internal.check_booking(during tstzrange, demand resched.resources, pins resched.resources, state text)
RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_booking' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.check_booking IS 'true for a well-formed booking, and otherwise an error';

CREATE FUNCTION resched_internal.check_bound(during tstzrange, amount resched.resources) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_bound' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.check_bound IS 'true for a well-formed capacity or quota, and otherwise an error';

CREATE FUNCTION resched_internal.check_quota(amount resched.resources, hours resched.resources, period text, time_zone text, models text[],
                                             max_duration interval, max_advance interval, max_hold interval) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_quota' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.check_quota IS 'true for a quota whose options are well formed, and otherwise an error';

CREATE FUNCTION resched_internal.check_device(kind text, ordinal integer, memory numeric, numa integer, share numeric)
RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_device' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.check_device IS 'true for a well-formed device, and otherwise an error';

CREATE FUNCTION resched_internal.check_object(name text, value jsonb, member_type text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonb_typeof(value) <> 'object' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s must be a JSON object', name),
            HINT = 'Write it as ''{"name": value}''.';
    END IF;
    IF EXISTS (SELECT FROM jsonb_each(check_object.value) m WHERE jsonb_typeof(m.value) <> member_type) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('every value in %s must be a %s', name, member_type),
            HINT = 'Write numbers without quotes, and leave out what is not known.';
    END IF;
    RETURN true;
END
$$;
COMMENT ON FUNCTION resched_internal.check_object IS 'true for a JSON object or a null, and otherwise an error';

CREATE FUNCTION resched_internal.authorize() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_authorize' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.authorize IS 'keeps maintenance and the history of bookings for admins';

CREATE FUNCTION resched_internal.guard_truncate() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard_truncate' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard_truncate IS 'refuses a TRUNCATE that leaves bookings without capacity';

CREATE FUNCTION resched_internal.validate_tables() RETURNS void
AS 'MODULE_PATHNAME', 'resched_validate_tables' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.validate_tables IS 'part of setup(): refuses bookings that exceed a capacity or a quota from now on';
