
-- Reading the node lines of slurm.conf, and the output of "scontrol show node".

CREATE FUNCTION resched_internal.slurm_hosts(list text) RETURNS text[]
AS 'MODULE_PATHNAME', 'resched_slurm_hosts' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.slurm_hosts IS 'expands a host list such as kes[01-04,09]';

CREATE FUNCTION resched_internal.slurm_gres(list text) RETURNS TABLE (name text, type text, consumed boolean, count bigint)
AS 'MODULE_PATHNAME', 'resched_slurm_gres' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
COMMENT ON FUNCTION resched_internal.slurm_gres IS 'reads a list of generic resources such as gpu:h100:4,shard:16';

-- A record is a line with NodeName= or DownNodes=, and the lines that continue it.  scontrol's is everything up to the next
-- node.  slurm.conf's goes on after a backslash, and over wrapped lines that hold a node's own settings.
CREATE FUNCTION resched_internal.slurm_records(nodes text) RETURNS TABLE (line bigint, body text, shown boolean)
LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    WITH lines AS (
        SELECT number, whole, split_part(whole, '#', 1) AS code
        FROM string_to_table(resched_internal.clean_text(nodes), E'\n') WITH ORDINALITY l (whole, number)
        WHERE whole !~ '^\s*(#|$)'
    ), marked AS (
        SELECT *, lag(code, 1, '') OVER (ORDER BY number) ~ '\\\s*$' AS follows,
               code ~* '\m(CPUs|Procs|Boards|Sockets\w*|CoresPerSocket|ThreadsPerCore|RealMemory|Gres|Features?|State|Weight|\w+Spec[CL]\w+)\s*='
                   AND code !~* '\m(PartitionName|NodeSet|FrontendName)\s*=' AS wrapped,
               code ~* '^\s*include\s' OR (code ~* '\m(NodeName|DownNodes)\s*=' AND code !~* '^\s*(Reason|Comment|Extra)=') AS begins
        FROM lines
    ), grouped AS (
        SELECT *, max(number) FILTER (WHERE begins) OVER (ORDER BY number) AS start FROM marked
    ), continued AS (
        SELECT *, bool_and(begins OR follows OR wrapped) OVER (PARTITION BY start ORDER BY number) AS belongs,
               bool_or(code ~* '\m(CPUAlloc|CPUTot|CfgTRES|AllocMem)=') OVER (PARTITION BY start) AS from_scontrol
        FROM grouped WHERE start IS NOT NULL
    )
    SELECT start, string_agg(CASE WHEN from_scontrol THEN whole ELSE regexp_replace(code, '\\\s*$', '') END, E'\n' ORDER BY number), from_scontrol
    FROM continued WHERE from_scontrol OR belongs GROUP BY start, from_scontrol ORDER BY start
$$;
COMMENT ON FUNCTION resched_internal.slurm_records IS 'divides Slurm''s text into records; shown ones are scontrol''s';

-- Keys are in lower case.  What slurm.conf has besides settings is under "?".
CREATE FUNCTION resched_internal.slurm_settings(body text, shown boolean) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    setting CONSTANT text := '(\w+)(?:[ \t]+=[ \t]*|=(?:[ \t]+(?!\w+[ \t]*=))?)("[^"\n]*"|\S*)';
BEGIN
    IF shown THEN
        -- These run to the end of the line, and may hold anything.  The last of equal keys stays, so the first goes last.
        body := regexp_replace(body, '\m(Reason|Comment|Extra)=[^\n]*', '', 'gi');
        RETURN (SELECT jsonb_object_agg(lower(m[1]), m[2] ORDER BY number DESC)
                FROM regexp_matches(body, '(?:^|\s)(\w+)=(\S*)', 'g') WITH ORDINALITY r (m, number));
    END IF;
    RETURN (SELECT coalesce(jsonb_object_agg(lower(m[1]), btrim(m[2], '"')), '{}') FROM regexp_matches(body, setting, 'g') m)
           || jsonb_strip_nulls(jsonb_build_object('?', substring(regexp_replace(body, setting, '', 'g') FROM '\S+')));
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_settings IS 'the keys and values of one record';

