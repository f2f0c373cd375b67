-- An excess in the past blocks nothing that only carries it along, and lets no new load in.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT plan(45);
SELECT resched.setup();

-- Two guests stayed in room a of hotel 1 while it had two beds.  It has one now, as room b always had.
CREATE PROCEDURE build(rooms_by text DEFAULT NULL, stays_by text DEFAULT NULL, timing text DEFAULT 'immediate')
LANGUAGE plpgsql AS $$
DECLARE
    part record;
BEGIN
    DROP TABLE IF EXISTS hotels, rooms, stays CASCADE;
    CREATE TABLE hotels (id integer PRIMARY KEY);
    EXECUTE 'CREATE TABLE stays (hotel integer REFERENCES hotels ON UPDATE CASCADE, room text, status text, nights daterange)'
            || coalesce(' PARTITION BY LIST (' || stays_by || ')', '');
    EXECUTE 'CREATE TABLE rooms (hotel integer REFERENCES hotels ON UPDATE CASCADE, id text, beds integer, PRIMARY KEY (hotel, id))'
            || coalesce(' PARTITION BY LIST (' || rooms_by || ')', '');
    FOR part IN SELECT * FROM (VALUES ('rooms', rooms_by), ('stays', stays_by)) p (name, by) WHERE by IS NOT NULL LOOP
        EXECUTE format($p$CREATE TABLE %1$s_a PARTITION OF %1$s FOR VALUES IN ('a');
                          CREATE TABLE %1$s_other PARTITION OF %1$s DEFAULT$p$, part.name);
    END LOOP;
    ALTER TABLE stays ADD FOREIGN KEY (hotel, room) REFERENCES rooms ON UPDATE CASCADE DEFERRABLE;
    PERFORM resched.add_constraint('stays', 'hotel, room', 'nights', capacity_column => 'rooms.beds', timing => timing);
    INSERT INTO hotels VALUES (1);
    INSERT INTO rooms VALUES (1, 'a', 2), (1, 'b', 1);
    INSERT INTO stays SELECT 1, 'a', 'a', '[2020-01-01,2020-01-05)' FROM generate_series(1, 2);
    UPDATE rooms SET beds = 1;
END
$$;

CALL build();
SELECT lives_ok($$UPDATE rooms SET id = 'c' WHERE id = 'a'$$, 'the room can be renamed');
SELECT lives_ok('UPDATE hotels SET id = 2', 'and so can its hotel, which cascades by two paths');
SELECT throws_ok($$UPDATE stays SET room = 'b'$$, '23P01', NULL, 'but the stays cannot move to a room that is too small');
SELECT throws_ok($$INSERT INTO stays VALUES (2, 'c', 'a', '[2020-01-01,2020-01-02)')$$, '23P01', NULL, 'nor can a third join them');
SELECT throws_ok($$WITH kept AS (UPDATE stays SET status = 'x' RETURNING *) INSERT INTO stays TABLE kept$$, '23P01', NULL,
                 'not even in a statement that writes them again');
SELECT is_empty($$SELECT * FROM resched.violations('stays')$$, 'violations() passes over it');
SELECT is((SELECT used FROM resched.violations('stays', '(,)')), 2::numeric, 'unless it is asked about the past');
SELECT lives_ok($$SELECT resched.add_constraint('stays', 'hotel, room', 'nights', capacity_column => 'rooms.beds')$$,
                'add_constraint can be repeated');
SELECT lives_ok($$SELECT resched.drop_constraint('stays');
                  ALTER TABLE stays ALTER room TYPE varchar(9);
                  SELECT resched.add_constraint('stays', 'hotel, room', 'nights', capacity_column => 'rooms.beds')$$,
                'and the constraint can be dropped and added again');

CALL build(timing => 'deferrable');
SELECT lives_ok($$SET CONSTRAINTS ALL DEFERRED;
                  UPDATE rooms SET id = 'spare' WHERE id = 'a';
                  UPDATE rooms SET id = 'a' WHERE id = 'b';
                  UPDATE rooms SET id = 'b' WHERE id = 'spare';
                  SET CONSTRAINTS ALL IMMEDIATE$$, 'rooms can swap names under a deferred constraint');

