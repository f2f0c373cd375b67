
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
LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    WITH lines AS (
        SELECT number, whole, split_part(whole, '#', 1) AS code
        FROM string_to_table(resched_internal.clean_text(nodes), E'\n') WITH ORDINALITY l (whole, number)
        WHERE whole !~ '^\s*(#|$)'
    ), marked AS (
        SELECT *, lag(code, 1, '') OVER (ORDER BY number) ~ '\\\s*$' AS follows,
               code COLLATE "C" ~* '\m(CPUs|Procs|Boards|Sockets\w*|CoresPerSocket|ThreadsPerCore|RealMemory|Gres|Features?|State|Weight|\w+Spec[CL]\w+)\s*='
                   AND code COLLATE "C" !~* '\m(PartitionName|NodeSet|FrontendName)\s*=' AS wrapped,
               code COLLATE "C" ~* '^\s*include\s' OR (code COLLATE "C" ~* '\m(NodeName|DownNodes)\s*=' AND code COLLATE "C" !~* '^\s*(Reason|Comment|Extra)=') AS begins
        FROM lines
    ), grouped AS (
        SELECT *, max(number) FILTER (WHERE begins) OVER (ORDER BY number) AS start FROM marked
    ), continued AS (
        SELECT *, bool_and(begins OR follows OR wrapped) OVER (PARTITION BY start ORDER BY number) AS belongs,
               bool_or(code COLLATE "C" ~* '\m(CPUAlloc|CPUTot|CfgTRES|AllocMem)=') OVER (PARTITION BY start) AS from_scontrol
        FROM grouped WHERE start IS NOT NULL
    )
    SELECT start, string_agg(CASE WHEN from_scontrol THEN whole ELSE regexp_replace(code, '\\\s*$', '') END, E'\n' ORDER BY number), from_scontrol
    FROM continued WHERE from_scontrol OR belongs GROUP BY start, from_scontrol ORDER BY start
$$;
COMMENT ON FUNCTION resched_internal.slurm_records IS 'divides Slurm''s text into records; shown ones are scontrol''s';

-- Keys are in lower case.  What slurm.conf has besides settings is under "?".
CREATE FUNCTION resched_internal.slurm_settings(body text, shown boolean) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    setting CONSTANT text := '(\w+)(?:[ \t]+=[ \t]*|=(?:[ \t]+(?!\w+[ \t]*=))?)("[^"\n]*"|\S*)';
BEGIN
    IF shown THEN
        -- These run to the end of the line, and may hold anything.  The last of equal keys stays, so the first goes last.
        body := regexp_replace(body COLLATE "C", '\m(Reason|Comment|Extra)=[^\n]*', '', 'gi');
        RETURN (SELECT jsonb_object_agg(lower(m[1] COLLATE "C"), m[2] ORDER BY number DESC)
                FROM regexp_matches(body, '(?:^|\s)(\w+)=(\S*)', 'g') WITH ORDINALITY r (m, number));
    END IF;
    RETURN (SELECT coalesce(jsonb_object_agg(lower(m[1] COLLATE "C"), btrim(m[2], '"')), '{}') FROM regexp_matches(body, setting, 'g') m)
           || jsonb_strip_nulls(jsonb_build_object('?', substring(regexp_replace(body, setting, '', 'g') FROM '\S+')));
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_settings IS 'the keys and values of one record';

CREATE FUNCTION resched_internal.slurm_number(settings jsonb, key text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value CONSTANT text := settings ->> lower(key COLLATE "C");
BEGIN
    IF value !~ '^[0-9]+$' THEN
        RAISE invalid_text_representation USING MESSAGE = format('%s=%s is not a whole number', key, value);
    END IF;
    RETURN value;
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
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    closing CONSTANT text := '\*|\m(DOWN|DRAIN|FAIL|FUTURE|INVAL|NOT_RESPONDING)';
    gres CONSTANT text := settings ->> 'gres';
    state CONSTANT text := nullif(upper(settings ->> 'state' COLLATE "C"), 'UNKNOWN');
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
            FROM (SELECT lower(name COLLATE "C"), sum(count) FROM resched_internal.slurm_gres(gres) WHERE consumed GROUP BY 1) g (name, total))
        || jsonb_strip_nulls(jsonb_build_object('cpu', resched_internal.slurm_cpus(settings), 'ram', mebibytes * 1048576));
    node.remarks := ARRAY(SELECT name || ' is no_consume, so it is left out' FROM resched_internal.slurm_gres(gres) WHERE NOT consumed);
    node := resched_internal.check_imported_node(node);

    node.card_models := ARRAY(SELECT unnest(resched_internal.repeat_model(g.type, g.count::integer))
                              FROM resched_internal.slurm_gres(gres) WITH ORDINALITY g
                              WHERE lower(g.name COLLATE "C") = 'gpu' AND g.consumed ORDER BY g.ordinality);
    node.labels := jsonb_strip_nulls(jsonb_build_object(
        'slurm/features', array_remove(string_to_array(coalesce(settings ->> 'availablefeatures', settings ->> 'features', settings ->> 'feature'), ','), '(null)'),
        'slurm/partitions', string_to_array(settings ->> 'partitions', ',')));
    node.closed := CASE WHEN state ~ closing THEN 'state ' || state WHEN state <> '' THEN '' END;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_node IS 'what the nodes of one record have';

