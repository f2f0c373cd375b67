
-- import_lscpu().  Each format is first read into objects with lscpu's column names in lower case.

CREATE FUNCTION resched_internal.lscpu_json_rows(output text) RETURNS TABLE (place text, cells jsonb, skipped text)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    document CONSTANT jsonb := resched_internal.json_document(lower(output COLLATE "C"), 'Run lscpu -p: on some machines lscpu -J is malformed.');
BEGIN
    IF jsonb_typeof(document -> 'cpus') IS DISTINCT FROM 'array' THEN
        PERFORM resched_internal.refuse_output(
            NULL, CASE WHEN document ? 'lscpu' THEN 'the output of plain lscpu -J does not say which CPUs share a core'
                       ELSE 'the JSON has no array "cpus"' END,
            'Run lscpu -J -e, or lscpu -p.');
    END IF;
    RETURN QUERY SELECT 'entry ' || number, entry, NULL FROM jsonb_array_elements(document -> 'cpus') WITH ORDINALITY e (entry, number);
END
$$;
COMMENT ON FUNCTION resched_internal.lscpu_json_rows IS 'reads lscpu -J -e';

CREATE FUNCTION resched_internal.lscpu_text_rows(output text) RETURNS TABLE (place text, cells jsonb, skipped text)
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    content text;
    separator text;
    names text[];
    required integer;
BEGIN
    FOR place, content IN SELECT * FROM resched_internal.output_lines(output) LOOP
        cells := NULL;
        skipped := NULL;
        IF names IS NULL THEN
            separator := replace(resched_internal.cell_separator(content), '\t', '\s+');
            names := resched_internal.split_cells(regexp_replace(lower(content COLLATE "C"), '#\s*', ''), separator);
            IF NOT ('cpu' = ANY (names) AND (names && '{core,socket,node,online}' OR names = '{cpu}')
                    AND array_to_string(names, '') ~ '^[\w:%-]+$') THEN
                names := NULL;
                IF content ~ '^[0-9]+[,;][0-9,;:]*$' THEN
                    PERFORM resched_internal.refuse_output(place, 'there is no header with a column CPU above these values',
                                                           'Run lscpu -p, and keep its comment lines.');
                END IF;
            END IF;
            -- lscpu -p leaves out the caches of a CPU that has none.
            required := (SELECT max(n) FROM unnest(names) WITH ORDINALITY c (name, n) WHERE separator = '\s+' OR name !~ '^(l[0-9]|$)');
        ELSIF content !~ '^"?#(\s|$)' THEN
            IF content COLLATE "C" ~* '^"?([-0-9,;]|(y|n|yes|no)[\s,;"])' OR content ~ '[,;]\s*[0-9]+\s*[,;]|\s[0-9]+\s+[0-9]+\s' THEN
                cells := resched_internal.name_cells(place, names, resched_internal.split_cells(lower(content COLLATE "C"), separator), required);
            ELSE
                skipped := resched_internal.skipped_note(place, content);
            END IF;
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.lscpu_text_rows IS 'reads lscpu -p and lscpu -e';

-- Threads of one core have the same second-level cache, top speed and model; cores that merely share an id do not.
CREATE FUNCTION resched_internal.core_signature(cells jsonb) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat((SELECT c.id FROM jsonb_each_text(cells), unnest(string_to_array(key, ':'), string_to_array(value, ':')) c (name, id)
                   WHERE c.name IN ('l1d', 'l2', 'l2d') ORDER BY c.name DESC LIMIT 1),
                  '/' || (cells ->> 'maxmhz'), '/' || (cells ->> 'modelname'))
$$;
COMMENT ON FUNCTION resched_internal.core_signature IS 'what tells apart cores that have one id; empty if lscpu gave nothing of the sort';

CREATE FUNCTION resched_internal.lscpu_says_online(place text, cell text) RETURNS boolean
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF resched_internal.known_cell(cell) NOT IN ('y', 'yes', 'true', 'n', 'no', 'false') THEN
        PERFORM resched_internal.refuse_output(place, format('ONLINE "%s" is neither yes nor no', left(cell, 80)),
                                               'Run lscpu with LC_ALL=C.');
    END IF;
    RETURN resched_internal.known_cell(cell);
