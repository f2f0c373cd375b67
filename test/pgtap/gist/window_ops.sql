\ir ../setup.psql
SELECT no_plan();

SELECT ok(amvalidate(oid), 'the operator class is valid') FROM pg_opclass WHERE opcname = 'window_ops';

-- Every range over a few neighbouring values and the ends of time, often enough to fill many pages.  One table is
-- indexed row by row and one by sorting, and each must answer as a table without an index does.
CREATE FUNCTION disagreements(range_type text, element text, VARIADIC points text[]) RETURNS SETOF text
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    indexed text;
    condition text;
    plan text;
BEGIN
    EXECUTE format($q$
        CREATE TABLE queries AS
        SELECT DISTINCT %1$s(a::%2$s, b::%2$s, bounds) AS q, a::%2$s AS point
        FROM unnest($1 || NULL::text) a, unnest($1 || NULL::text) b, unnest('{"[)","(]","[]","()"}'::text[]) bounds
        WHERE a IS NULL OR b IS NULL OR a::%2$s <= b::%2$s$q$, range_type, element) USING points;
    CREATE TABLE plain AS SELECT q AS w FROM queries, generate_series(1, 6) UNION ALL SELECT NULL;
    CREATE TABLE sorted AS TABLE plain;
    CREATE INDEX ON sorted USING gist (w resched.window_ops);
    CREATE TABLE grown (LIKE sorted INCLUDING INDEXES);
    INSERT INTO grown SELECT w FROM plain ORDER BY hashtext(ctid::text);

    FOREACH indexed IN ARRAY '{sorted, grown}'::text[] LOOP
        FOREACH condition IN ARRAY '{w << q, w && q, w >> q, w @> q, w <@ q, w @> point, w = q}'::text[] LOOP
            EXECUTE format('EXPLAIN (FORMAT JSON) SELECT (SELECT count(*) FROM %I WHERE %s) FROM queries', indexed, condition) INTO plan;
            IF plan NOT LIKE '%Index Cond%' THEN
                RETURN NEXT format('%s does not use the index of %s', condition, indexed);
            END IF;
            RETURN QUERY EXECUTE format($q$
                SELECT format('%1$s: %2$s for %%s', q) FROM queries
                WHERE (SELECT count(*) FROM %1$I WHERE %2$s) <> (SELECT count(*) FROM plain WHERE %2$s)$q$, indexed, condition);
        END LOOP;
    END LOOP;
    DROP TABLE queries, plain, sorted, grown;
END
$$;

SELECT is_empty(format($$SELECT disagreements(%L, %L, '-infinity', '1999-12-31 23:59:59.999999', '2000-01-01',
                                              '2000-01-01 00:00:00.000001', '2030-01-01', 'infinity')$$, range_type, element),
                range_type || ' is answered as without an index')
FROM (VALUES ('tstzrange', 'timestamptz'), ('tsrange', 'timestamp')) AS types (range_type, element);
SELECT is_empty($$SELECT disagreements('daterange', 'date', '-infinity', '1999-12-31', '2000-01-01', '2000-01-02',
                                       '5000000-01-01', 'infinity')$$, 'daterange is answered as without an index');

-- Before 15.15 and its kin, JIT left the upper half of a negative date's Datum zero, as this cast does.
CREATE CAST (oid AS date) WITHOUT FUNCTION;
CREATE TABLE old_days AS SELECT daterange('1999-12-30', '2000-01-01') AS during;
CREATE INDEX ON old_days USING gist (during resched.window_ops);
SET LOCAL enable_seqscan = off;
SELECT is((SELECT count(*) FROM old_days WHERE during @> 4294967295::oid::date), 1::bigint, 'a date is read by its lower half');
RESET enable_seqscan;

-- Hourly windows in no order, among which one in fifty never ends.
CREATE TABLE stays (during tstzrange);
CREATE INDEX ON stays USING gist (during resched.window_ops);
INSERT INTO stays
SELECT tstzrange(starts, CASE WHEN i % 50 > 0 THEN starts + interval '1 hour' END)
FROM generate_series(1, 40000) AS i, LATERAL (SELECT timestamptz '2030-01-01' + i * interval '1 hour') AS s (starts)
ORDER BY hashint4(i);

CREATE FUNCTION index_pages_read(wanted tstzrange) RETURNS integer LANGUAGE plpgsql
SET enable_seqscan = off SET enable_indexscan = off AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM stays WHERE during && %L', wanted) INTO plan;
    RETURN (plan #>> '{0,Plan,Plans,0,Shared Hit Blocks}')::integer + (plan #>> '{0,Plan,Plans,0,Shared Read Blocks}')::integer;
END
$$;
SELECT cmp_ok(pg_relation_size('stays_during_idx') / 8192, '>', 150::bigint, 'the index has many pages');
SELECT cmp_ok(index_pages_read('[2034-01-01,2034-01-02)'), '<=', 25, 'endless windows are kept to a few of them');

CREATE TABLE numbers (span int4range);
CREATE INDEX ON numbers USING gist (span resched.window_ops);
SELECT throws_ok($$INSERT INTO numbers VALUES ('[1,2)')$$, '42804', NULL, 'another range type is refused');

SELECT * FROM finish();
ROLLBACK;