-- A host list that cannot be read stands as one name, so that it is reported.
CREATE FUNCTION resched_internal.slurm_record(
    line bigint, list text, settings jsonb, OUT hosts text[], OUT node resched_internal.imported_node)
LANGUAGE plpgsql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    hosts := ARRAY[nullif(list, '')];
    hosts := resched_internal.slurm_hosts(coalesce(list, ''));
    node := resched_internal.slurm_node(settings);
EXCEPTION
    WHEN data_exception THEN
        node.problem := format('line %s: %s', line, SQLERRM);
    WHEN program_limit_exceeded THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('line %s: %s', line, SQLERRM), HINT = 'Look for a mistyped number or name.';
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_record IS 'the hosts of one record, and what each of them has';

CREATE FUNCTION resched_internal.slurm_entries(nodes text)
RETURNS TABLE (line bigint, is_down boolean, hosts text[], node resched_internal.imported_node)
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    body text;
    shown boolean;
    settings jsonb;
    defaults jsonb := '{}';
    parsed record;
    listed bigint := 0;
    down bigint := 0;
    cards bigint := 0;
    bytes bigint := 0;
BEGIN
    FOR line, body, shown IN SELECT * FROM resched_internal.slurm_records(nodes) LOOP
        settings := resched_internal.slurm_settings(body, shown);
        is_down := coalesce(settings ? 'downnodes', false);
        IF body COLLATE "C" ~* '^\s*include\s' THEN
            hosts := '{NULL}';
            node := NULL;
            node.problem := format('line %s: an included file is not read; import it too', line);
        ELSIF upper(settings ->> 'nodename' COLLATE "C") = 'DEFAULT' AND NOT is_down THEN
            defaults := defaults || settings;
            CONTINUE;
        ELSE
            parsed := resched_internal.slurm_record(
                line, coalesce(settings ->> 'downnodes', settings ->> 'nodename'),
                CASE WHEN is_down THEN '{"state": "DOWN"}' WHEN shown THEN '{}' ELSE defaults END || settings);
            hosts := parsed.hosts;
            node := parsed.node;
        END IF;

        listed := listed + cardinality(hosts) * (NOT is_down)::integer;
        down := down + cardinality(hosts) * is_down::integer;
        cards := cards + cardinality(hosts)::bigint * coalesce(cardinality(node.card_models), 0);
        bytes := bytes + cardinality(hosts)::bigint * pg_column_size(node) + pg_column_size(hosts);
        PERFORM resched_internal.check_import_size(greatest(listed, down), cards, bytes);
        RETURN NEXT;
    END LOOP;

    IF listed = 0 THEN
        RAISE invalid_text_representation USING
            MESSAGE = 'no line of the input describes a node with NodeName=',
            HINT = 'Give slurm.conf, or the output of "scontrol show node".';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_entries IS 'the records in Slurm''s text with DEFAULT lines applied, measured before any is copied for its hosts';

-- A DownNodes line closes its nodes even if the rest of it is not understood.
CREATE FUNCTION resched_internal.slurm_nodes(nodes text) RETURNS resched_internal.imported_node[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    WITH entries AS (
        SELECT e.line, e.is_down, e.hosts, e.node FROM resched_internal.slurm_entries(nodes) e
    ), listed AS (
        SELECT unnest(hosts) AS host, node FROM entries WHERE NOT is_down
    ), down AS (
        SELECT DISTINCT ON (host, CASE WHEN host IS NULL THEN line END) host, line, (node).problem, (node).closed
        FROM entries, unnest(hosts) host WHERE is_down ORDER BY host, CASE WHEN host IS NULL THEN line END, line DESC
    )
    SELECT array_agg((
        host, (node).capacity, (node).labels, (node).card_models, (node).card_memory,
        coalesce(d.problem, d.closed, (node).closed), (node).remarks,
        CASE WHEN node IS NULL THEN coalesce(d.problem, format('line %s: it is down, but no NodeName line describes it', d.line))
             ELSE (node).problem END)::resched_internal.imported_node)
    FROM listed FULL JOIN down d USING (host)
$$;
COMMENT ON FUNCTION resched_internal.slurm_nodes IS 'the nodes in Slurm''s text, with DEFAULT and DownNodes lines applied';

CREATE FUNCTION resched.import_slurm(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT * FROM resched_internal.import_nodes(resched_internal.slurm_nodes(nodes), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_slurm IS 'adds or updates instances from slurm.conf or the output of scontrol show node';