END
$$;
COMMENT ON FUNCTION resched_internal.lscpu_says_online IS 'reads the column ONLINE';

CREATE FUNCTION resched_internal.lscpu_devices(output text, OUT devices jsonb, OUT skipped text[])
LANGUAGE sql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    WITH input (as_json) AS (
        SELECT CASE WHEN cleaned ~ '\{\s*"' THEN cleaned END FROM resched_internal.clean_output(output) cleaned
    ), lines AS (
        SELECT r.* FROM input, resched_internal.lscpu_json_rows(as_json) WITH ORDINALITY r
        UNION ALL
        SELECT r.* FROM input, resched_internal.lscpu_text_rows(CASE WHEN as_json IS NULL THEN output END) WITH ORDINALITY r
    ), cpus AS (
        SELECT ordinality, place, resched_internal.core_signature(cells) AS signature,
               resched_internal.number_cell(place, 'CPU', cells ->> 'cpu', required => true) AS cpu,
               resched_internal.number_cell(place, 'CORE', cells ->> 'core') AS core,
               resched_internal.number_cell(place, 'SOCKET', cells ->> 'socket') AS socket,
               resched_internal.number_cell(place, 'NODE', cells ->> 'node') AS node,
               resched_internal.lscpu_says_online(place, cells ->> 'online') AS online
        FROM lines WHERE jsonb_typeof(cells) = 'object'
    ), online AS (
        -- With no column ONLINE, an offline CPU is one that has no core where others have.
        SELECT *, min(cpu) OVER same_core AS first_thread, count(*) OVER same_core AS threads
        FROM cpus WHERE coalesce(online, core IS NOT NULL OR NOT EXISTS (SELECT FROM cpus WHERE core IS NOT NULL))
        WINDOW same_core AS (PARTITION BY socket, core, signature)
    ), cores AS (
        -- No processor has cores of one thread beside cores of three or more, so such ids start again for each core type.
        SELECT *, dense_rank() OVER (PARTITION BY socket, core
                                     ORDER BY CASE WHEN signature = '' AND uneven THEN cpu ELSE first_thread END) - 1 AS repeat
        FROM online, (SELECT min(threads) = 1 AND max(threads) > 2 FROM online) u (uneven)
    )
    SELECT jsonb_agg(jsonb_build_object(
               'place', place, 'kind', 'cpu', 'ordinal', cpu, 'numa', node,
               'topology', jsonb_strip_nulls(jsonb_build_object(
                   'socket', socket, 'core', CASE repeat WHEN 0 THEN to_jsonb(core) ELSE to_jsonb(core || '.' || repeat) END)))
               ORDER BY ordinality),
           ARRAY(SELECT coalesce(skipped, resched_internal.skipped_note(place, cells::text)) FROM lines
                 WHERE jsonb_typeof(cells) IS DISTINCT FROM 'object' ORDER BY ordinality)
    FROM cores
$$;
COMMENT ON FUNCTION resched_internal.lscpu_devices IS 'the online CPUs in any output of lscpu, and notes on what was passed over';

CREATE FUNCTION resched_internal.read_lscpu(target text, output text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.listing;
BEGIN
    SELECT target, 'cpu', devices, skipped INTO node.name, node.kind, node.devices, node.remarks FROM resched_internal.lscpu_devices(output);
    IF node.devices IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'the output has no table of online CPUs',
                                               'Run lscpu -p, lscpu -e or lscpu -J -e, and keep the header.');
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_lscpu IS 'the listing in lscpu''s output';

CREATE FUNCTION resched.import_lscpu(instance text, output text, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_lscpu(resched_internal.begin_machine_import($1, $2), $2), $3)';
COMMENT ON FUNCTION resched.import_lscpu IS 'sets an instance''s logical CPUs from lscpu -p, -e or -J -e';
