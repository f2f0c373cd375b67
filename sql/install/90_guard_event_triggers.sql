
-- The checks of schema changes.  They come last, so that they do not fire for the rest of this script.

CREATE FUNCTION resched_internal.check_alter() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_check_alter' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.check_alter IS 'checks the rows that a schema change brings under a guard';

CREATE FUNCTION resched_internal.check_drop() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_check_drop' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.check_drop IS 'refuses, or warns of, a DROP that takes part of a constraint with it';

CREATE FUNCTION resched_internal.retype() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_retype' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.retype IS 'carries a constraint across a change to the type of a column that it uses';

CREATE FUNCTION resched_internal.keep_triggers_last() RETURNS event_trigger
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    overtaken record;
BEGIN
    -- A dump turns that setting off, and goes on to use the names that it has.  Only a name that begins with "~" or beyond
    -- can overtake ours.  That is read from the command, so that other triggers need no right on catalogs or on our functions.
    IF NOT current_setting('check_function_bodies')::boolean OR NOT EXISTS (
        SELECT FROM pg_event_trigger_ddl_commands() WHERE object_identity ~ '^"[^ -}].*" on resched[.]'
    ) THEN
        RETURN;
    END IF;
    FOR overtaken IN
        SELECT t.tgname, w.relation, w.name FROM resched_internal.wanted_triggers() w
        JOIN pg_trigger t ON t.tgrelid = to_regclass('resched.' || w.relation) AND t.tgfoid = to_regproc('resched_internal.' || w.function)
        WHERE t.tgname >= '~' AND t.tgname < w.name
    LOOP
        EXECUTE format('ALTER TRIGGER %I ON resched.%I RENAME TO %I', overtaken.tgname, overtaken.relation, overtaken.name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.keep_triggers_last IS 'renames a trigger of ours that must fire last, when another would fire later';

CREATE EVENT TRIGGER resched_check_alter ON ddl_command_end EXECUTE FUNCTION resched_internal.check_alter();
COMMENT ON EVENT TRIGGER resched_check_alter IS 'checks the rows that a schema change brings under a guard';

CREATE EVENT TRIGGER resched_check_drop ON sql_drop EXECUTE FUNCTION resched_internal.check_drop();
COMMENT ON EVENT TRIGGER resched_check_drop IS 'refuses, or warns of, a DROP that takes part of a constraint with it';

CREATE EVENT TRIGGER resched_keep_last ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER', 'ALTER TRIGGER') EXECUTE FUNCTION resched_internal.keep_triggers_last();
COMMENT ON EVENT TRIGGER resched_keep_last IS 'has GPUs chosen, and an owner''s move recorded, after the triggers of users';

CREATE EVENT TRIGGER resched_retype_end ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_end IS 'adds again the constraints that resched_retype_start removed';

CREATE EVENT TRIGGER resched_retype_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_start IS 'removes the constraints that use a column whose type is being changed';
