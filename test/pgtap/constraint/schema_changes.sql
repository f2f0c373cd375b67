-- A schema change that would bring in unchecked rows or weaken a guard is checked or refused.
\ir ../setup.psql
SELECT no_plan();

CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
CREATE TABLE stays (id integer, room integer REFERENCES rooms, nights daterange) PARTITION BY RANGE (id);
CREATE TABLE stays_0 PARTITION OF stays FOR VALUES FROM (0) TO (10);
INSERT INTO rooms VALUES (1, 1), (2, 1);
INSERT INTO stays VALUES (0, 1, '[2130-01-01,2130-01-05)'), (1, 2, '[2130-01-01,2130-01-05)'), (2, 2, '[2130-01-01,2130-01-05)');
\set guard_stays 'SELECT resched.add_constraint(''stays'', ''room'', ''nights'', capacity_column => ''rooms.beds'''
:guard_stays, validate => false);

-- ATTACH PARTITION
CREATE TABLE stays_1 (nights daterange, room integer, id integer) PARTITION BY LIST (room);
CREATE TABLE stays_1_all PARTITION OF stays_1 DEFAULT;
INSERT INTO stays_1 VALUES ('[2130-01-04,2130-01-06)', 1, 10), ('[2020-01-01,2020-01-02)', 1, 11), ('[2020-01-01,2020-01-02)', 1, 12);
\set attach 'ALTER TABLE stays ATTACH PARTITION stays_1 FOR VALUES FROM (10) TO (20)'
SELECT throws_ok(:'attach', '23P01', NULL, 'a partition whose rows do not fit beside the others is refused');
UPDATE stays_1 SET nights = '[2130-01-05,2130-01-06)' WHERE id = 10;
SELECT lives_ok(:'attach', 'an excess in its past, or one that it has no part in, does not stop it');
SELECT throws_ok($$INSERT INTO stays VALUES (3, 1, '[2130-01-05,2130-01-06)')$$, '23P01', NULL, 'its rows then count');
CREATE TABLE stays_1_2 AS SELECT daterange('2130-01-01', '2130-01-02') AS nights, 2 AS room, 13 AS id;
SELECT throws_ok('ALTER TABLE stays_1 ATTACH PARTITION stays_1_2 FOR VALUES IN (2)', '23P01', NULL, 'the same holds a level down');

-- The foreign key
SELECT throws_ok('ALTER TABLE stays DROP CONSTRAINT stays_room_fkey', '2BP01', NULL, 'the foreign key cannot be dropped');
CREATE TABLE new_rooms (LIKE rooms INCLUDING ALL);
INSERT INTO new_rooms TABLE rooms;
SELECT throws_ok('ALTER TABLE stays DROP CONSTRAINT stays_room_fkey, ADD FOREIGN KEY (room) REFERENCES new_rooms', '2BP01', NULL,
                 'nor pointed at another table');
SELECT throws_ok($$ALTER TABLE rooms ADD number integer UNIQUE;
                   UPDATE rooms SET number = 3 - id;
                   ALTER TABLE stays DROP CONSTRAINT stays_room_fkey, ADD FOREIGN KEY (room) REFERENCES rooms (number)$$, '2BP01', NULL,
                 'nor at another column');
SELECT lives_ok('ALTER TABLE stays DROP CONSTRAINT stays_room_fkey, ADD FOREIGN KEY (room) REFERENCES rooms ON UPDATE CASCADE',
                'it can be replaced in one command');
SELECT CASE WHEN current_setting('server_version_num')::integer < 180000 THEN skip('every foreign key is enforced')
            ELSE throws_ok('ALTER TABLE stays ALTER CONSTRAINT stays_room_fkey NOT ENFORCED', '2BP01', NULL, 'it stays enforced') END;
SELECT throws_ok($$SET LOCAL client_min_messages = error;
                   ALTER TABLE rooms DROP CONSTRAINT rooms_pkey CASCADE;
                   INSERT INTO stays VALUES (4, 99, '(,)')$$, '55000', NULL, 'if it goes by CASCADE, bookings are refused');

