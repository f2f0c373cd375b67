
-- Reading the tables that lscpu and nvidia-smi print.  A "place" is where a value stands, such as 'line 3'.

CREATE FUNCTION resched_internal.clean_output(output text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_bytes CONSTANT integer := 4 * 1024 * 1024;
BEGIN
    IF octet_length(output) > max_bytes THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('a list of devices cannot have more than %s bytes', max_bytes),
            HINT = 'Give the output of one run on one machine.';
    END IF;
    RETURN resched_internal.clean_text(output);
END
$$;
COMMENT ON FUNCTION resched_internal.clean_output IS 'clean_text(), with the lower limit of a list of devices';

CREATE FUNCTION resched_internal.output_lines(output text) RETURNS TABLE (place text, content text)
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT 'line ' || l.number, btrim(l.line, E' \t')
    FROM string_to_table(resched_internal.clean_output(output), E'\n') WITH ORDINALITY l (line, number)
    WHERE l.line ~ '[^\s,;"]' AND l.line !~ '^```'
$$;
COMMENT ON FUNCTION resched_internal.output_lines IS 'the lines that are neither blank nor a code fence, cleaned and trimmed';

-- Spreadsheets save with semicolons or tabs, and quote.
CREATE FUNCTION resched_internal.cell_separator(header text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN header ~ ',' THEN ',' WHEN header ~ ';' THEN ';' WHEN header ~ E'\t' THEN E'\\t' ELSE E'\\s+' END;
COMMENT ON FUNCTION resched_internal.cell_separator IS 'a pattern for what parts the cells of a table';

CREATE FUNCTION resched_internal.split_cells(line text, separator text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(SELECT btrim(cell, E' \t"') FROM regexp_split_to_table(line, separator) cell);
COMMENT ON FUNCTION resched_internal.split_cells IS 'the cells of a line, without spaces or quotes around them';

CREATE FUNCTION resched_internal.name_cells(place text, names text[], cells text[], required integer) RETURNS jsonb
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cardinality(cells) < required OR array_to_string(cells[cardinality(names) + 1:], '') <> '' THEN
        PERFORM resched_internal.refuse_output(
            place, format('there are %s values for %s columns', cardinality(cells), cardinality(names)),
            'Give the output as it was printed, with no line cut short or wrapped.');
    END IF;
    RETURN (SELECT jsonb_object_agg(name, cell) FROM unnest(names, cells) c (name, cell) WHERE name <> '');
END
$$;
COMMENT ON FUNCTION resched_internal.name_cells IS 'a row as an object; columns past the required ones may be missing';

CREATE FUNCTION resched_internal.known_cell(cell text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN cell COLLATE "C" !~* '^(-?|N/A|[[].*])$' THEN cell END;
COMMENT ON FUNCTION resched_internal.known_cell IS 'NULL for the ways in which a tool says that it does not know';

CREATE FUNCTION resched_internal.number_cell(place text, name text, cell text, required boolean DEFAULT false) RETURNS integer
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF cell ~ '^[0-9]{1,6}$' THEN
        RETURN cell;
    END IF;
    IF required OR resched_internal.known_cell(cell) IS NOT NULL THEN
        PERFORM resched_internal.refuse_output(place, format('%s "%s" is not a number from 0 to 999999', name, left(cell, 80)),
                                               'Check that the columns are named in the order of the values.');
    END IF;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.number_cell IS 'the number of a device, core, socket or node, or NULL if it is unknown';

CREATE FUNCTION resched_internal.cpu_list_cell(place text, cell text) RETURNS SETOF integer
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_cpus CONSTANT integer := 100000;
    spanned integer := 0;
    item text;
    part integer[];
BEGIN
    FOREACH item IN ARRAY coalesce(string_to_array(resched_internal.known_cell(cell), ','), '{}') LOOP
        -- First, last, and then a stride or "so many of every so many".  A leading zero is the mark of a hex mask.
        part := regexp_match(item, '^(0|[1-9][0-9]{0,4})(?:-([0-9]{1,5})(?::([0-9]{1,5})(?:/([0-9]{1,5}))?)?)?$');
        IF part IS NULL OR part[2] < part[1] OR part[3] = 0 OR part[4] < part[3] THEN
            PERFORM resched_internal.refuse_output(place, format('"%s" is not a list of CPUs', left(cell, 80)),
                                                   'A list looks like 0-7,64-71 or 0-14:2.');
        END IF;
        spanned := spanned + coalesce(part[2] - part[1], 0) + 1;
        IF spanned > max_cpus THEN
            RAISE program_limit_exceeded USING
                MESSAGE = format('%s: a list of CPUs cannot span more than %s', place, max_cpus), HINT = 'Look for a mistyped number.';
        END IF;
        RETURN QUERY
        SELECT cpu FROM generate_series(part[1], coalesce(part[2], part[1])) cpu
        WHERE (cpu - part[1]) % coalesce(part[4], part[3], 1) < CASE WHEN part[4] IS NULL THEN 1 ELSE part[3] END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.cpu_list_cell IS 'the members of a Linux CPU list';

CREATE FUNCTION resched_internal.skipped_note(place text, content text) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN format('%s was not understood: %s', place, left(content, 120));
COMMENT ON FUNCTION resched_internal.skipped_note IS 'the note on a line that an import passes over';
