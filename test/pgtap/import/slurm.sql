-- import_slurm reads slurm.conf and scontrol's output, and reports the lines that it cannot.
\ir samples.psql
SELECT no_plan();

SELECT is(ARRAY(SELECT instance FROM import_slurm(:'slurm_conf')), '{r1n7, r2n7, tern, wren08, wren09, wren11}', 'lists of hosts are expanded');
SELECT is(capacity('wren11'), 'cpu=32, ram=128000Mi, gpu=3', 'a line is continued, and ends at its comment');
SELECT is(ARRAY(SELECT model FROM devices WHERE instance = 'wren11' ORDER BY ordinal), '{a40, a40, l4}', 'types are models');
SELECT is(capacity('r2n7'), 'cpu=32, ram=64000Mi', 'defaults add up, and an empty Gres overrides one');
SELECT is(capacity('tern'), 'cpu=16, ram=64000Mi, gpu=1', 'so does a count of CPUs');
SELECT ok((SELECT schedulable FROM instances WHERE name = 'tern'), 'a partition''s state is not the node''s');
SELECT import_slurm(:'slurm_conf' || 'DownNodes=wren[08-09] Reason=fans');
SELECT results_eq($$SELECT instance FROM candidates(hours(0, 1), 'cpu=1', labels => '{"slurm/features": ["ib", "nvme"]}')$$, ARRAY['wren11'],
                  'features are labels, and nodes that are down are no candidates');

CALL start_over();
SELECT slurm('Gres=gpu:a100:2,gpu:2');
SELECT is(ARRAY(SELECT model FROM devices ORDER BY ordinal), '{a100, a100, NULL, NULL}', 'cards with no type have no model');
CALL start_over();
SELECT slurm('Gres=gpu,gpu:l4:1');
SELECT is(ARRAY(SELECT model FROM devices ORDER BY ordinal), '{NULL, l4}', 'nor has one with no type and no count');

CALL start_over();
SELECT is(array_agg(action), '{added, added, added}', 'nodes that are down are added')
FROM import_slurm(E'DownNodes=a,b\nNodeName=a,b,c\nDownNodes=a State=DRAIN\nDownNodes=c Reason=bad fans');
SELECT is(ARRAY(SELECT labels ->> 'resched/closed' FROM instances ORDER BY name),
          ARRAY['state DRAIN', 'state DOWN', 'line 4: "fans" is not of the form Key=Value'], 'the last DownNodes counts, even if its reason is not understood');

PREPARE scontrol_report AS VALUES
    ('tern', 'added', 'cpu=4; ram is not given'),
    ('wren08', 'added', 'cpu=30, gpu=2, ram=1517Gi; not schedulable: state IDLE+DRAIN; shard is left out: book a fraction of gpu');
CALL start_over();
SELECT results_eq(format('SELECT * FROM import_slurm(%L)', :'scontrol'), 'scontrol_report', 'scontrol show node');
CALL start_over();
SELECT results_eq(format('SELECT * FROM import_slurm(%L)', replace(:'scontrol', E'\n   ', ' ')), 'scontrol_report', 'and with --oneliner');

CREATE FUNCTION capacity_from(settings text) RETURNS resources LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM slurm(settings);
    RETURN capacity();
END
$$;
SELECT is(capacity_from(settings), expected::resources, description) FROM (VALUES
    ('any Gres that is consumed counts', 'Gres=scratch:2G,gpu,bw:lustre:no_consume:4G', 'cpu=8, ram=16Gi, scratch=2147483648, gpu=1'),
    ('cores and memory are set aside', 'CoreSpecCount=1 ThreadsPerCore=2 MemSpecLimit=1024', 'cpu=6, ram=15Gi'),
    ('so is a list of CPUs', 'CpuSpecList=0-1,5', 'cpu=5, ram=16Gi'),
    ('quotes hide a setting, and spaces do not', 'Reason="no CPUs=1 here" Gres = gpu:2', 'cpu=8, ram=16Gi, gpu=2'),
    ('an indented line goes on with the node', E'\n  NodeAddr=x Gres=gpu:2\nNodeSet=s Feature=ib', 'cpu=8, ram=16Gi, gpu=2'),
    ('an empty value does not take the next setting', 'Features= Gres=gpu:2', 'cpu=8, ram=16Gi, gpu=2')
) v (description, settings, expected);

CREATE FUNCTION check_skipped(description text, line text, saying text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    RETURN NEXT alike((SELECT note FROM import_slurm(E'NodeName=b CPUs=1\n\n' || line) WHERE action = 'skipped'), 'line 3: %' || saying || '%',
                      description || ' is skipped, with its line and the cause');
    RETURN NEXT is(ARRAY(SELECT name FROM instances), '{b}', description || ' leaves just the other node');
END
$$;
SELECT check_skipped(description, line, saying) FROM (VALUES
    ('a decimal comma', 'NodeName=a CPUs=1,5', 'CPUs=1,5 is not a whole number'),
    ('memory with a unit', 'NodeName=a RealMemory=512G', 'RealMemory=512G'),
    ('a space between thousands', 'NodeName=a RealMemory=512 000', '"000" is not'),
    ('a space in a list', 'NodeName=a Gres=gpu:1, shard:4', '"shard:4" is not'),
    ('part of a card', 'NodeName=a Gres=gpu:1.5', 'gpu:1.5'),
    ('a falling range', 'NodeName=a[4-1]', 'rising'),
    ('a line of gres.conf', 'NodeName=a Name=gpu File=/dev/nvidia3 Cores=0-23 Links=-1,2,0,0', 'gres.conf'),
    ('half a record of scontrol''s', E'NodeName=a\n CPUAlloc=0 CPUTot=8\n RealMemory=512', 'cut short'),
    ('an open bracket', 'DownNodes=b[1-2 State=DOWN', 'unbalanced'),
    ('DownNodes with no name', 'DownNodes= State=DOWN', 'no name'),
    ('DownNodes with an unknown name', 'DownNodes=b,c', 'no NodeName line'),
    ('an Include', 'Include nodes.conf', 'included file')
) v (description, line, saying);

CALL start_over();
SELECT throws_saying(format('SELECT import_slurm(%L)', input), state, saying, description) FROM (VALUES
    ('a file with no nodes', 'Name=gpu Type=h100 File=/dev/nvidia0', '22P02', 'no line'),
    ('too many nodes', E'NodeName=b CPUs=1\nNodeName=a[0-100000]', '54000', 'line 2'),
    ('too many cards', 'NodeName=a Gres=gpu:1G', '54000', '8192')
) v (description, input, state, saying);

SELECT * FROM finish();
ROLLBACK;
