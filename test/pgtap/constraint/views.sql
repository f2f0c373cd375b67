\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE TABLE gear (id text PRIMARY KEY, stock int);
CREATE TABLE loan (id int PRIMARY KEY, starts date NOT NULL, ends date, stage text DEFAULT 'firm');
CREATE TABLE line (loan int REFERENCES loan ON DELETE CASCADE, gear text REFERENCES gear ON UPDATE CASCADE ON DELETE CASCADE, n int);
CREATE VIEW gear_out AS SELECT gear, starts, ends, n FROM line JOIN loan ON id = loan WHERE stage <> 'draft';
CREATE VIEW gear_stock AS SELECT id AS gear, stock FROM gear;
PREPARE guard AS
SELECT resched.add_constraint('gear_out', 'gear', 'starts, ends', 'n', supply => 'gear_stock', supply_amount => 'stock');
INSERT INTO gear VALUES ('camera', 3), ('leaflet', NULL);
INSERT INTO loan VALUES (1, '2130-01-01', '2130-01-05'), (2, '2130-01-05', '2130-01-09');
INSERT INTO loan VALUES (3, '2130-01-01', NULL, 'draft');
INSERT INTO line VALUES (1, 'camera', 2), (2, 'camera', 2), (3, 'camera', 2), (1, 'leaflet', 1000);

SELECT results_eq('EXECUTE guard', $$VALUES ('gear_out_gear_capacity')$$, 'a view takes a constraint');
SELECT results_eq('EXECUTE guard', $$VALUES ('gear_out_gear_capacity')$$, 'and repeating the call adds none');
SELECT results_eq('SELECT relation::text, key, supply::text, supply_key, supply_amount, enabled FROM resched.constraints',
                  $$VALUES ('gear_out', 'gear', 'gear_stock', 'gear', 'stock', true)$$, 'it is listed');

SELECT is((e.state, e.table_name, e.constraint_name)::text, format('(23P01,%s,gear_out_gear_capacity)', written), description)
FROM (VALUES
    ('a line that does not fit', 'line', $$INSERT INTO line VALUES (1, 'camera', 2)$$),
    ('the last of many', 'line', $$INSERT INTO line SELECT 1, CASE i WHEN 900 THEN 'camera' ELSE 'leaflet' END, 2 FROM generate_series(1, 900) i$$),
    ('longer dates on the order', 'loan', $$UPDATE loan SET ends = '2130-01-06' WHERE id = 1$$),
    ('no end', 'loan', 'UPDATE loan SET ends = NULL WHERE id = 1'),
    ('a draft that becomes firm', 'loan', $$UPDATE loan SET stage = 'firm'$$),
    ('less stock', 'gear', 'UPDATE gear SET stock = 1 WHERE stock = 3'),
    ('a first limit', 'gear', 'UPDATE gear SET stock = 999 WHERE stock IS NULL')) cases (description, written, command),
    error_of(command) e;
SELECT is((error_of($$INSERT INTO line VALUES (1, 'camera', 2)$$)).detail,
          'For (gear)=(camera), from 2130-01-01 to 2130-01-05, the supply has 3, and 4 would be booked.', 'a refusal gives the figures');
SELECT is((error_of(command)).said, NULL, description)
FROM (VALUES ('two orders swap in one statement', $$UPDATE loan SET starts = starts + 12 - 8 * id, ends = ends + 12 - 8 * id WHERE id < 3$$),
             ('a key is renamed by a cascade', $$UPDATE gear SET id = upper(id)$$),
             ('stock goes with its lines', 'DELETE FROM gear'),
             ('and is truncated with them', 'TRUNCATE gear CASCADE')) cases (description, command);
SELECT throws_ok($$INSERT INTO line VALUES (1, 'camera', -1)$$, '22003', NULL, 'a negative amount');
SELECT throws_ok($$INSERT INTO gear VALUES ('tripod', -1)$$, '22003', NULL, 'a negative supply');
SELECT throws_ok($$UPDATE loan SET ends = '2120-01-01' WHERE id = 1$$, '22000', NULL, 'an end before the start');

SELECT is(resched.remaining('gear_out', 'camera', daterange('2130-01-01', '2130-01-09')), 1.0, 'what remains');
SELECT is(resched.remaining('gear_out', 'leaflet', daterange('2130-01-01', '2130-01-09')), NULL, 'a null supply is no limit');
SELECT is(resched.remaining('gear_out', 'tripod', daterange('2130-01-01', '2130-01-09')), 0.0, 'a key with no supply has 0');
SELECT is(resched.first_opening('gear_out', 'camera', 2, '1 day', daterange('2130-01-01', NULL)), '[2130-01-09,2130-01-10)', 'an opening');