\set renames 'UPDATE rooms SET id = ''c'' WHERE id = ''a''; UPDATE rooms SET id = ''d'' WHERE id = ''c''; UPDATE rooms SET id = ''e'' WHERE id = ''d'';'
CALL build(timing => 'deferrable');
SELECT throws_ok('SET CONSTRAINTS ALL DEFERRED;' || script || :'renames' || 'SET CONSTRAINTS ALL IMMEDIATE', '23P01', NULL, description)
FROM (VALUES ('INSERT INTO stays SELECT * FROM stays LIMIT 1;', 'a new past row is found after several renames'),
             ($$CREATE FUNCTION prolong() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN NEW.nights := daterange(lower(NEW.nights), upper(NEW.nights) + 1); RETURN NEW; END';
                CREATE TRIGGER prolong BEFORE UPDATE ON stays FOR EACH ROW WHEN (NEW.room = 'c') EXECUTE FUNCTION prolong();$$,
              'and so is one that grew as it followed the first')) AS cases (script, description);
SELECT lives_ok('SET CONSTRAINTS ALL DEFERRED;' || :'renames' || 'SET CONSTRAINTS ALL IMMEDIATE', 'the renames alone are accepted');

CALL build(stays_by => 'room');
SELECT lives_ok($$UPDATE rooms SET id = 'c' WHERE id = 'a'$$, 'a rename can take the stays to another partition');
SELECT throws_ok($$INSERT INTO rooms VALUES (1, 'a', 1); UPDATE stays SET room = 'a'$$, '23P01', NULL, 'but a move is no rename');

CALL build(stays_by => 'status');
SELECT lives_ok($$ALTER TABLE stays ADD token uuid DEFAULT gen_random_uuid(); UPDATE stays SET status = 'closed'$$,
                'stays can change partition under their own key, even after a rewrite');

CALL build(rooms_by => 'id');
SELECT CASE WHEN current_setting('server_version_num')::integer < 150000
            THEN skip('a row that changes partition is deleted, as far as a foreign key is concerned')
            ELSE lives_ok($$UPDATE rooms SET id = 'c' WHERE id = 'a'$$, 'a rename can take the room to another partition') END;

CALL build();
SELECT throws_ok($$SET CONSTRAINTS ALL DEFERRED;
                   INSERT INTO stays SELECT 1, 'c', 'a', nights FROM stays;
                   INSERT INTO rooms VALUES (1, 'c', 1)$$, '23P01', NULL, 'past rows that come before their limit are judged by it');

SELECT throws_ok($$SET CONSTRAINTS ALL DEFERRED;
                   INSERT INTO stays SELECT 1, 'c', 'a', nights FROM stays;
                   UPDATE rooms SET id = 'c' WHERE id = 'b'$$, '23P01', NULL, 'also if it comes by a rename');
SELECT throws_ok($$SET CONSTRAINTS ALL DEFERRED;
                   UPDATE stays SET room = 'c';
                   UPDATE rooms SET id = 'c' WHERE id = 'b'$$, '23P01', NULL, 'even if they had that excess in another room');

CREATE FUNCTION run(command text) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN EXECUTE command; RETURN true; END';
SELECT throws_ok($$SET CONSTRAINTS stays_hotel_room_fkey DEFERRED;
                   INSERT INTO stays SELECT 1, 'x', 'a', nights FROM stays;
                   WITH gone AS (DELETE FROM stays WHERE room = 'x' RETURNING *)
                   INSERT INTO stays SELECT * FROM (SELECT * FROM gone ORDER BY nights) sorted
                   WHERE run(format('INSERT INTO rooms VALUES (1, %L, 1) ON CONFLICT DO NOTHING', room))$$,
                 '23P01', NULL, 'rows that no limit has judged pay for no others');
SELECT throws_ok($$SET CONSTRAINTS stays_hotel_room_fkey DEFERRED;
                   INSERT INTO rooms SELECT 1, 'x', 1 WHERE run('INSERT INTO stays SELECT 1, ''x'', ''a'', nights FROM stays')$$,
                 '23P01', NULL, 'a limit judges the rows that its own statement wrote first');

