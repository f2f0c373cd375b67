
-- The questions about constraints on users' own tables.  Where there are several forms, those with text take literals and
-- drivers' untyped parameters.  A higher cost would set off JIT in a query that asks about each slot of a calendar.

CREATE FUNCTION resched.remaining(
    relation regclass, key anycompatible, during anyrange,
    ignore "any" DEFAULT NULL::text, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS numeric
AS 'MODULE_PATHNAME', 'resched_remaining' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.remaining(regclass, anycompatible, anyrange, "any", text, text, regclass, text)
IS 'how much of a key''s limit is free throughout a window; null if it has no limit';

CREATE FUNCTION resched.remaining(
    relation regclass, key anycompatible DEFAULT NULL::text, during text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS numeric
AS 'MODULE_PATHNAME', 'resched_remaining' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.remaining(regclass, anycompatible, text, "any", text, text, regclass, text)
IS 'the same, with the window as text';

CREATE FUNCTION resched.remaining_timeline(
    relation regclass, key anycompatible, during anyrange,
    step interval DEFAULT NULL, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, capacity numeric, used numeric, free numeric)
AS 'MODULE_PATHNAME', 'resched_remaining_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30;
COMMENT ON FUNCTION resched.remaining_timeline(regclass, anycompatible, anyrange, interval, text, text, "any", regclass, text)
IS 'a key''s limit and use over a window: a row for each change, or the worst of each step';

CREATE FUNCTION resched.remaining_timeline(
    relation regclass, key anycompatible, during text,
    step interval DEFAULT NULL, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, capacity numeric, used numeric, free numeric)
AS 'MODULE_PATHNAME', 'resched_remaining_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30;
COMMENT ON FUNCTION resched.remaining_timeline(regclass, anycompatible, text, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount numeric, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, numeric, interval, anyrange, text, "any", regclass, text)
IS 'the first window in which a key has room for an amount; null if there is none';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount text, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, text, interval, anyrange, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount resched.resources, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, resched.resources, interval, anyrange, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount numeric, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, numeric, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount text, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, text, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount resched.resources, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, resched.resources, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount numeric DEFAULT 1,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, numeric, text, "any", regclass, text)
IS 'whether a key has room for an amount throughout a window; true if it has no limit';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount text,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, text, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount resched.resources,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, resched.resources, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible DEFAULT NULL::text, during text DEFAULT NULL, amount numeric DEFAULT 1,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, numeric, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during text, amount text,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during text, amount resched.resources,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, resched.resources, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount numeric DEFAULT 1, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, numeric, interval, text, "any", regclass, text)
IS 'the slots within opening hours that have room for an amount, and for how many of it';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount text, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, text, interval, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount resched.resources, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, resched.resources, interval, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount numeric DEFAULT 1, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, numeric, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount text, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, text, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount resched.resources, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, resched.resources, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

CREATE FUNCTION resched.violations(relation regclass, within anyrange, name text DEFAULT NULL)
RETURNS TABLE (name text, key text, dimension text, during anyrange, capacity numeric, used numeric)
AS 'MODULE_PATHNAME', 'resched_violations' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 10;
COMMENT ON FUNCTION resched.violations(regclass, anyrange, text) IS 'wherever a table exceeds its constraints inside a window';

CREATE FUNCTION resched.violations(relation regclass, within text DEFAULT NULL, name text DEFAULT NULL)
RETURNS TABLE (name text, key text, dimension text, during text, capacity numeric, used numeric)
AS 'MODULE_PATHNAME', 'resched_violations' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 10;
COMMENT ON FUNCTION resched.violations(regclass, text, text) IS 'the same, with windows as text; by default all, but for those in the past of a limit that is a column';
