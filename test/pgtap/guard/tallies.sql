-- A busy key is checked without a scan.  A tally needs its tables committed, so this file has a database of its own.
\set ON_ERROR_STOP on
\set home :DBNAME
SET client_min_messages = warning;
DROP DATABASE IF EXISTS tallies;
CREATE DATABASE tallies;
\connect tallies
SET client_min_messages = warning;
CREATE EXTENSION pgtap;
CREATE EXTENSION resched CASCADE;
SELECT resched.setup();
\ir ../outcomes.psql
SELECT no_plan();

-- How the command's checks were decided.  It is undone.
CREATE FUNCTION decided(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    earlier record := resched.check_counts();
    state text := (error_of(command)).state;
    later record := resched.check_counts();
BEGIN
    RETURN concat(CASE state WHEN '23P01' THEN 'refused' ELSE coalesce(state, 'accepted') END,
                  CASE WHEN later.scanned > earlier.scanned THEN ' by a scan' END);
END
$$;
CREATE FUNCTION after_warming(command text) RETURNS text
RETURN (SELECT (array_agg(decided(command)))[3] FROM generate_series(1, 3));
CREATE FUNCTION watchers(relation regclass) RETURNS text
RETURN (SELECT string_agg(tgenabled::text, '' ORDER BY tgname) FROM pg_trigger WHERE tgrelid = relation AND tgfoid = 'resched_internal.watch'::regproc);

CREATE TABLE shows (id int PRIMARY KEY, seats int);
INSERT INTO shows VALUES (1, 3000), (2, 3000), (3, 100);
CREATE TABLE tickets (show int NOT NULL REFERENCES shows, days daterange NOT NULL DEFAULT '[2130-01-01,2130-01-03)', seats int NOT NULL DEFAULT 1,
                      is_void boolean DEFAULT false, lapses timestamptz);
INSERT INTO tickets (show) SELECT 1 FROM generate_series(1, 2900) UNION ALL SELECT 2 FROM generate_series(1, 10) UNION ALL SELECT 3 FROM generate_series(1, 100);
SELECT resched.add_constraint('tickets', 'show', 'days', 'seats', capacity_column => 'shows.seats', predicate => 'NOT is_void', expires => 'lapses');

\set one 'INSERT INTO tickets (show) VALUES (1)'
\set too_many 'INSERT INTO tickets (show, seats) VALUES (1, 101)'
SELECT is(after_warming(:'one'), 'accepted', 'a busy key soon needs no scan');
SELECT is(decided('INSERT INTO tickets (show) SELECT 1 FROM generate_series(1, 30)'), 'accepted', 'nor for a few rows at once');
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (2)'), 'accepted by a scan', 'a key with few rows gets no tally');
SELECT is(decided('INSERT INTO tickets (show, seats) VALUES (1, 100)'), 'accepted by a scan', 'what was rolled back is found to be free by a scan');
SELECT is(decided($$INSERT INTO tickets (show, days) VALUES (1, '[2130-01-02,2130-01-09)')$$), 'accepted by a scan', 'as is time that has not been read');

SELECT is(decided(:'too_many'), 'refused', 'what is too much beside the committed rows is refused without a scan');
SELECT is(detail, 'For (show)=(1), from 2130-01-01 to 2130-01-03, seats has at most 100 of 3000 free; 101 were asked.', 'and is told no more than is known')
FROM error_of(:'too_many');
SELECT is(hint, 'Ask for less, or find another window with resched.first_opening().', 'with no search for another window') FROM error_of(:'too_many');
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (3)'), 'refused by a scan', 'a key of a hundred rows is scanned before it refuses');
SELECT throws_saying('INSERT INTO tickets (show) VALUES (3)', '23P01', 'starts at 2130-01-03', 'so that the hint can name a window');
INSERT INTO tickets (show, lapses) SELECT 3, '2000-01-01' FROM generate_series(1, 2100);
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (3)'), 'refused', 'unless it has many more that do not count');

SELECT is(decided('UPDATE shows SET seats = 3001;' || :'too_many'), 'accepted by a scan', 'a raised limit counts at once');
SELECT is(decided('WITH gone AS (DELETE FROM tickets WHERE show = 1)' || :'too_many'), 'accepted by a scan', 'as does a removal in the same statement');
TRUNCATE tickets;
SELECT is(decided(:'too_many'), 'accepted by a scan', 'and a TRUNCATE');

INSERT INTO tickets (show, lapses) SELECT 2, '2000-01-01' FROM generate_series(1, 500);
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (2)'), 'accepted', 'lapsed holds make a key busy too');
INSERT INTO tickets (show, days, lapses) SELECT 3, '(,)', '2000-01-01' FROM generate_series(1, 500);
SELECT cmp_ok(count(*), '<', 12::bigint, 'long ones are not read again for each new night') FROM generate_series(1, 200) n
WHERE decided(format('INSERT INTO tickets (show, days) VALUES (3, %L)', daterange('2130-01-01'::date + n, '2130-01-02'::date + n))) <> 'accepted';
SELECT is(after_warming(format('INSERT INTO tickets (show, days, seats) VALUES (3, %L, 100)', days)) || ', ' ||
          after_warming(format('INSERT INTO tickets (show, days, seats) VALUES (3, %L, 101)', days)), 'accepted by a scan, refused by a scan', 'up to ' || days)
FROM unnest('{"[4714-11-24 BC,4714-11-25 BC)", "[294276-12-30,294276-12-31)"}'::daterange[]) days;
SET resched.tally_threshold = -1;
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (2)'), 'accepted by a scan', 'a setting turns tallies off');
RESET resched.tally_threshold;

CREATE TABLE bundles (days daterange, seats int, nights int, lapses timestamptz);
CREATE INDEX ON bundles USING gist (days resched.window_ops);
CREATE VIEW nightly AS SELECT days, seats / nights AS seats, lapses FROM bundles;
INSERT INTO bundles SELECT '(,)'::daterange, 1, 1, '2000-01-01'::timestamptz FROM generate_series(1, 500)
                    UNION ALL SELECT '[2130-04-25,2130-04-26)', 1, 0, NULL;
SELECT resched.add_constraint('nightly', during => 'days', amount => 'seats', capacity => 9, expires => 'lapses', validate => false);
SELECT is(count(*), 100::bigint, 'a row that cannot be read fails no check of another time') FROM generate_series(1, 100) n
WHERE decided(format('INSERT INTO bundles VALUES (%L, 1, 1)', daterange('2130-01-01'::date + n, '2130-01-02'::date + n))) LIKE 'accepted%';
SELECT resched.drop_constraint('nightly');

-- The triggers that watch for other writes
SELECT is(watchers('tickets'), 'OR', 'a guarded table has one for removals and one for replicas');
ALTER TABLE tickets DISABLE TRIGGER ALL;
ALTER TABLE tickets ENABLE TRIGGER ALL;
SELECT is(watchers('tickets'), 'OR', 'which ENABLE TRIGGER ALL leaves as they were');
DROP TRIGGER tickets_show_capacity_resched_replica ON tickets;
ALTER TABLE tickets DISABLE TRIGGER tickets_show_capacity_resched_removal;
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (2)'), 'accepted by a scan', 'without them every check scans');
SELECT definition FROM resched.constraints \gexec
SELECT is(after_warming('INSERT INTO tickets (show) VALUES (2)'), 'accepted', 'until the constraint is added again');
SELECT resched.add_constraint('tickets', 'show', 'days', capacity => 9999, name => 'second');
SELECT resched.drop_constraint('tickets', 'second');
SELECT is(watchers('tickets'), 'OR', 'the constraints of a table share them');
SELECT resched.drop_constraint('tickets');
SELECT is(watchers('tickets'), NULL, 'and they go with the last');

-- Views and partitions
CREATE TABLE loans (id int PRIMARY KEY, days daterange);
CREATE TABLE lines (loan int, gear text) PARTITION BY LIST (gear);
CREATE TABLE cameras PARTITION OF lines FOR VALUES IN ('camera');
INSERT INTO loans VALUES (1, '[2130-01-01,2130-01-03)');
CREATE VIEW lent AS SELECT gear, days FROM lines JOIN loans ON id = loan;
SELECT resched.add_constraint('lent', 'gear', 'days', capacity => 3000);
CREATE TABLE tripods PARTITION OF lines FOR VALUES IN ('tripod');
INSERT INTO lines SELECT 1, 'camera' FROM generate_series(1, 3000) UNION ALL SELECT 1, 'tripod' FROM generate_series(1, 100);
SELECT is(after_warming($$INSERT INTO lines VALUES (1, 'tripod')$$), 'accepted', 'a key of a view has a tally too');
SELECT is(after_warming($$INSERT INTO lines VALUES (1, 'camera')$$), 'refused', 'by which it refuses');
SELECT throws_saying($$INSERT INTO lines VALUES (1, 'camera')$$, '23P01', 'at least 3001 would be booked', 'saying what is known');
ALTER TABLE lines DISABLE TRIGGER USER;
ALTER TABLE lines ENABLE TRIGGER USER;
SELECT is(watchers('tripods'), 'OR', 'a partition is watched as its table is');
DROP VIEW lent CASCADE;
SELECT is(concat(watchers('loans'), watchers('lines'), watchers('tripods')), '', 'a view takes the triggers with it');

-- Instances and quotas
INSERT INTO resched.instances (name) VALUES ('hall'), ('yard');
INSERT INTO resched.capacities (instance, amount) VALUES ('hall', 'seats=3000, gpu=9000'), ('yard', 'seats=9000');
INSERT INTO resched.owners SELECT 'member' || n, 'club' FROM generate_series(1, 300) n;
INSERT INTO resched.quotas (owner, amount, hours, period) VALUES ('club', 'seats=4000', 'seats=100000', 'month');
CREATE FUNCTION booking(instance text, demand text, owner text, hours int DEFAULT 24) RETURNS text
RETURN format($$INSERT INTO resched.bookings (instance, during, demand, owner) VALUES (%L, resched.span('2130-01-10', timestamptz '2130-01-10' + '%s h'), %L, %L)$$,
              instance, hours, demand, owner);
INSERT INTO resched.bookings (instance, during, demand, owner)
SELECT 'hall', '[2130-01-10,2130-01-11)', 'seats=1, gpu=1', 'member' || n % 300 + 1 FROM generate_series(1, 2900) n;

SELECT is(after_warming(booking('hall', 'seats=1, gpu=1', 'member1')), 'accepted', 'an instance and the quotas above an owner need no scan');
SELECT is(after_warming(booking('hall', 'seats=101', 'member1')), 'refused', 'an instance refuses without one');
SELECT is(after_warming(booking('yard', 'seats=1101', 'member1')), 'refused by a scan', 'a quota does, beside an instance that has few rows');
SELECT throws_saying(booking('yard', 'seats=1101', 'member1'), '23P01', 'seats has at most 1100 of 4000 free; 1101 were asked', 'with its figures');
SELECT throws_saying(booking('yard', 'seats=400', 'member1', 100), '23P01', '30400 of 100000 hours left; 40000 were asked', 'as does a budget');

INSERT INTO resched.quotas (owner, amount) VALUES ('*', 'seats=20');
SELECT after_warming(booking('hall', 'seats=1', 'member1'));
SELECT is(decided(booking('hall', 'seats=10', 'member2')), 'accepted by a scan', 'an owner with few rows has only those read');
SELECT throws_saying(booking('hall', 'seats=12', 'member3'), '23P01', 'seats has 10 of 20 free', 'and is held to its own quota');

SELECT * FROM finish();
\connect :home
DROP DATABASE tallies;
