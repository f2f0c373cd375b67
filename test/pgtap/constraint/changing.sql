-- Living with a constraint: its call, replacing it, retyping its columns, and forcing a write past it.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();
SET search_path = public, resched;

CREATE TYPE stage AS ENUM ('firm', 'void');
CREATE FUNCTION counts(stage) RETURNS boolean IMMUTABLE RETURN $1 <> 'void';
CREATE TABLE kinds (id int PRIMARY KEY, stock smallint, spare int);
CREATE TABLE loans (id int PRIMARY KEY, kind int REFERENCES kinds, starts date, ends date, n smallint DEFAULT 1,
                    stage stage DEFAULT 'firm', "Shelf's" varchar(4) DEFAULT 'a');
INSERT INTO kinds VALUES (1, 2, 5);
INSERT INTO loans VALUES (1, 1, '2130-01-01', '2130-01-05', 2);
SELECT add_constraint('loans', 'kind', 'starts, ends', 'n', capacity_column => 'kinds.stock', predicate => 'counts(stage)', name => 'lent');

CREATE FUNCTION lend(n int) RETURNS text
RETURN coalesce((error_of(format($$INSERT INTO loans VALUES (99, 1, '2130-01-02', '2130-01-03', %s)$$, n))).state, 'accepted');
CREATE FUNCTION call_of(wanted text) RETURNS text RETURN (SELECT definition FROM constraints WHERE name = wanted);
CREATE FUNCTION is_shown(wanted text) RETURNS boolean RETURN (
    SELECT bool_and(strpos(pg_get_triggerdef(oid), quote_literal(call_of(wanted))) > 0) FROM pg_trigger
    WHERE tgfoid = 'resched_internal.guard_rows'::regproc AND tgname IN (wanted, wanted || '_rule'));
CREATE FUNCTION our_triggers() RETURNS text RETURN (
    SELECT string_agg(tgrelid::regclass || '.' || tgname, ' ' ORDER BY tgrelid::regclass::text, tgname) FROM pg_trigger
    WHERE (NOT tgisinternal OR tgparentid <> 0) AND tgfoid <> 'resched_internal.watch'::regproc);

-- The call
SELECT is(call_of('lent'), $$SELECT resched.add_constraint('public.loans', key => 'kind', during => 'starts, ends', amount => 'n', $$ ||
          $$capacity_column => 'public.kinds.stock', predicate => 'public.counts(stage)', name => 'lent')$$, 'the view shows the call');
SELECT ok(is_shown('lent'), 'and so does the trigger, which psql describes');
SELECT is(answer_after(change, $$SELECT is_shown('lent') AND call_of('lent') LIKE '%other%'$$), 'true', change)
FROM unnest(ARRAY['ALTER TABLE loans RENAME TO other', 'ALTER TABLE loans RENAME n TO other', 'ALTER TABLE kinds RENAME TO other',
                  'ALTER TABLE kinds RENAME stock TO other', 'ALTER FUNCTION counts RENAME TO other',
                  'CREATE SCHEMA other; ALTER TABLE kinds SET SCHEMA other',
                  'CREATE SCHEMA s; ALTER TABLE kinds SET SCHEMA s; ALTER SCHEMA s RENAME TO other']) change;

CREATE VIEW "Out" AS SELECT "Shelf's", starts, ends, n, stage FROM loans JOIN kinds ON kinds.id = kind;
CREATE TABLE shelves (name varchar(4), size int, day date);
INSERT INTO shelves SELECT 'a', 9, day FROM generate_series('2130-01-01'::date, '2130-01-09', '1 day') day;
SELECT add_constraint('"Out"', $$"Shelf's"$$, 'starts, ends', 'n', bounds => '[]', predicate => $$stage <> 'void'$$, name => 'It''s', timing => 'deferrable',
                      supply => 'shelves', supply_key => 'name', supply_amount => 'size', supply_during => 'day', public_load => true);
SELECT call_of('It''s') AS call \gset
SELECT is(answer_after($$SELECT drop_constraint('"Out"'); SET LOCAL search_path = ''; $$ || :'call' || '; SET LOCAL search_path = public, resched',
                       $$SELECT call_of('It''s')$$), :'call', 'the call makes the same constraint, whatever its names and the search path');
SELECT is(answer_after($$ALTER TYPE stage RENAME VALUE 'void' TO 'other'$$, $$SELECT is_shown('It''s') AND call_of('It''s') LIKE '%other%'$$),
          'true', 'it follows the label of an enum');
SELECT throws_saying('ALTER TABLE loans ALTER n TYPE int', '0A000', 'used by a view', 'the server refuses to retype a column of a view');
SELECT is(answer_after('ALTER TABLE shelves ALTER size TYPE bigint', $$SELECT call_of('It''s')$$), :'call', 'but not one of a supply''s table');
SELECT drop_constraint('"Out"');
DROP VIEW "Out";

