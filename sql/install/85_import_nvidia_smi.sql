
-- import_nvidia_smi().

CREATE FUNCTION resched_internal.gpu_fields(header text, separator text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT array_agg(regexp_replace(cell, '^gpu_(?=name$|uuid$)|\s*\[.*\]$', '', 'g') ORDER BY n)
    FROM unnest(resched_internal.split_cells(lower(header COLLATE "C"), separator)) WITH ORDINALITY c (cell, n)
    HAVING bool_and(cell ~ '^([a-z_][\w.]*\s*(\[.*\])?)?$') AND bool_or(cell ~ '^(index|(gpu_)?(uuid|name)|memory\.total.*)$')
$$;
COMMENT ON FUNCTION resched_internal.gpu_fields IS 'the fields that a header of nvidia-smi names, or NULL if the line is no header';

CREATE FUNCTION resched_internal.listed_card(place text, cells jsonb, number integer, header_unit text) RETURNS jsonb
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    hint CONSTANT text := 'Check that the columns are named in the order of the values.';
    uuid CONSTANT text := resched_internal.known_cell(cells ->> 'uuid');
    memory CONSTANT text := resched_internal.known_cell(cells ->> 'memory.total');
    size CONSTANT text[] := regexp_match(lower(memory COLLATE "C"), '^([1-9][0-9]{0,6})\s*(mib|gib)?$');
    unit CONSTANT text := coalesce(size[2], header_unit, 'mib');
BEGIN
    IF uuid COLLATE "C" !~* '^(GPU-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN
        PERFORM resched_internal.refuse_output(place, format('"%s" is not the UUID of a card', left(uuid, 80)), hint);
    END IF;
    IF memory IS NOT NULL AND (size IS NULL OR unit NOT IN ('mib', 'gib')) THEN
        PERFORM resched_internal.refuse_output(place, format('memory.total "%s" is not a whole number of MiB', left(memory, 80)), hint);
    END IF;
    RETURN jsonb_build_object(
        'place', place, 'kind', 'gpu', 'uuid', 'GPU-' || lower(right(uuid, 36) COLLATE "C"),
        'mig', lower(cells ->> 'mig.mode.current' COLLATE "C") = 'enabled',
        'ordinal', resched_internal.number_cell(place, 'index', coalesce(cells ->> 'index', number::text), required => true),
        'model', resched_internal.known_cell(cells ->> 'name'),
        'memory', size[1]::numeric * CASE unit WHEN 'gib' THEN 1024 ELSE 1 END * 1024 * 1024);
END
$$;
COMMENT ON FUNCTION resched_internal.listed_card IS 'one row of nvidia-smi as a listed_device, and whether MIG is on';

CREATE FUNCTION resched_internal.nvidia_smi_rows(output text, columns text) RETURNS TABLE (card jsonb, slice text, skipped text)
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    names text[] := resched_internal.gpu_fields(btrim(columns, '{}'), ',');
    separator text;
    unit text;
    cards integer := 0;
    place text;
    content text;
    header text[];
    cells jsonb;
BEGIN
    IF columns IS NOT NULL AND names IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('columns "%s" is not a list of nvidia-smi''s fields', left(columns, 80)),
            HINT = 'Give what followed --query-gpu=, such as ''index,uuid,name,memory.total''.';
    END IF;
    FOR place, content IN SELECT * FROM resched_internal.output_lines(output) LOOP
        CONTINUE WHEN content ~ '^#(\s|$)';
        header := resched_internal.gpu_fields(content, resched_internal.cell_separator(content));
        IF header IS NOT NULL THEN
            names := header;
            separator := resched_internal.cell_separator(content);
            unit := substring(lower(content COLLATE "C") FROM 'memory\.total\s*\[(\w+)\]');
            CONTINUE;
        END IF;

        -- First as a line of nvidia-smi -L.
        cells := jsonb_object('{index,name,uuid}', regexp_match(content COLLATE "C", '^GPU ([0-9]+): (.*) \(UUID: (.*)\)$', 'i'))
                 || '{"mig.mode.current": "disabled"}';
        IF cells IS NULL AND content COLLATE "C" !~* 'nvidia-smi|\mMIG-'
           AND (content COLLATE "C" ~* '^"?[0-9]+"?\s*([,;\t]|$)|GPU-[0-9a-f]{8}'
                OR (separator IS NOT NULL OR columns IS NOT NULL) AND content ~ '[,;\t]\s*"?[0-9[]') THEN
            IF names IS NULL THEN
                PERFORM resched_internal.refuse_output(place, 'there is no header above these values',
                    'Name the columns, as in columns => ''index,uuid,name,memory.total'', or run nvidia-smi with --format=csv.');
            END IF;
            cells := resched_internal.name_cells(
                place, names, resched_internal.split_cells(content, coalesce(separator, resched_internal.cell_separator(content))),
                cardinality(array_remove(names, '')));
        END IF;

        IF cells IS NOT NULL THEN
            RETURN QUERY SELECT resched_internal.listed_card(place, cells, cards, unit), NULL, NULL;
            cards := cards + 1;
        ELSIF content COLLATE "C" ~* '^MIG\s' AND resched_internal.mig_dimension(content) IS NOT NULL THEN
            RETURN QUERY SELECT NULL::jsonb, resched_internal.mig_dimension(content), NULL;
        ELSIF cards > 0 OR separator IS NOT NULL THEN
            RETURN QUERY SELECT NULL::jsonb, NULL, resched_internal.skipped_note(place, content);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.nvidia_smi_rows IS 'reads nvidia-smi --query-gpu and nvidia-smi -L';

CREATE FUNCTION resched_internal.check_cards_are_told_apart(target text, cards jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM resched_internal.refuse_output(card ->> 'place', 'the card has no UUID, and the instance''s cards are known by theirs',
                                           'Add uuid to --query-gpu.')
    FROM jsonb_path_query(cards, '$[*] ? (@.uuid == null)') card
    WHERE EXISTS (SELECT FROM resched.devices WHERE instance = target AND kind = 'gpu' AND uuid IS NOT NULL);
    PERFORM resched_internal.refuse_output(card ->> 'place', 'the instance has MIG slices, and nothing says whether they are cut from this card',
                                           'Add mig.mode.current to --query-gpu, or run nvidia-smi -L.')
    FROM jsonb_path_query(cards, '$[*] ? (@.mig == null)') card
    WHERE EXISTS (SELECT FROM resched_internal.open_periods(target, now()) p, jsonb_each(p.amount)
                  WHERE starts_with(key, 'nvidia.com/mig-') AND value <> '0');
END
$$;
COMMENT ON FUNCTION resched_internal.check_cards_are_told_apart IS 'refuses a list from which a card could be counted twice';

-- A card that MIG has cut up is not a card that can be booked.  nvidia-smi -L names its slices; a query can only tell that it is cut.
CREATE FUNCTION resched_internal.read_nvidia_smi(target text, output text, columns text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.listing;
    cards jsonb;
BEGIN
    WITH lines AS (
        SELECT *, lead(slice) OVER (ORDER BY ordinality) IS NOT NULL AS has_slices FROM resched_internal.nvidia_smi_rows(output, columns) WITH ORDINALITY
    )
    SELECT jsonb_agg(card || CASE WHEN has_slices THEN '{"mig": true}' ELSE '{}' END::jsonb ORDER BY ordinality) FILTER (WHERE card IS NOT NULL),
           (SELECT jsonb_object_agg(slice, count) FROM (SELECT slice, count(*) FROM lines WHERE slice IS NOT NULL GROUP BY slice) s),
           array_remove(array_agg(skipped ORDER BY ordinality), NULL)
    INTO cards, node.capacity, node.remarks FROM lines;
    IF cards IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'the output lists no cards',
                                               'Run nvidia-smi --query-gpu=index,uuid,name,memory.total --format=csv.');
    END IF;
    PERFORM resched_internal.check_cards_are_told_apart(target, cards);
    node.name := target;
    node.kind := 'gpu';
    node.devices := jsonb_path_query_array(cards, '$[*] ? (!(@.mig == true))');
    node.lists_slices := node.capacity IS NOT NULL OR NOT cards @? '$[*] ? (@.mig != false)';
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_nvidia_smi IS 'the listing in nvidia-smi''s output';

CREATE FUNCTION resched.import_nvidia_smi(instance text, output text, columns text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_nvidia_smi(resched_internal.begin_machine_import($1, $2), $2, $3), $4)';
COMMENT ON FUNCTION resched.import_nvidia_smi IS 'sets an instance''s cards from the CSV of nvidia-smi --query-gpu';