-- Schema changes.
SELECT throws_saying(command, state, saying, description, given)
FROM (VALUES
    ('a new definition is checked', '', 'CREATE OR REPLACE VIEW gear_out AS SELECT gear, starts, ends, n FROM line JOIN loan ON id = loan',
     '23P01', 'already exceed'),
    ('by a rule too', '', 'CREATE OR REPLACE RULE "_RETURN" AS ON SELECT TO gear_stock DO INSTEAD SELECT id AS gear, 1 AS stock FROM gear',
     '23P01', 'already exceed'),
    ('one that cannot be guarded is refused', '', 'CREATE OR REPLACE VIEW gear_stock AS SELECT DISTINCT id AS gear, stock FROM gear',
     '0A000', 'DISTINCT'),
    ('a table that it brings in is guarded',
     $$CREATE TABLE spare (LIKE gear); INSERT INTO spare TABLE gear; CREATE OR REPLACE VIEW gear_stock AS SELECT id AS gear, stock FROM spare$$,
     'TRUNCATE spare', '23P01', 'already exceed'),
    ('a function that it calls is checked',
     $$CREATE FUNCTION usable(int) RETURNS int IMMUTABLE RETURN $1; CREATE OR REPLACE VIEW gear_stock AS SELECT id AS gear, usable(stock) AS stock FROM gear$$,
     'CREATE OR REPLACE FUNCTION usable(int) RETURNS int IMMUTABLE RETURN 1', '23P01', 'already exceed'),
    ('renames change nothing', 'ALTER VIEW gear_out RENAME n TO many; ALTER VIEW gear_out RENAME TO lent; ALTER TABLE line RENAME n TO count',
     $$INSERT INTO line VALUES (1, 'camera', 2)$$, '23P01', 'exceeds'),
    ('inheritance is refused', '', 'CREATE TABLE child () INHERITS (line)', '0A000', 'cannot inherit'),
    ('dropping the supply takes CASCADE', '', 'DROP VIEW gear_stock', '2BP01', 'depend')) cases (description, given, command, state, saying);

SELECT throws_saying($$SELECT resched.add_constraint('bad', 'gear', capacity => 1)$$, '0A000', construct, construct || ' is refused by name',
                     'CREATE VIEW bad AS ' || query)
FROM (VALUES ('an aggregate', 'SELECT gear, sum(n) FROM line GROUP BY 1'),
             ('an outer join', 'SELECT gear FROM line LEFT JOIN loan ON id = loan'),
             ('a subquery in an expression', 'SELECT gear FROM line WHERE loan IN (SELECT id FROM loan)'),
             ('recursion', 'WITH RECURSIVE r AS (SELECT gear FROM line UNION TABLE r) TABLE r'),
             ('UNION without ALL', 'SELECT gear FROM line UNION SELECT id FROM gear'),
             ('LIMIT', 'SELECT gear FROM line LIMIT 1'),
             ('now()', $$SELECT gear FROM line WHERE now() IS NOT NULL$$),
             ('CURRENT_DATE', 'SELECT gear FROM line, loan WHERE starts > current_date')) cases (construct, query);

-- An excess that was there already.
SET CONSTRAINTS ALL IMMEDIATE;
ALTER TABLE line DISABLE TRIGGER gear_out_gear_capacity;
SELECT is(enabled, false, 'a disabled trigger on any table shows') FROM resched.constraints;
INSERT INTO line VALUES (1, 'camera', 5);
SELECT results_eq($$SELECT key, during, capacity, used FROM resched.violations('gear_out')$$,
                  $$VALUES ('camera', '[2130-01-01,2130-01-05)', 3.0, 7.0)$$, 'violations lists what got in');
SELECT throws_saying('EXECUTE guard', '23P01', 'already exceed', 'and the repeated call validates');
SELECT resched.drop_constraint('gear_out');
SELECT is_empty($$SELECT FROM pg_trigger WHERE tgname LIKE 'gear\_out%'$$, 'dropping it leaves no trigger');