CREATE TABLE lags (lag interval);
SELECT is(answer_after($$SELECT add_constraint('lags', capacity => 1, name => 'late', predicate => 'lag > ''-1 day -2 hours''');
                         SET LOCAL intervalstyle = sql_standard$$, $$SELECT call_of('late') LIKE '%-1 days -02:00:00%'$$), 'true',
          'it reads the same in any style of interval');

-- Replacing
SELECT index::oid AS index FROM constraints \gset
SELECT throws_saying($$SELECT add_constraint('loans', 'kind', 'starts, ends', 'n', capacity => 3, name => 'lent')$$, '42710', 'replace => true',
                     'other arguments under the same name need saying so');
SELECT is(add_constraint('loans', 'kind', 'starts, ends', 'n', capacity => 3, replace => true), 'lent', 'the only constraint is replaced');
SELECT is(ARRAY[lend(1), lend(2)], '{accepted,23P01}', 'by the new limit');
SELECT is(our_triggers(), 'loans.lent', 'the trigger on the old limit is gone');
SELECT is((SELECT index::oid FROM constraints), :index::oid, 'the index is kept');
SELECT throws_ok($$SELECT add_constraint('loans', 'kind', 'starts, ends', 'n', capacity => 1, replace => true)$$, '23P01', NULL, 'rows are checked');
SELECT add_constraint('loans', 'kind', NULL, 'n', supply => 'kinds', supply_key => 'id', supply_amount => 'spare', replace => true);
SELECT is(ARRAY[lend(3), lend(4), our_triggers()], '{accepted,23P01,kinds.lent kinds.lent_truncate loans.lent loans.lent_rule}', 'by one with a supply');
SELECT ok(EXISTS (SELECT FROM pg_index WHERE indexrelid = :index), 'an index that it does not need is left, since dropping it would stop readers');
ALTER TABLE loans ENABLE ALWAYS TRIGGER lent;
SELECT add_constraint('loans', 'kind', 'starts, ends', 'n', capacity_column => 'kinds.stock', timing => 'deferred', replace => true, name => 'lent');
SELECT is(our_triggers(), 'kinds.lent loans.lent', 'and back');
SELECT is((SELECT string_agg(tgenabled::text, '') FROM pg_trigger WHERE tgname = 'lent'), 'AA', 'it goes on firing in replica mode');
SELECT throws_saying($$SELECT add_constraint('loans', 'kind', 'starts, ends', capacity => 9, replace => true)$$, '55006', 'pending',
                     'a check that is pending is not lost', $$INSERT INTO loans VALUES (2, 1, '2130-01-01', '2130-01-02', 7)$$);
SELECT add_constraint('loans', 'kind', 'starts, ends', 'n', capacity_column => 'kinds.stock', replace => true);
SELECT is(add_constraint('loans', $$"Shelf's"$$, 'starts, ends', capacity => 5, replace => true, name => 'shelved'), 'shelved', 'one that is new is added');
SELECT throws_saying($$SELECT add_constraint('loans', 'kind', 'starts, ends', capacity => 9, replace => true)$$, '22023', 'Say which', 'of two');
SELECT is_empty($$SELECT * FROM pg_depend d WHERE classid = 'pg_trigger'::regclass AND NOT EXISTS (SELECT FROM pg_trigger WHERE oid = objid)
                  OR classid = 'pg_constraint'::regclass AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = objid)$$, 'nothing is left in the catalogs');

CREATE TABLE parts (k int, w daterange) PARTITION BY LIST (k);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1) PARTITION BY LIST (k);
CREATE TABLE parts_1_1 PARTITION OF parts_1 DEFAULT;
SELECT add_constraint('parts', 'k', 'w', capacity => 1, name => 'parted');
SELECT add_constraint('parts', 'k', 'w', capacity => 2, replace => true);
SELECT lives_ok($$INSERT INTO parts_1_1 VALUES (1, '(,)'), (1, '(,)')$$, 'partitions have the new limit');
SELECT throws_ok($$INSERT INTO parts_1_1 VALUES (1, '(,)')$$, '23P01', NULL, 'and keep to it');
ALTER TABLE parts RENAME w TO during;
SELECT ok(is_shown('parted'), 'their triggers show the call too');

-- Retyping
SELECT call_of('lent') AS call \gset
SELECT lives_ok(change, change)
FROM unnest(ARRAY['ALTER TABLE loans ALTER n TYPE numeric', 'ALTER TABLE kinds ALTER stock TYPE bigint', 'ALTER TABLE kinds ALTER id TYPE bigint',
                  $$ALTER TABLE loans ALTER kind TYPE bigint, ALTER "Shelf's" TYPE text$$,
                  'ALTER TABLE loans ALTER starts TYPE timestamptz, ALTER ends TYPE timestamptz']) change;
SELECT is(ARRAY[call_of('lent'), lend(1), our_triggers()],
          ARRAY[:'call', '23P01', 'kinds.lent loans.lent loans.shelved parts.parted parts_1.parted parts_1_1.parted'], 'the constraints are as they were');
