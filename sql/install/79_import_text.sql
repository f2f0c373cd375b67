
-- What every import does to its text first.
--
-- A quoted body is parsed under the caller's settings, so an import's function whose patterns have backslashes sets
-- standard_conforming_strings.  Case is folded under COLLATE "C", because in Turkish I is not the capital of i.

-- The patterns name characters by number, because a literal would not load into every encoding.  Where a character
-- is one byte, a UTF-8 file's byte-order mark arrives as three characters and its non-breaking space as two.
CREATE FUNCTION resched_internal.clean_text(raw text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    max_bytes CONSTANT integer := 128 * 1024 * 1024;
    byte_order_mark CONSTANT text := '\uFEFF|\u00EF\u00BB\u00BF';
    terminal_escape CONSTANT text := '\e\[[0-?]*[ -/]*[@-~]|\e\][^\a\e\n]*(?:\a|\e\\)|\e[ -/]*[0-~]';
    hard_space CONSTANT text := CASE
        WHEN getdatabaseencoding() = 'UTF8' THEN '[\u00A0\u2007\u202F]'
        WHEN getdatabaseencoding() ~ '^(LATIN|ISO_8859|WIN125)' THEN '\u00C2?\u00A0'
        ELSE '\u00C2\u00A0' END;
    cleaned text COLLATE "C" := raw;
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
    cleaned := regexp_replace(cleaned, byte_order_mark || '|' || terminal_escape, '', 'g');
    RETURN regexp_replace(cleaned, hard_space, ' ', 'g');
END
$$;
COMMENT ON FUNCTION resched_internal.clean_text IS 'text without what editors and terminals add; its lines keep their numbers';
