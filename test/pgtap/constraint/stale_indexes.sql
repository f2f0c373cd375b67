-- The server files no row again when a function or a row type changes, so a check must not rely on where it was filed.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE TYPE seat AS (hall integer, number integer);
CREATE DOMAIN ticket AS seat;
CREATE FUNCTION hall_of(integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
CREATE FUNCTION is_live(integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN false; END';
SET enable_seqscan = off;

-- Each key is taken once.  After the change, it counts the rows that can be written a second time.
CREATE FUNCTION taken_twice(tables text, guard text, key text, change text) RETURNS text LANGUAGE sql AS $$
    SELECT answer_after(format($q$%s; SELECT resched.add_constraint(%s);
                                  INSERT INTO t (k) SELECT %s FROM generate_series(1, 12) i; %s$q$, tables, guard, key, change),
                        $q$SELECT count(*) FROM (SELECT array_agg(k::text) AS keys FROM t) AS taken, unnest(keys) AS key
                           WHERE (error_of(format('INSERT INTO t (k) VALUES (%L)', key))).state IS DISTINCT FROM '23P01'$q$)
$$;

\set add 'ALTER TYPE seat ADD ATTRIBUTE tier integer'
\set drop 'ALTER TYPE seat DROP ATTRIBUTE hall'
\set renumber 'CREATE OR REPLACE FUNCTION hall_of(integer) RETURNS integer LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN $1 + 100; END$$'
\set revive 'CREATE OR REPLACE FUNCTION is_live(integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$BEGIN RETURN true; END$$'
\set w 'w daterange DEFAULT ''(,)'''
SELECT string_agg(format('CREATE TABLE t_%s PARTITION OF t FOR VALUES WITH (MODULUS 3, REMAINDER %1$s)', i), ';') AS thirds
FROM generate_series(0, 2) i \gset

SELECT is(taken_twice(format('CREATE TABLE t (k %s, %s) %s', key_type, :'w', more), $$'t', 'k', 'w', capacity => 1$$, key, change),
          '0', format('a table with %s, after %s', what, change))
FROM (VALUES ('a row as its key', 'seat', '(i, -i)::seat', ''),
             ('a domain of rows', 'ticket', '(i, -i)::seat', ''),
             ('an array of rows', 'seat[]', 'ARRAY[(i, -i)::seat]', ''),
             ('its own index of hashes', 'seat', '(i, -i)::seat', '; CREATE INDEX ON t USING gist (hash_record(k), w resched.window_ops)'),
             ('partitions by a row', 'seat', '(i, -i)::seat', 'PARTITION BY HASH (k); ' || :'thirds')
     ) AS cases (what, key_type, key, more),
     unnest(ARRAY[:'add', :'drop']) AS change;

SELECT is(taken_twice(format($$CREATE TABLE p (k seat PRIMARY KEY, n integer DEFAULT 1);
                               INSERT INTO p SELECT (i, -i)::seat FROM generate_series(1, 12) i;
                               CREATE TABLE t (k seat REFERENCES p DEFERRABLE, %s)$$, :'w'),
                      $$'t', 'k', 'w', capacity_column => 'p.n'$$, '(i, -i)::seat', :'drop' || '; SET CONSTRAINTS t_k_fkey DEFERRED'),
          '0', 'the limit of a row is found, though its index is out of order');

SELECT is(taken_twice(format('%s; CREATE VIEW v AS %s', tables, query), $$'v', 'k', capacity => 1$$, key, change),
          '0', 'a view over ' || what)
FROM (VALUES ('an index of rows', 'CREATE TABLE t (k seat); CREATE INDEX ON t (k)', 'TABLE t', '(i, -i)::seat', :'drop'),
             ('a hash index of rows', 'CREATE TABLE t (k seat); CREATE INDEX ON t USING hash (k)', 'TABLE t', '(i, -i)::seat', :'add'),
             ('partitions by a row', 'CREATE TABLE t (k seat) PARTITION BY HASH (k); ' || :'thirds', 'TABLE t', '(i, -i)::seat', :'add'),
             ('an index whose condition reads a row', 'CREATE TABLE t (k integer, s seat DEFAULT (NULL, 1)); CREATE INDEX ON t (k) WHERE s IS NOT NULL',
              'SELECT k FROM t WHERE s IS NOT NULL', 'i', :'drop'),
             ('an index of a function', 'CREATE TABLE t (k integer); CREATE INDEX ON t (hall_of(k))', 'SELECT hall_of(k) AS k FROM t', 'i', :'renumber'),
             ('an index whose condition calls a function', 'CREATE TABLE t (k integer); CREATE INDEX ON t (k) WHERE is_live(k)',
              'SELECT k FROM t WHERE is_live(k)', 'i', :'revive'),
             ('partitions by a function', 'CREATE TABLE t (k integer) PARTITION BY HASH (hall_of(k)); ' || :'thirds',
              'SELECT hall_of(k) AS k FROM t', 'i', :'renumber')
     ) AS cases (what, tables, query, key, change);

CREATE TABLE t (k seat);
CREATE INDEX by_field ON t (((k).number));
CREATE VIEW v AS SELECT (k).number FROM t;
SELECT resched.add_constraint('v', 'number', capacity => 1);
SELECT pg_stat_get_xact_numscans('by_field'::regclass) AS before \gset
INSERT INTO t VALUES ((1, 1));
SELECT cmp_ok(pg_stat_get_xact_numscans('by_field'::regclass), '>', :before::bigint, 'an index of a field is used');

SELECT * FROM finish();
ROLLBACK;
