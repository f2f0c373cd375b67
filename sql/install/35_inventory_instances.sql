
-- Adding instances.

CREATE FUNCTION resched_internal.device_count(capacity resched.resources, dimension text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_devices CONSTANT integer := 8192;
    amount CONSTANT numeric := resched.amount(capacity, dimension);
BEGIN
    IF amount <> trunc(amount) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s=%s is not a whole number of devices', dimension, amount),
            HINT = 'Give a whole number, and lower it afterwards with resched.set_capacity().';
    END IF;
    IF amount > max_devices THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('an instance cannot have more than %s devices of kind %s', max_devices, dimension),
            HINT = 'To book a pool without naming its devices, insert into resched.instances and resched.capacities.';
    END IF;
    RETURN amount;
END
$$;
COMMENT ON FUNCTION resched_internal.device_count IS 'how many devices a capacity stands for';

CREATE FUNCTION resched_internal.card_bytes(gpu_memory text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    bytes CONSTANT numeric := resched.amount(gpu_memory::resched.resources, 'units');
BEGIN
    IF bytes < 1000000 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('gpu_memory of %s is too small to be meant', gpu_memory),
            HINT = 'It is the bytes of one card, such as ''80Gi''.';
    END IF;
    RETURN bytes;
END
$$;
COMMENT ON FUNCTION resched_internal.card_bytes IS 'reads add_instance''s gpu_memory';

CREATE FUNCTION resched_internal.with_card_memory(capacity resched.resources, card_bytes numeric) RETURNS resched.resources
LANGUAGE plpgsql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    total CONSTANT numeric := resched.amount(capacity, 'gpu') * card_bytes;
BEGIN
    IF coalesce(total, 0) = 0 THEN
        RETURN capacity;
    END IF;
    IF resched.amount(capacity, 'gpu_mem') NOT IN (0, total) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'the capacity''s gpu_mem is not gpu times gpu_memory',
            HINT = 'Leave gpu_mem out, and it is worked out for you.';
    END IF;
    RETURN capacity::jsonb || jsonb_build_object('gpu_mem', total);
END
$$;
COMMENT ON FUNCTION resched_internal.with_card_memory IS 'a capacity with the memory of its cards';

-- gpu_memory is polymorphic so that it can be a number or a quantity such as '80Gi'.
CREATE FUNCTION resched.add_instance(
    name text,
    capacity resched.resources,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    gpu_model text DEFAULT NULL,
    gpu_memory anycompatible DEFAULT NULL::numeric,
    numa_nodes integer DEFAULT NULL
) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    card_bytes CONSTANT numeric := resched_internal.card_bytes(gpu_memory::text);
    cards CONSTANT integer := resched_internal.device_count(capacity, 'gpu');
    cores CONSTANT integer := CASE WHEN numa_nodes IS NULL THEN 0 ELSE resched_internal.device_count(capacity, 'cpu') END;
BEGIN
    IF to_regclass('resched.instances') IS NULL THEN
        RAISE undefined_table USING
            MESSAGE = 'table resched.instances does not exist',
            HINT = 'Run SELECT resched.setup() to create the tables.';
    END IF;
    IF coalesce(name, '') = '' OR capacity IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'an instance needs a name and a capacity',
            HINT = 'Call it as resched.add_instance(''kestrel'', ''cpu=64, ram=512Gi'').';
    END IF;
    IF numa_nodes NOT BETWEEN 1 AND cores THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('%s cores cannot be spread over %s NUMA nodes', cores, numa_nodes),
            HINT = 'Give numa_nodes from 1 up to the capacity''s cpu.';
    END IF;

    IF cluster IS NOT NULL AND NOT EXISTS (SELECT FROM resched.clusters c WHERE c.name = add_instance.cluster) THEN
        INSERT INTO resched.clusters (name) VALUES (add_instance.cluster) ON CONFLICT DO NOTHING;
    END IF;
    INSERT INTO resched.instances (name, cluster, labels)
    VALUES (add_instance.name, add_instance.cluster, coalesce(add_instance.labels, '{}'))
    ON CONFLICT ON CONSTRAINT instances_pkey DO NOTHING;
    IF NOT FOUND THEN
        RAISE unique_violation USING
            MESSAGE = format('instance "%s" already exists', name),
            HINT = 'Change what it has with resched.set_capacity().';
    END IF;
    INSERT INTO resched.capacities (instance, amount)
    VALUES (add_instance.name, resched_internal.with_card_memory(capacity, card_bytes));

    -- Cards and cores go to the nodes in runs of neighbouring numbers.
    INSERT INTO resched.devices (instance, kind, ordinal, model, memory, numa)
    SELECT add_instance.name, 'gpu', n, gpu_model, card_bytes, n * numa_nodes / cards
    FROM generate_series(0, cards - 1) n
    UNION ALL
    SELECT add_instance.name, 'cpu', n, NULL, NULL, n * numa_nodes / cores
    FROM generate_series(0, cores - 1) n
    UNION ALL
    SELECT add_instance.name, 'numa', n, NULL, nullif(div(resched.amount(capacity, 'ram'), numa_nodes), 0), n
    FROM generate_series(0, numa_nodes - 1) n;
END
$$;
COMMENT ON FUNCTION resched.add_instance IS 'adds an instance with its capacity, its GPUs and, given numa_nodes, its cores';