-- A disabled guard
ALTER TABLE stays_1_all DISABLE TRIGGER stays_room_capacity;
SELECT is((SELECT enabled FROM resched.constraints), false, 'the view shows a guard that is off on one partition');
:guard_stays, validate => false);
SELECT is((SELECT enabled FROM resched.constraints), true, 'add_constraint switches it on');
DELETE FROM stays WHERE room = 2;
ALTER TABLE rooms ENABLE REPLICA TRIGGER stays_room_capacity;
SELECT is((SELECT enabled FROM resched.constraints), false, 'it shows one that is off on the limit''s table');
UPDATE rooms SET beds = 0;
SELECT throws_ok(:'guard_stays' || ')', '23P01', NULL, 'and what was written meanwhile is validated');
UPDATE rooms SET beds = 1;
:guard_stays);
SELECT throws_ok('UPDATE rooms SET beds = 0', '23P01', NULL, 'the limit is then guarded again');

-- Inheritance
CREATE TABLE seats (id integer PRIMARY KEY, count integer);
CREATE TABLE tickets (seat integer REFERENCES seats, during daterange);
CREATE TABLE lookalike (LIKE tickets);
SELECT resched.add_constraint('tickets', 'seat', 'during', capacity_column => 'seats.count', name => 'seated'), resched.setup();
SELECT throws_ok(command, '0A000', NULL, command) FROM unnest(ARRAY[
    'CREATE TABLE child () INHERITS (tickets)',
    'CREATE TABLE child () INHERITS (seats)',
    'CREATE TABLE child () INHERITS (resched.bookings)',
    'CREATE SCHEMA annex CREATE TABLE child () INHERITS (public.tickets)',
    'ALTER TABLE lookalike INHERIT tickets']) command;
SELECT lives_ok('CREATE TABLE child () INHERITS (lookalike)', 'other tables can have children');

-- The limit's table.  A restore with --clean may drop the foreign key, as it drops the constraint next.
SELECT throws_ok($$SET LOCAL client_min_messages = error;
                   SET LOCAL check_function_bodies = off;
                   SELECT set_config('search_path', '', true);
                   ALTER TABLE public.tickets DROP CONSTRAINT tickets_seat_fkey;
                   DROP TABLE public.seats$$, '2BP01', 'constraint "seated" of table "tickets" needs the table that has its limit',
                 'the limit''s table cannot be dropped quietly');
ALTER TABLE tickets RENAME CONSTRAINT seated TO placed;
SELECT lives_ok($$SELECT resched.drop_constraint('tickets', 'placed')$$, 'a constraint is found by the name that it was given');

-- What changes the rows that count
CREATE FUNCTION is_paid(status text) RETURNS boolean IMMUTABLE STRICT RETURN coalesce(status, 'paid') = 'paid';
CREATE OPERATOR @? (RIGHTARG = text, FUNCTION = is_paid);
CREATE FUNCTION counts(status text) RETURNS boolean IMMUTABLE RETURN @? status;
CREATE TABLE sessions (studio integer, starts date, ends date, ready date GENERATED ALWAYS AS (ends + 1) STORED, status text);
SELECT resched.add_constraint('sessions', 'studio', 'starts, ready', capacity => 1, predicate => 'counts(status)');
INSERT INTO sessions (studio, starts, ends, status)
VALUES (1, '2130-01-01', '2130-01-02', 'paid'), (1, '2130-01-03', '2130-01-04', 'paid'), (1, '2130-01-01', '2130-01-02', NULL);
SELECT throws_ok('CREATE OR REPLACE FUNCTION counts(status text) RETURNS boolean IMMUTABLE RETURN true', '23P01', NULL,
                 'a function of the predicate cannot be replaced by one that overbooks');
