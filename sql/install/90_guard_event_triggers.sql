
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

CREATE EVENT TRIGGER resched_check_alter ON ddl_command_end EXECUTE FUNCTION resched_internal.check_alter();
COMMENT ON EVENT TRIGGER resched_check_alter IS 'checks the rows that a schema change brings under a guard';

CREATE EVENT TRIGGER resched_check_drop ON sql_drop EXECUTE FUNCTION resched_internal.check_drop();
COMMENT ON EVENT TRIGGER resched_check_drop IS 'refuses, or warns of, a DROP that takes part of a constraint with it';

CREATE EVENT TRIGGER resched_retype_end ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_end IS 'adds again the constraints that resched_retype_start removed';

CREATE EVENT TRIGGER resched_retype_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_start IS 'removes the constraints that use a column whose type is being changed';
