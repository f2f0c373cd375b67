-- The partitions of a table are guarded together, for as long as they are attached.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();

CREATE TABLE rooms (id integer PRIMARY KEY, beds integer) PARTITION BY HASH (id);
CREATE TABLE rooms0 PARTITION OF rooms FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE stays (id serial, room_id integer REFERENCES rooms, check_in date, check_out date, guests integer,
                    status text DEFAULT 'booked', lapses timestamptz) PARTITION BY RANGE (check_in);
CREATE TABLE early PARTITION OF stays FOR VALUES FROM (MINVALUE) TO ('2130-03-05');
INSERT INTO rooms VALUES (7, 4);
SELECT guard_stays(), stay(1, 8, 3);
CREATE TABLE late (lapses timestamptz, status text DEFAULT 'booked', guests integer, check_out date, check_in date, room_id integer,
                   id integer NOT NULL DEFAULT 0);
ALTER TABLE stays ATTACH PARTITION late DEFAULT;

SELECT throws_ok('INSERT INTO late (room_id, check_in, guests) VALUES (7, march(7), 2)', '23P01', NULL,
                 'a later partition, with its columns in another order, counts the rows of the first');
SELECT lives_ok('SELECT stay(6, 9, 1)', 'and takes what fits beside them');
SELECT lives_ok('UPDATE stays SET check_in = march(5) WHERE guests = 3', 'a row can move to another partition');
SELECT throws_ok('UPDATE stays SET check_in = check_in - 4, guests = 2 + guests', '23P01', NULL, 'and is checked when it does');
SELECT throws_ok('UPDATE rooms0 SET beds = 3', '23P01', NULL, 'a limit is checked in its partition');
SELECT resched.drop_constraint('stays');
SELECT lives_ok('SELECT stay(6, 9, 9)', 'dropping the constraint frees every partition');
DROP TABLE stays, rooms;

CREATE TABLE rooms (id integer PRIMARY KEY, beds real) PARTITION BY LIST (id);
CREATE TABLE rooms_1 PARTITION OF rooms FOR VALUES IN (1);
CREATE TABLE stays (room integer REFERENCES rooms, during daterange) PARTITION BY LIST (room);
CREATE TABLE stays_1 PARTITION OF stays FOR VALUES IN (1);
SELECT resched.add_constraint('stays', 'room', 'during', capacity_column => 'rooms.beds');
ALTER TABLE stays DETACH PARTITION stays_1;
-- Where the parent is partitioned too, PostgreSQL 14 has dropped this key already.
ALTER TABLE stays_1 DROP CONSTRAINT IF EXISTS stays_room_fkey;
ALTER TABLE rooms DETACH PARTITION rooms_1;
SELECT lives_ok($$INSERT INTO rooms_1 VALUES (1, 1);
                  INSERT INTO stays_1 VALUES (1, '[2130-01-01,2130-01-05)'), (1, '[2020-01-01,2020-01-05)'), (1, '[2020-01-01,2020-01-05)')$$,
                'a detached partition of either table is an ordinary table');
ALTER TABLE rooms ATTACH PARTITION rooms_1 FOR VALUES IN (1);
ALTER TABLE stays ATTACH PARTITION stays_1 FOR VALUES IN (1);
SELECT throws_ok($$INSERT INTO stays_1 VALUES (1, '[2130-01-01,2130-01-05)')$$, '23P01', NULL, 'attached again, its rows are checked');
SELECT throws_ok('UPDATE rooms_1 SET beds = 0', '23P01', NULL, 'and so are its limits');
SELECT lives_ok($$SELECT resched.drop_constraint('stays'); DROP TABLE stays$$, 'the constraint and the table can then be dropped');

-- A partition's description is kept while others come and go, but only for the same columns and predicate.
CREATE TABLE visits (room integer DEFAULT 1, guide integer DEFAULT 1, during daterange DEFAULT '(,)', status text) PARTITION BY LIST (room);
CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
SELECT resched.add_constraint('visits', 'guide', 'during', capacity => 1, predicate => format('status = %L', status), name => status)
FROM unnest('{open,private}'::text[]) status;
INSERT INTO visits (status) VALUES ('open'), ('private');
CREATE TABLE visits_2 PARTITION OF visits FOR VALUES IN (2);
SELECT throws_ok(format('INSERT INTO visits (room, status) VALUES (2, %L)', status), '23P01', NULL,
                 'a new partition counts the ' || status || ' rows of an old one')
FROM unnest('{open,private}'::text[]) status;

SELECT * FROM finish();
ROLLBACK;