SELECT throws_ok('ALTER FUNCTION is_paid CALLED ON NULL INPUT', '23P01', NULL, 'nor can one that it reaches by an operator be altered so');
SELECT throws_ok('ALTER SCHEMA resched_internal RENAME TO other', '0A000', NULL, 'the extension''s schemas keep their names');
SELECT CASE WHEN current_setting('server_version_num')::integer < 170000 THEN skip('there is no SET EXPRESSION', 2)
            ELSE collect_tap(throws_ok('ALTER TABLE sessions ALTER ready SET EXPRESSION AS (ends + 2)', '23P01', NULL,
                                       'SET EXPRESSION is validated'),
                             lives_ok('ALTER TABLE sessions ALTER ready SET EXPRESSION AS (ends)', 'and may fit')) END;

-- The built-in tables
SELECT resched.add_instance('kestrel', 'cpu=4, gpu=2');
INSERT INTO resched.quotas (owner, hours) VALUES ('lumen', 'cpu=100');
INSERT INTO resched.bookings (instance, during, demand, owner, state)
VALUES ('kestrel', '[2130-01-01,2130-01-02)', 'cpu=4, gpu=1', 'lumen', 'confirmed'),
       ('kestrel', '[2130-01-01,2130-01-02)', 'cpu=4', 'lumen', 'cancelled');
SELECT throws_ok('DROP FUNCTION resched.overlapping CASCADE; ' || command, '23P01', NULL, split_part(command, E'\n', 1)) FROM unnest(ARRAY[
    $$ALTER TABLE resched.capacities ALTER amount TYPE resched.resources USING 'cpu=1'$$,
    $$ALTER TABLE resched.bookings ALTER state TYPE text USING 'confirmed'$$,
    $$ALTER TABLE resched.devices ALTER ordinal TYPE integer USING ordinal + 2$$,
    $$ALTER TABLE resched.quotas ALTER hours TYPE resched.resources USING 'cpu=95'$$,
    $$ALTER TABLE resched.bookings DROP state; ALTER TABLE resched.bookings ADD state text DEFAULT 'confirmed'$$,
    $$ALTER TABLE resched.bookings ADD status text DEFAULT 'confirmed';
      ALTER TABLE resched.bookings RENAME state TO old_state; ALTER TABLE resched.bookings RENAME status TO state$$,
    $$ALTER TABLE resched.bookings RENAME member TO away;
      ALTER TABLE resched.capacities ALTER amount TYPE resched.resources USING 'cpu=1'; ALTER TABLE resched.bookings RENAME away TO member$$,
    $$CREATE TABLE capacities (LIKE resched.capacities INCLUDING DEFAULTS);
      CREATE INDEX fresh ON capacities USING gist (instance, during);
      ALTER TABLE resched.capacities RENAME TO old_capacities; ALTER TABLE capacities SET SCHEMA resched$$,
    $$CREATE TABLE base (); ALTER TABLE resched.capacities INHERIT base; ALTER TABLE resched.capacities RENAME amount TO old;
      ALTER TABLE base ADD amount resched.resources DEFAULT 'cpu=1'$$,
    $$CREATE TABLE base (demand resched.resources, wanted resched.resources);
      ALTER TABLE resched.bookings ADD wanted resched.resources DEFAULT 'cpu=999'; ALTER TABLE resched.bookings INHERIT base;
      ALTER TABLE base RENAME demand TO old; ALTER TABLE base RENAME wanted TO demand$$]) command;
SELECT lives_ok($$ALTER TABLE resched.capacities ALTER amount TYPE resched.resources USING amount OPERATOR(resched.+) 'cpu=1'$$,
                'a rewrite that fits is accepted');

SELECT throws_ok($$ALTER TABLE resched.bookings DROP CONSTRAINT well_formed;
                   INSERT INTO resched.bookings (instance, during, demand, pins) VALUES ('kestrel', '(,)', 'gpu=0.6', 'gpu/1=0.1')$$,
                 '22023', NULL, 'without the table''s check, the guard sees that pins cover the demand');

