-- What each role sees of bookings and instances, and what still counts when it is hidden.
\ir ../bookings.psql
\ir roles.psql
\ir ../gist/plans.psql
SELECT no_plan();

CREATE FUNCTION counts_hidden_bookings(force text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    label CONSTANT text := format('with %s ROW LEVEL SECURITY, ', force);
    too_much CONSTANT text := insertion('kestrel', hours(1, 2), 'gpu=5');
    mine bigint;
BEGIN
    SET LOCAL ROLE keeper;
    EXECUTE format('ALTER TABLE bookings %s ROW LEVEL SECURITY', force);
    SET LOCAL ROLE lumen;
    INSERT INTO bookings (id, instance, during, demand) VALUES (4711, 'kestrel', hours(1, 2), 'gpu=5');
    SET LOCAL ROLE quill;
    RETURN NEXT throws_saying(too_much, '23P01', 'gpu has 3 of 8 free', label || 'a hidden booking counts');
    RETURN NEXT doesnt_match((error_of(too_much)).said, 'lumen|4711', label || 'a refusal names neither it nor its owner');
    mine := put('kestrel', hours(1, 2), 'gpu=1');
    RETURN NEXT results_eq($q$SELECT used, bookings FROM conflicts('kestrel', hours(1, 2), 'gpu=5')$q$,
                           format('VALUES (6.0, ARRAY[%s::bigint])', mine), label || 'conflicts counts it, and does not name it');
    RETURN NEXT results_eq('SELECT id FROM overlapping(hours(1, 2))', ARRAY[mine], label || 'overlapping leaves it out');
    RETURN NEXT is(available('kestrel', hours(1, 2), ARRAY[mine, 4711])::text, 'gpu=3', label || 'it cannot be ignored');
    SET LOCAL ROLE warden;
    RETURN NEXT is((SELECT count(*) FROM bookings), 2::bigint, label || 'an admin sees all');
    DELETE FROM bookings;
    RESET ROLE;
END
$$;
SELECT counts_hidden_bookings('FORCE');
SELECT counts_hidden_bookings('NO FORCE');

SET LOCAL ROLE keeper;
GRANT INSERT ON bookings TO stranger;
SET LOCAL ROLE stranger;
\set write 'INSERT INTO bookings (instance, during, demand) VALUES (''kestrel'', ''(,)'', ''gpu=5'')'
SELECT results_eq(format('SELECT state, detail FROM error_of(%1$L, given => %1$L)', :'write'), $$VALUES ('23P01', '')$$,
                  'a writer who cannot read gets no figures');
SET LOCAL ROLE keeper;
REVOKE INSERT ON bookings FROM stranger;

-- The guard sees past forced row security on every table.
SET LOCAL ROLE lumen;
SELECT put('kestrel', hours(1, 2), 'gpu=5');
SET LOCAL ROLE keeper;
SELECT $$ALTER TABLE bookings FORCE ROW LEVEL SECURITY;
         CREATE POLICY blind ON bookings AS RESTRICTIVE TO keeper USING (owner = 'keeper');
         ALTER TABLE devices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY$$ AS blind \gset
\set lower 'SELECT set_capacity(''kestrel'', ''gpu=4'')'
SELECT throws_saying(:'lower', '23P01', 'gpu would have 4, with 5 booked.', 'a booking that the tables'' owner cannot see counts', :'blind');
SELECT unalike((error_of(:'lower', :'blind')).said, '%In the way%', 'and is not named');
SELECT is(answer_after(:'blind', $$SELECT gpus FROM book(hours(1, 2), 'gpu=3')$$), '5,6,7', 'cards that it cannot see are chosen');
RESET ROLE;

-- Questions need SELECT, and sight of the instance.
SET LOCAL ROLE warden;
SELECT set_capacity('kestrel', 'gpu=4', force => true);
SET LOCAL ROLE keeper;
ALTER TABLE instances ENABLE ROW LEVEL SECURITY;
CREATE POLICY seeing ON instances TO lumen USING (true);
SET LOCAL ROLE stranger;
SELECT throws_ok('SELECT * FROM ' || question, '42501', NULL, 'a stranger cannot ask ' || question) FROM questions;
SET LOCAL ROLE lumen;
SELECT lives_ok('SELECT * FROM ' || question, 'one who sees the instance can ask ' || question) FROM questions WHERE NOT searches;
SELECT is(answer_after('', 'SELECT count(*) FROM ' || question), '1', 'and finds it with ' || question) FROM questions WHERE searches;
SET LOCAL ROLE quill;
SELECT throws_ok('SELECT * FROM ' || question, 'P0002', NULL, 'a hidden instance is unknown to ' || question) FROM questions WHERE NOT searches;
SELECT is(answer_after('', 'SELECT count(*) FROM ' || question), '0', 'and left out of ' || question) FROM questions WHERE searches;
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'gpu=1'), '23503', 'instance "kestrel" does not exist', 'it cannot be booked');
RESET ROLE;
ALTER TABLE instances DISABLE ROW LEVEL SECURITY;
DELETE FROM bookings;

-- The operator && is not leakproof, so row security keeps it out of an index condition.
SET LOCAL ROLE lumen;
INSERT INTO bookings (instance, during, demand)
SELECT 'kestrel', span(timestamptz '2130-03-01' + n * interval '1 hour'), '' FROM generate_series(1, 20000) n;
SET LOCAL ROLE keeper;
ANALYZE bookings;
SET LOCAL ROLE lumen;
SELECT ok(searches_by_window(format('SELECT * FROM overlapping(%L)', hours(5, 7))), 'overlapping uses the index under row security');
SELECT ok(NOT searches_by_window(format('SELECT * FROM bookings WHERE during && %L', hours(5, 7))), 'where a plain query cannot');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
