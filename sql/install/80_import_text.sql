
-- What every import does to its text first.
--
-- A quoted body is parsed under the caller's settings, so an import's function whose patterns have backslashes sets
-- standard_conforming_strings.  Case is folded under COLLATE "C", because in Turkish I is not the capital of i.
-- JIT is off, because the planner takes every list for a long one, and would compile a query for each node.
-- Plans of SQL functions are generic, because a custom one would hold several copies of the text.

CREATE FUNCTION resched_internal.refuse_output(place text, cause text, hint text) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE invalid_text_representation USING MESSAGE = concat_ws(': ', place, cause), HINT = hint;
END
$$;
COMMENT ON FUNCTION resched_internal.refuse_output IS 'raises the error for text that cannot be read, at a place such as "line 3"';

-- As a literal, it would keep this script from loading into a database whose encoding lacks it.
CREATE FUNCTION resched_internal.encoded(utf8 bytea) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN convert_from(utf8, 'UTF8');
EXCEPTION WHEN untranslatable_character THEN
    RETURN '';
END
$$;
COMMENT ON FUNCTION resched_internal.encoded IS 'a character in the database''s encoding; empty if that has no such character';

CREATE FUNCTION resched_internal.clean_text(raw text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    max_bytes CONSTANT integer := 128 * 1024 * 1024;
    terminal_escape CONSTANT text := '\e\[[0-?]*[ -/]*[@-~]|\e\][^\a\e\n]*(?:\a|\e\\)|\e[ -/]*[0-~]';
    cleaned text COLLATE "C" := raw;
    unseen record;
BEGIN
    IF octet_length(raw) > max_bytes THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('an import cannot read more than %s bytes', max_bytes),
            DETAIL = format('The text has %s bytes.', octet_length(raw)),
            HINT = 'Import it in several parts.';
    END IF;
    -- A carriage return ends a line only in a file that has no line feed before its end.
    cleaned := replace(cleaned, E'\r\n', E'\n');
    cleaned := replace(cleaned, E'\r', CASE WHEN strpos(rtrim(cleaned, E'\n'), E'\n') = 0 THEN E'\n' ELSE '' END);
    -- The byte-order mark, the space of no width, and the three spaces that do not break.
    FOR unseen IN VALUES ('\xefbbbf'::bytea, ''), ('\xe2808b', ''), ('\xc2a0', ' '), ('\xe28087', ' '), ('\xe280af', ' ') LOOP
        cleaned := replace(cleaned, resched_internal.encoded(unseen.column1), unseen.column2);
    END LOOP;
    RETURN regexp_replace(cleaned, terminal_escape, '', 'g');
END
$$;
COMMENT ON FUNCTION resched_internal.clean_text IS 'text without what editors and terminals add; its lines keep their numbers';

-- Prompts may stand above and below, and may hold brackets.  Those above are blanked, so that the parser's errors give the
-- file's line numbers.  The document ends with the line that closes its first bracket, unless more keys follow.
CREATE FUNCTION resched_internal.json_document(cleaned text, hint text) RETURNS jsonb
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    lines CONSTANT text[] := string_to_array(cleaned, E'\n');
    first_line integer;
    last_line integer;
    detail text;
    context text;
BEGIN
    SELECT min(number) INTO first_line FROM unnest(lines) WITH ORDINALITY l (line, number)
    WHERE line ~ '^\s*(\{\s*("|\}|$)|\[\s*(\{|\]|$))';
    IF first_line IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'no line of the input begins a JSON document', hint);
    END IF;
    SELECT min(number) + first_line - 1 INTO last_line
    FROM (SELECT number, sum(length(translate(code, ']}', '')) - length(translate(code, '[{', ''))) OVER (ORDER BY number) AS depth
          FROM unnest(lines[first_line:]) WITH ORDINALITY l (line, number), regexp_replace(line, '"(?:[^"\\]|\\.)*"', '', 'g') code
          WHERE line ~ '[][{}]') brackets
    WHERE depth <= 0;
    IF last_line IS NULL OR EXISTS (SELECT FROM unnest(lines[last_line + 1:]) line WHERE line ~ '"\s*:') THEN
        last_line := cardinality(lines);
    END IF;
    BEGIN
        RETURN (repeat(E'\n', first_line - 1) || array_to_string(lines[first_line : last_line], E'\n'))::jsonb;
    EXCEPTION WHEN data_exception THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, context = PG_EXCEPTION_CONTEXT;
        RAISE invalid_text_representation USING
            MESSAGE = format('the input cannot be read as JSON: %s', SQLERRM),
            DETAIL = concat_ws(E'\n', nullif(detail, ''), split_part(context, E'\n', 1)), HINT = hint;
    END;
END
$$;
COMMENT ON FUNCTION resched_internal.json_document IS 'the JSON document among the lines of a terminal';