ALTER TABLE resched.bookings DISABLE TRIGGER USER;
SELECT results_eq('SELECT relation::text, name FROM resched.constraints WHERE NOT enabled',
                  $$VALUES ('resched.bookings', 'within_capacity')$$, 'the view shows a built-in guard that is off');
UPDATE resched.bookings SET state = 'confirmed';
SELECT throws_ok('SELECT resched.setup()', '23P01', NULL, 'setup() validates what was written meanwhile');
UPDATE resched.bookings SET state = 'cancelled' WHERE pins IS NULL;
UPDATE resched.devices SET healthy = false;
SELECT lives_ok('SELECT resched.setup()', 'a failed card does not stop it');
SELECT results_eq($$SELECT tgname::text COLLATE "default", tgenabled::text FROM pg_trigger WHERE tgrelid = 'resched.bookings'::regclass AND tgenabled <> 'O'$$,
                  $$VALUES ('within_capacity_resched_replica', 'R')$$, 'and all is switched on');
SELECT resched.set_capacity('kestrel', 'cpu=1', force => true);
SELECT lives_ok('ALTER TABLE resched.bookings ADD token uuid DEFAULT gen_random_uuid(); SELECT resched.setup()',
                'a forced excess stops no change that has nothing to do with it');

SELECT resched.set_capacity('kestrel', 'cpu=999');
CREATE AGGREGATE pick(integer) (sfunc = int4smaller, stype = integer);
CREATE FUNCTION all_set(flags integer[]) RETURNS boolean IMMUTABLE RETURN (SELECT pick(flag) > 0 FROM unnest(flags) flag);
CREATE TABLE flagged AS SELECT 1 AS room, tstzrange(NULL, NULL) AS during, '{0,1}'::integer[] AS flags FROM generate_series(1, 2);
SELECT resched.add_constraint('flagged', 'room', 'during', capacity => 1, predicate => 'all_set(flags)');
SELECT throws_ok('CREATE OR REPLACE AGGREGATE pick(integer) (sfunc = int4larger, stype = integer)', '23P01', NULL,
                 'an aggregate beneath a predicate is followed too');

CREATE FUNCTION least_flag() RETURNS integer IMMUTABLE RETURN 1;
CREATE OR REPLACE FUNCTION all_set(flags integer[]) RETURNS boolean IMMUTABLE LANGUAGE sql AS 'SELECT public.Least_Flag() <= ALL (flags)';
SELECT throws_ok('CREATE OR REPLACE FUNCTION least_flag() RETURNS integer IMMUTABLE RETURN 0', '23P01', NULL,
                 'and a function that a body in quotes calls');
CREATE FUNCTION lowest(integer) RETURNS integer IMMUTABLE RETURN 1;
CREATE FUNCTION lowest(bigint) RETURNS integer IMMUTABLE RETURN 0;
CREATE OR REPLACE FUNCTION least_flag() RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT public.lowest(1)';
SELECT throws_ok('DROP FUNCTION lowest(integer)', '23P01', NULL, 'nor can it be dropped, so that an overload is called');
SELECT lives_ok('DROP FUNCTION lowest(bigint)', 'though the overload can');

CREATE TABLE slots (room integer, during tstzrange) PARTITION BY LIST (room);
CREATE TABLE staged AS SELECT 1 AS room, tstzrange(NULL, NULL) AS during FROM generate_series(1, 2);
\set guard_slots 'SELECT resched.add_constraint(''slots'', ''room'', ''during'', capacity => 1, timing => ''deferred'', validate => false'
:guard_slots);
CREATE FUNCTION name_partition() RETURNS event_trigger LANGUAGE plpgsql
AS $$BEGIN IF to_regclass('staged') IS NOT NULL THEN ALTER TABLE staged RENAME TO slots_1; END IF; END$$;
SELECT throws_ok($$CREATE EVENT TRIGGER name_partition ON ddl_command_end EXECUTE FUNCTION name_partition();
                   ALTER TABLE slots ATTACH PARTITION staged FOR VALUES IN (1)$$, '23P01', NULL, 'a partition that a trigger renames is checked');
