
-- Constraints on users' own tables.

CREATE FUNCTION resched_internal.rule(labels text, VARIADIC parts "any") RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_rule' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.rule IS 'stores a constraint''s columns and options in its trigger''s condition';

CREATE FUNCTION resched_internal.guard_rows() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard_rows' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard_rows IS 'refuses a row that takes a user''s table beyond its limit';

CREATE FUNCTION resched_internal.guard_limit() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard_limit' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard_limit IS 'refuses a limit that falls below what is booked';

CREATE FUNCTION resched_internal.guard_base() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard_base' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard_base IS 'refuses a write to a table that takes a view over it beyond its limit';

CREATE FUNCTION resched_internal.admits(scan internal, member integer, relation oid, tuple tid) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_admits' LANGUAGE C STABLE STRICT COST 0.001;
COMMENT ON FUNCTION resched_internal.admits IS 'keeps dead tuples out of the guard''s own reading of a view';

-- capacity is polymorphic so that it can be a number or resources.
CREATE FUNCTION resched.add_constraint(
    relation regclass,
    key text DEFAULT NULL,
    during text DEFAULT NULL,
    amount text DEFAULT NULL,
    capacity anycompatible DEFAULT NULL::numeric,
    capacity_column text DEFAULT NULL,
    predicate text DEFAULT NULL,
    expires text DEFAULT NULL,
    bounds text DEFAULT NULL,
    name text DEFAULT NULL,
    timing text DEFAULT 'immediate',
    validate boolean DEFAULT true,
    public_load boolean DEFAULT NULL,
    supply regclass DEFAULT NULL,
    supply_key text DEFAULT NULL,
    supply_amount text DEFAULT NULL,
    supply_during text DEFAULT NULL,
    replace boolean DEFAULT false
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_add_constraint' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.add_constraint IS 'keeps the overlapping rows of each key within a limit, and returns the constraint''s name';

CREATE FUNCTION resched.drop_constraint(relation regclass, name text DEFAULT NULL) RETURNS void
AS 'MODULE_PATHNAME', 'resched_drop_constraint' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.drop_constraint IS 'undoes add_constraint()';

CREATE FUNCTION resched.force(statement text) RETURNS bigint
AS 'MODULE_PATHNAME', 'resched_force' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.force IS 'runs a write that may exceed the constraints of the caller''s own tables, or lower a quota below what is booked, and returns its row count';

CREATE FUNCTION resched_internal.refresh_call(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'resched_refresh_call' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.refresh_call IS 'writes into each constraint''s trigger the call that would make it';

CREATE FUNCTION resched_internal.constraints_on(relation regclass)
RETURNS TABLE (name text, key text, during text, bounds text, amount text, capacity resched.resources,
               capacity_column text, predicate text, expires text, timing text, index regclass,
               public_load boolean, enabled boolean,
               supply regclass, supply_key text, supply_amount text, supply_during text, definition text)
AS 'MODULE_PATHNAME', 'resched_constraints_on' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION resched_internal.constraints_on IS 'the rows of the view constraints for one table';

CREATE VIEW resched.constraints AS
SELECT t.relation, c.*
FROM (SELECT DISTINCT tgrelid::regclass AS relation FROM pg_trigger
      WHERE tgfoid = 'resched_internal.guard_rows'::regproc AND tgparentid = 0) t,
     resched_internal.constraints_on(t.relation) c
UNION ALL
SELECT c.oid, 'within_capacity', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'deferrable', NULL, NULL, false,
       NULL, NULL, NULL, NULL, NULL
FROM pg_class c
WHERE c.relnamespace = 'resched'::regnamespace AND c.relname IN ('bookings', 'capacities', 'devices', 'quotas')
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = 'resched_internal.guard'::regproc
                                           AND tgenabled IN ('O', 'A'));
GRANT SELECT ON resched.constraints TO PUBLIC;
COMMENT ON VIEW resched.constraints IS 'the capacity constraints on users'' own tables, and each built-in table whose guard is off';
COMMENT ON COLUMN resched.constraints.relation IS 'the table or view whose rows are the load';
COMMENT ON COLUMN resched.constraints.name IS 'the name of the constraint and of its triggers';
COMMENT ON COLUMN resched.constraints.key IS 'the columns that say what a row is booked on';
COMMENT ON COLUMN resched.constraints.during IS 'the range, or the start and end';
COMMENT ON COLUMN resched.constraints.bounds IS 'whether a start and an end are inside the window';
COMMENT ON COLUMN resched.constraints.amount IS 'the column that says how much; null if each row counts 1';
COMMENT ON COLUMN resched.constraints.capacity IS 'the limit, if it is a constant';
COMMENT ON COLUMN resched.constraints.capacity_column IS 'the limit, if it is a column';
COMMENT ON COLUMN resched.constraints.predicate IS 'which rows count';
COMMENT ON COLUMN resched.constraints.expires IS 'the column that says when a row stops counting';
COMMENT ON COLUMN resched.constraints.timing IS 'immediate, deferrable or deferred';
COMMENT ON COLUMN resched.constraints.index IS 'the index that serves it; null if that was dropped, or if it needs none of its own';
COMMENT ON COLUMN resched.constraints.public_load IS 'whether roles that row security filters may ask what is free';
COMMENT ON COLUMN resched.constraints.enabled IS 'false if some writes pass no check, as when a trigger is disabled';
COMMENT ON COLUMN resched.constraints.supply IS 'the limit, if it is the sum of a table''s or a view''s rows';
COMMENT ON COLUMN resched.constraints.supply_key IS 'its columns for the first of the key''s';
COMMENT ON COLUMN resched.constraints.supply_amount IS 'its column that says how much; null if each row counts 1';
COMMENT ON COLUMN resched.constraints.supply_during IS 'its window; null if each row applies always';
COMMENT ON COLUMN resched.constraints.definition IS 'the statement that would make it';
