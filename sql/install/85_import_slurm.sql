
-- Reading slurm.conf, and the output of "scontrol show node".  Where a line of slurm.conf contradicts itself, it is taken
-- as slurmctld takes it.

CREATE FUNCTION resched_internal.slurm_hosts(list text) RETURNS text[]
AS 'MODULE_PATHNAME', 'resched_slurm_hosts' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.slurm_hosts IS 'expands a host list such as kes[01-04,09]';

CREATE FUNCTION resched_internal.slurm_gres(list text) RETURNS TABLE (name text, type text, consumed boolean, count bigint)
AS 'MODULE_PATHNAME', 'resched_slurm_gres' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE ROWS 2;
COMMENT ON FUNCTION resched_internal.slurm_gres IS 'reads a list of generic resources such as gpu:h100:4,shard:16';

-- A record is a line that names nodes or a partition, and the lines that continue it.  scontrol's is everything up to the
-- next node.  slurm.conf's goes on after a backslash, even within a value, and over wrapped lines that hold a node's own
-- settings.  A backslash also takes the meaning from a "#".
CREATE FUNCTION resched_internal.slurm_records(nodes text) RETURNS TABLE (line bigint, body text, shown boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
    WITH lines AS (
        SELECT number, whole, CASE WHEN strpos(whole, '\') = 0 THEN split_part(whole, '#', 1)
                                   ELSE substring(whole FROM '^(?:[^\\#]|\\.)*(?:\\$)?') END AS code
        FROM string_to_table(resched_internal.clean_text(nodes), E'\n') WITH ORDINALITY l (whole, number)
        WHERE whole !~ '^\s*(#|$)'
    ), marked AS (
        SELECT *, lag(goes_on, 1, false) OVER (ORDER BY number) AS follows,
               code COLLATE "C" ~* '\m(CPUs|Procs|Boards|Sockets\w*|CoresPerSocket|ThreadsPerCore|RealMemory|Gres|Features?|State|Weight|\w+Spec[CL]\w+)\s*='
                   AND code COLLATE "C" !~* '\mFrontendName\s*=' AS wrapped,
               code COLLATE "C" ~* '^\s*include\s|\m(NodeName|DownNodes|PartitionName|NodeSet)\s*=' AND code COLLATE "C" !~* '^\s*(Reason|Comment|Extra)=' AS begins
        FROM lines, LATERAL (SELECT code ~ '(^|[^\\])(\\\\)*\\\s*$') g (goes_on)
    ), grouped AS (
        SELECT *, max(number) FILTER (WHERE begins) OVER (ORDER BY number) AS start FROM marked
    ), continued AS (
        SELECT *, bool_and(begins OR follows OR wrapped) OVER (PARTITION BY start ORDER BY number) AS belongs,
               bool_or(code COLLATE "C" ~* '\m(CPUAlloc|CPUTot|CfgTRES|AllocMem)=') OVER (PARTITION BY start) AS from_scontrol
        FROM grouped WHERE start IS NOT NULL
    )
    SELECT start, string_agg(CASE WHEN from_scontrol THEN whole || E'\n'
                                  ELSE regexp_replace(CASE WHEN goes_on THEN regexp_replace(code, '\\\s*$', '') ELSE code || E'\n' END, '\\(.)', '\1', 'g')
                             END, '' ORDER BY number), from_scontrol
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

-- Slurm reads numbers as C does, so one that starts with 0 is octal.  Only memory may have a "k".
CREATE FUNCTION resched_internal.slurm_number(settings jsonb, key text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value CONSTANT text := settings ->> lower(key COLLATE "C");
    part CONSTANT text[] := regexp_match(lower(value COLLATE "C"), '^[+]?(?:([1-9][0-9]*|0)|0x([0-9a-f]{1,15})|0([0-7]{1,20}))(k?)$');
BEGIN
    IF value IS NOT NULL AND (part IS NULL OR (part[4] = 'k' AND key !~ 'Mem')) THEN
        RAISE invalid_text_representation USING MESSAGE = format('%s=%s is not a whole number', key, value);
    END IF;
    RETURN CASE part[4] WHEN 'k' THEN 1024 ELSE 1 END * coalesce(
        part[1]::numeric, ('x' || lpad(part[2], 16, '0'))::bit(64)::bigint,
        (SELECT trunc(sum(digit::integer * 8::numeric ^ (place - 1))) FROM string_to_table(reverse(part[3]), NULL) WITH ORDINALITY d (digit, place)));
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_number IS 'a setting as a whole number; null if it is absent';

CREATE FUNCTION resched_internal.slurm_count(settings jsonb, key text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_count CONSTANT integer := 65535;
    count CONSTANT numeric := resched_internal.slurm_number(settings, key);
BEGIN
    IF count > max_count THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('%s=%s is more than %s', key, count, max_count);
    END IF;
    RETURN CASE count WHEN 0 THEN 1 ELSE count END;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_count IS 'a number of CPUs or of their groups, of which there is at least one';

-- The CPUs must be the sockets, the cores or the threads.  Missing sockets are worked out from them if that comes out even.
CREATE FUNCTION resched_internal.slurm_layout(settings jsonb, OUT cpus numeric, OUT cores numeric, OUT threads integer, OUT remark text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    boards CONSTANT numeric := coalesce(resched_internal.slurm_count(settings, 'Boards'), 1);
    per_socket CONSTANT numeric := coalesce(resched_internal.slurm_count(settings, 'CoresPerSocket'), 1);
    sockets numeric;
BEGIN
    threads := coalesce(resched_internal.slurm_count(settings, 'ThreadsPerCore'), 1);
    cpus := coalesce(resched_internal.slurm_count(settings, 'CPUTot'), resched_internal.slurm_count(settings, 'CPUs'),
                     resched_internal.slurm_count(settings, 'Procs'));
    sockets := coalesce(resched_internal.slurm_count(settings, 'SocketsPerBoard') * boards, resched_internal.slurm_count(settings, 'Sockets'),
                        CASE WHEN cpus % (per_socket * threads) = 0 THEN div(cpus, per_socket * threads) END, boards);
    cores := sockets * per_socket;
    IF cpus NOT IN (sockets, cores, cores * threads) AND NOT settings ? 'cputot' THEN
        remark := format('%s CPUs do not match its sockets, cores or threads, so Slurm counts %s', cpus, cores * threads);
        cpus := NULL;
    END IF;
    cpus := coalesce(cpus, cores * threads);
    -- From here on, only threads that are CPUs of their own count.
    threads := CASE WHEN cpus > cores THEN threads ELSE 1 END;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_layout IS 'a node''s CPUs and cores, and the CPUs of one core';

-- What is set aside for the system is whole cores.
CREATE FUNCTION resched_internal.slurm_cpus(settings jsonb, OUT cpus numeric, OUT remarks text[])
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    layout CONSTANT record := resched_internal.slurm_layout(settings);
    listed numeric[] := resched_internal.slurm_hosts('[' || nullif(settings ->> 'cpuspeclist', '') || ']');
    set_aside numeric := coalesce(resched_internal.slurm_number(settings, 'CoreSpecCount'), 0);
BEGIN
    cpus := resched_internal.slurm_number(settings, 'CPUEfctv');
    IF cpus IS NOT NULL OR NOT settings ?| '{cputot,cpus,procs,boards,sockets,socketsperboard,corespersocket,threadspercore}' THEN
        RETURN;
    END IF;
    remarks := ARRAY[layout.remark];
    IF layout.cpus <= ANY (listed) THEN
        remarks := remarks || 'CpuSpecList names CPUs that it does not have, so it is ignored'::text;
        listed := NULL;
    END IF;
    IF listed IS NOT NULL THEN
        set_aside := (SELECT count(DISTINCT div(cpu, layout.threads)) FROM unnest(listed) cpu);
    ELSIF set_aside >= layout.cores THEN
        remarks := remarks || 'CoreSpecCount is not less than its cores, so Slurm takes it for 1'::text;
        set_aside := 1;
    END IF;
    cpus := greatest(layout.cpus - set_aside * layout.threads, 0);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_cpus IS 'the CPUs that Slurm gives to jobs; null if nothing says';

CREATE FUNCTION resched_internal.slurm_memory(settings jsonb, OUT bytes numeric, OUT remark text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- 1 is what Slurm assumes when it is not told.
    mebibytes CONSTANT numeric := nullif(resched_internal.slurm_number(settings, 'RealMemory'), 1);
    set_aside numeric := coalesce(resched_internal.slurm_number(settings, 'MemSpecLimit'), 0);
BEGIN
    IF set_aside >= mebibytes AND set_aside > 0 THEN
        remark := 'MemSpecLimit is not less than RealMemory, so it is ignored';
        set_aside := 0;
    END IF;
    bytes := (mebibytes - set_aside) * 1048576;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_memory IS 'the memory that Slurm gives to jobs; null if nothing says';

-- Shards and MPS are other names for the cards that are listed beside them.
CREATE FUNCTION resched_internal.slurm_resources(node resched_internal.listing, list text) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    gres record;
    dimension text;
BEGIN
    node.cards := '[]';
    FOR gres IN SELECT lower(name COLLATE "C") AS name, type, consumed, count FROM resched_internal.slurm_gres(list) LOOP
        dimension := coalesce(CASE gres.name WHEN 'gpu' THEN resched_internal.mig_dimension(gres.type) END, gres.name);
        IF NOT gres.consumed THEN
            node.remarks := node.remarks || format('%s is no_consume, so it is left out', gres.name);
        ELSIF dimension IN ('shard', 'mps') THEN
            node.remarks := node.remarks || format('%s is left out: book a fraction of gpu', dimension);
        ELSIF dimension = 'gpu' THEN
            node.cards := node.cards || resched_internal.equal_cards(gres.type, NULL, gres.count);
        ELSE
            node.capacity := node.capacity || jsonb_build_object(dimension, coalesce((node.capacity -> dimension)::numeric, 0) + gres.count);
        END IF;
    END LOOP;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_resources IS 'adds a list of generic resources to a node as cards, slices and dimensions';

CREATE FUNCTION resched_internal.check_slurm_settings(settings jsonb) RETURNS void
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    problem CONSTANT text := CASE
        WHEN settings ? '?' THEN format('"%s" is not of the form Key=Value', settings ->> '?')
        -- scontrol prints the state after the amounts, so without it the last of them may have lost digits.
        WHEN settings ? 'cputot' AND NOT settings ? 'state' THEN 'scontrol''s record is cut short: it has no State'
        WHEN settings ?| '{name,file}' THEN 'this is a line of gres.conf, which does not say what a node has in all'
        WHEN NOT settings ? 'cputot' AND settings ->> 'state' COLLATE "C" !~* '^(UNKNOWN|DOWN|IDLE|ALLOCATED|ERROR|MIXED|FUTURE|CLOUD|DRAIN|FAIL)'
        THEN format('State=%s is not a state of a node', settings ->> 'state') END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_text_representation USING MESSAGE = problem;
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.check_slurm_settings IS 'refuses a record that does not describe nodes in full';

CREATE FUNCTION resched_internal.slurm_node(settings jsonb) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    closing CONSTANT text := '\*|\m(DOWN|DRAIN|ERROR|FAIL|FUTURE|INVAL|NOT_RESPONDING)';
    state CONSTANT text := nullif(upper(settings ->> 'state' COLLATE "C"), 'UNKNOWN');
    -- Until a node has registered, scontrol may show it with no resources.
    is_unregistered CONSTANT boolean := lower(settings ->> 'gres' COLLATE "C") = '(null)'
                                        AND (state IS NULL OR lower(settings ->> 'slurmdstarttime' COLLATE "C") = 'none');
    cpus record;
    memory record;
    node resched_internal.listing;
BEGIN
    PERFORM resched_internal.check_slurm_settings(settings);
    cpus := resched_internal.slurm_cpus(settings);
    memory := resched_internal.slurm_memory(settings);
    node.remarks := cpus.remarks || memory.remark;
    node.capacity := '{}';
    IF settings ? 'gres' AND is_unregistered IS NOT TRUE THEN
        node := resched_internal.slurm_resources(node, settings ->> 'gres');
    END IF;
    node.capacity := node.capacity || jsonb_strip_nulls(jsonb_build_object('cpu', cpus.cpus, 'ram', memory.bytes));
    node.labels := jsonb_strip_nulls(jsonb_build_object(
        'slurm/features', array_remove(array_remove(string_to_array(
            coalesce(settings ->> 'availablefeatures', settings ->> 'feature', settings ->> 'features'), ','), '(null)'), ''),
        'slurm/partitions', (SELECT array_agg(name ORDER BY name COLLATE "C") FROM string_to_table(settings ->> 'partitions', ',') name)));
    node.closed := CASE WHEN state ~ closing THEN 'state ' || state WHEN state <> '' THEN '' END;
    RETURN resched_internal.finish_node(node);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_node IS 'what the nodes of one record have';

-- A host list that cannot be read stands as one name, so that it is reported.
CREATE FUNCTION resched_internal.slurm_record(
    line bigint, kind text, settings jsonb, OUT hosts text[], OUT node resched_internal.listing)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF kind IN ('partitionname', 'nodeset') THEN
        node.name := settings ->> kind;
        node.labels := jsonb_strip_nulls(jsonb_build_object('feature', settings -> 'feature'));
        hosts := coalesce(resched_internal.slurm_hosts(nullif(btrim(settings ->> 'nodes'), '')), '{}');
        RETURN;
    END IF;
    hosts := ARRAY[nullif(settings ->> kind, '')];
    hosts := resched_internal.slurm_hosts(coalesce(settings ->> kind, ''));
    node := resched_internal.slurm_node(settings);
EXCEPTION
    WHEN data_exception THEN
        node.problem := format('line %s: %s', line, SQLERRM);
    WHEN program_limit_exceeded THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('line %s: %s', line, SQLERRM), HINT = 'Look for a mistyped number or name.';
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_record IS 'the hosts of one record, and what each of them has or the name of their group';

-- "kind" is the record's leading key.  A partition counts as if it had every node, since it can name them all in a word.
CREATE FUNCTION resched_internal.slurm_entries(nodes text)
RETURNS TABLE (line bigint, kind text, hosts text[], node resched_internal.listing)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    body text;
    shown boolean;
    settings jsonb;
    defaults jsonb := '{"nodename": {}, "partitionname": {}, "nodeset": {}, "downnodes": {"state": "DOWN"}}';
    parsed record;
    listed bigint := 0;
    down bigint := 0;
    cards bigint := 0;
    bytes bigint := 0;
    partition_bytes bigint := 0;
BEGIN
    FOR line, body, shown IN SELECT * FROM resched_internal.slurm_records(nodes) LOOP
        settings := coalesce(resched_internal.slurm_settings(body, shown), '{}');
        kind := coalesce((SELECT key FROM unnest('{downnodes,nodename,partitionname,nodeset}'::text[]) key WHERE settings ? key LIMIT 1), 'nodename');
        IF body COLLATE "C" ~* '^\s*include\s' THEN
            hosts := '{NULL}';
            node := NULL;
            node.problem := format('line %s: an included file is not read; import it too', line);
        ELSIF upper(settings ->> kind COLLATE "C") = 'DEFAULT' AND kind IN ('nodename', 'partitionname') THEN
            defaults := jsonb_set(defaults, ARRAY[kind], (defaults -> kind) || settings);
            CONTINUE;
        ELSE
            -- A line's own "Features" goes before a default "Feature".
            parsed := resched_internal.slurm_record(line, kind, CASE WHEN shown THEN '{}' WHEN settings ? 'features' THEN (defaults -> kind) - 'feature'
                                                                     ELSE defaults -> kind END || settings);
            hosts := parsed.hosts;
            node := parsed.node;
        END IF;

        listed := listed + CASE kind WHEN 'nodename' THEN cardinality(hosts) ELSE 0 END;
        down := down + CASE kind WHEN 'downnodes' THEN cardinality(hosts) ELSE 0 END;
        cards := cards + coalesce(cardinality(hosts) * (node.capacity -> 'gpu')::bigint, 0);
        bytes := bytes + coalesce(CASE WHEN node.name IS NULL THEN cardinality(hosts)::bigint ELSE 0 END * pg_column_size(node) + pg_column_size(hosts), 0);
        partition_bytes := partition_bytes + coalesce(pg_column_size(node.name), 0);
        PERFORM resched_internal.check_import_size(greatest(listed, down), cards, bytes + listed * partition_bytes);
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
CREATE FUNCTION resched_internal.read_slurm(nodes text) RETURNS resched_internal.listing[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH entries AS (
        SELECT e.line, e.kind, e.hosts, e.node FROM resched_internal.slurm_entries(nodes) e
    ), listed AS (
        SELECT unnest(hosts) AS host, node FROM entries WHERE kind = 'nodename'
    ), down AS (
        SELECT DISTINCT ON (host, CASE WHEN host IS NULL THEN line END) host, line, (node).problem, (node).closed
        FROM entries, unnest(hosts) host WHERE kind = 'downnodes'
        ORDER BY host, CASE WHEN host IS NULL THEN line END, coalesce((node).problem, (node).closed) IS NULL, line DESC
    ), named AS (
        -- What each word in a partition's list of nodes stands for.
        SELECT host AS word, host FROM listed
        UNION ALL SELECT 'ALL', host FROM listed
        UNION ALL SELECT (node).name, unnest(hosts) FROM entries WHERE kind = 'nodeset'
        UNION ALL SELECT (e.node).name, host FROM entries e JOIN listed l ON (l.node).labels -> 'slurm/features' ? ((e.node).labels ->> 'feature')
                  WHERE e.kind = 'nodeset'
    ), memberships AS (
        SELECT host, jsonb_agg(DISTINCT (node).name COLLATE "C" ORDER BY (node).name COLLATE "C") AS partitions
        FROM entries, unnest(hosts) item JOIN named ON word = CASE WHEN upper(item COLLATE "C") = 'ALL' THEN 'ALL' ELSE item END
        WHERE kind = 'partitionname' GROUP BY host
    )
    SELECT ARRAY(
        SELECT (host, (node).capacity,
                CASE WHEN EXISTS (SELECT FROM entries WHERE kind = 'partitionname')
                     THEN jsonb_build_object('slurm/partitions', coalesce(m.partitions, '[]')) ELSE '{}' END || (node).labels,
                coalesce(d.problem, d.closed, (node).closed), NULL, NULL, (node).cards, (node).lists_slices, NULL, (node).remarks,
                CASE WHEN node IS NULL THEN coalesce(d.problem, format('line %s: it is down, but no NodeName line describes it', d.line))
                     ELSE (node).problem END)::resched_internal.listing
        FROM listed FULL JOIN down d USING (host) LEFT JOIN memberships m USING (host)
        UNION ALL
        SELECT (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, (node).problem)::resched_internal.listing
        FROM entries WHERE kind IN ('partitionname', 'nodeset') AND (node).problem IS NOT NULL)
$$;
COMMENT ON FUNCTION resched_internal.read_slurm IS 'the nodes in Slurm''s text, with their partitions and DownNodes lines applied';

CREATE FUNCTION resched.import_slurm(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM resched_internal.import_fleet(resched_internal.read_slurm(nodes), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_slurm IS 'adds or updates instances from slurm.conf or the output of scontrol show node';