CREATE FUNCTION resched_internal.slurm_number(settings jsonb, key text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF settings ->> lower(key) !~ '^[0-9]+$' THEN
        RAISE invalid_text_representation USING MESSAGE = format('%s=%s is not a whole number', key, settings ->> lower(key));
    END IF;
    RETURN settings ->> lower(key);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_number IS 'a setting as a whole number; null if it is absent';

CREATE FUNCTION resched_internal.slurm_cpus(settings jsonb) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    sockets CONSTANT numeric := coalesce(
        resched_internal.slurm_number(settings, 'SocketsPerBoard') * coalesce(resched_internal.slurm_number(settings, 'Boards'), 1),
        resched_internal.slurm_number(settings, 'Sockets'));
    cores CONSTANT numeric := resched_internal.slurm_number(settings, 'CoresPerSocket');
    threads CONSTANT numeric := coalesce(resched_internal.slurm_number(settings, 'ThreadsPerCore'), 1);
    total CONSTANT numeric := coalesce(
        resched_internal.slurm_number(settings, 'CPUTot'), resched_internal.slurm_number(settings, 'CPUs'),
        resched_internal.slurm_number(settings, 'Procs'), coalesce(sockets * cores, sockets, cores) * threads);
    reserved CONSTANT numeric := coalesce(
        cardinality(resched_internal.slurm_hosts('[' || nullif(settings ->> 'cpuspeclist', '') || ']')),
        resched_internal.slurm_number(settings, 'CoreSpecCount') * CASE WHEN total = sockets * cores THEN 1 ELSE threads END, 0);
BEGIN
    RETURN coalesce(resched_internal.slurm_number(settings, 'CPUEfctv'), total - reserved);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_cpus IS 'the CPUs that Slurm gives to jobs; null if nothing says';

CREATE FUNCTION resched_internal.slurm_node(settings jsonb) RETURNS resched_internal.imported_node
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    closing CONSTANT text := '\*|\m(DOWN|DRAIN|FAIL|FUTURE|INVAL|NOT_RESPONDING)';
    gres CONSTANT text := settings ->> 'gres';
    state CONSTANT text := nullif(upper(settings ->> 'state'), 'UNKNOWN');
    -- 1 is what Slurm assumes when it is not told.
    mebibytes CONSTANT numeric := nullif(resched_internal.slurm_number(settings, 'RealMemory'), 1)
                                  - coalesce(resched_internal.slurm_number(settings, 'MemSpecLimit'), 0);
    node resched_internal.imported_node;
BEGIN
    IF settings ? '?' THEN
        RAISE invalid_text_representation USING MESSAGE = format('"%s" is not of the form Key=Value', settings ->> '?');
    END IF;
    -- scontrol prints the state after the amounts, so without it the last of them may have lost digits.
    IF settings ? 'cputot' AND NOT settings ? 'state' THEN
        RAISE invalid_text_representation USING MESSAGE = 'scontrol''s record is cut short: it has no State';
    END IF;
    IF settings ?| '{name,file}' THEN
        RAISE invalid_text_representation USING MESSAGE = 'this is a line of gres.conf, which does not say what a node has in all';
    END IF;

    node.capacity := CASE WHEN gres IS NULL THEN '{}' ELSE '{"gpu": 0}' END::jsonb
        || (SELECT coalesce(jsonb_object_agg(name, total), '{}')
            FROM (SELECT lower(name), sum(count) FROM resched_internal.slurm_gres(gres) WHERE consumed GROUP BY 1) g (name, total))
        || jsonb_strip_nulls(jsonb_build_object('cpu', resched_internal.slurm_cpus(settings), 'ram', mebibytes * 1048576));
    node.remarks := ARRAY(SELECT name || ' is no_consume, so it is left out' FROM resched_internal.slurm_gres(gres) WHERE NOT consumed);
    node := resched_internal.check_imported_node(node);

    node.card_models := ARRAY(SELECT g.type FROM resched_internal.slurm_gres(gres) WITH ORDINALITY g, generate_series(1, g.count)
                              WHERE lower(g.name) = 'gpu' AND g.consumed ORDER BY g.ordinality);
    node.labels := jsonb_strip_nulls(jsonb_build_object(
        'slurm/features', array_remove(string_to_array(coalesce(settings ->> 'availablefeatures', settings ->> 'features', settings ->> 'feature'), ','), '(null)'),
        'slurm/partitions', string_to_array(settings ->> 'partitions', ',')));
    node.closed := CASE WHEN state ~ closing THEN 'state ' || state WHEN state <> '' THEN '' END;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_node IS 'what the nodes of one record have';

CREATE FUNCTION resched_internal.slurm_record_nodes(line bigint, settings jsonb) RETURNS SETOF resched_internal.imported_node
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names text[] := ARRAY[nullif(settings ->> 'nodename', '')];
    node resched_internal.imported_node;
    host text;
BEGIN
    BEGIN
        names := resched_internal.slurm_hosts(coalesce(settings ->> 'nodename', ''));
        node := resched_internal.slurm_node(settings);
    EXCEPTION
        WHEN data_exception THEN
            node.problem := format('line %s: %s', line, SQLERRM);
        WHEN program_limit_exceeded THEN
            RAISE program_limit_exceeded USING
                MESSAGE = format('line %s: %s', line, SQLERRM), HINT = 'Look for a mistyped number or name.';
    END;
    FOREACH host IN ARRAY names LOOP
        node.name := host;
        RETURN NEXT node;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_record_nodes IS 'a node for each host of one record';

CREATE FUNCTION resched_internal.slurm_nodes(nodes text) RETURNS resched_internal.imported_node[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_nodes CONSTANT integer := 100000;
    entry record;
    settings jsonb;
    defaults jsonb := '{}';
    down jsonb := '{}';
    node resched_internal.imported_node;
    result resched_internal.imported_node[] := '{}';
BEGIN
    FOR entry IN SELECT * FROM resched_internal.slurm_records(nodes) LOOP
        settings := resched_internal.slurm_settings(entry.body, entry.shown);
        IF entry.body ~* '^\s*include\s' THEN
            node := NULL;
            node.problem := format('line %s: an included file is not read; import it too', entry.line);
            result := result || node;
        ELSIF settings ? 'downnodes' THEN
            down := down || (SELECT coalesce(jsonb_object_agg(name, coalesce(problem, closed)), '{}')
                             FROM resched_internal.slurm_record_nodes(entry.line, '{"state": "DOWN"}' || settings
                                      || jsonb_build_object('nodename', settings -> 'downnodes')) WHERE name IS NOT NULL);
        ELSIF upper(settings ->> 'nodename') = 'DEFAULT' THEN
            defaults := defaults || settings;
        ELSE
            FOR node IN SELECT * FROM resched_internal.slurm_record_nodes(entry.line, CASE WHEN entry.shown THEN settings ELSE defaults || settings END) LOOP
                result := array_append(result, node);
            END LOOP;
        END IF;
        IF cardinality(result) > max_nodes THEN
            RAISE program_limit_exceeded USING
                MESSAGE = format('line %s: an import cannot have more than %s nodes', entry.line, max_nodes),
                HINT = 'Import the file in parts.';
        END IF;
    END LOOP;

    IF result = '{}' THEN
        RAISE invalid_text_representation USING
            MESSAGE = 'no line of the input describes a node with NodeName=',
            HINT = 'Give slurm.conf, or the output of "scontrol show node".';
    END IF;
    RETURN ARRAY(SELECT (name, capacity, labels, card_models, card_memory, coalesce(down ->> name, closed), remarks, problem)::resched_internal.imported_node
                 FROM unnest(result));
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_nodes IS 'the nodes in Slurm''s text, with DEFAULT and DownNodes lines applied';

CREATE FUNCTION resched.import_slurm(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM resched_internal.import_nodes(resched_internal.slurm_nodes(nodes), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_slurm IS 'adds or updates instances from slurm.conf or the output of scontrol show node';