-- No key, no window, and a window of one day.
CREATE TABLE ticket (id int, day date DEFAULT '2130-01-01');
SELECT resched.add_constraint('ticket', capacity => 3, name => 'in_all'), resched.add_constraint('ticket', during => 'day', capacity => 2, name => 'daily');
INSERT INTO ticket VALUES (1), (2);
SELECT is(resched.remaining('ticket', name => 'in_all'), 1.0, 'a question needs no key or window either');
SELECT is((error_of('INSERT INTO ticket VALUES (3)')).constraint_name, 'daily', 'one date is that day');
SELECT is((error_of($$INSERT INTO ticket VALUES (3, '2130-01-02'), (4, '2130-01-03')$$)).detail,
          'In all, the limit has 3, and 4 would be booked.', 'all rows share one limit for all time');

-- One table on both sides.
CREATE TABLE bin AS SELECT id, 10 AS stock, 0 AS used FROM generate_series(1, 6) id;
SELECT resched.add_constraint('bin', 'id', amount => 'used', supply => 'bin', supply_amount => 'stock');
SELECT throws_ok('UPDATE bin SET stock = stock + (id < 6)::int, used = 1000 * (id = 6)::int', '23P01', NULL,
                 'reading many rows as supply does not clear them as load');

-- Partitions.
CREATE TABLE sale (ware int, made int) PARTITION BY RANGE (made);
CREATE TABLE sale_1 PARTITION OF sale FOR VALUES FROM (1) TO (2);
CREATE TABLE sale_2 (made int, ware int);
CREATE VIEW sold AS SELECT ware FROM sale;
SELECT resched.add_constraint('sold', 'ware', capacity => 1);
INSERT INTO sale VALUES (7, 1);
SELECT throws_saying('ALTER TABLE sale ATTACH PARTITION sale_2 FOR VALUES FROM (2) TO (3)', '23P01', 'already exceed',
                     'a partition''s rows are checked', 'INSERT INTO sale_2 VALUES (2, 7)');
ALTER TABLE sale ATTACH PARTITION sale_2 FOR VALUES FROM (2) TO (3);
SELECT throws_ok('INSERT INTO sale_2 VALUES (2, 7)', '23P01', NULL, 'and so is a write straight to it');
SELECT throws_saying($$SELECT resched.add_constraint('ticket', supply => 'sold')$$, '0A000', 'partitioned', 'a supply cannot be partitioned');

-- Rights.
CREATE ROLE resched_view_tenant;
GRANT ALL ON sale, sold TO resched_view_tenant;
GRANT CREATE ON SCHEMA public TO resched_view_tenant;
ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
CREATE POLICY blind ON sale USING (false) WITH CHECK (true);
SET LOCAL ROLE resched_view_tenant;
SELECT is((e.state, e.detail)::text, '(23P01,"")', 'hidden rows count, and are not told of') FROM error_of('INSERT INTO sale VALUES (7, 1)') e;
SELECT throws_ok($$SELECT resched.remaining('sold', 7)$$, '42501', NULL, 'nor can they be asked about');
SELECT throws_saying($$SELECT resched.add_constraint('peek', 'ware', capacity => 1)$$, '42501', 'must own table "sale"',
                     'a view of another''s table cannot be guarded', 'CREATE VIEW peek AS TABLE sale');
RESET ROLE;
CREATE TABLE code (ware int, secret text);
INSERT INTO code VALUES (8, 'hush');
CREATE VIEW coded AS SELECT ware, secret::int AS n FROM sale JOIN code USING (ware);
SELECT resched.add_constraint('coded', 'ware', amount => 'n', capacity => 1);
SELECT throws_saying('INSERT INTO sale VALUES (8, 1)', '22P02', 'could not compute a row of "coded"', 'an error quotes no hidden row',
                     'SET LOCAL ROLE resched_view_tenant');
SELECT throws_saying('INSERT INTO sale VALUES (8, 1)', '22P02', 'hush', 'but the owner is told');
SELECT CASE WHEN current_setting('server_version_num')::int < 150000 THEN skip('there is no security_invoker', 1) ELSE
       throws_saying($$SELECT resched.remaining('codes', 8)$$, '42501', 'permission denied', 'a view with its invoker''s rights keeps them',
                     $$CREATE VIEW codes WITH (security_invoker) AS TABLE code; GRANT SELECT ON codes TO PUBLIC;
                       SELECT resched.add_constraint('codes', 'ware', capacity => 1); SET LOCAL ROLE resched_view_tenant$$) END;

