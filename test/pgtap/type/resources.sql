\ir ../setup.psql
SET LOCAL search_path = resched, public;
SELECT no_plan();

-- Exactness.
SELECT is('cpu=0.1'::resources + 'cpu=0.1' + 'cpu=0.1', 'cpu=0.3', 'three tenths are 0.3');
SELECT is(amount('cpu=1.15', 'CPU') * 100, 115.0, 'an amount comes out as it went in');
SELECT is(amount('cpu=1', 'gpu'), 0.0, 'an absent dimension is 0');
SELECT is(sum('cpu=1u, ram=1Ei'::resources), 'cpu=0.01, ram=10000Ei', 'a sum keeps its smallest and largest digits')
FROM generate_series(1, 10000);
SELECT is(sum(r), 'cpu=1', 'sum passes over nulls') FROM unnest('{NULL, cpu=1, NULL}'::resources[]) AS r;
SELECT is(sum(NULL::resources), NULL, 'the sum of nothing is null');
SELECT setseed(0.5);
SELECT is(count(*) FILTER (WHERE amount(n::resources, 'units') <> n::numeric(30, 6)), 0::bigint, 'rounds as numeric does')
FROM (SELECT (1 + random() * 1e8)::bigint * 10.0 ^ (random() * 20 - 6)::int * 0.5 FROM generate_series(1, 5000)) AS s (n);

-- Comparison.
SELECT ok('cpu=1, gpu=0'::resources = 'cpu=1000m', 'equality ignores zeros');
SELECT ok('cpu=1'::resources <> 'cpu=1, gpu=1u', 'a millionth is a difference');
SELECT ok('cpu=1, gpu=0'::resources <@ 'cpu=1, ram=1Gi', 'a part fits within its whole');
SELECT ok(NOT 'cpu=1, gpu=1'::resources <@ 'cpu=8', 'nothing fits in an absent dimension');
SELECT ok('cpu=8'::resources @> 'cpu=1' AND NOT 'cpu=1'::resources @> 'cpu=8', '@> is the converse');
SELECT throws_ok($$SELECT 'cpu=1'::resources <= 'gpu=2'$$, '42883', NULL, 'no <= is there to mistake for <@');

CREATE TEMP TABLE samples AS
SELECT (format('a=%s, b=%s', i % 5, i % 7 / 2.0) || CASE WHEN i % 2 = 0 THEN ', aa=0' ELSE '' END)::resources AS r
FROM generate_series(1, 700) AS i;
SET LOCAL enable_hashagg = off;
SELECT is(count(*), 35::bigint, 'groups by sorting') FROM (SELECT DISTINCT r FROM samples) AS s;
RESET enable_hashagg;
SET LOCAL enable_sort = off;
SELECT is(count(*), 35::bigint, 'groups by hashing') FROM (SELECT DISTINCT r FROM samples) AS s;
RESET enable_sort;
CREATE INDEX ON samples (r);
SET LOCAL enable_seqscan = off;
SELECT results_eq(
    $$SELECT count(*) FILTER (WHERE r ~<~ 'a=1'), count(*) FILTER (WHERE r ~>~ 'a=1'), count(*)
      FROM samples WHERE r ~>=~ 'b=3' AND r ~<=~ 'a=1, b=1'$$,
    $$VALUES (20::bigint, 40::bigint, 80::bigint)$$,
    'a B-tree finds a range');
RESET enable_seqscan;
SELECT ok(amvalidate(oid), 'operator class is valid') FROM pg_opclass WHERE opcname = 'resources_ops';

-- Pasted text.
SELECT is(input::resources, 'cpu=1, ram=2Gi', what)
FROM (VALUES
    (E'cpu=1,\r\n\tram=2Gi\r\n', 'line ends'),
    (U&'\FEFFcpu=1, ram=2Gi', 'a byte-order mark'),
    (U&'cpu\00A0=\00A01,\00A0ram=2\202FGi\200B', 'no-break and zero-width spaces'),
    (U&'\FEFF{"cpu": 1, "ram": "2\00A0GiB "}\00A0', 'the same around JSON')
) AS cases (input, what);