SELECT is((SELECT count(*) FROM constraints WHERE index IS NOT NULL AND enabled), 3::bigint, 'each with an index');
SELECT is((SELECT string_agg(tgenabled::text, '') FROM pg_trigger WHERE tgname = 'lent'), 'AA', 'and firing as they did');
SELECT throws_ok('ALTER TABLE loans ALTER n TYPE int USING n * 2', '23P01', NULL, 'new amounts are checked');
SELECT throws_ok('ALTER TABLE kinds ALTER stock TYPE int USING 1', '23P01', NULL, 'and new limits');
SELECT throws_ok('ALTER TABLE loans ALTER starts TYPE date', '42804', NULL, 'a type that will not do is refused');
SELECT throws_ok('ALTER TABLE loans ALTER kind TYPE int, DROP n, ADD n int', '2BP01', NULL, 'a column in use is not dropped meanwhile');
SELECT is(lend(1), '23P01', 'a refusal leaves the guard');
CREATE TABLE words (k int, w daterange) PARTITION BY RANGE (w);
CREATE TABLE words_all PARTITION OF words DEFAULT;
SELECT add_constraint('words_all', 'k', 'w', capacity => 1);
INSERT INTO words VALUES (1, '(,)'), (2, '(,)');
SELECT throws_ok('ALTER TABLE words ALTER k TYPE bigint USING 1', '23P01', NULL, 'also the constraint of a partition');
SELECT lives_ok('ALTER TABLE IF EXISTS nowhere ALTER k TYPE bigint', 'a table that is not there');

-- Forcing
CREATE ROLE lender;
GRANT ALL ON loans, kinds TO lender;
INSERT INTO loans VALUES (2, 1, '2130-02-01', '2130-02-03', 1);
\set overdue 'UPDATE loans SET ends = NULL WHERE id = 1'
SELECT throws_ok(:'overdue', '23P01', NULL, 'an item that is not back is in the way of a reservation');
SELECT is((error_of(format('SELECT force(%L)', :'overdue'), 'SET ROLE lender')).state, '23P01', 'only the owner can force it');
SELECT is((error_of($$SELECT force('SELECT'); $$ || :'overdue')).state, '23P01', 'and only for the one statement');
SELECT is((error_of($$SELECT force('UPDATE loans SET n = -1')$$)).state, '22003', 'a bad amount is still refused');
SELECT is((error_of($$SELECT force('COMMIT')$$)).state, '22023', 'and so is a statement that cannot be run');
SELECT is(force(:'overdue'), 1::bigint, 'it is recorded');
SELECT results_eq($$SELECT name, during::tstzrange, capacity, used FROM violations('loans')$$,
                  $$VALUES ('lent', tstzrange('2130-02-01', '2130-02-03'), 2.0, 3.0)$$, 'violations shows who is affected');
SELECT is(remaining('loans', 1, '[2130-01-20,2130-01-21)', name => 'lent'), 0::numeric, 'and nothing more is promised');
SELECT is(force('UPDATE kinds SET stock = 0'), 1::bigint, 'stock can be written off');

CREATE TABLE items (id int); CREATE TABLE takers (n int); INSERT INTO items VALUES (1);
SELECT add_constraint('takers', amount => 'n', supply => 'items', timing => 'deferred');
SELECT is((error_of($$SELECT force('INSERT INTO takers SELECT 1 FROM generate_series(1, 9)'), force('DELETE FROM items');
                      SET CONSTRAINTS ALL IMMEDIATE$$)).state, NULL, 'with a supply, and deferred');
SELECT is((error_of($$INSERT INTO takers VALUES (2); SELECT force('SET CONSTRAINTS ALL IMMEDIATE')$$)).state, '23P01', 'an earlier write is not excused');
SELECT is((error_of($$SELECT force('INSERT INTO takers VALUES (-1)'); SET CONSTRAINTS ALL IMMEDIATE$$)).state, '22003', 'nor a bad amount');
SELECT setup(), add_instance('one', 'cpu=1');
SELECT throws_ok($$SELECT force('INSERT INTO bookings (instance, during, demand) VALUES (''one'', ''[2130-01-01,)'', ''cpu=2'')')$$, '23P01', NULL,
                 'the built-in tables are not forced');

-- Hints lead somewhere.
SELECT throws_saying(format('SELECT add_constraint(''loans'', ''kind'', %s)', arguments), state, hint, arguments)
FROM (VALUES ($$'kinds.a, kinds.z', capacity => 1$$, '42703', 'guard a view'),
             ($$'starts, ends', capacity_column => 'nullif(kinds.stock, 0)'$$, '22023', '"supply"'),
             ($$'starts, ends', capacity => 'kinds.stock'$$, '22P02', '"capacity_column"'),
             ($$'starts, starts', capacity => 1$$, '22023', 'One date by itself')) cases (arguments, state, hint);

SELECT * FROM finish();
ROLLBACK;
