
-- Reading the output of "kubectl get nodes -o json".

CREATE FUNCTION resched_internal.kubernetes_items(nodes text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hint CONSTANT text := 'Give the whole output of "kubectl get nodes -o json".';
    document jsonb := resched_internal.json_document(resched_internal.clean_text(nodes), hint);
BEGIN
    document := CASE WHEN jsonb_typeof(document) = 'array' THEN document
                     WHEN jsonb_typeof(document -> 'items') = 'array' THEN document -> 'items'
                     WHEN document ? 'metadata' AND NOT document ? 'items' THEN jsonb_build_array(document) END;
    IF document IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the JSON document is neither a node nor a list of "items"', HINT = hint;
    END IF;
    PERFORM resched_internal.check_import_size(jsonb_array_length(document), 0, 0);
    RETURN document;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_items IS 'the objects in kubectl''s output, as an array';

-- Whoever asks for a resource is given a toleration of the taint that has its name.  Others, such as AKS's sku=gpu,
-- likewise only keep ordinary work off a node with GPUs.
CREATE FUNCTION resched_internal.is_tolerated(key text, value text, allocatable jsonb, tolerate text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN ARRAY[key, key || '=' || value] && coalesce(tolerate, '{}') OR allocatable ?| ARRAY[key, key || '.shared']
    OR allocatable @? '$.keyvalue() ? (@.key like_regex "^(nvidia|amd)[.]com/")'
       AND concat(key, '=', value) COLLATE "C" ~* '(^|/)(gpus?=(true|present|yes|1)?|(sku|dedicated|accelerator|workload|role|[^/]*(type|pool))=gpus?)$';
COMMENT ON FUNCTION resched_internal.is_tolerated IS 'whether a taint keeps no booking away';

CREATE FUNCTION resched_internal.kubernetes_closure(item jsonb, tolerate text[]) RETURNS text
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(', ',
        CASE WHEN lower(item #>> '{spec,unschedulable}' COLLATE "C") = 'true' THEN 'cordoned' END,
        (SELECT 'not ready' FROM jsonb_path_query(item, '$.status.conditions[*]') c
         WHERE lower(c ->> 'type' COLLATE "C") = 'ready' AND lower(c ->> 'status' COLLATE "C") <> 'true' LIMIT 1),
        (SELECT string_agg(DISTINCT 'taint ' || (taint ->> 'key'), ', ')
         FROM jsonb_path_query(item, '$.spec.taints[*]') taint
         WHERE lower(taint ->> 'effect' COLLATE "C") IN ('noschedule', 'noexecute')
           AND NOT resched_internal.is_tolerated(taint ->> 'key', taint ->> 'value', item #> '{status,allocatable}', tolerate)))
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_closure IS 'why a Kubernetes node takes no work; empty if it does';

CREATE FUNCTION resched_internal.kubernetes_number(label text) RETURNS integer
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN nullif(substring(label FROM '^[0-9]{1,9}$')::integer, 0);
COMMENT ON FUNCTION resched_internal.kubernetes_number IS 'a label''s value as a positive whole number; null if it is anything else';

-- Time slicing and MPS offer each device several times, under the resource's own name or with ".shared" after it.
CREATE FUNCTION resched_internal.nvidia_devices(offered jsonb, labels jsonb, resource text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    replicas CONSTANT integer := greatest(
        resched_internal.kubernetes_number(labels ->> (resource || '.replicas')),
        resched_internal.kubernetes_number(labels ->> 'cloud.google.com/gke-max-shared-clients-per-gpu'));
    -- Where GKE cuts the cards, the label counts cards and not slices.
    counted CONSTANT integer := CASE WHEN NOT labels ? 'cloud.google.com/gke-gpu-partition-size'
                                     THEN resched_internal.kubernetes_number(labels ->> (resource || '.count')) END;
    whole numeric := coalesce((offered -> resource)::numeric, 0);
    shared numeric := coalesce((offered -> (resource || '.shared'))::numeric, 0);
BEGIN
    IF shared = 0 AND (replicas > 1 OR labels ->> (resource || '.product') COLLATE "C" ~* '-SHARED$'
                       OR replicas IS NULL AND labels ->> (resource || '.sharing-strategy') IN ('time-slicing', 'mps')) THEN
        shared := whole;
        whole := 0;
    END IF;
    RETURN CASE WHEN shared = 0 THEN least(whole, counted)
                WHEN replicas > 1 THEN least(whole + div(shared, replicas), counted)
                WHEN counted IS NOT NULL THEN least(whole + shared, counted) END;
END
$$;
COMMENT ON FUNCTION resched_internal.nvidia_devices IS 'how many cards or MIG slices stand behind a resource; null if nothing says';

-- Under MIG's single strategy and on GKE, the resource "gpu" counts slices.  Beside slices, the label of memory may describe one.
CREATE FUNCTION resched_internal.kubernetes_nvidia(node resched_internal.listing) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    offered CONSTANT jsonb := node.capacity;
    product CONSTANT text := coalesce(node.labels ->> 'nvidia.com/gpu.product', node.labels ->> 'cloud.google.com/gke-accelerator');
    single CONSTANT text := coalesce(
        resched_internal.mig_dimension(product), resched_internal.mig_dimension(node.labels ->> 'cloud.google.com/gke-gpu-partition-size'),
        CASE WHEN node.labels ->> 'nvidia.com/mig.strategy' = 'single' AND NOT node.labels ? 'nvidia.com/gpu.product'
             THEN resched_internal.mig_dimension(node.labels ->> 'nvidia.com/mig.config') END);
    resource record;
    devices numeric;
    cards numeric;
    memory numeric := resched_internal.kubernetes_number(node.labels ->> 'nvidia.com/gpu.memory') * 1048576::numeric;
BEGIN
    FOR resource IN
        SELECT regexp_replace(key, '[.]shared$', '') AS name, array_agg(key) AS keys, sum(value::numeric) AS total
        FROM jsonb_each(offered) WHERE key ~ '^nvidia[.]com/(gpu|mig-.*?)([.]shared)?$' GROUP BY 1 ORDER BY 1
    LOOP
        devices := resched_internal.nvidia_devices(offered, node.labels, resource.name);
        node.capacity := node.capacity - resource.keys;
        IF devices IS DISTINCT FROM resource.total THEN
            node.remarks := node.remarks || format('%s offers %s time slices of %s', resource.name, resource.total,
                                                   coalesce(devices || ' device' || CASE devices WHEN 1 THEN '' ELSE 's' END, 'an unknown number of devices'));
        END IF;
        IF resource.name = 'nvidia.com/gpu' AND single IS NULL THEN
            cards := devices;
            CONTINUE;
        END IF;
        cards := coalesce(cards, CASE WHEN single IS NOT NULL OR NOT offered ?| '{nvidia.com/gpu,nvidia.com/gpu.shared}' THEN 0 END);
        IF devices > 0 THEN
            node.capacity := node.capacity || jsonb_build_object(CASE resource.name WHEN 'nvidia.com/gpu' THEN single ELSE resource.name END, devices);
            memory := NULL;
        END IF;
    END LOOP;
    IF cards > 0 AND memory IS NULL AND node.labels ? 'nvidia.com/gpu.memory' THEN
        node.remarks := node.remarks || 'the memory of its cards is unknown'::text;
    END IF;
    IF cards IS NOT NULL THEN
        node.cards := resched_internal.equal_cards(regexp_replace(product COLLATE "C", '-SHARED$', '', 'i'), memory, cards);
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_nvidia IS 'turns NVIDIA''s resources and labels into cards and slices';

-- A card in the mode SPX is whole, and one in any other is cut into slices.  The labeller's "G" is GiB.
CREATE FUNCTION resched_internal.kubernetes_amd(node resched_internal.listing) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mode CONSTANT text := 'amd.com/' || lower(node.labels ->> 'amd.com/compute-memory-partition' COLLATE "C");
    gibibytes CONSTANT integer := substring(coalesce(node.labels ->> 'amd.com/gpu.vram', node.labels ->> 'beta.amd.com/gpu.vram') FROM '^([1-9][0-9]{0,5})G$');
    whole record;
BEGIN
    IF resched_internal.is_slice(mode) AND node.capacity ? 'amd.com/gpu' THEN
        node.capacity := node.capacity - 'amd.com/gpu' || jsonb_build_object(mode, node.capacity -> 'amd.com/gpu');
    END IF;
    SELECT array_agg(key) FILTER (WHERE is_whole) AS keys, sum(value::numeric) FILTER (WHERE is_whole) AS cards,
           bool_or(NOT is_whole AND value <> '0') AS has_slices, count(*) > 0 AS is_amd
    INTO whole FROM jsonb_each(node.capacity), LATERAL (SELECT key ~ '/(gpu|spx_)') w (is_whole)
    WHERE key ~ '^amd[.]com/(gpu|[a-z]px_nps[0-9]+)$';
    IF whole.is_amd THEN
        node.capacity := node.capacity - coalesce(whole.keys, '{}');
        node.cards := coalesce(node.cards, '[]') || resched_internal.equal_cards(
            coalesce(node.labels ->> 'amd.com/gpu.product-name', node.labels ->> 'beta.amd.com/gpu.product-name'),
            CASE WHEN NOT whole.has_slices THEN gibibytes * 1073741824::numeric END, coalesce(whole.cards, 0));
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_amd IS 'turns AMD''s resources and labels into cards and slices';

CREATE FUNCTION resched_internal.kubernetes_node(item jsonb, number bigint, tolerate text[]) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renamed CONSTANT jsonb := '{"memory": "ram", "ephemeral-storage": "storage"}';
    allocatable CONSTANT jsonb := item #> '{status,allocatable}';
    node resched_internal.listing;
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

    node.closed := resched_internal.kubernetes_closure(item, tolerate);
    node.runtime := jsonb_build_object(
        'resources', (SELECT jsonb_agg(key) FROM jsonb_each_text(allocatable) WHERE value <> '0'),
        'taints', (SELECT coalesce(jsonb_agg(taint - 'timeAdded'), '[]') FROM jsonb_path_query(item, '$.spec.taints[*] ? (exists (@.key))') taint
                   WHERE resched_internal.is_tolerated(taint ->> 'key', taint ->> 'value', allocatable, tolerate)));
    SELECT jsonb_object_agg(coalesce(renamed ->> dimension, dimension), amount) INTO node.capacity FROM resched.amounts(allocatable);
    RETURN resched_internal.finish_node(resched_internal.kubernetes_amd(resched_internal.kubernetes_nvidia(node)));
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    node.problem := 'status.allocatable: ' || SQLERRM || coalesce('. ' || nullif(detail, ''), '');
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_node IS 'reads one Node object';

CREATE FUNCTION resched_internal.read_kubernetes(nodes text, tolerate text[]) RETURNS resched_internal.listing[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item jsonb;
    number bigint;
    node resched_internal.listing;
    cards bigint := 0;
    bytes bigint := 0;
    result resched_internal.listing[] := '{}';
BEGIN
    FOR item, number IN SELECT * FROM jsonb_array_elements(resched_internal.kubernetes_items(nodes)) WITH ORDINALITY LOOP
        node := resched_internal.kubernetes_node(item, number, tolerate);
        cards := cards + CASE WHEN node.problem IS NULL THEN coalesce((node.capacity -> 'gpu')::integer, 0) ELSE 0 END;
        bytes := bytes + pg_column_size(node);
        PERFORM resched_internal.check_import_size(number, cards, bytes);
        result := array_append(result, node);
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION resched_internal.read_kubernetes IS 'the nodes in kubectl''s output';

CREATE FUNCTION resched.import_kubernetes(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false, tolerate text[] DEFAULT NULL)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM resched_internal.import_fleet(resched_internal.read_kubernetes(nodes, tolerate), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_kubernetes IS 'adds or updates instances from the output of kubectl get nodes -o json';
