-- Rights under a constraint on a table of one's own.
\ir ../setup.psql
\ir ../constraint/hotel.psql
SELECT no_plan();
CALL fresh_hotel();
SELECT guard_stays();

CREATE ROLE guest;
CREATE ROLE host;
CREATE FUNCTION is_host() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN current_user = 'host'; END $$;
SELECT resched.add_constraint('stays', 'room_id', 'check_in, check_out', capacity => 1, predicate => 'is_host()', name => 'one');
ALTER TABLE stays OWNER TO host;
GRANT INSERT ON stays TO guest;
GRANT USAGE ON stays_id_seq TO guest;
ALTER TABLE stays ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON stays USING (status = current_user);
CREATE TABLE mine (LIKE stays);
ALTER TABLE mine OWNER TO guest;
SELECT stay(1, 2, 1);
SELECT replace(pg_get_triggerdef(oid), 'public.stays', 'mine') AS copy_trigger
FROM pg_trigger WHERE tgrelid = 'stays'::regclass AND tgconstrrelid <> 0 AND NOT tgisinternal \gset
\set arrive 'INSERT INTO stays (room_id, check_in, guests, status) VALUES (7, march(1), 1, ''guest'')'
\set remaining 'SELECT resched.remaining(''stays'', 7, ''(,)'', name => ''stays_room_id_capacity'')'

SET LOCAL ROLE guest;
SELECT throws_saying(:'arrive', '23P01', '"one"', 'a predicate runs as the table''s owner, over every row');
SELECT is((error_of(:'arrive')).detail, '', 'a writer who cannot read gets no figures');
SELECT throws_ok(:'remaining', '42501', NULL, 'and cannot ask for them');
SELECT throws_ok('SELECT guard_stays()', '42501', NULL, 'only the owner adds a constraint');
SELECT throws_ok($$SELECT resched.drop_constraint('stays', 'one')$$, '42501', NULL, 'or drops one');
SELECT throws_ok(:'copy_trigger', '42501', NULL, 'its trigger cannot be copied to another table');
RESET ROLE;

GRANT SELECT ON stays, rooms TO guest;
SET LOCAL ROLE guest;
SELECT is(answer_after('', :'remaining')::numeric, 3.0, 'a reader''s answer counts rows that are hidden');
RESET ROLE;
ALTER TABLE rooms ENABLE ROW LEVEL SECURITY;
SET LOCAL ROLE guest;
SELECT throws_ok(:'remaining', 'P0002', NULL, 'a hidden parent is not found');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