RESET ROLE;
CREATE SCHEMA api;
CREATE TABLE marks (k int, tag bytea, at timestamptz);
CREATE VIEW api.marked AS SELECT k FROM marks WHERE tag::text = '\x41';
SELECT isnt(resched.add_constraint('api.marked', 'k', capacity => 9), resched.add_constraint('api.marked', 'k', capacity => 1),
            'two constraints on a view in a schema of its own have two names');
SELECT is((error_of($$INSERT INTO marks VALUES (1, 'A'), (1, 'A')$$)).state, '23P01', 'the second holds');

CREATE FUNCTION has_begun(at timestamptz, present timestamptz DEFAULT now()) RETURNS boolean IMMUTABLE RETURN at <= present;
CREATE VIEW begun AS SELECT k FROM marks WHERE has_begun(at);
SELECT throws_saying($$SELECT resched.add_constraint('begun', 'k', capacity => 1)$$, '0A000', 'not immutable', 'a default that changes');
SELECT throws_saying($$SELECT resched.add_constraint('marks', 'k', capacity => 1, predicate => 'has_begun(at)')$$, '22023', 'immutable', 'in a predicate');

CREATE UNLOGGED TABLE fleeting (k int);
SELECT throws_saying($$SELECT resched.add_constraint('marks', 'k', supply => 'fleeting')$$, '0A000', 'unlogged', 'a supply that a crash would empty');
SELECT throws_saying('ALTER TABLE fleeting SET UNLOGGED', '0A000', 'unlogged', 'or would come to',
                     $$ALTER TABLE fleeting SET LOGGED; SELECT resched.add_constraint('marks', 'k', supply => 'fleeting')$$);

CREATE TABLE bare (k int) PARTITION BY LIST (k);
CREATE TABLE bare_all PARTITION OF bare DEFAULT;
SELECT resched.add_constraint('bare', 'k', capacity => 1);
SELECT indexrelid::regclass AS only_index FROM pg_index WHERE indrelid = 'bare'::regclass \gset
SELECT is((error_of('INSERT INTO public.bare_all VALUES (1), (1)', given || $$SELECT set_config('search_path', '', true); SET LOCAL check_function_bodies = off$$)).state,
          '23P01', 'a load of data alone into a partitioned table is checked ' || description)
FROM (VALUES ('if it had no index', ''), ('if its indexes were dropped', format('SET LOCAL client_min_messages = warning; DROP INDEX %s;', :'only_index')))
         cases (description, given);

CREATE TABLE secrets (id int, word text, n int);
CREATE TABLE uses (id int);
CREATE VIEW used AS SELECT word::int AS k, n FROM uses JOIN secrets USING (id);
SELECT resched.add_constraint('used', 'k', amount => 'n', capacity => 5, public_load => true);
CREATE ROLE outsider;
GRANT SELECT, INSERT ON used, uses TO outsider;
SELECT is((error_of(command, given || '; SET LOCAL ROLE outsider')).said,
          E'could not compute a row of "used"\n\nA role that can read all of its tables is told why.', 'nothing hidden is quoted by ' || command)
FROM (VALUES ($$SELECT resched.remaining('used', 7)$$, $$INSERT INTO uses VALUES (1); ALTER TABLE secrets DISABLE TRIGGER USER;
                                                       INSERT INTO secrets VALUES (1, 'hush', 1)$$),
             ('INSERT INTO uses VALUES (1)', $$INSERT INTO secrets VALUES (1, '7', -4242)$$)) cases (command, given);

-- A supply that goes by itself.
CREATE TABLE wants (k int);
SELECT throws_saying(format($$SELECT resched.add_constraint(%L, 'k', supply => 'brief')$$, relation), '0A000', saying, description, given)
FROM (VALUES ('a supply that a commit would empty', 'passing', 'temporary',
              'CREATE TEMP TABLE passing (k int); CREATE TEMP TABLE brief (k int) ON COMMIT DELETE ROWS'),
             ('or that would take the constraint with it as the session ends', 'wants', 'temporary', 'CREATE TEMP VIEW brief AS TABLE fleeting'),
             ('or that a crash would empty, but not a row that the view makes up', 'made_up', 'unlogged',
              'CREATE UNLOGGED TABLE brief (k int); CREATE VIEW made_up AS SELECT 1 AS k'),
             ('or that a crash would empty, but not the partitions of the rows', 'parted', 'unlogged',
              format('CREATE UNLOGGED TABLE brief (k int); CREATE %s TABLE parted (k int) PARTITION BY LIST (k)',
                     CASE WHEN current_setting('server_version_num')::int < 180000 THEN 'UNLOGGED' END))) cases (description, relation, saying, given);

