
-- import_gpu_topology().  A matrix is an object of rows by card, as in {"GPU0": {"GPU1": "NV4", "place": "line 2"}}.

CREATE FUNCTION resched_internal.read_gpu_matrix(output text, OUT matrix jsonb, OUT cards text[], OUT skipped text[])
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    max_cards CONSTANT integer := 256;
    place text;
    content text;
    words text[];
    names text[];
    cells jsonb;
BEGIN
    matrix := '{}';
    skipped := '{}';
    FOR place, content IN SELECT l.place, upper(l.content COLLATE "C") FROM resched_internal.output_lines(output) l LOOP
        -- Tabs are doubled or lost too often to count them.  A paste can also drop an escape's first byte alone.
        content := regexp_replace(content, '(\^\[)?\[[04]M|"', '', 'g');
        content := regexp_replace(regexp_replace(content, '(CPU|NUMA)\s+AFFINITY', '\1_AFFINITY', 'g'), 'GPU\s+NUMA\s+ID', 'GPU_NUMA_ID');
        words := regexp_split_to_array(btrim(content, E' \t;'), '[\s;]+');
        IF names IS NULL THEN
            CONTINUE WHEN content !~ '\mGPU[0-9]{1,6}\M' OR content !~ '^[\w\s;]+$' OR 'X' = ANY (words);
            names := words;
            cards := ARRAY(SELECT name FROM unnest(names) name WHERE name ~ '^GPU[0-9]{1,6}$' ORDER BY length(name), name);
            IF cardinality(cards) > max_cards THEN
                RAISE program_limit_exceeded USING
                    MESSAGE = format('a topology cannot have more than %s cards', max_cards),
                    HINT = 'Give the output of one run on one machine.';
            END IF;
        ELSIF words[1] ~ '^GPU[0-9]+$' THEN
            IF matrix ? words[1] OR words[1] <> ALL (cards) THEN
                PERFORM resched_internal.refuse_output(
                    place, format(CASE WHEN matrix ? words[1] THEN '%s has a second row' ELSE '%s is not in the header' END, words[1]),
                    'Give the output of one run of nvidia-smi topo -m.');
            END IF;
            cells := resched_internal.name_cells(
                place, names, words[2:], (SELECT max(n)::integer FROM unnest(names) WITH ORDINALITY c (name, n) WHERE name !~ 'AFFINITY|NUMA'));
            -- With an affinity left empty, a lone number could belong to any of those columns.
            IF cardinality(words) <= cardinality(names) THEN
                cells := cells - 'NUMA_AFFINITY' - CASE WHEN cells ->> 'CPU_AFFINITY' ~ '^[0-9]+$' THEN 'CPU_AFFINITY' ELSE '' END;
            END IF;
            matrix := matrix || jsonb_build_object(words[1], cells || jsonb_build_object('place', place));
        ELSIF words[1] <> ALL (names) AND content !~ '^#|LEGEND:|^\S+\s+=\s|^NIC[0-9]+:' THEN
            skipped := skipped || resched_internal.skipped_note(place, content);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.read_gpu_matrix IS 'reads nvidia-smi topo -m';

CREATE FUNCTION resched_internal.check_gpu_matrix(matrix jsonb, cards text[]) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hint CONSTANT text := 'Give the whole output of nvidia-smi topo -m, with tabs or spaces between its columns.';
BEGIN
    IF cards IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'the output has no header that names cards, such as GPU0', hint);
    END IF;
    PERFORM resched_internal.refuse_output(NULL, format('%s is in the header but has no row', card), hint)
    FROM unnest(cards) card WHERE NOT matrix ? card;
    PERFORM resched_internal.refuse_output(matrix -> a ->> 'place', format('"%s" cannot be the link from %s to %s', left(matrix -> a ->> b, 80), a, b), hint)
    FROM unnest(cards) a, unnest(cards) b
    WHERE matrix -> a ->> b !~ CASE WHEN a = b THEN '^X$' ELSE '^(NV[0-9]+|PIX|PXB|PHB|NODE|SYS|SOC)$' END;
    PERFORM resched_internal.refuse_output(
        matrix -> a ->> 'place', format('the link from %s to %s is %s, but the link back is %s', a, b, matrix -> a ->> b, matrix -> b ->> a), hint)
    FROM unnest(cards) a, unnest(cards) b WHERE matrix -> a -> b <> matrix -> b -> a;
END
$$;
COMMENT ON FUNCTION resched_internal.check_gpu_matrix IS 'refuses a matrix that is incomplete or contradicts itself';

