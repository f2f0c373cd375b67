-- The elapsed part that a resize splits off gives up only what a unique index of the user's forbids it to keep.
\ir ../bookings.psql
SELECT no_plan();

-- The owner and ref of each part of a booking that is split under a unique index of the user's.
CREATE FUNCTION parts_under(index text) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    parts text[];
BEGIN
    EXECUTE 'CREATE UNIQUE INDEX users_own ON bookings ' || index;
    INSERT INTO bookings (id, instance, during, demand, owner, ref) VALUES (100, 'lark', from_now(-1, NULL), 'cpu=8', 'robotics', 'R1');
    PERFORM reschedule(100, demand => 'cpu=4');
    parts := ARRAY(SELECT ARRAY[owner, ref] FROM bookings ORDER BY during);
    TRUNCATE bookings;
    DROP INDEX users_own;
    RETURN parts;
END
$$;

SELECT add_instance('lark', 'cpu=8');
ALTER TABLE bookings ADD ref text;
SELECT is(parts_under(index), ARRAY[['robotics', ref], ['robotics', 'R1']],
          format('the elapsed part %s under a unique index on %s', CASE WHEN ref IS NULL THEN 'gives up its ref' ELSE 'keeps its values' END, index))
FROM (VALUES
    ($$(owner) WHERE state = 'held'$$, 'R1'),
    ($$(instance) WHERE state = 'blocked'$$, 'R1'),
    ($$(ref) WHERE state = 'held'$$, 'R1'),
    ($$(ref) WHERE ref IS NOT NULL$$, NULL),
    ($$(ref) WHERE state <> 'cancelled' AND owner LIKE 'r%'$$, NULL),
    ($$(substring(ref FROM '^T.*'))$$, 'R1')) cases (index, ref);

SELECT * FROM finish();
ROLLBACK;
