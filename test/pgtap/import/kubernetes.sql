-- import_kubernetes reads nodes' quantities, cards and conditions, and nothing but nodes.
\ir samples.psql
SELECT no_plan();

CREATE FUNCTION capacity_from(node jsonb) RETURNS resources LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    PERFORM kubernetes(node);
    RETURN capacity();
END
$$;
SELECT is(amount(capacity_from(node(jsonb_build_object('example.com/x', quantity::jsonb))), 'example.com/x'), value, 'the quantity ' || quantity) FROM (VALUES
    ('"500m"', 0.5), ('"16Gi"', 17179869184), ('"16G"', 16e9), ('"1e3"', 1000), ('"1E3"', 1000), ('"1k"', 1000),
    ('"1E"', 1e18), ('"1.2Gi"', 1288490188.8), ('"35714286n"', 0.035714), ('"5u"', 0.000005), ('"1."', 1),
    ('".5"', 0.5), ('"+2"', 2), ('"25e-1"', 2.5), ('"16GB"', 16e9), ('"16GiB"', 17179869184), ('" 3 "', 3), ('4', 4)
) v (quantity, value);

SELECT is(capacity_from(node('{"cpu": "7500m", "memory": "15000000Ki", "ephemeral-storage": "82944000000", "hugepages-1Gi": "0"}',
                             status => '{"capacity": {"cpu": "8", "memory": "16Gi"}}')),
          'cpu=7.5, ram=15360000000, storage=82944000000', 'what is allocatable is used');

