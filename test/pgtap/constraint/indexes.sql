-- What a constraint's index holds, and which indexes serve it.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE EXTENSION citext;
CREATE DOMAIN code AS citext;
CREATE TYPE place AS (site text, door integer);
CREATE TYPE progress AS ENUM ('booked', 'cancelled');
CREATE FUNCTION is_live(text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN $1 <> 'cancelled';
CREATE FUNCTION idle() RETURNS text LANGUAGE sql IMMUTABLE RETURN 'cancelled';

CREATE FUNCTION index_in_use() RETURNS text LANGUAGE sql
AS $$SELECT split_part(pg_get_indexdef(index), ' USING gist ', 2) FROM resched.constraints$$;

-- Keys that GiST cannot compare.  The first two of each are equal, though they are written differently.
CREATE FUNCTION is_hashed(key_type text, one text, same text, other text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($q$CREATE TABLE t (k %s, w daterange DEFAULT '[2130-01-01,)');
                      SELECT resched.add_constraint('t', 'k', 'w', capacity => 1);
                      INSERT INTO t VALUES (%L), (%L)$q$, key_type, one, other);
    RETURN NEXT matches(index_in_use(), 'hash', key_type || ' is indexed by its hash');
    RETURN NEXT throws_ok(format('INSERT INTO t VALUES (%L)', same), '23P01', NULL, 'and an equal key is found');
    DROP TABLE t;
END
$$;
SELECT is_hashed(key_type, one, same, other)
FROM (VALUES ('citext', 'room', 'ROOM', 'hall'),
             ('code', 'room', 'ROOM', 'hall'),
             ('citext[]', '{a}', '{A}', '{b}'),
             ('text[]', '{a}', '{"a"}', '{A}'),
             ('jsonb', '{"a": 1}', '{"a": 1.0}', '{"a": 2}'),
             ('name', 'a', 'a', 'A')) AS keys (key_type, one, same, other);

CREATE TABLE t (k citext, w daterange DEFAULT '[2130-01-01,)');
CREATE INDEX by_window ON t USING gist (w resched.window_ops);
SELECT matches(answer_after($$SELECT resched.add_constraint('t', 'k', 'w', capacity => 1)$$, 'SELECT index_in_use()'), 'hash',
               'an index on the window alone is not enough for a new constraint');
COMMENT ON INDEX by_window IS 'made by resched.add_constraint()';
SELECT resched.add_constraint('t', 'k', 'w', capacity => 1);
SELECT is(index_in_use(), '(w resched.window_ops)', 'but one that 1.0.0 made is kept');
SELECT throws_ok($$INSERT INTO t VALUES ('a'), ('A')$$, '23P01', NULL, 'and serves');
DROP TABLE t;

-- Predicates
CREATE TABLE t (k integer DEFAULT 1, w daterange DEFAULT '[2130-01-01,)', status text, short varchar(9), stage progress,
                price numeric, paid boolean, door place, bytes bytea);
SELECT is(answer_after(format($$SELECT resched.add_constraint('t', 'k', 'w', capacity => 1, predicate => %L)$$, predicate),
                       $$SELECT index_in_use() LIKE '% WHERE %'$$)::boolean,
          is_partial, format('the index %s the predicate %s', CASE WHEN is_partial THEN 'has' ELSE 'lacks' END, predicate))
FROM (VALUES ($$status <> 'cancelled'$$, true),
             ($$status IS DISTINCT FROM 'cancelled' AND NOT paid$$, true),
             ($$short NOT IN ('cancelled', 'gone') OR short IS NULL$$, true),
             ($$stage = 'booked'$$, true),
             ($$NOT (coalesce(price, 0) <= 0.1)$$, true),
             ($$is_live(status)$$, false),
             ($$status <> idle()$$, false),
             ($$door IS NOT NULL$$, false),
             ($$bytes::text <> 'a'$$, false)) AS cases (predicate, is_partial);

SELECT resched.add_constraint('t', 'k', 'w', capacity => 1, predicate => $$status <> 'cancelled'$$);
INSERT INTO t (status) VALUES ('cancelled'), ('gone');
SELECT throws_ok($$UPDATE t SET status = 'booked' WHERE status = 'cancelled'$$, '23P01', NULL, 'a row that comes to count is found');
SELECT is(answer_after($$SELECT resched.add_constraint('t', 'k', 'w', capacity => 1, replace => true,
                                                       predicate => 'status NOT IN (''cancelled'', ''gone'')')$$,
                       $$SELECT count(*) FROM pg_indexes WHERE tablename = 't'$$), '1', 'a narrower predicate keeps the index');
SELECT resched.add_constraint('t', 'k', 'w', capacity => 1, predicate => $$status <> 'gone'$$, replace => true);
SELECT throws_ok($$INSERT INTO t (status) VALUES ('booked')$$, '23P01', NULL, 'another finds the rows that the old index lacks');
SELECT resched.drop_constraint('t');

CREATE INDEX by_function ON t USING gist (k, w resched.window_ops) WHERE status <> idle();
CREATE OR REPLACE FUNCTION idle() RETURNS text LANGUAGE sql IMMUTABLE RETURN 'none';
REINDEX INDEX by_function;
SELECT resched.add_constraint('t', 'k', 'w', capacity => 2, predicate => $$status <> 'none'$$);
SELECT unalike(index_in_use(), '%idle%', 'an index whose condition can change its meaning is not used');

SELECT * FROM finish();
ROLLBACK;
