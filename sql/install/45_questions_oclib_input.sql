
-- Reading the JSON of OpenCloud's oc-lib: an instance's hardware, and a request.  Its GB is 10^9 bytes.
-- In the readers, "path" says where the value stands, for errors, and a JSON null is the same as no value.

CREATE FUNCTION resched_internal.json_of_type(value jsonb, path text, wanted text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF jsonb_typeof(value) NOT IN (wanted, 'null') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s must be a JSON %s', path, wanted),
            DETAIL = format('It is a JSON %s.', jsonb_typeof(value)),
            HINT = format('Write it as in %s.', CASE wanted WHEN 'object' THEN '{"name": ...}'
                                                            WHEN 'array' THEN '[{...}, {...}]'
                                                            ELSE '16, with no quotes or unit' END);
    END IF;
    RETURN nullif(value, 'null');
END
$$;
COMMENT ON FUNCTION resched_internal.json_of_type IS 'a JSON value, which must be null or of the given type';

-- A misspelt key is refused, since in a request a missing part asks for everything.
CREATE FUNCTION resched_internal.json_with_keys(value jsonb, path text, keys text[]) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    object CONSTANT jsonb := resched_internal.json_of_type(value, path, 'object');
BEGIN
    IF object - keys <> '{}' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s has the unknown key "%s"', path, (SELECT min(k) FROM jsonb_object_keys(object - keys) k)),
            HINT = format('Use only the keys %s.', array_to_string(keys, ', '));
    END IF;
    RETURN object;
END
$$;
COMMENT ON FUNCTION resched_internal.json_with_keys IS 'a JSON object, which must have no keys but the given ones';

CREATE FUNCTION resched_internal.json_amount(value jsonb, path text, whole boolean DEFAULT false, signed boolean DEFAULT false)
RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    amount CONSTANT numeric := resched_internal.json_of_type(value, path, 'number')::numeric;
BEGIN
    IF amount < 0 AND NOT signed THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('%s is negative', path), HINT = 'Give 0 or more.';
    END IF;
    IF whole AND amount <> trunc(amount) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s is not a whole number', path),
            HINT = 'Count nodes and chips in whole numbers.';
    END IF;
    RETURN amount;
END
$$;
COMMENT ON FUNCTION resched_internal.json_amount IS 'a JSON number, which must not be negative unless signed';

-- A model becomes part of a dimension's name, so it is folded as those are: in ASCII only.
CREATE FUNCTION resched_internal.json_models(map jsonb, path text) RETURNS TABLE (model text, value jsonb, place text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spellings text[];
BEGIN
    FOR model, spellings IN
        SELECT lower(k COLLATE "C"), array_agg(k)
        FROM jsonb_object_keys(resched_internal.json_of_type(map, path, 'object')) k GROUP BY 1
    LOOP
        IF model = '' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s has a model with no name', path),
                HINT = 'Name the model, as in "a100".';
        END IF;
        IF cardinality(spellings) > 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('%s has both "%s" and "%s"', path, spellings[1], spellings[2]),
                HINT = 'Case does not tell models apart. List the model once.';
        END IF;
        value := map -> spellings[1];
        place := path || '.' || spellings[1];
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.json_models IS 'the entries of a JSON object whose keys are models';

CREATE FUNCTION resched_internal.spec_nodes(spec jsonb) RETURNS TABLE (node jsonb, quantity numeric, place text)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE ROWS 3 SET search_path = pg_catalog, pg_temp AS $$
    SELECT resched_internal.json_with_keys(n.node, place, '{name, quantity, cpus, gpus, ram_gb}'),
           greatest(resched_internal.json_amount(n.node -> 'quantity', place || '.quantity', whole => true, signed => true), 1),
           place
    FROM jsonb_array_elements(resched_internal.json_of_type(spec -> 'nodes', 'spec.nodes', 'array'))
             WITH ORDINALITY n (node, number),
         format('spec.nodes[%s]', n.number - 1) place
$$;
COMMENT ON FUNCTION resched_internal.spec_nodes IS 'the nodes of a spec, and how many there are of each';

-- A model that is on no node counts as one chip.  One that is only on nodes has no figure, and is left out.
CREATE FUNCTION resched_internal.spec_models(spec jsonb, kind text, figure text) RETURNS TABLE (model text, total numeric)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE ROWS 2 SET search_path = pg_catalog, pg_temp AS $$
    SELECT model, greatest(sum(chips), 1) * max(per_chip)
    FROM (SELECT m.model, 0, coalesce(resched_internal.json_amount(chip -> figure, m.place || '.' || figure), 0)
          FROM resched_internal.json_models(spec -> kind, 'spec.' || kind) m,
               resched_internal.json_with_keys(m.value, m.place, ARRAY[figure]) chip
          UNION ALL
          SELECT c.model, n.quantity * resched_internal.json_amount(c.value, c.place, whole => true), NULL
          FROM resched_internal.spec_nodes(spec) n, resched_internal.json_models(n.node -> kind, n.place || '.' || kind) c
         ) mentions (model, chips, per_chip)
    GROUP BY model HAVING count(per_chip) > 0
$$;
COMMENT ON FUNCTION resched_internal.spec_models IS 'for each CPU or GPU model of a spec, its chips times the figure of one';

CREATE FUNCTION resched.capacity_of(spec jsonb) RETURNS resched.resources
LANGUAGE plpgsql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    compute_keys CONSTANT text[] := '{cpus, gpus, nodes}';
    type CONSTANT text := spec ->> 'type';
BEGIN
    IF jsonb_typeof(spec) = 'object' AND spec ? 'instance' THEN
        spec := resched_internal.json_with_keys(spec, 'spec', '{type, instance}') -> 'instance';
    END IF;
    IF type NOT IN ('compute', 'storage') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('spec has the unknown type "%s"', type),
            HINT = 'Use "compute" or "storage".';
    END IF;
    spec := resched_internal.json_with_keys(
        spec, 'spec', '{id, name, type}'::text[] || CASE type WHEN 'compute' THEN compute_keys
                                                              WHEN 'storage' THEN '{size_gb}'
                                                              ELSE compute_keys || '{size_gb}' END);
    IF spec IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'spec must not be null',
            HINT = 'Describe the instance, as in {"cpus": {"epyc": {"cores": 32}}} or {"size_gb": 500}.';
    END IF;

    RETURN (
        SELECT coalesce(jsonb_object_agg(dimension, amount), '{}')
        FROM (SELECT 'cpu_' || model, total FROM resched_internal.spec_models(spec, 'cpus', 'cores')
              UNION ALL
              SELECT 'gpu_mem_' || model, total * 1e9 FROM resched_internal.spec_models(spec, 'gpus', 'memory_gb')
              UNION ALL
              SELECT 'ram', sum(quantity * gb) * 1e9
              FROM resched_internal.spec_nodes(spec),
                   resched_internal.json_amount(node -> 'ram_gb', place || '.ram_gb', signed => true) gb
              WHERE gb > 0
              UNION ALL
              SELECT 'storage', nullif(resched_internal.json_amount(spec -> 'size_gb', 'spec.size_gb'), 0) * 1e9
             ) parts (dimension, amount)
        WHERE amount IS NOT NULL);
END
$$;
COMMENT ON FUNCTION resched.capacity_of IS 'the capacity of an instance that is described by its nodes and chips';

CREATE FUNCTION resched_internal.whole_demand(instance text, during tstzrange) RETURNS resched.resources
AS 'MODULE_PATHNAME', 'resched_whole_demand' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION resched_internal.whole_demand IS 'all that an instance has throughout a window';

CREATE FUNCTION resched_internal.request_part(dimension text) RETURNS text
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN CASE WHEN dimension = 'cpu' OR starts_with(dimension, 'cpu_') THEN 'cpu_cores'
            WHEN dimension IN ('gpu', 'gpu_mem') OR starts_with(dimension, 'gpu_mem_') THEN 'gpu_mem_gb'
            WHEN dimension IN ('ram', 'storage') THEN dimension || '_gb' END;
COMMENT ON FUNCTION resched_internal.request_part IS 'the part of a request that a dimension belongs to, if any';

-- Null could be read as all of the model or as none of it.
CREATE FUNCTION resched_internal.model_amount(value jsonb, path text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF value = 'null' THEN
        RAISE null_value_not_allowed USING
            MESSAGE = format('%s must not be null', path),
            HINT = 'Give an amount, or make the whole part null to ask for all of every model.';
    END IF;
    RETURN resched_internal.json_amount(value, path);
END
$$;
COMMENT ON FUNCTION resched_internal.model_amount IS 'how much of one model a request asks for';

CREATE FUNCTION resched.request(instance text, during tstzrange, request jsonb DEFAULT NULL) RETURNS resched.resources
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts CONSTANT jsonb :=
        resched_internal.json_with_keys(request, 'request', '{cpu_cores, gpu_mem_gb, ram_gb, storage_gb}');
    named jsonb;
    whole resched.resources;
BEGIN
    SELECT coalesce(jsonb_object_agg(dimension, amount) FILTER (WHERE amount IS NOT NULL), '{}') INTO named
    FROM (SELECT 'cpu_' || model, resched_internal.model_amount(value, place)
          FROM resched_internal.json_models(parts -> 'cpu_cores', 'request.cpu_cores')
          UNION ALL
          SELECT 'gpu_mem_' || model, resched_internal.model_amount(value, place) * 1e9
          FROM resched_internal.json_models(parts -> 'gpu_mem_gb', 'request.gpu_mem_gb')
          UNION ALL
          SELECT d, resched_internal.json_amount(parts -> (d || '_gb'), format('request.%s_gb', d)) * 1e9
          FROM unnest('{ram, storage}'::text[]) d
         ) asked (dimension, amount);

    -- Cards bring their memory, whereas gpu_mem would ask an even part of each, and count those that gpu leaves out.
    whole := resched_internal.whole_demand(instance, during);
    IF EXISTS (SELECT FROM resched.devices d
               WHERE d.instance = request.instance AND d.kind = 'gpu'
                 AND (NOT d.healthy OR d.memory * coalesce((whole::jsonb -> 'gpu')::numeric, 0)
                                       < (whole::jsonb -> 'gpu_mem')::numeric)) THEN
        whole := whole::jsonb - 'gpu_mem';
    END IF;
    IF coalesce(jsonb_strip_nulls(parts), '{}') = '{}' THEN
        RETURN whole;
    END IF;
    RETURN named || (SELECT coalesce(jsonb_object_agg(a.dimension, a.amount), '{}')
                     FROM resched.amounts(whole) a, resched_internal.request_part(a.dimension) part
                     WHERE part IS NOT NULL AND parts ->> part IS NULL);
END
$$;
COMMENT ON FUNCTION resched.request IS 'the demand for a request in which a missing or null part means all of it';
