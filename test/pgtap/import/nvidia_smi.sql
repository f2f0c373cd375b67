-- import_nvidia_smi reads cards, their memory and their MIG slices.
\ir samples.psql
SELECT no_plan();

CREATE FUNCTION check_format(description text, output text, columns text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(nvidia_smi(output, columns => columns), 'added: gpu=2, gpu_mem=163118Mi; added gpu 0-1', description || ': the cards are added');
    RETURN NEXT is(listed('gpu', 'uuid, model, memory'), format('(%s,"h100 80gb",%3$s) (%2$s,"h100 80gb",%3$s)', card(1), card(2), 81559::bigint << 20),
                   description || ': with their UUIDs, model and memory');
    RETURN NEXT is(nvidia_smi(smi('{1, 2}')), 'unchanged', description || ': as plain CSV has them');
    CALL start_over();
END
$$;
SELECT check_format(options || ', ' || habit, saved, columns) FROM (VALUES
    ('csv', smi('{1, 2}'), NULL),
    ('noheader,nounits', regexp_replace(smi('{1, 2}', '81559'), '^[^\n]*\n', ''), 'index,uuid,name,memory.total'),
    ('reordered', format(E'memory.total [MiB], gpu_name, uuid\n81559, h100 80gb, %s\n81559, h100 80gb, %s', card(1), card(2)), NULL)
) v (options, output, columns), habits(output);

CREATE FUNCTION check_unknown_memory(written text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    memory CONSTANT numeric := 81559::bigint << 20;
BEGIN
    PERFORM nvidia_smi(smi('{1}') || format('1, %s, RTX 4090, %s', card(2), written));
    RETURN NEXT is(listed('gpu', 'model, memory'), format('("h100 80gb",%s) ("RTX 4090",)', memory), written || ' is unknown memory, not zero');
    RETURN NEXT is(total('gpu_mem'), 0::numeric, written || ' leaves no gpu_mem to book');
    PERFORM nvidia_smi(smi('{1, 2}'));
    RETURN NEXT is(nvidia_smi(smi('{1, 2}', written)), 'unchanged', written || ' does not replace known memory');
    RETURN NEXT is(total('gpu_mem'), 2 * memory, written || ' leaves the gpu_mem of known cards');
    CALL start_over();
END
$$;
SELECT check_unknown_memory(written) FROM (VALUES ('[N/A]'), ('[Insufficient Permissions]')) v (written);

-- The lines of nvidia-smi -L
CREATE FUNCTION whole(number integer) RETURNS text RETURN format(E'GPU %s: A100 (UUID: %s)\n', number, card(number));
CREATE FUNCTION slice(profile text, number integer) RETURNS text
RETURN format(E'  MIG %s  Device %s: (UUID: MIG-%s)\n', profile, number, substr(card(90 + number), 5));

SELECT is(nvidia_smi(whole(0) || slice('1g.5gb', 0) || slice('1g.5gb', 1) || slice('1g.5gb+me', 2) || whole(1)),
          'added: gpu=1, nvidia.com/mig-1g.5gb=2, nvidia.com/mig-1g.5gb.me=1; added gpu 1', 'a card that MIG has cut up is its slices');
SELECT throws_saying($$SELECT nvidia_smi(smi('{0, 1}'))$$, '22P02', 'line 2: the instance has MIG slices', 'a query that is silent on MIG is then refused');

CALL start_over();
SELECT nvidia_smi(whole(0) || slice('1g.5gb', 0));
SELECT nvidia_smi(format(E'index, uuid, mig.mode.current\n0, %s, Enabled\n1, %s, [N/A]\n', card(0), card(1)));
SELECT is(ARRAY[total('gpu'), total('nvidia.com/mig-1g.5gb')], '{1, 1}', 'a query says which cards are cut up, but not into what');
SELECT nvidia_smi(format(E'index, uuid, mig.mode.current\n0, %s, Disabled\n1, %s, [N/A]\n', card(0), card(1)));
SELECT is(ARRAY[total('gpu'), total('nvidia.com/mig-1g.5gb')], '{2, 0}', 'the slices go when no card is cut up');

CALL start_over();
SELECT nvidia_smi(format('GPU 0: Orin (nvgpu) (UUID: %s)', substr(card(1), 5)));
SELECT is(listed('gpu', 'uuid, model'), format('(%s,"Orin (nvgpu)")', card(1)), 'a Jetson''s UUID has no prefix');

CALL start_over();
SELECT nvidia_smi(smi('{1}'));
SELECT throws_saying(format('SELECT nvidia_smi(%L)', output), '22P02', saying, description) FROM (VALUES
    ('no cards', 'No devices were found', 'lists no cards'),
    ('no header', split_part(smi('{1}'), E'\n', 2), 'columns =>'),
    ('a card twice', smi('{1, 1}'), format('line 3: %s is also on line 2', card(1))),
    ('a comma between thousands', smi('{1}', '81,559 MiB'), 'line 2: there are 5 values'),
    ('a point between thousands', smi('{1}', '81.559'), 'line 2: memory.total "81.559"'),
    ('no UUID for a card that had one', E'index, name\n0, h100', 'line 2: the card has no UUID')
) v (description, output, saying);

SELECT * FROM finish();
ROLLBACK;