CREATE FUNCTION check_bad_quantity(quantity jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    RETURN NEXT matches(string_agg(concat_ws(': ', action, note), E'\n'), '^skipped: [^\n]*(memory|ram)[^\n]*\nadded: [^\n]*$',
                        format('memory of %s skips its node alone', quantity))
                FROM import_kubernetes(node_list(node(jsonb_build_object('memory', quantity)), node(name => 'b')));
    RETURN NEXT is(ARRAY(SELECT name FROM instances), '{b}', format('memory of %s adds no instance', quantity));
END
$$;
SELECT check_bad_quantity(quantity) FROM jsonb_array_elements('["1K", "2mi", "1,5", "", "-1", null, "<unknown>", "16"]') quantity;

CREATE FUNCTION check_cards(description text, node jsonb, cards integer, model text, mebibytes bigint, others jsonb) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    RETURN NEXT is(action_of(kubernetes(node)), 'added', description || ': the node is added');
    RETURN NEXT is(capacity(), (jsonb_strip_nulls(jsonb_build_object('cpu', 8, 'ram', 16::bigint << 30, 'gpu', nullif(cards, 0),
                                                                     'gpu_mem', cards * (mebibytes << 20))) || others)::resources,
                   description || ': its capacity');
    RETURN NEXT is(ARRAY(SELECT (d.model, d.memory)::text FROM devices d), array_fill((model, mebibytes << 20)::text, ARRAY[cards]), description || ': its cards');
    RETURN NEXT is(action_of(kubernetes(node)), 'unchanged', description || ': a second import changes nothing');
END
$$;
SELECT check_cards(description, node(offered::jsonb, labels::jsonb), cards, model, mebibytes, others::jsonb) FROM (VALUES
    ('whole cards', '{"nvidia.com/gpu": "2"}', '{"product": "L40", "memory": "46068", "replicas": "1"}', 2, 'L40', 46068, '{}'),
    ('unknown memory', '{"nvidia.com/gpu": "2"}', '{"memory": "N/A"}', 2, NULL, NULL, '{}'),
    ('time slices', '{"nvidia.com/gpu": "20"}', '{"product": "T4-SHARED", "replicas": "10", "memory": "15360"}', 2, 'T4', 15360, '{}'),
    ('renamed time slices', '{"nvidia.com/gpu": "0", "nvidia.com/gpu.shared": "20"}', '{"replicas": "10"}', 2, NULL, NULL, '{}'),
    ('time slices of counted cards', '{"nvidia.com/gpu": "20"}', '{"product": "T4-SHARED", "count": "4"}', 4, 'T4', NULL, '{}'),
    ('time slices of uncounted cards', '{"nvidia.com/gpu.shared": "20"}', '{}', 0, NULL, NULL, '{}'),
    ('only MIG slices', '{"nvidia.com/gpu": "0", "nvidia.com/mig-1g.12gb": "7"}', '{"count": "1", "memory": "11008"}', 0, NULL, NULL, '{"nvidia.com/mig-1g.12gb": 7}'),
    ('a card beside MIG slices', '{"nvidia.com/gpu": "1", "nvidia.com/mig-1g.12gb": "7"}', '{"memory": "11008"}', 1, NULL, NULL, '{"nvidia.com/mig-1g.12gb": 7}'),
    ('AMD', '{"amd.com/gpu": "4"}', '{}', 4, NULL, NULL, '{}'),
    ('Intel', '{"gpu.intel.com/i915": "3"}', '{}', 0, NULL, NULL, '{"gpu.intel.com/i915": 3}')
) v (description, offered, labels, cards, model, mebibytes, others);

CREATE FUNCTION check_open(description text, spec jsonb, status jsonb, is_open boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN NEXT is(amount(capacity_from(node('{"nvidia.com/gpu": "1"}', spec => spec, status => status)), 'cpu'), 8::numeric, description || ' keeps its capacity');
    RETURN NEXT is((SELECT schedulable FROM instances), is_open, description || CASE WHEN is_open THEN ' is open' ELSE ' is closed' END);
    PERFORM kubernetes(node());
    RETURN NEXT ok((SELECT schedulable FROM instances), description || ' is open once that has passed');
END
$$;
SELECT check_open(description, spec::jsonb, status::jsonb, is_open) FROM (VALUES
    ('a cordoned node', '{"unschedulable": true}', '{}', false),
    ('a tainted node', '{"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}', '{}', false),
    ('a node that prefers no work', '{"taints": [{"key": "dedicated", "effect": "PreferNoSchedule"}]}', '{}', true),
    ('a node tainted for its cards', '{"taints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}]}', '{}', true),
    ('a node that is not ready', '{}', '{"conditions": [{"type": "Ready", "status": "False"}]}', false),
    ('a node that may not be ready', '{}', '{"conditions": [{"type": "Ready", "status": "Unknown"}]}', false),
    ('a ready node', '{}', '{"conditions": [{"type": "DiskPressure", "status": "False"}, {"type": "Ready", "status": "True"}]}', true)
) v (description, spec, status, is_open);

CALL start_over();
SELECT throws_saying(format('SELECT import_kubernetes(%L)', input), state, saying, description) FROM (VALUES
    ('null', NULL, '22P02', 'no line'),
    ('a table', E'NAME STATUS\na Ready', '22P02', 'no line'),
    ('broken JSON below a prompt', E'$ kubectl\n\n{\n"items": [,]\n}', '22P02', 'JSON data, line 4'),
    ('JSON cut short', left(node_list(node()), -20), '22P02', 'cannot be read as JSON'),
    ('two documents', concat_ws(E'\n', node(), '[~]', node(name => 'b')), '22P02', 'JSON data, line 2'),
    ('another tool''s JSON', E'\n{"lscpu": []}', '22023', 'the JSON document is neither')
) v (description, input, state, saying);

CREATE FUNCTION actions_from(input text) RETURNS text[] LANGUAGE plpgsql AS $$
BEGIN
    CALL start_over();
    RETURN ARRAY(SELECT instance || ' ' || action FROM import_kubernetes(input));
END
$$;
SELECT is(actions_from(concat_ws(E'\n', prompt, document, prompt)), '{a added}', format('%s between the prompts %s', layout, to_json(prompt)))
FROM (VALUES (E'me@host [~]\n$ '), ('[12:00]'), ('[1]'), ('me {main}'), ('$ echo "done"'), (E'\nso far,\n[~]')) p (prompt),
     (VALUES ('lines', node_list(node())), ('one line', node()::text)) d (layout, document);

CALL start_over();
SELECT is(array_agg(action), '{skipped, skipped, skipped, skipped}', 'a pod, a number, a bare name and a node that is there twice are skipped')
FROM import_kubernetes(jsonb_build_array(node(name => 'p') || '{"kind": "Pod"}', 5, '{"metadata": {"name": "q"}}'::jsonb, node(), node('{"cpu": "4"}'))::text);
SELECT is((SELECT action FROM import_kubernetes(node()::text)), 'added', 'a node needs no list around it');

SELECT * FROM finish();
ROLLBACK;