-- An NVLink hides how two cards are joined over PCIe, so then their affinities tell whether they share a socket.
CREATE FUNCTION resched_internal.cards_are_near(a jsonb, b jsonb, link text, level text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE
    WHEN link ~ '^NV' THEN level = 'link' OR a -> 'CPU_AFFINITY' IS NOT DISTINCT FROM b -> 'CPU_AFFINITY'
    WHEN level = 'link' THEN link IN ('PIX', 'PXB') AND NOT jsonb_build_array(a, b) @? '$[*].* ? (@ starts with "NV")'
    ELSE link NOT IN ('SYS', 'SOC')
END;
COMMENT ON FUNCTION resched_internal.cards_are_near IS 'whether the cards of two rows may share a label at a level';

-- Every two cards of a group are near each other: in a mesh, a chain of links would join them all and say nothing.
CREATE FUNCTION resched_internal.group_cards(matrix jsonb, cards text[], level text) RETURNS integer[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    groups integer[] := '{}';
    card text;
BEGIN
    FOREACH card IN ARRAY cards LOOP
        groups := groups || coalesce(
            (SELECT label FROM unnest(groups, cards[:cardinality(groups)]) g (label, member) GROUP BY label
             HAVING bool_and(resched_internal.cards_are_near(matrix -> card, matrix -> member, matrix -> card ->> member, level))
             ORDER BY label LIMIT 1),
            (SELECT max(label) + 1 FROM unnest(groups) label), 0);
    END LOOP;
    RETURN groups;
END
$$;
COMMENT ON FUNCTION resched_internal.group_cards IS 'each card''s label at a level, counting from 0';

CREATE FUNCTION resched_internal.card_home(target text, cells jsonb, OUT numa integer, OUT socket jsonb)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    cpus CONSTANT integer[] := ARRAY(SELECT resched_internal.cpu_list_cell(cells ->> 'place', cells ->> 'CPU_AFFINITY'));
    nodes CONSTANT text := cells ->> 'NUMA_AFFINITY';
BEGIN
    SELECT CASE WHEN min(d.numa) = max(d.numa) THEN min(d.numa) END,
           CASE WHEN count(DISTINCT d.topology -> 'socket') = 1 THEN jsonb_agg(d.topology -> 'socket') -> 0 END
    INTO numa, socket
    FROM resched.devices d WHERE d.instance = target AND d.kind = 'cpu' AND d.ordinal = ANY (cpus);
    -- A card that is near several nodes is on none in particular.
    IF nodes !~ '^[0-9]+([-,][0-9]+)+$' THEN
        numa := coalesce(resched_internal.number_cell(cells ->> 'place', 'NUMA Affinity', nodes), numa);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.card_home IS 'a card''s NUMA node and socket, from its row and the CPUs that the row names';

-- The matrix cannot add or lose a card, so the listing has those that the instance has.
CREATE FUNCTION resched_internal.read_gpu_topology(target text, output text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parsed record;
    node resched_internal.listing;
BEGIN
    IF NOT EXISTS (SELECT FROM resched.instances WHERE name = target) THEN
        RAISE no_data_found USING
            MESSAGE = format('instance "%s" does not exist', target),
            HINT = 'Import its cards first, with resched.import_nvidia_smi().';
    END IF;
    parsed := resched_internal.read_gpu_matrix(output);
    PERFORM resched_internal.check_gpu_matrix(parsed.matrix, parsed.cards);

    -- The CPUs' own socket labels are used only if every card has one, since the two numberings may differ.
    WITH found AS (
        SELECT c.card, substr(c.card, 4)::integer AS ordinal, h.numa,
               jsonb_build_object('link', c.link, 'socket', CASE WHEN bool_and(h.socket IS NOT NULL) OVER () THEN h.socket
                                                                 ELSE to_jsonb(c.socket) END) AS labels
        FROM unnest(parsed.cards, resched_internal.group_cards(parsed.matrix, parsed.cards, 'link'),
                    resched_internal.group_cards(parsed.matrix, parsed.cards, 'socket')) c (card, link, socket),
             resched_internal.card_home(target, parsed.matrix -> c.card) h
    ), own AS (
        SELECT id, ordinal, uuid FROM resched.devices WHERE instance = target AND kind = 'gpu' AND (healthy OR topology -> 'lost' IS NULL)
    )
    SELECT target, 'gpu',
           coalesce(jsonb_agg(jsonb_build_object('kind', 'gpu', 'ordinal', ordinal, 'uuid', uuid, 'numa', numa, 'topology', labels))
                    FILTER (WHERE id IS NOT NULL), '[]'),
           array_agg(format('%s: the instance has no %s; import its cards first', parsed.matrix -> card ->> 'place', card) ORDER BY ordinal)
           FILTER (WHERE id IS NULL) || parsed.skipped
    INTO node.name, node.kind, node.devices, node.remarks FROM found FULL JOIN own USING (ordinal);
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_gpu_topology IS 'the listing that nvidia-smi topo -m makes of an instance''s cards';

CREATE FUNCTION resched.import_gpu_topology(instance text, output text)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_gpu_topology(resched_internal.begin_machine_import($1, $2), $2), false)';
COMMENT ON FUNCTION resched.import_gpu_topology IS 'sets the links, sockets and NUMA nodes of an instance''s cards from nvidia-smi topo -m';