-- Functions and types beneath.
CREATE FUNCTION is_wanted(int) RETURNS boolean IMMUTABLE RETURN $1 > 0;
CREATE VIEW wanted AS SELECT k FROM wants WHERE is_wanted(k);
CREATE TABLE stays (k int, nights daterange);
SELECT throws_saying(command, state, 'immutable', format('a function in %s stays immutable: %s', place, command), given)
FROM (VALUES ('a view', '0A000', $$SELECT resched.add_constraint('wanted', 'k', capacity => 1)$$),
             ('a supply', '0A000', $$SELECT resched.add_constraint('stays', 'k', supply => 'wanted')$$),
             ('a predicate', '22023', $$SELECT resched.add_constraint('stays', 'k', 'nights', capacity => 1, predicate => 'is_wanted(k)')$$))
         places (place, state, given),
     unnest(ARRAY['ALTER FUNCTION is_wanted VOLATILE',
                  'CREATE OR REPLACE FUNCTION is_wanted(int) RETURNS boolean STABLE RETURN $1 IN (TABLE public.fleeting)']) command;

CREATE TYPE seat AS (hall int, number int);
CREATE TYPE hall AS (hall int);
CREATE FUNCTION first_seat(hall) RETURNS seat IMMUTABLE RETURN ROW($1.hall, 1)::seat;
CREATE CAST (hall AS seat) WITH FUNCTION first_seat AS IMPLICIT;
CREATE TABLE seats (k seat);
CREATE TABLE halls (k hall);
SELECT throws_saying($$SELECT resched.add_constraint('sat', 'k', capacity => 1)$$, '0A000', 'cast to seat', 'a cast that the view does not name',
                     'CREATE VIEW sat AS TABLE seats UNION ALL TABLE halls');
SELECT throws_saying('CREATE OR REPLACE FUNCTION first_seat(hall) RETURNS seat IMMUTABLE RETURN ROW(1, 1)::seat', '23P01', 'already exceed',
                     'one that it names is checked',
                     $$CREATE VIEW sat AS TABLE seats UNION ALL SELECT k::seat FROM halls; INSERT INTO halls VALUES (ROW(1)), (ROW(2));
                       SELECT resched.add_constraint('sat', 'k', capacity => 1)$$);

CREATE TABLE labels (k int);
INSERT INTO seats VALUES (ROW(1, 1)), (ROW(1, 2));
SELECT throws_saying(command, '23P01', 'already exceed', description,
                     format($$CREATE VIEW sat AS %s; SELECT resched.add_constraint('sat', 'k', capacity => 1)$$, query))
FROM (VALUES ('keys that a dropped field told apart', 'TABLE seats', 'ALTER TYPE seat DROP ATTRIBUTE number'),
             ('also if the view makes them', 'SELECT ARRAY[ROW((k).number)::labels] AS k FROM seats', 'ALTER TABLE labels DROP COLUMN k'),
             ('rows that count once a field is added', 'SELECT 1 AS k FROM seats WHERE NOT k IS NOT NULL', 'ALTER TYPE seat ADD ATTRIBUTE tier int'))
         cases (description, query, command);

-- Each view has two rows, of which only one counts or which differ in their key.
CREATE TABLE pairs AS SELECT 1 AS a, b, 'draft' AS stage, ROW(b, 1)::seat AS place FROM generate_series(1, 2) b;
CREATE TYPE pair AS (a int, b int);
CREATE TYPE stage AS ENUM ('draft', 'firm');
CREATE VIEW shape AS SELECT 1 AS a;
CREATE TABLE shapes AS SELECT shape, 'draft'::stage FROM shape, pairs;
CREATE FUNCTION hashed(int) RETURNS int IMMUTABLE RETURN hash_record(ROW(1, $1)::pair);
SELECT throws_saying(command, '23P01', 'already exceed', 'a row type changes ' || description,
                     format($$CREATE VIEW sat AS %s; SELECT resched.add_constraint('sat', 'k', capacity => 1, predicate => %L)$$, query, predicate))
