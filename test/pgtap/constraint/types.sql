-- The types of key, window and amount that a constraint can have.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();

CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE DOMAIN positive AS integer CHECK (VALUE > 0);
CREATE EXTENSION citext;

CREATE FUNCTION guards(key_type text, one_key text, other_key text, window_type text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    label CONSTANT text := format('%s by %s: ', key_type, window_type);
    remaining CONSTANT text := $q$SELECT resched.remaining('t', ROW(%s, 'x'), '[2130-01-02,)'::%s)$q$;
BEGIN
    EXECUTE format($q$
        CREATE TABLE t (k %s NOT NULL, "Site" text NOT NULL DEFAULT 'x', w %s DEFAULT '[2130-01-01,2130-01-03)');
        SELECT resched.add_constraint('t', 'K, Site', 'w', capacity => 2);
        INSERT INTO t VALUES (%3$s), (%3$s), (%4$s)$q$, key_type, window_type, one_key, other_key);
    RETURN NEXT is((SELECT index::text FROM resched.constraints), 't_k_capacity_idx', label || 'it gets an index');
    RETURN NEXT throws_ok(format('INSERT INTO t VALUES (%s)', one_key), '23P01', NULL, label || 'a third row is refused');
    RETURN NEXT is(answer_after('', format(remaining, one_key, window_type))::numeric, 0.0, label || 'its key has nothing left');
    RETURN NEXT is(answer_after('', format(remaining, other_key, window_type))::numeric, 1.0, label || 'another key has');
    DROP TABLE t;
END
$$;
SELECT guards(key_type, one_key, other_key, window_type)
FROM (VALUES ('smallint', '-3', '3'),
             ('text', $$'a'$$, $$'A'$$),
             ('varchar(9)', $$'a'$$, $$'b'$$),
             ('char(3)', $$'a'$$, $$'b'$$),
             ('uuid', $$md5('a')::uuid$$, $$md5('b')::uuid$$),
             ('numeric', '1.50', '1.51'),
             ('date', $$date '2030-01-01'$$, $$date '2030-01-02'$$),
             ('boolean', 'true', 'false'),
             ('mood', $$'calm'$$, $$'wild'$$),
             ('positive', '1', '2'),
             ('citext', $$'a'$$, $$'b'$$)) AS keys (key_type, one_key, other_key),
     (VALUES ('tstzrange'), ('tsrange'), ('daterange')) AS windows (window_type);

-- Two columns.  The rows of key 1 touch, and under key 2 one is the last day of the other.
SELECT is(answer_after(format($$
              CREATE TABLE t (k integer, a date, b date);
              SELECT resched.add_constraint('t', 'k', 'a,b', capacity => 1, bounds => %L, validate => false);
              SET LOCAL session_replication_role = replica;
              INSERT INTO t VALUES (1, march(1), march(3)), (1, march(3), march(5)), (2, march(1), march(3)), (2, march(2), march(3))$$, bounds),
              $$SELECT ARRAY[count(*) FILTER (WHERE key = '1'), count(*) FILTER (WHERE key = '2')] FROM resched.violations('t')$$)::integer[],
          ARRAY[touching, within], 'what overlaps with the bounds ' || bounds)
FROM (VALUES ('[)', 0, 1), ('[]', 1, 1), ('(]', 0, 1), ('()', 0, 0)) AS cases (bounds, touching, within);

-- Amounts with dimensions
CREATE TABLE hosts (name text PRIMARY KEY, size resched.resources);
CREATE TABLE jobs (host varchar REFERENCES hosts, during tstzrange DEFAULT '[2130-01-01,)', needs resched.resources);
SELECT resched.add_constraint('jobs', 'host', 'during', 'needs', capacity_column => 'size');
INSERT INTO hosts VALUES ('a', 'cpu=4, ram=8Gi');
INSERT INTO jobs (host, needs) VALUES ('a', 'cpu=1.5, ram=8Gi');
SELECT throws_ok($$INSERT INTO jobs (host, needs) VALUES ('a', 'ram=1Mi')$$, '23P01', NULL, 'each dimension has its limit');
SELECT throws_ok($$INSERT INTO jobs (host, needs) VALUES ('a', 'gpu=1')$$, '23P01', NULL, 'an unlisted one has none to give');
SELECT throws_saying($$UPDATE hosts SET size = 'cpu=8'$$, '23P01', 'ram would have 0', 'leaving one out is a lowering');
SELECT is(resched.remaining('jobs', 'a', '(,)', dimension => 'CPU'), 2.5, 'remaining takes a dimension');
SELECT throws_saying($$SELECT resched.remaining('jobs', 'a', '(,)')$$, '22023', 'several dimensions', 'and needs one');

-- Constants and keys keep their values, however the session prints them.
CREATE DOMAIN moment AS timestamptz;
CREATE TABLE seats (show timestamptz, during daterange, price float8);
SET LOCAL datestyle = 'SQL, MDY';
SET LOCAL timezone = 'Asia/Shanghai';
SET LOCAL extra_float_digits = -14;
SELECT resched.add_constraint('seats', 'show', 'during', capacity => 1, predicate => $$show >= '2130-03-01 09:00Z' AND price = '1.25'$$);
INSERT INTO seats VALUES ('2130-03-01 09:00Z', '(,)', 1.25);
SELECT throws_ok('INSERT INTO seats TABLE seats', '23P01', NULL, 'a predicate keeps its constants under odd output settings');
SELECT is(resched.remaining('seats', '2130-03-01 09:00Z'::moment, '(,)'::daterange), 0.0, 'and a question its key');

SELECT * FROM finish();
ROLLBACK;
