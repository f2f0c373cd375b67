-- import_lscpu reads each of lscpu's tables, however it was saved.
\ir samples.psql
SELECT no_plan();

CREATE FUNCTION cpu_places() RETURNS text RETURN listed('cpu', $$ordinal, topology -> 'core', topology -> 'socket', numa$$);
\set places '(0,0,0,0) (1,1,1,2) (2,0,0,0) (3,1,1,2)'

CREATE FUNCTION check_format(description text, output text, places text, parsable text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(lscpu(output), 'added: cpu=4; added cpu 0-3', description || ': the CPUs are added');
    RETURN NEXT is(cpu_places(), places, description || ': with their cores, sockets and nodes');
    RETURN NEXT is(lscpu(parsable), 'unchanged', description || ': as -p has them');
    CALL start_over();
END
$$;
SELECT check_format(options || ', ' || habit, saved, :'places', :'lscpu_p') FROM (VALUES
    ('-p', :'lscpu_p'),
    ('-e', :'lscpu_e'),
    ('-J -e', :'lscpu_json'),
    ('reordered, --all', E'Node,Core,# CPU,Socket\n0,0,0,0\n2,1,1,1\n0,0,2,0\n2,1,3,1\n,,4,\n')
) v (options, output), habits(output);

CREATE FUNCTION places_from(output text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM lscpu(output);
    RETURN cpu_places();
END
$$;
SELECT is(places_from(:'lscpu_json' || E'\n' || prompt), :'places', 'below JSON, the prompt ' || prompt)
FROM (VALUES ('me@host [~]'), ('me {main}'), ('$ echo "done"')) v (prompt);

CALL start_over();
SELECT is(lscpu(E'# CPU,Core,Socket,Node\n1,0,0,\n5,1,0,\nops@a:~$'),
          E'added: cpu=2; added cpu 1,5\nskipped: line 4 was not understood: ops@a:~$', 'numbers may have gaps, and a stray line is reported');
SELECT is(cpu_places(), '(1,0,0,) (5,1,0,)', 'a blank node is unknown');

SELECT is(places_from(E'# CPU,Core,Socket,Node\n' || string_agg(line, E'\n' ORDER BY cpu)), string_agg('(' || line || ')', ' ' ORDER BY cpu),
          'four threads a core, and eight nodes')
FROM generate_series(0, 31) cpu, concat_ws(',', cpu, cpu / 4, cpu / 16, cpu / 4) line;
SELECT is((SELECT cpuset FROM cpu_plans('a', hours(0, 1), 4, policy => 'full-pcpus-only') LIMIT 1), '0-3', 'a whole core is its four threads');

-- In the format of a line, the first argument is the CPU and the second its core.
CREATE FUNCTION cores_from(header text, line text, cores integer[]) RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM lscpu(header || string_agg(E'\n' || format(line, place - 1, core), '' ORDER BY place)) FROM unnest(cores) WITH ORDINALITY c (core, place);
    RETURN (SELECT count(DISTINCT topology -> 'core') FROM devices);
END
$$;
SELECT is(cores_from(header, line, cores), cardinality(cores), 'core numbers that repeat across core types are different cores: ' || header) FROM (VALUES
    ('CPU,Core,Socket,,L1d,L2', '%1$s,%2$s,0,,%1$s,%1$s', ARRAY[0, 1, 0, 1]),
    ('CPU,Core,Socket,L1d:L2', '%1$s,%2$s,0,%1$s:%1$s', ARRAY[0, 1, 0, 1]),
    ('CPU,Core,Socket', '%1$s,%2$s,0', ARRAY[0, 1, 2, 0, 1, 0, 1, 0])
) v (header, line, cores);

CALL start_over();
SELECT nvidia_smi(smi('{1}'));
SELECT throws_saying(format('SELECT lscpu(%L)', output), '22P02', saying, description) FROM (VALUES
    ('the summary as JSON', '{"lscpu": [{"field": "CPU(s):", "data": "2"}]}', 'lscpu -J -e'),
    ('broken JSON', E'$ lscpu -J -e\n{"cpus": [\n{"cpu": }]}', 'line 3'),
    ('JSON with a bare dash', '{"cpus": [{"cpu": 0, "core": -}]}', 'Run lscpu -p'),
    ('the summary', E'Architecture: x86_64\nCPU family: 6', 'no table of online CPUs'),
    ('no header', '0,0,0,0', 'line 1: there is no header'),
    ('a short line', :'lscpu_p' || '4,1', 'line 7: there are 2 values for 9 columns'),
    ('a CPU that is no number', :'lscpu_p' || 'x,1,1,1', 'line 7: CPU "x"'),
    ('a spreadsheet''s error', :'lscpu_p' || '#REF!,1,1,1', 'line 7: CPU "#ref!"'),
    ('the table twice', repeat(:'lscpu_p', 2), 'line 9: cpu 0 is also on line 3'),
    ('another language', replace(:'lscpu_e', 'yes', 'ja'), 'line 2: ONLINE "ja"')
) v (description, output, saying);

SELECT * FROM finish();
ROLLBACK;