FROM (VALUES ('in a filter', $$SELECT a AS k FROM pairs WHERE ROW(a, b)::pair = '(1,1)'::pair$$, NULL, 'ALTER TYPE pair DROP ATTRIBUTE b'),
             ('in a predicate', 'SELECT a AS k, b FROM pairs', $$ROW(k, b)::pair = '(1,1)'::pair$$, 'ALTER TYPE pair DROP ATTRIBUTE b'),
             ('in a function', 'SELECT hashed(b) AS k FROM pairs', NULL, 'ALTER TYPE pair DROP ATTRIBUTE b'),
             ('with its view', 'SELECT 1 AS k FROM shapes WHERE NOT shape IS NOT NULL', NULL, 'CREATE OR REPLACE VIEW shape AS SELECT 1 AS a, 2 AS b'))
         cases (description, query, predicate, command);

CREATE TYPE berth AS (deck int, cabin int);
CREATE TABLE berths OF berth;
CREATE TABLE bunks () INHERITS (berths);
CREATE TABLE sleepers AS SELECT ROW(a, b)::berths AS berth, ROW(a, b)::bunks AS bunk FROM pairs;
CREATE FUNCTION cabin_of(berths) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1.cabin; END';
SELECT throws_saying(command, '23P01', 'already exceed', 'the row type of a typed table follows its type: ' || query,
                     format($$CREATE VIEW sat AS %s; SELECT resched.add_constraint('sat', 'k', capacity => 1)$$, query))
