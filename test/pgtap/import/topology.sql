-- import_gpu_topology gives cards their links, sockets and NUMA nodes.
\ir samples.psql
SELECT no_plan();

CREATE FUNCTION card_places() RETURNS text RETURN listed('gpu', $$topology -> 'link', topology -> 'socket', numa$$);

CREATE FUNCTION check_habit(habit text, saved text, clean text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM nvidia_smi(smi('{1, 2, 3, 4}'));
    RETURN NEXT is(gpu_topology(saved), 'changed: changed gpu 0-3', habit || ': every card changes');
    RETURN NEXT is(card_places(), '(0,0,0) (0,0,0) (1,1,2) (2,1,)', habit || ': to its link, socket and node');
    RETURN NEXT is(gpu_topology(clean), 'unchanged', habit || ': as the clean matrix has them');
    RETURN NEXT is(nvidia_smi(smi('{1, 2, 3, 4}')), 'unchanged', habit || ': and importing the cards again leaves them');
    CALL start_over();
END
$$;
SELECT check_habit(habit, saved, :'topology') FROM habits(:'topology');

SELECT lscpu(:'lscpu_p'), nvidia_smi(smi('{1, 2, 3, 4}'));
SELECT gpu_topology(replace(:'topology', '1,3', '1-3:2'));
SELECT is(split_part(card_places(), ' ', 4), '(2,1,2)', 'a missing node is taken from the CPUs');

CALL start_over();
SELECT lscpu(:'lscpu_p'), nvidia_smi(smi('{1, 2, 3, 4}'));
SELECT gpu_topology(replace(replace(:'topology', E'0,2\t0\t\tN/A', E'0,2\t\t\t7'), E'1,3\t2', E'\t2'));
SELECT is(listed('gpu', 'numa'), '(0) (0) () (2)', 'an empty affinity shifts nothing');

CALL start_over();
SELECT nvidia_smi(smi('{0, 1, 2, 3, 4}'));
SELECT is(split_part(gpu_topology('GPU0 GPU1 GPU2 GPU3 GPU4 GPU5
GPU0 X NV1 NV1 SYS SYS SYS
GPU1 NV1 X SYS SYS SYS SYS
GPU2 NV1 SYS X PIX PIX PIX
GPU3 SYS SYS PIX X PXB PHB
GPU4 SYS SYS PIX PXB X PHB
GPU5 SYS SYS PIX PHB PHB X'), E'\n', 2), 'skipped: line 7: the instance has no GPU5; import its cards first', 'an unknown card is skipped');
SELECT is(listed('gpu', $$topology -> 'link'$$), '(0) (0) (1) (2) (2)', 'the links of a mesh and a switch');

SELECT is(ARRAY(SELECT resched_internal.cpu_list_cell('line 1', list)), members, format('the list of CPUs "%s"', list)) FROM (VALUES
    ('0-3,8', ARRAY[0, 1, 2, 3, 8]),
    ('0-6:2', '{0, 2, 4, 6}'),
    ('0-15:2/8', '{0, 1, 8, 9}'),
    ('', '{}')
) v (list, members);

CALL start_over();
SELECT nvidia_smi(smi('{1}'));
SELECT throws_saying(format('SELECT gpu_topology(%L)', output), '22P02', saying, description) FROM (VALUES
    ('no text', '', 'no header'),
    ('a matrix cut short', split_part(:'topology', E'GPU3\tSYS', 1), 'GPU3 is in the header but has no row'),
    ('an unknown link', regexp_replace(:'topology', 'NODE', 'FAR'), 'line 4: "FAR"'),
    ('a link that differs by direction', regexp_replace(:'topology', 'NODE', 'PIX'), 'the link back is'),
    ('a falling range of CPUs', replace(:'topology', '0,2', '3-1'), 'line 2: "3-1"'),
    ('a stride of 0', replace(:'topology', '0,2', '0-3:0'), 'line 2: "0-3:0"'),
    ('a mask of CPUs', replace(:'topology', '0,2', '0000FF'), 'line 2: "0000FF"')
) v (description, output, saying);

SELECT * FROM finish();
ROLLBACK;
