
-- Reading the output of "kubectl get nodes -o json".

CREATE FUNCTION resched_internal.parse_json_lines(
    lines text[], first_line integer, last_line integer, OUT document jsonb, OUT bad_line integer, OUT detail text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    context text;
BEGIN
    document := array_to_string(lines[first_line : last_line], E'\n');
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
    bad_line := first_line - 1 + substring(context FROM '\d+')::integer;
END
$$;
COMMENT ON FUNCTION resched_internal.parse_json_lines IS 'a run of lines as JSON, or else where and why they are not';

CREATE FUNCTION resched_internal.kubernetes_items(nodes text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    hint CONSTANT text := 'Give the whole output of "kubectl get nodes -o json".';
    lines CONSTANT text[] := string_to_array(resched_internal.clean_text(nodes), E'\n');
    first_line integer;
    last_line integer;
    document jsonb;
    bad_line integer;
    detail text;
BEGIN
    -- Prompts may stand above and below, and may begin with a bracket.
    SELECT min(number) FILTER (WHERE line ~ '^\s*(\{\s*("|\}|$)|\[\s*(\{|\]|$))'), max(number) FILTER (WHERE line ~ '[]}",]\s*$')
    INTO first_line, last_line FROM unnest(lines) WITH ORDINALITY l (line, number);
    IF first_line IS NULL THEN
        RAISE invalid_text_representation USING MESSAGE = 'no line of the input begins a JSON document', HINT = hint;
    END IF;
    SELECT * INTO document, bad_line, detail FROM resched_internal.parse_json_lines(lines, first_line, greatest(first_line, last_line));
    -- A prompt may also end as JSON does.  What follows a whole document is passed over, unless it has keys of its own.
    IF document IS NULL AND NOT EXISTS (SELECT FROM unnest(lines[bad_line:]) line WHERE line ~ '"\s*:') THEN
        document := (resched_internal.parse_json_lines(lines, first_line, bad_line - 1)).document;
    END IF;
    IF document IS NULL THEN
        RAISE invalid_text_representation USING
            MESSAGE = format('line %s: the input is not valid JSON', bad_line), DETAIL = detail, HINT = hint;
    END IF;

    document := CASE WHEN jsonb_typeof(document) = 'array' THEN document
                     WHEN jsonb_typeof(document -> 'items') = 'array' THEN document -> 'items'
                     WHEN document ? 'metadata' AND NOT document ? 'items' THEN jsonb_build_array(document) END;
    IF document IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('line %s: the JSON document is neither a node nor a list of "items"', first_line), HINT = hint;
    END IF;
    PERFORM resched_internal.check_import_size(jsonb_array_length(document), 0, 0);
    RETURN document;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_items IS 'the objects in kubectl''s output, as an array';

-- Whoever asks for a resource is given a toleration of the taint that has its name, so such a taint keeps no booking away.
CREATE FUNCTION resched_internal.kubernetes_closure(item jsonb) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(', ',
        CASE WHEN lower(item #>> '{spec,unschedulable}' COLLATE "C") = 'true' THEN 'cordoned' END,
        (SELECT 'not ready' FROM jsonb_path_query(item, '$.status.conditions[*]') c
         WHERE lower(c ->> 'type' COLLATE "C") = 'ready' AND lower(c ->> 'status' COLLATE "C") <> 'true' LIMIT 1),
        (SELECT string_agg(DISTINCT 'taint ' || (taint ->> 'key'), ', ')
         FROM jsonb_path_query(item, '$.spec.taints[*]') taint
         WHERE lower(taint ->> 'effect' COLLATE "C") IN ('noschedule', 'noexecute')
           AND NOT item #> '{status,allocatable}' ?| ARRAY[taint ->> 'key', taint ->> 'key' || '.shared']))
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_closure IS 'why a Kubernetes node takes no work; empty if it does';

CREATE FUNCTION resched_internal.kubernetes_number(labels jsonb, label text) RETURNS integer
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT nullif(substring(labels ->> label FROM '^\d{1,9}$')::integer, 0)
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_number IS 'a label as a positive whole number; null if it is anything else';

CREATE FUNCTION resched_internal.kubernetes_nvidia(node resched_internal.imported_node) RETURNS resched_internal.imported_node
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    product CONSTANT text := node.labels ->> 'nvidia.com/gpu.product';
    replicas CONSTANT integer := resched_internal.kubernetes_number(node.labels, 'nvidia.com/gpu.replicas');
    whole numeric := coalesce((node.capacity -> 'nvidia.com/gpu')::numeric, 0);
    slices numeric := coalesce((node.capacity -> 'nvidia.com/gpu.shared')::numeric, 0);
    cards numeric;
BEGIN
    IF slices = 0 AND (replicas > 1 OR product COLLATE "C" ~* '-SHARED$') THEN
        slices := whole;
        whole := 0;
    END IF;
    IF slices = 0 THEN
        cards := whole;
    ELSE
        cards := CASE WHEN replicas > 1 THEN whole + div(slices, replicas)
                      ELSE resched_internal.kubernetes_number(node.labels, 'nvidia.com/gpu.count') END;
        node.remarks := node.remarks || format('%s time slices are %s cards', slices, coalesce((cards - whole)::text, 'an unknown number of'));
    END IF;
    node.capacity := node.capacity - '{nvidia.com/gpu,nvidia.com/gpu.shared}'::text[] || jsonb_strip_nulls(jsonb_build_object('gpu', cards));
    node.card_models := resched_internal.repeat_model(regexp_replace(product COLLATE "C", '-SHARED$', '', 'i'),
                                                      resched_internal.device_count(node.capacity, 'gpu'));

    -- Beside MIG slices that have names of their own, the label may describe one of them.
    IF NOT node.capacity @? '$.keyvalue() ? (@.key starts with "nvidia.com/mig-" && @.value > 0)' THEN
        node.card_memory := resched_internal.kubernetes_number(node.labels, 'nvidia.com/gpu.memory') * 1048576::numeric;
    END IF;
    IF cards > 0 AND node.card_memory IS NULL AND node.labels ? 'nvidia.com/gpu.memory' THEN
        node.remarks := node.remarks || 'the memory of its cards is unknown'::text;
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_nvidia IS 'turns NVIDIA''s resources and labels into cards';

CREATE FUNCTION resched_internal.kubernetes_node(item jsonb, number bigint) RETURNS resched_internal.imported_node
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renamed CONSTANT jsonb := '{"memory": "ram", "ephemeral-storage": "storage"}';
    allocatable CONSTANT jsonb := item #> '{status,allocatable}';
    node resched_internal.imported_node;
    detail text;
BEGIN
    node.name := nullif(btrim(item #>> '{metadata,name}'), '');
    node.labels := coalesce(nullif(item #> '{metadata,labels}', 'null'), '{}');
    node.problem := CASE WHEN node.name IS NULL THEN format('item %s has no metadata.name', number)
                         WHEN lower(btrim(item ->> 'kind') COLLATE "C") <> 'node' THEN format('it is a %s, not a Node', item ->> 'kind')
                         WHEN jsonb_typeof(allocatable) IS DISTINCT FROM 'object' OR allocatable = '{}' THEN 'it has no status.allocatable'
                         WHEN jsonb_typeof(node.labels) <> 'object' THEN 'its metadata.labels is not an object' END;
    IF node.problem IS NOT NULL THEN
        RETURN node;
    END IF;

    node.closed := resched_internal.kubernetes_closure(item);
    SELECT jsonb_object_agg(coalesce(renamed ->> dimension, dimension), amount) INTO node.capacity FROM resched.amounts(allocatable);
    IF node.capacity ?| '{nvidia.com/gpu,nvidia.com/gpu.shared}' THEN
        node := resched_internal.kubernetes_nvidia(node);
    ELSIF node.capacity ? 'amd.com/gpu' THEN
        node.capacity := node.capacity - 'amd.com/gpu' || jsonb_build_object('gpu', node.capacity -> 'amd.com/gpu');
    END IF;
    RETURN resched_internal.check_imported_node(node);
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    node.problem := 'status.allocatable: ' || SQLERRM || coalesce('. ' || nullif(detail, ''), '');
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_node IS 'reads one Node object';

CREATE FUNCTION resched_internal.kubernetes_nodes(nodes text) RETURNS resched_internal.imported_node[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item jsonb;
    number bigint;
    node resched_internal.imported_node;
    cards bigint := 0;
    bytes bigint := 0;
    result resched_internal.imported_node[] := '{}';
BEGIN
    FOR item, number IN SELECT * FROM jsonb_array_elements(resched_internal.kubernetes_items(nodes)) WITH ORDINALITY LOOP
        node := resched_internal.kubernetes_node(item, number);
        cards := cards + CASE WHEN node.problem IS NULL THEN coalesce((node.capacity -> 'gpu')::integer, 0) ELSE 0 END;
        bytes := bytes + pg_column_size(node);
        PERFORM resched_internal.check_import_size(number, cards, bytes);
        result := array_append(result, node);
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_nodes IS 'the nodes in kubectl''s output';

CREATE FUNCTION resched.import_kubernetes(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM resched_internal.import_nodes(resched_internal.kubernetes_nodes(nodes), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_kubernetes IS 'adds or updates instances from the output of kubectl get nodes -o json';
