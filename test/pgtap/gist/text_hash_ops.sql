\ir ../setup.psql
SELECT no_plan();

SELECT ok(amvalidate(oid), 'the operator class is valid') FROM pg_opclass WHERE opcname = 'text_hash_ops';

CREATE FUNCTION scan_of(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan';
END
$$;

-- One key has half the rows; the others are short, long or null.  Rows arrive in no order of time.
SELECT setseed(0.25);
CREATE TABLE stays (key text, during int4range);
CREATE INDEX stays_index ON stays USING gist (key resched.text_hash_ops, during);
INSERT INTO stays
SELECT CASE WHEN i % 2 = 0 THEN 'busy' WHEN i % 101 = 0 THEN repeat('long', 2000) WHEN i % 103 = 0 THEN NULL
            ELSE 'node-' || i % 997 END,
       int4range(start, start + 50)
FROM (SELECT i, (random() * 100000)::int FROM generate_series(1, 40000) AS i) AS s (i, start);

CREATE TABLE expected AS SELECT key, count(*) FROM stays WHERE during && '[20000,60000)' AND key IS NOT NULL GROUP BY key;
SET LOCAL enable_seqscan = off;
SET LOCAL enable_bitmapscan = off;
CREATE VIEW miscounted AS
SELECT key FROM expected AS e
WHERE count <> (SELECT count(*) FROM stays AS s WHERE s.key = e.key AND during && '[20000,60000)');

SELECT is_empty('TABLE miscounted', 'rescans find the rows of every key');
SELECT is(scan ->> 'Index Name', 'stays_index', 'a search uses the index')
FROM scan_of($$SELECT * FROM stays WHERE key = 'node-5'$$) AS scan;

-- Pages read, less one for each row, which is the most that the table can account for.
SELECT cmp_ok((scan ->> 'Shared Hit Blocks')::numeric + (scan ->> 'Shared Read Blocks')::numeric - (scan ->> 'Actual Rows')::numeric,
              '<=', 10.0, what)
FROM (VALUES
    ($$key = 'node-5'$$, 'the rows of one key lie together'),
    ($$key = 'busy' AND during && '[500,510)'$$, 'the second column divides the rows of a busy key')
) AS cases (condition, what), scan_of('SELECT * FROM stays WHERE ' || condition) AS scan;

-- The strategy that takes a ready hash has no operator, so one is lent to it.
CREATE FUNCTION hashes_to(key text, hash integer) RETURNS boolean LANGUAGE plpgsql IMMUTABLE
    AS 'BEGIN RETURN hashtext(key) = hash; END';
CREATE OPERATOR ## (LEFTARG = text, RIGHTARG = integer, FUNCTION = hashes_to);
ALTER OPERATOR FAMILY resched.text_hash_ops USING gist ADD OPERATOR 100 ## (text, integer);
SELECT ok(scan ->> 'Index Cond' LIKE '%##%' AND (scan ->> 'Actual Rows')::numeric = 20000, 'a search by hash finds the rows')
FROM scan_of($$SELECT * FROM stays WHERE key ## hashtext('busy')$$) AS scan;

DROP INDEX stays_index;
CREATE INDEX ON stays USING gist (key resched.text_hash_ops);
SELECT is_empty('TABLE miscounted', 'an index built by sorting finds them too');
DROP INDEX stays_key_idx;
CREATE INDEX ON stays USING gist (during, key resched.text_hash_ops);
SELECT is_empty('TABLE miscounted', 'and one with the text in second place');

-- Two texts with one hash.
CREATE TABLE twins AS
SELECT unnest(keys) AS key, int4range(1, 2) AS during
FROM (SELECT array_agg(i::text) FROM generate_series(1, 200000) AS i
      GROUP BY hashtext(i::text) HAVING count(*) = 2 LIMIT 1) AS s (keys);
SELECT lives_ok('ALTER TABLE twins ADD EXCLUDE USING gist (key resched.text_hash_ops WITH =, during WITH &&)',
                'texts that share a hash do not exclude each other');
SELECT throws_ok('INSERT INTO twins TABLE twins', '23P01', NULL, 'equal texts do');
SELECT results_eq('SELECT (SELECT count(*) FROM twins AS b WHERE b.key = a.key) FROM twins AS a',
                  ARRAY[1, 1]::bigint[], 'a search tells them apart');

SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS has_icu \gset
\if :has_icu
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TABLE rooms AS SELECT ('Room ' || i) COLLATE caseless AS name FROM generate_series(1, 2000) AS i;
CREATE INDEX ON rooms USING gist (name resched.text_hash_ops);
SELECT results_eq(
    $$SELECT scan ->> 'Index Name', (scan ->> 'Actual Rows')::numeric FROM scan_of('SELECT * FROM rooms WHERE name = ''ROOM 7''') AS scan$$,
    $$VALUES ('rooms_name_idx', 1.0)$$,
    'equality is the collation''s');
\else
SELECT skip('this server has no ICU');
\endif

SELECT * FROM finish();
ROLLBACK;