FROM (VALUES ('SELECT 1 AS k FROM sleepers WHERE NOT berth IS NOT NULL', 'ALTER TYPE berth ADD ATTRIBUTE tier int CASCADE'),
             ('SELECT 1 AS k FROM sleepers WHERE NOT bunk IS NOT NULL', 'ALTER TYPE berth ADD ATTRIBUTE tier int CASCADE'),
             ('SELECT cabin_of(berth) AS k FROM sleepers', 'ALTER TYPE berth RENAME ATTRIBUTE cabin TO retired CASCADE;
                                                            ALTER TYPE berth RENAME ATTRIBUTE deck TO cabin CASCADE'))
         cases (query, command);

CREATE SCHEMA live;
CREATE SCHEMA spare;
CREATE FUNCTION live.pick(int) RETURNS int IMMUTABLE RETURN $1;
CREATE FUNCTION live.pick(bigint) RETURNS int IMMUTABLE RETURN 0;
CREATE FUNCTION spare.pick(int) RETURNS int IMMUTABLE RETURN 0;
CREATE FUNCTION spare.keep(bigint) RETURNS int IMMUTABLE RETURN $1;
CREATE FUNCTION paired(int) RETURNS pair IMMUTABLE RETURN ROW($1, 1)::pair;
CREATE CAST (int AS pair) WITH FUNCTION paired;
CREATE OPERATOR ### (RIGHTARG = bigint, FUNCTION = spare.keep);
SELECT throws_saying(command, '23P01', 'already exceed', format('a body in %s comes to mean something else: %s', language, command),
                     format($$CREATE FUNCTION key_of(b int, place seat, stage stage) RETURNS int IMMUTABLE LANGUAGE %s AS %L;
                              CREATE VIEW sat AS SELECT key_of(b, place, 'draft') AS k FROM pairs;
                              SELECT resched.add_constraint('sat', 'k', capacity => 1)$$, language, format(form, body)))
FROM (VALUES ('live.pick(b)', 'ALTER FUNCTION live.pick(int) RENAME TO retired'),
             ('live.pick(b)', 'ALTER FUNCTION live.pick(int) SET SCHEMA public'),
             ('spare.keep(b)', 'CREATE FUNCTION spare.keep(int) RETURNS int IMMUTABLE RETURN 0'),
             ('live.pick(b)', 'ALTER SCHEMA live RENAME TO retired; ALTER SCHEMA spare RENAME TO live'),
             ('OPERATOR(public.###) b', 'CREATE OPERATOR ### (RIGHTARG = int, FUNCTION = spare.pick)'),
             ('(b::public.pair).a', 'CREATE OR REPLACE FUNCTION paired(int) RETURNS pair IMMUTABLE RETURN ROW(1, 1)::pair'),
             ('(place).hall', 'ALTER TYPE seat RENAME ATTRIBUTE hall TO retired; ALTER TYPE seat RENAME ATTRIBUTE number TO hall'),
             ($$b * (stage::text = 'draft')::int$$, $$ALTER TYPE stage RENAME VALUE 'draft' TO 'old'$$))
         cases (body, command),
     (VALUES ('sql', 'SELECT %s'), ('plpgsql', 'BEGIN RETURN %s; END')) languages (language, form);

SELECT is(answer_after($$CREATE VIEW sat AS TABLE labels; ALTER VIEW sat OWNER TO outsider; ALTER TABLE labels OWNER TO outsider;
                         SELECT resched.add_constraint('sat', 'k', capacity => 1); ALTER TABLE labels OWNER TO resched_view_tenant$$,
                       $$SELECT name FROM resched.constraints WHERE relation::text = 'sat' AND enabled$$),
          'sat_k_capacity', 'a constraint is listed while its tables change hands');

-- A statement fires only the triggers that it began with.
SELECT throws_saying(format('WITH running AS (%s) SELECT resched.add_constraint(%s)', write, arguments), '55006', 'is writing', description, given)
FROM (VALUES ('a constraint is not added beside a write', '', 'INSERT INTO wants VALUES (1), (1)', $$'wanted', 'k', capacity => 1$$),
             ('nor beside one to a partition', '', 'INSERT INTO bare_all VALUES (1)', $$'bare', capacity => 0$$),
             ('nor replaced', $$SELECT resched.add_constraint('stays', 'k', 'nights', capacity => 2)$$,
              $$INSERT INTO stays VALUES (1, '(,)'), (1, '(,)')$$, $$'stays', 'k', 'nights', capacity => 1, replace => true$$),
             ('nor beside a write to the limit', 'CREATE TABLE huts (k int PRIMARY KEY, beds int); ALTER TABLE stays ADD FOREIGN KEY (k) REFERENCES huts',
              'UPDATE huts SET beds = 0', $$'stays', 'k', 'nights', capacity_column => 'huts.beds'$$)) cases (description, given, write, arguments);

CREATE TABLE split (k int) PARTITION BY LIST (k);
CREATE TABLE split_all PARTITION OF split DEFAULT;
CREATE FUNCTION run(command text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE command; END';
SELECT throws_saying($$WITH running AS (INSERT INTO loose VALUES (1), (1)) SELECT run('ALTER TABLE split ATTACH PARTITION loose FOR VALUES IN (1)')$$,
                     '55006', 'is writing', 'nor is a partition attached beside a write to it',
                     $$CREATE TABLE loose (k int); CREATE INDEX ON loose (k); CREATE INDEX ON split (k);
                       SELECT resched.add_constraint('split', 'k', capacity => 1)$$);
CREATE VIEW twice AS TABLE split_all UNION ALL TABLE split;
SELECT throws_saying('INSERT INTO split VALUES (1)', '23P01', 'exceeds', 'a view may name a partition beside its table',
                     $$SELECT resched.add_constraint('twice', 'k', capacity => 1)$$);

SELECT throws_saying(command, '22008', 'out of range', 'a date too late to be counted: ' || command, given)
FROM (VALUES ($$INSERT INTO ticket VALUES (1, '300000-01-01')$$, 'DELETE FROM ticket'),
             ($$INSERT INTO stays VALUES (1, '[300000-01-01,)')$$, $$SELECT resched.add_constraint('stays', 'k', 'nights', capacity => 1)$$))
         cases (command, given);

-- Amounts that no write could bring in.
CREATE TABLE moves AS SELECT 1 AS k, n FROM unnest('{3,-1}'::int[]) n;
CREATE TABLE takes (k int, n numeric);
CREATE VIEW moved AS SELECT k, n FROM moves WHERE n > 0;
SELECT is((error_of(format('INSERT INTO takes VALUES (1, %s)', n), given)).state, CASE WHEN n > 2 THEN '23P01' END,
          format('a negative row takes from its supply %s: %s', description, n))
FROM (VALUES ('if it was there before', $$SELECT resched.add_constraint('takes', 'k', amount => 'n', supply => 'moves', supply_amount => 'n')$$),
             ('if a view brings it in', $$SELECT resched.add_constraint('takes', 'k', amount => 'n', supply => 'moved', supply_amount => 'n');
                                          CREATE OR REPLACE VIEW moved AS TABLE moves$$),
             ('if a new type makes it so', $$DROP VIEW moved; UPDATE moves SET n = n + 1;
                                             SELECT resched.add_constraint('takes', 'k', amount => 'n', supply => 'moves', supply_amount => 'n');
                                             ALTER TABLE moves ALTER n TYPE bigint USING n - 1$$)) cases (description, given),
     generate_series(2, 3) n;
SELECT is(array[(error_of('INSERT INTO takes VALUES (1, 1)', given)).state, answer_after(given, $$SELECT count(*) FROM resched.violations('takes')$$)],
          '{23P01,1}', 'an amount that was not validated and is too large fills the limit: ' || n)
FROM unnest('{1e40,NaN}'::text[]) n,
     format($$INSERT INTO takes VALUES (1, %L); SELECT resched.add_constraint('takes', 'k', amount => 'n', capacity => 2, validate => false)$$, n) given;

-- A check of all rows would fail, since the limit is exceeded.
CREATE FUNCTION counts(draft text, stage stage) RETURNS boolean IMMUTABLE LANGUAGE sql AS $$SELECT draft <> 'void' AND stage = 'firm'$$;
CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION rank_of(mood) RETURNS int IMMUTABLE RETURN 1;
CREATE FUNCTION differ(mood, mood) RETURNS boolean IMMUTABLE RETURN true;
SELECT is((error_of(command, $$CREATE VIEW sat AS SELECT a AS k FROM pairs WHERE counts(stage, 'firm');
                               SELECT resched.add_constraint('sat', 'k', capacity => 1, validate => false)$$)).said,
          NULL, 'a body in quotes cannot mean this: ' || command)
FROM (VALUES ('CREATE TABLE draft (k int); ALTER TABLE draft ADD n int; ALTER TABLE draft DROP k'),
             ('CREATE DOMAIN spare.stage AS int'),
             ('CREATE FUNCTION draft() RETURNS int IMMUTABLE RETURN 1; DROP FUNCTION draft'),
             ($$ALTER TYPE mood ADD VALUE 'firm'$$),
             ('CREATE OPERATOR <> (LEFTARG = mood, RIGHTARG = mood, FUNCTION = differ); ALTER FUNCTION differ STRICT; DROP OPERATOR <> (mood, mood)'),
             ('CREATE CAST (mood AS int) WITH FUNCTION rank_of; ALTER FUNCTION rank_of STRICT; DROP CAST (mood AS int)'))
         cases (command);
SELECT throws_saying('CREATE FUNCTION spare.keep(int) RETURNS int IMMUTABLE RETURN 0', '23P01', 'already exceed', 'but it has the search path of its caller',
                     $$CREATE FUNCTION kept(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN keep($1); END';
                       CREATE FUNCTION key_of(int) RETURNS int IMMUTABLE SET search_path = spare RETURN kept($1);
                       CREATE VIEW sat AS SELECT key_of(b) AS k FROM pairs; SELECT resched.add_constraint('sat', 'k', capacity => 1)$$);

-- Columns that the constraint does not use.
CREATE TABLE hires (k int, other int);
CREATE TABLE bikes (k int, other int);
SELECT resched.add_constraint('hires', 'k', supply => 'bikes');
SELECT is((error_of(command)).said, NULL, command)
FROM unnest('{hires,bikes}'::text[]) relation, unnest('{ADD paid int DEFAULT 0,ADD id serial,ALTER other TYPE bigint}'::text[]) change,
     format('ALTER TABLE %s %s', relation, change) command;
SELECT is((error_of(command, 'ALTER TABLE hires ADD id serial; ALTER TABLE bikes ADD id serial')).state, state, 'and afterwards is refused: ' || command)
FROM (VALUES ('INSERT INTO hires VALUES (1)', '23P01'), ('ALTER TABLE bikes DROP k', '2BP01'), ('DROP TABLE bikes', '2BP01')) cases (command, state);

-- The depot's check leaves its rows to that of the items, which go last.
CREATE TABLE depots (id int PRIMARY KEY, closed date);
CREATE TABLE spare.items (depot int REFERENCES depots ON DELETE CASCADE);
CREATE VIEW stocked AS SELECT id AS k FROM depots JOIN spare.items ON depot = id WHERE closed IS NULL;
INSERT INTO depots VALUES (1);
INSERT INTO spare.items VALUES (1);
SELECT throws_saying('SET CONSTRAINTS ALL IMMEDIATE', '23P01', 'would fall below', 'a deferred check finds removed supply that NOT NULL now rules out',
                     $$INSERT INTO wants VALUES (1);
                       SELECT resched.add_constraint('wants', 'k', supply => 'stocked', timing => 'deferrable', name => 'in_stock');
                       SET CONSTRAINTS spare.in_stock DEFERRED; DELETE FROM depots; ALTER TABLE depots ALTER closed SET NOT NULL$$);

SELECT * FROM finish();
ROLLBACK;
