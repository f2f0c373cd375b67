-- A fleet that is imported again: only what the file changes is written, and what is booked is kept until forced.
\ir samples.psql
SELECT no_plan();

CREATE FUNCTION report(system text, input text) RETURNS text[]
RETURN CASE system WHEN 'slurm' THEN ARRAY(SELECT ARRAY[instance, action] FROM import_slurm(input))
                   WHEN 'kubernetes' THEN ARRAY(SELECT ARRAY[instance, action] FROM import_kubernetes(input)) END;
CREATE FUNCTION check_saved_otherwise(description text, system text, input text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    expected text[];
    versions text;
BEGIN
    CALL start_over();
    expected := array_replace(report(system, input), 'added', 'unchanged');
    versions := row_versions();
    RETURN NEXT ok('unchanged' = ANY (expected), description || ' adds nodes');
    RETURN QUERY SELECT is(report(system, saved), expected, format('%s is unchanged %s', description, habit)) FROM (VALUES
        ('as it is', input),
        ('from Windows', E'\uFEFF' || replace(input, E'\n', E'\r\n')),
        ('with blank lines', replace(input, E'\n', E'\n \n')),
        ('between prompts', E'[ops@head ~]$ show nodes\n' || input || E'\n[ops@head ~]$ '),
        ('with tabs', replace(input, ' ', E'\t')),
        ('with hard spaces', replace(input, ' ', E'\u00A0')),
        ('with keys in lower case', (SELECT string_agg(coalesce(lower(m[1]), m[2]), '') FROM regexp_matches(input, '(\w+=)|(.)', 'g') m)),
        ('with a name that is not first', regexp_replace(input, '(NodeName=tern) (\S+)', '\2 \1', 'g'))
    ) v (habit, saved);
    RETURN NEXT is(row_versions(), versions, description || ' saved otherwise writes nothing');
END
$$;
SELECT check_saved_otherwise('slurm.conf', 'slurm', :'slurm_conf');
SELECT check_saved_otherwise('scontrol''s output', 'slurm', :'scontrol');
SELECT check_saved_otherwise('kubectl''s output', 'kubernetes', node_list(node('{"nvidia.com/gpu": "2"}', '{"memory": "8192"}')));

-- What the file does not mention
CALL start_over();
SELECT add_instance('a', 'cpu=4, ram=16Gi, gpu=1, seats=2', labels => '{"rack": "7"}');
SELECT set_capacity('a', 'ram=32Gi', from_now(24, NULL));
SELECT is(slurm('Features=ib', 'coast'), 'changed: cpu=8 (was cpu=4); joined cluster coast; new labels', 'the note lists the changes');
SELECT is(capacity('a', now() + '2 days'), 'cpu=8, ram=32Gi, gpu=1, seats=2', 'other dimensions and a planned upgrade stay');
SELECT is(amount(capacity('a', now() - interval '1 second'), 'cpu'), 4::numeric, 'so does the past');
SELECT is((SELECT labels FROM instances), '{"rack": "7", "slurm/features": ["ib"]}', 'and other labels');
SELECT is(slurm('', 'hill'), 'skipped: an instance of this name is in cluster "coast"', 'another cluster cannot take the instance');

CREATE FUNCTION check_shrinking(description text, demand resources, pins resources, exclusive boolean, smaller jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    booking bigint;
    versions text;
    rows_before text[];
BEGIN
    CALL start_over();
    PERFORM kubernetes(node('{"nvidia.com/gpu": "2"}', '{"memory": "8192"}'));
    INSERT INTO bookings (instance, during, demand, pins, exclusive) VALUES ('a', hours(0, 1), demand, pins, exclusive) RETURNING id INTO booking;
    PERFORM booked('cpu=1', during => hours(1, 2));
    INSERT INTO bookings (instance, during, demand, state) VALUES ('a', hours(0, 1), 'cpu=8', 'cancelled');
    versions := row_versions();
    rows_before := ARRAY(SELECT b::text FROM bookings b ORDER BY id);

    RETURN NEXT alike(kubernetes(smaller), 'kept: %room for booking ' || booking, description || ': the node is kept');
    RETURN NEXT is(row_versions(), versions, description || ': nothing is written');
    RETURN NEXT alike(kubernetes(smaller, force => true), 'changed: %forced under booking ' || booking || '%', description || ': it can be forced');
    RETURN NEXT isnt_empty('SELECT * FROM audit()', description || ': the audit then shows it');
    RETURN NEXT is(ARRAY(SELECT b::text FROM bookings b ORDER BY id), rows_before, description || ': the bookings are as they were');
    RETURN NEXT is(action_of(kubernetes(smaller)), 'unchanged', description || ': the same file then changes nothing');
END
$$;
SELECT check_shrinking('fewer CPUs than are booked', 'cpu=6', NULL, false, node('{"nvidia.com/gpu": "2", "cpu": "4"}'));
SELECT check_shrinking('a card less under an exclusive booking', NULL, NULL, true, node('{"nvidia.com/gpu": "1"}'));
SELECT check_shrinking('a pinned card less', 'gpu=1', 'gpu/1=1', false, node('{"nvidia.com/gpu": "1"}'));
SELECT check_shrinking('less memory than a share has', 'gpu=0.5, gpu_mem=6Gi', NULL, false, node('{"nvidia.com/gpu": "2"}', '{"memory": "4096"}'));

-- Only the cards that an import disabled return.
CREATE FUNCTION check_health(cards integer, expected text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM kubernetes(node(jsonb_build_object('nvidia.com/gpu', cards::text), '{"memory": "1024"}'));
    RETURN NEXT is(ARRAY[amount(capacity(), 'gpu'), amount(capacity(), 'gpu_mem')], ARRAY[cards, cards::bigint << 30]::numeric[],
                   format('the capacity is that of %s cards', cards));
    RETURN NEXT is(string_agg(CASE WHEN healthy THEN '+' ELSE '-' END, '' ORDER BY ordinal), expected, format('with %s listed, the healthy cards are %s', cards, expected))
                FROM devices;
END
$$;
CALL start_over();
SELECT check_health(4, '++++');
UPDATE devices SET healthy = false WHERE ordinal = 0;
SELECT check_health(cards, expected) FROM (VALUES (3, '-+++'), (1, '-+--'), (2, '-++-'), (3, '-+++'), (4, '-+++'), (5, '-++++')) v (cards, expected);
SELECT is(listed('gpu', 'topology'), '() () () () ()', 'cards that returned bear no mark');
SELECT lives_ok($$SELECT booked('gpu=4')$$, 'the healthy cards can be booked');
DELETE FROM bookings;
SELECT throws_ok($$SELECT booked('gpu=5')$$, '23P01', NULL, 'the one that an admin failed cannot');

-- gpu_mem in GiB with 0, 2 and 4 cards listed, when the memory of the first few is known.
CREATE FUNCTION gibibytes(known integer, OUT figures numeric[]) LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM slurm('Gres=gpu:4');
    UPDATE devices SET memory = 80::bigint << 30 WHERE ordinal < known;
    PERFORM set_capacity('a', 'gpu_mem=300Gi');
    FOR cards IN 0..4 BY 2 LOOP
        PERFORM slurm('Gres=gpu:' || cards);
        figures := figures || amount(capacity(), 'gpu_mem') / (1 << 30);
    END LOOP;
END
$$;
SELECT is(gibibytes(known), expected::numeric[], format('gpu_mem follows only cards that are all known, with %s of 4 known', known))
FROM (VALUES (0, '{300, 300, 300}'), (2, '{0, 160, 160}'), (4, '{0, 160, 300}')) v (known, expected);

CALL start_over();
SELECT slurm('Gres=gpu:a:2');
UPDATE devices SET uuid = 'GPU-1' WHERE ordinal = 0;
SELECT slurm('Gres=gpu:b:2');
SELECT is(listed('gpu', 'model'), '(a) (b)', 'a card with a UUID keeps its details');

CREATE FUNCTION open_after(VARIADIC states text[], OUT answers boolean[]) LANGUAGE plpgsql AS $$
DECLARE
    state text;
BEGIN
    FOREACH state IN ARRAY states LOOP
        PERFORM slurm(state);
        answers := answers || (SELECT schedulable FROM instances);
    END LOOP;
END
$$;
CALL start_over();
SELECT is(open_after('State=DRAIN', '', 'State=IDLE', 'State=IDLE*'), '{f, f, t, f}', 'a node is open or closed by the last state that was given');
UPDATE instances SET schedulable = true;
SELECT is(open_after('State=IDLE*', 'State=DOWN', 'State=MIXED'), '{t, f, t}', 'an admin''s opening stands until the state changes');
UPDATE instances SET schedulable = false;
SELECT is(open_after('State=DRAIN', 'State=IDLE'), '{f, f}', 'an admin''s closing stands through any state');

SELECT * FROM finish();
ROLLBACK;