SELECT throws_ok($$INSERT INTO stays SELECT * FROM stays LIMIT 1
                   RETURNING run($inner$INSERT INTO stays VALUES (1, 'b', 'a', '[2130-01-01,2130-01-02)');
                                        UPDATE rooms SET id = 'd' WHERE id = 'a'$inner$)$$, '55000',
                 'key with an excess in the past was renamed before a row of table "stays" was checked',
                 'a new row does not escape its check by way of a rename');

CALL build(rooms_by => 'id');
SELECT throws_ok($$INSERT INTO rooms VALUES (1, 'x', 1);
                   SET CONSTRAINTS ALL DEFERRED;
                   UPDATE stays SET room = 'x';
                   UPDATE rooms SET id = 'c' WHERE id = 'a'$$, '23P01', NULL, 'a room that changes partition excuses no move elsewhere');
SET CONSTRAINTS ALL IMMEDIATE;

CALL build(rooms_by => 'id', timing => 'deferrable');
SELECT CASE WHEN current_setting('server_version_num')::integer < 150000
            THEN skip('a row that changes partition is deleted, as far as a foreign key is concerned')
            ELSE is((error_of('SET CONSTRAINTS ALL DEFERRED;' || script || '; SET CONSTRAINTS ALL IMMEDIATE')).said, NULL, script) END
FROM unnest(ARRAY[$$UPDATE rooms SET beds = 0; UPDATE rooms SET id = 'c' WHERE id = 'a'$$,
                  $$UPDATE rooms SET id = 'c' WHERE id = 'a'; UPDATE rooms SET beds = 1$$,
                  $$UPDATE rooms SET id = 'c' WHERE id = 'a'; UPDATE rooms SET id = 'a' WHERE id = 'c'$$,
                  :'renames']) script;

-- Rooms that change partition together cannot be told apart.
CALL build(rooms_by => 'id');
CREATE TABLE rooms_d PARTITION OF rooms FOR VALUES IN ('d');
ALTER TABLE stays DROP CONSTRAINT stays_hotel_room_fkey, ADD FOREIGN KEY (hotel, room) REFERENCES rooms DEFERRABLE;
\set both 'SET CONSTRAINTS ALL DEFERRED; UPDATE rooms SET id = translate(id, ''ab'', ''cd'');'
SELECT throws_ok(:'both' || $$UPDATE stays SET room = 'd'$$, '23P01', NULL, 'so an excess does not pass from one to another');
SELECT throws_ok($$CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                   CREATE TRIGGER skip_row BEFORE INSERT ON rooms_other FOR EACH ROW EXECUTE FUNCTION skip_row();$$
                 || :'both' || $$UPDATE stays SET room = 'd'$$, '23P01', NULL, 'not even to the only one that arrives');
SELECT lives_ok('UPDATE rooms SET beds = 2;' || :'both' || $$UPDATE stays SET room = 'c'; UPDATE rooms SET beds = 1;
                SET CONSTRAINTS ALL IMMEDIATE$$, 'but they can be given room for the time of the rename');

CREATE TABLE desks (name text UNIQUE, seats integer) PARTITION BY LIST (name);
CREATE TABLE desks_named PARTITION OF desks FOR VALUES IN ('a', 'b');
CREATE TABLE desks_other PARTITION OF desks DEFAULT;
CREATE TABLE shifts (desk text REFERENCES desks (name) DEFERRABLE, days daterange, people integer);
SELECT resched.add_constraint('shifts', 'desk', 'days', 'people', capacity_column => 'desks.seats');
INSERT INTO desks VALUES ('a', 5), (NULL, 2);
INSERT INTO shifts VALUES ('a', '[2020-01-01,2020-01-05)', 5);
UPDATE desks SET seats = 2;
SELECT throws_ok('SET CONSTRAINTS ALL DEFERRED;' || script || $$; UPDATE shifts SET desk = 'b'$$, '23P01', NULL,
                 'a parent without a key is not overlooked: ' || script)
FROM unnest(ARRAY[$$UPDATE desks SET name = CASE WHEN name IS NULL THEN 'b' END$$,
                  $$WITH lost AS (UPDATE desks SET name = NULL) INSERT INTO desks VALUES ('b', 2)$$]) script;
