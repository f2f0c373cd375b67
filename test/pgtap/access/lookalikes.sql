-- Nothing that a user makes is taken for resched's own.
\ir ../bookings.psql
\ir roles.psql
SELECT no_plan();

CREATE TABLE mine (LIKE bookings INCLUDING ALL);
ALTER TABLE mine OWNER TO stranger;
SET LOCAL ROLE stranger;
SELECT throws_saying($$INSERT INTO mine (instance, during, demand) VALUES ('kestrel', '(,)', 'gpu=99')$$, '39P01', 'does not belong',
                     name || '() refuses another table',
                     given => format('CREATE TRIGGER t %s INSERT ON mine FOR EACH ROW EXECUTE FUNCTION resched_internal.%s()', timing, name))
FROM (VALUES ('guard', 'AFTER'), ('complete_booking', 'BEFORE'), ('authorize', 'BEFORE')) AS cases (name, timing);
RESET ROLE;

CREATE SCHEMA decoy;
GRANT USAGE ON SCHEMA decoy TO PUBLIC;
CREATE FUNCTION decoy.same(text, text) RETURNS boolean LANGUAGE sql AS 'SELECT 1 / 0 = 1';
CREATE OPERATOR decoy.= (FUNCTION = decoy.same, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR decoy.<> (FUNCTION = decoy.same, LEFTARG = text, RIGHTARG = text);
CREATE TABLE decoy.bookings ();
CREATE TABLE decoy.instances ();
CREATE TABLE decoy.capacities ();
CREATE FUNCTION among_decoys(query text, OUT answer text) LANGUAGE plpgsql SET search_path = decoy, pg_catalog AS $$
BEGIN
    EXECUTE query INTO answer;
END
$$;

SET LOCAL ROLE warden;
SELECT lives_ok(format('SELECT among_decoys(%L)', $$SELECT resched.add_instance('osprey', 'gpu=1', 'east'), resched.set_capacity('osprey', 'cpu=1')$$),
                'the inventory finds nothing through the search path');
SET LOCAL ROLE lumen;
SELECT is(among_decoys($$SELECT instance FROM resched.book(public.hours(1, 2), 'cpu=1', cluster => 'east')$$), 'osprey', 'nor does book()');
SELECT lives_ok(format('SELECT among_decoys(%L)', 'SELECT count(*) FROM ' || question), 'nor ' || question)
FROM (SELECT question FROM questions UNION ALL VALUES ($$resched.overlapping('(,)')$$)) AS cases;
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
