-- A check reads only the partitions that can hold its key, and all of those.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE EXTENSION citext;

-- The keys are given once each, and then again in capitals, of which each must be refused.
CREATE FUNCTION finds_every_key(key_type text, scheme text, bounds text[], keys text[]) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    missed text[];
BEGIN
    EXECUTE format('CREATE TABLE t (k %s, w daterange DEFAULT ''(,)'') PARTITION BY %s', key_type, scheme);
    FOR i IN 1..cardinality(bounds) LOOP
        EXECUTE format('CREATE TABLE t_%s PARTITION OF t %s', i, bounds[i]);
    END LOOP;
    PERFORM resched.add_constraint('t', 'k', 'w', capacity => 1);
    EXECUTE format('INSERT INTO t SELECT unnest($1)::%s', key_type) USING keys;
    missed := ARRAY(SELECT key FROM unnest(keys) key
                    WHERE (error_of(format('INSERT INTO t VALUES (%L)', upper(key)))).state IS DISTINCT FROM '23P01');
    DROP TABLE t;
    RETURN is(missed, '{}', format('%s by %s', key_type, scheme));
END
$$;
\set halves '{"FOR VALUES WITH (MODULUS 2, REMAINDER 0)", "FOR VALUES WITH (MODULUS 4, REMAINDER 1)", "FOR VALUES WITH (MODULUS 4, REMAINDER 3)"}'
SELECT finds_every_key(key_type, scheme, bounds, keys) FROM (VALUES
    ('smallint', 'LIST (k)', ARRAY['FOR VALUES IN (NULL, -1, 2)', 'FOR VALUES IN (3)', 'DEFAULT'], '{-1,2,3,4}'::text[]),
    ('integer', 'RANGE (k)', ARRAY['FOR VALUES FROM (MINVALUE) TO (0)', 'FOR VALUES FROM (0) TO (5)', 'FOR VALUES FROM (5) TO (MAXVALUE)'],
     '{-1,0,4,5,6}'),
    ('bigint', 'HASH (k)', :'halves', '{-1,0,1,2,3,4,5,6,7}'),
    ('varchar', 'HASH (k)', :'halves', '{A,B,C,D,E,F}'),
    ('citext', 'HASH (k)', :'halves', '{a,b,c,d,e,f}'),
    ('citext', 'LIST (k)', ARRAY['FOR VALUES IN (''a'')', 'FOR VALUES IN (''B'')'], '{a,b}'),
    ('citext', 'LIST (k text_ops)', ARRAY['FOR VALUES IN (''a'')', 'FOR VALUES IN (''A'')'], '{a}'),
    ('citext', 'LIST ((k || ''''))', ARRAY['FOR VALUES IN (''a'')', 'FOR VALUES IN (''A'')'], '{a}')
) AS cases (key_type, scheme, bounds, keys);

CREATE TABLE t (site integer, k integer DEFAULT 1, floor integer DEFAULT 1, w daterange DEFAULT '(,)') PARTITION BY LIST (site);
CREATE TABLE t_1 PARTITION OF t FOR VALUES IN (1) PARTITION BY LIST (floor);
CREATE TABLE t_1_1 PARTITION OF t_1 FOR VALUES IN (1);
CREATE TABLE t_1_2 PARTITION OF t_1 FOR VALUES IN (2);
CREATE TABLE t_2 PARTITION OF t FOR VALUES IN (2);
SELECT resched.add_constraint('t', 'k, site', 'w', capacity => 1);
INSERT INTO t VALUES (1);
SELECT throws_ok('INSERT INTO t VALUES (1, 1, 2)', '23P01', NULL, 'all partitions beneath that of the key are read');

CREATE VIEW searches AS SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = 't_1_1'::regclass;
SELECT sum AS before FROM searches \gset
INSERT INTO t VALUES (2);
SELECT is(sum, :before::numeric, 'and none beneath another') FROM searches;

DELETE FROM t_1;
ALTER TABLE t DETACH PARTITION t_1;
ALTER TABLE t ATTACH PARTITION t_1 FOR VALUES IN (3);
SELECT throws_ok('INSERT INTO t VALUES (3), (3)', '23P01', NULL, 'a partition can come back with other bounds');

SELECT * FROM finish();
ROLLBACK;