SELECT throws_ok($$CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
                   CREATE TRIGGER skip_row BEFORE INSERT ON desks_other FOR EACH ROW EXECUTE FUNCTION skip_row();
                   SET CONSTRAINTS ALL DEFERRED;
                   WITH lost AS (UPDATE desks SET name = 'c' WHERE name = 'a') INSERT INTO desks VALUES ('b', 1);
                   UPDATE shifts SET desk = 'b'$$, '23P01', NULL, 'nor is a new one taken for one that a trigger has dropped');

-- A limit that the guard would not have let in.
CALL build();
SELECT resched.drop_constraint('stays');
ALTER TABLE rooms ALTER beds TYPE float8, ADD note text;
INSERT INTO rooms VALUES (1, 'endless', 'Infinity'), (1, 'negative', -1);
SELECT resched.add_constraint('stays', 'hotel, room', 'nights', capacity_column => 'rooms.beds');
SELECT lives_ok($$UPDATE rooms SET note = 'painted', id = id || '!'$$, 'an odd limit does not block other changes to its row');
SELECT throws_ok($$UPDATE rooms SET beds = -2 WHERE beds = -1$$, '22003', NULL, 'but a new one is refused');

-- The built-in tables.
INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'gpu=2');
SELECT resched.add_instance('kestrel', 'gpu=2, cpu=8');
INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('kestrel', '[2020-01-01,2020-01-02)', 'gpu=2, cpu=8', 'lumen');
UPDATE resched.quotas SET amount = 'gpu=1';
SELECT resched.set_capacity('kestrel', 'cpu=4', '(,2021-01-01)');
SELECT lives_ok($$UPDATE resched.instances SET name = 'merlin'$$, 'an instance with a past beyond its capacity can be renamed');
INSERT INTO resched.quotas (owner, hours) VALUES ('quill', 'cpu=200');
SELECT throws_ok($$INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('merlin', '[2130-01-01,2130-01-02)', 'cpu=1', 'quill');
                   UPDATE resched.quotas SET owner = 'quill' WHERE owner = 'lumen';
                   UPDATE resched.bookings SET owner = 'quill'$$, '23P01', NULL, 'past hours cannot be merged into an open budget');

INSERT INTO resched.bookings (id, instance, during, demand, owner)
SELECT n, 'merlin', tstzrange(now() - interval '1 hour', now() + interval '1 hour'), 'gpu=1, cpu=4', 'quill' FROM generate_series(101, 102) n;
UPDATE resched.devices SET memory = pg_size_bytes('80GB');
SELECT lives_ok($$SELECT resched.reschedule(101, demand => 'gpu=1, cpu=3')$$, 'a running booking shrinks once its card''s memory is known');
SELECT is((SELECT pins::text FROM resched.bookings WHERE upper(during) = now()), 'gpu/0=1', 'its elapsed part keeps the pins that it had');
UPDATE resched.devices SET healthy = false WHERE ordinal = 1;
SELECT resched.set_capacity('merlin', 'cpu=2', '(,)', force => true);
SELECT lives_ok($$SELECT resched.reschedule(102, demand => 'gpu=1, cpu=1')$$, 'another shrinks on a failed card, in a forced excess');
SELECT throws_ok($$SELECT resched.reschedule(102, demand => 'gpu=1, cpu=2')$$, '23P01', NULL, 'but does not grow there');

-- Rows that the predicate leaves out.
CREATE TABLE visits (room integer NOT NULL, starts date, ends date, status text NOT NULL);
INSERT INTO visits VALUES (1, '2130-01-02', '2130-01-01', 'cancelled'), (1, '2130-01-01', '2130-01-02', 'booked');
SELECT lives_ok($$SELECT resched.add_constraint('visits', 'room', 'starts, ends', capacity => 1, predicate => 'status = ''booked''');
                  UPDATE visits SET status = 'cancelled', ends = '2020-01-01'$$, 'a row that does not count may end before it starts');
SELECT throws_ok($$UPDATE visits SET status = 'booked'$$, '22000', '"starts" is after "ends" in a row of table "visits"',
                 'one that counts may not');
SELECT throws_ok($$SELECT resched.add_constraint('visits', 'room', 'starts, ends', capacity => 1, predicate => 'status <> ''booked''')$$,
                 '22000', NULL, 'also if it is there already');

SELECT * FROM finish();
ROLLBACK;