-- Refusals.
SELECT throws_ok(format('SELECT %L::resources', input), sqlstate, NULL, left(input, 30))
FROM (VALUES
    ('cpu=1,5', '22P02'),
    (U&'seats=1\202F000', '22P02'),
    (U&'cpu=\22121', '22P02'),
    (U&'\201Ccpu\201D=1', '22P02'),
    ('cpu=1, cpu=1', '22P02'),
    ('{"cpu": 1, "CPU": 1}', '22P02'),
    ('{"a\u0000b": 1}', '22P02'),
    ('cpu=-1', '22003'),
    ('cpu=1e-7', '22003'),
    ('cpu=1e24', '22003'),
    (repeat('x', 256) || '=1', '54000'),
    ('"' || repeat('x', 256) || '"=1', '54000'),
    ('{"' || repeat('x', 256) || '": 1}', '54000'),
    (to_json(to_json(to_json(to_json(to_json('cpu=1'::text)::text)::text)::text)::text)::text, '54000')
) AS cases (input, sqlstate);
SELECT throws_ok(format('SELECT (%s)::resources', expression), '22003', NULL, expression)
FROM unnest(ARRAY['-1', '1e24', '1e-7', $$'NaN'::numeric$$, $$'Infinity'::float4$$]) AS expression;
SELECT throws_ok($$SELECT 'null'::jsonb::resources$$, '22P02', NULL, 'JSON null');
SELECT throws_ok($$SELECT 'cpu=1'::resources - 'cpu=2'$$, '22003', NULL, 'a negative difference');
SELECT throws_ok($$SELECT sum('x=1e23'::resources) FROM generate_series(1, 10)$$, '22003', NULL, 'too large a sum');

-- The widest value, which is stored compressed or out of line.
CREATE TEMP TABLE widest AS
SELECT string_agg(md5(i::text) || '=1', ', ')::resources AS r FROM generate_series(1, 16384) AS i;
SELECT is(sum(a.amount), 16384.0, 'the most dimensions are stored') FROM widest, amounts(r) AS a;
SELECT ok(r = r::text::resources AND r = r::jsonb::resources, 'and read back') FROM widest;
SELECT throws_ok($$SELECT (r::text || ', x=1')::resources FROM widest$$, '54000', NULL, 'one more in text');
SELECT throws_ok($$SELECT r + 'x=1' FROM widest$$, '54000', NULL, 'one more in a sum');

-- Casts.
CREATE TEMP TABLE assigned (r resources);
SELECT lives_ok(format('INSERT INTO assigned VALUES (%L::%s)', '2', type), 'assigned from ' || type)
FROM unnest('{text, varchar, json, jsonb, int2, int4, int8, float4, float8, numeric}'::text[]) AS type;
SELECT is(sum(r), 'units=20', 'each as units') FROM assigned;
SELECT results_eq(
    $$SELECT castsource::regtype, casttarget::regtype FROM pg_cast
      WHERE 'resources'::regtype IN (castsource, casttarget) AND castcontext = 'i'$$,
    $$VALUES ('jsonb'::regtype, 'resources'::regtype)$$,
    'only jsonb is cast implicitly');

-- The operators' functions are public, for drivers that cannot write an operator.
SELECT is(ARRAY[resources_lt(a, b), resources_le(a, b), resources_eq(a, b), resources_ne(a, b), resources_ge(a, b), resources_gt(a, b)],
          expected, format('%s against %s', a, b))
FROM (VALUES ('cpu=1'::resources, 'cpu=2'::resources, '{t, t, f, t, f, f}'::boolean[]),
             ('cpu=1', 'cpu=1000m', '{f, t, t, f, t, f}'),
             ('cpu=2', 'cpu=1', '{f, f, f, t, t, t}')) cases (a, b, expected);
SELECT is(resources_subtract('cpu=3, gpu=1', 'cpu=1'), 'cpu=2, gpu=1', 'a difference');
SELECT is(excess('cpu=3, gpu=1', 'cpu=1, gpu=2'), 'cpu=2', 'and one that stops at 0');
SELECT is(ARRAY[covers('cpu=3, gpu=1', 'cpu=3'), covers('cpu=3', 'cpu=1, gpu=1')], '{t, f}', 'to cover is to have no less of anything');
SELECT is(cpuset('cpu/0=1, cpu/1=1, cpu/2=1, cpu/8=0.5, gpu/3=1'), '0-2,8', 'pinned cores as a Linux CPU list');
SELECT is(library_version(), extversion, 'the library is of the extension''s version') FROM pg_extension WHERE extname = 'resched';

RESET search_path;
SELECT ok(resched.fits_within(resched.resources_add('cpu=1', '{"cpu": 1}'::jsonb), 'cpu=2'), 'functions need no path');

SELECT * FROM finish();
ROLLBACK;