CREATE TABLE slots_rest PARTITION OF slots DEFAULT;
SELECT throws_ok(format('INSERT INTO slots TABLE staged; %s, public_load => true)', :'guard_slots'), '55006', NULL,
                 'add_constraint drops no pending check');
SELECT throws_ok($$DROP TRIGGER within_capacity ON resched.bookings;
                   CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT ON resched.bookings INITIALLY DEFERRED
                       FOR EACH ROW EXECUTE FUNCTION resched_internal.guard();
                   INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', '(,)', 'cpu=1000');
                   SELECT resched.setup()$$, '55006', NULL, 'nor does setup()');
SELECT throws_ok($$SET LOCAL client_min_messages = error; ALTER TABLE resched.quotas RENAME TO old_quotas; $$ || command, '0A000', NULL,
                 'a copy cannot replace a built-in table')
FROM unnest(ARRAY['CREATE TABLE resched.quotas AS TABLE resched.old_quotas',
                  'CREATE TABLE resched.quotas (LIKE resched.old_quotas)',
                  'CREATE TABLE quotas (LIKE resched.old_quotas); ALTER TABLE quotas SET SCHEMA resched']) command;

-- setup() puts changed objects right, and leaves the others alone.
CREATE TABLE unbound (item integer NOT NULL, days daterange);
SELECT resched.add_constraint('unbound', 'item', 'days', capacity => 1);
CREATE FUNCTION unbind() RETURNS boolean LANGUAGE plpgsql AS $$BEGIN PERFORM resched.drop_constraint('unbound'); RETURN true; END$$;
SELECT lives_ok($$INSERT INTO unbound SELECT 1, '(,)' FROM generate_series(1, 2) WHERE (SELECT unbind())$$,
                'a statement can drop the constraint of the table that it writes');

CREATE VIEW objects AS
SELECT oid, pg_get_triggerdef(oid) AS definition FROM pg_trigger WHERE tgrelid::regclass::text LIKE 'resched.%' AND NOT tgisinternal
UNION ALL SELECT indexrelid, pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid::regclass::text LIKE 'resched.%'
UNION ALL SELECT oid, conrelid::regclass || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'resched'::regnamespace
UNION ALL SELECT xmin::text::oid, pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class::regclass::text LIKE 'resched.%';
CREATE TABLE as_made AS TABLE objects;
SELECT resched.setup();
SELECT set_eq('TABLE objects', 'TABLE as_made', 'setup() makes nothing anew if nothing has changed');
DROP TRIGGER within_capacity ON resched.quotas;
CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT ON resched.quotas FOR EACH ROW EXECUTE FUNCTION resched_internal.guard();
ALTER TABLE resched.bookings DROP CONSTRAINT well_formed, ADD CONSTRAINT well_formed CHECK (true),
    DROP CONSTRAINT bookings_request_key, ADD CONSTRAINT bookings_request_key UNIQUE (id, member);
DROP INDEX resched.quotas_owner_idx;
CREATE INDEX quotas_owner_idx ON resched.quotas (id);
DROP VIEW resched.lapsing;
CREATE VIEW resched.lapsing AS SELECT id FROM resched.bookings;
SELECT resched.setup();
SELECT set_eq('SELECT definition FROM objects', 'SELECT definition FROM as_made', 'and restores a trigger, a check, indexes and a view');
ALTER TABLE resched.bookings RENAME TO old_bookings;
SELECT resched.setup();
SELECT is((SELECT count(*) FROM pg_index WHERE indrelid = 'resched.bookings'::regclass), 6::bigint,
          'a new table gets its indexes, though the old one had their names');

SELECT * FROM finish();
ROLLBACK;
