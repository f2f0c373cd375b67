
-- Bookings from a spreadsheet that was saved as CSV.

-- A quoted cell may hold separators, line ends and doubled quotes.  "line" is where the row starts.
CREATE FUNCTION resched_internal.sheet_rows(sheet text, separator text) RETURNS TABLE (line integer, cells text[])
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
    WITH tokens AS (
        SELECT number, btrim(coalesce(replace(part[1], '""', '"'), part[2]), E' \t\n') AS cell, (part[3] = E'\n')::integer AS ends_row,
               cardinality(string_to_array(concat(part[1], part[3]), E'\n')) - 1 AS line_ends
        FROM regexp_matches(sheet || E'\n', format('(?: *"((?:[^"]|"")*)" *|((?! *"(?:[^"]|"")*" *[%1$s\n])[^%1$s\n]*))([%1$s\n])', separator), 'g')
             WITH ORDINALITY m (part, number)
    ), placed AS (
        SELECT number, cell, sum(ends_row) OVER so_far - ends_row AS row, sum(line_ends) OVER so_far - line_ends + 1 AS line
        FROM tokens WINDOW so_far AS (ORDER BY number)
    )
    SELECT min(line), array_agg(cell ORDER BY number) FROM placed GROUP BY row HAVING max(cell) <> '' ORDER BY row
$$;
COMMENT ON FUNCTION resched_internal.sheet_rows IS 'the rows of CSV that are not blank, with their cells trimmed';

CREATE FUNCTION resched_internal.sheet_header(sheet text, OUT line integer, OUT separator text, OUT names text[])
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    needed CONSTANT text[] := '{instance,starts,ends,owner,demand}';
    hint CONSTANT text := 'Name the columns Instance, Starts, Ends, Owner and Demand, each once and in any order.';
BEGIN
    SELECT l.number, s, h.names INTO line, separator, names
    FROM string_to_table(lower(sheet COLLATE "C"), E'\n') WITH ORDINALITY l (content, number), unnest(ARRAY[',', ';', E'\t', '|']) s,
         LATERAL (SELECT ARRAY(SELECT regexp_replace(cell, '^(start|end)$', E'\\1s') FROM unnest(r.cells) cell)
                  FROM resched_internal.sheet_rows(l.content, s) r) h (names)
    WHERE l.content ~ 'instance|demand' AND h.names && needed
    ORDER BY (SELECT count(*) FROM unnest(needed) name WHERE name = ANY (h.names)) DESC, l.number LIMIT 1;
    IF line IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'no line of the sheet names its columns', hint);
    END IF;
    PERFORM resched_internal.refuse_output('line ' || line, format('there are %s columns "%s"', cardinality(array_positions(names, name)), name), hint)
    FROM unnest(needed) name WHERE cardinality(array_positions(names, name)) <> 1;
    PERFORM resched_internal.refuse_output('line ' || line, format('column "%s" cannot be imported', name),
                                           'Put it into the five columns, or take it out and apply it afterwards with UPDATE.')
    FROM unnest(names) name WHERE name ~ E'\\m(exclusive|pins|models|state|status|cancell?ed|expires_at|time|timezone|zone|tz)\\M';
END
$$;
COMMENT ON FUNCTION resched_internal.sheet_header IS 'finds the line that names a sheet''s columns, and what parts them';

CREATE FUNCTION resched_internal.sheet_date(written text, date_order text) RETURNS date
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    iso CONSTANT integer[] := regexp_match(written, '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})$');
    local CONSTANT integer[] := regexp_match(written, '^([0-9]{1,2})[-/.] ?([0-9]{1,2})[-/.] ?([0-9]{4})$');
BEGIN
    IF iso IS NOT NULL THEN
        RETURN make_date(iso[1], iso[2], iso[3]);
    END IF;
    -- A day and a year beside the month's name.  The cast would drop a third number, such as a time of 0900.
    IF written ~ '[A-Za-z]{3}' AND written ~ '^[^0-9]*([0-9]{1,2}[^0-9]+[0-9]{4}|[0-9]{4}[^0-9]+[0-9]{1,2})[^0-9]*$' THEN
        RETURN written;
    END IF;
    IF local IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, format('"%s" is not a date with a year of four digits', left(written, 80)),
                                               'Format the column as 2030-03-05 09:00.');
    END IF;
    -- Nobody who writes dots puts the month first.
    date_order := coalesce(date_order, CASE WHEN local[1] > 12 OR local[1] = local[2] OR written ~ '[.]' THEN 'DMY' WHEN local[2] > 12 THEN 'MDY' END);
    IF date_order IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, format('"%s" does not say which is the day and which the month', written),
                                               'Pass date_order => ''DMY'' or ''MDY''.');
    END IF;
    RETURN CASE date_order WHEN 'MDY' THEN make_date(local[3], local[1], local[2]) ELSE make_date(local[3], local[2], local[1]) END;
END
$$;
COMMENT ON FUNCTION resched_internal.sheet_date IS 'a date as spreadsheets write it';

-- The server would take UTC+02:00 for a zone of POSIX, which lies two hours west.
CREATE FUNCTION resched_internal.sheet_zone(written text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    east CONSTANT text[] := regexp_match(upper(written COLLATE "C"), '^(?:UTC|GMT)? ?([-+])([0-9]{1,2}):?([0-5][0-9])?$');
BEGIN
    RETURN CASE WHEN east IS NOT NULL THEN format('UTC%s%s:%s', translate(east[1], '+-', '-+'), east[2], coalesce(east[3], '00'))
                WHEN written COLLATE "C" ~* '^(Z|UTC|GMT)$' THEN 'UTC'
                WHEN written ~ '^[A-Za-z]+/' THEN written END;
END
$$;
COMMENT ON FUNCTION resched_internal.sheet_zone IS 'a zone or an offset, for AT TIME ZONE; null for an abbreviation, which may mean several';

-- An abbreviation is taken only as the session's own zone uses it, and then tells the two passes of a repeated hour apart.
CREATE FUNCTION resched_internal.sheet_time(written text, date_order text) RETURNS timestamptz
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    clock CONSTANT text := substring(written COLLATE "C" FROM '(?i)(?:[ ,]+(?:at )?|(?<=[0-9])T)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?(?: ?[AP]M(?![A-Z]))?');
    starts CONSTANT integer := coalesce(strpos(written, clock), length(written) + 1);
    named CONSTANT text := nullif(btrim(substr(written, starts + length(clock)), ' ()'), '');
    zone CONSTANT text := resched_internal.sheet_zone(named);
    day CONSTANT text := regexp_replace(left(written, starts - 1) COLLATE "C", '^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+', '', 'i');
    local CONSTANT timestamp := resched_internal.sheet_date(day, date_order) + coalesce(substring(clock FROM '[0-9].*')::time, '00:00');
    moments timestamptz[];
BEGIN
    -- Casts, for the session's zone: AT TIME ZONE would take one called CET for the abbreviation, which has no summer time.
    SELECT array_agg(moment) INTO moments
    FROM unnest('{0, -30min, -1h, -2h}'::interval[]) shift, LATERAL (SELECT coalesce(timezone(zone, local), local::timestamptz) + shift) m (moment)
    WHERE coalesce(timezone(zone, moment), moment::timestamp) = local
      AND (named IS NULL OR zone IS NOT NULL OR to_char(moment, 'TZ') = upper(named COLLATE "C"));
    IF moments IS NULL AND named IS NOT NULL AND zone IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, format('the zone "%s" is not what %s is called at that time', left(named, 80), current_setting('TimeZone')),
                                               'Write an offset such as +02:00, or pass the sheet''s time_zone.');
    END IF;
    IF cardinality(moments) IS DISTINCT FROM 1 THEN
        PERFORM resched_internal.refuse_output(
            NULL, format('"%s" %s when the clocks change in %s', written, CASE WHEN moments IS NULL THEN 'is skipped' ELSE 'comes twice' END,
                         coalesce(zone, current_setting('TimeZone'))),
            'Write an offset such as +02:00 after it.');
    END IF;
    RETURN moments[1];
END
$$;
COMMENT ON FUNCTION resched_internal.sheet_time IS 'a time as spreadsheets write it, in the session''s zone unless it names one';

CREATE FUNCTION resched_internal.book_sheet_row(names text[], cells text[], date_order text) RETURNS bigint
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    cell CONSTANT jsonb := (SELECT jsonb_object_agg(name, value) FROM unnest(names, cells) c (name, value) WHERE name <> '');
    starts timestamptz;
    ends timestamptz;
    booked bigint;
BEGIN
    PERFORM resched_internal.refuse_output(NULL, format('"%s" stands in no column', left(value, 80)), 'Put quotes around a cell that holds the separator.')
    FROM unnest(names, cells) c (name, value) WHERE coalesce(name, '') = '' AND value <> '';
    PERFORM resched_internal.refuse_output(NULL, format('"%s" stands beside the demand', left(value, 80)), 'Put quotes around a cell that holds the separator.')
    FROM unnest(cells[array_position(names, 'demand') + 1 : array_position(names, 'demand') + 1]) value WHERE value ~ '^[-./_[:alnum:]]+ ?= ?[0-9][.[:alnum:]]*$';
    PERFORM resched_internal.refuse_output(NULL, 'a quote opens here, and takes in the booking on a later line', 'Take the quote out, or write it twice in a quoted cell.')
    FROM unnest(cells) value WHERE value ~ E'(?n)[0-9]{4}.*[,;\t|].*[0-9]{4}' AND value ~ E'(?n)([,;\t|].*){4}';
    PERFORM resched_internal.refuse_output(NULL, format('the %s is blank', name), 'Fill it in, or take the row out.')
    FROM unnest('{instance,starts,ends,owner,demand}'::text[]) name WHERE coalesce(cell ->> name, '') = '';
    starts := resched_internal.sheet_time(cell ->> 'starts', date_order);
    ends := resched_internal.sheet_time(cell ->> 'ends', date_order);
    IF starts >= ends THEN
        PERFORM resched_internal.refuse_output(NULL, 'it does not end after it starts', 'Give the end its date too.');
    END IF;
    IF (cell ->> 'demand')::resched.resources::jsonb = '{}' THEN
        PERFORM resched_internal.refuse_output(NULL, 'the demand is blank', 'Fill it in, or take the row out.');
    END IF;
    INSERT INTO resched.bookings (instance, during, owner, demand)
    VALUES (cell ->> 'instance', tstzrange(starts, ends), cell ->> 'owner', (cell ->> 'demand')::resched.resources) RETURNING id INTO booked;
    RETURN booked;
END
$$;
COMMENT ON FUNCTION resched_internal.book_sheet_row IS 'books one row of a sheet';

CREATE FUNCTION resched.import_bookings(sheet text, time_zone text DEFAULT NULL, date_order text DEFAULT NULL)
RETURNS TABLE (line integer, id bigint)
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    cleaned CONSTANT text := resched_internal.clean_text(sheet);
    header CONSTANT record := resched_internal.sheet_header(cleaned);
    own_zone CONSTANT text := current_setting('TimeZone');
    cells text[];
    detail text;
    hint text;
BEGIN
    IF upper(date_order COLLATE "C") NOT IN ('DMY', 'MDY') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('there is no date_order "%s"', date_order), HINT = 'It is DMY or MDY.';
    END IF;
    time_zone := btrim(time_zone);
    IF time_zone ~ '[-+] ?[0-9]' AND resched_internal.sheet_zone(time_zone) IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('time_zone "%s" cannot be read', time_zone), HINT = 'Give a name such as Asia/Kolkata, or an offset such as +05:30.';
    END IF;
    PERFORM set_config('TimeZone', coalesce(resched_internal.sheet_zone(time_zone), time_zone, own_zone), true);
    BEGIN
        FOR line, cells IN
            SELECT r.line, r.cells FROM (SELECT *, lead(s.line) OVER (ORDER BY s.line) AS next FROM resched_internal.sheet_rows(cleaned, header.separator) s) r
            WHERE NOT int4range(r.line, r.next) @> header.line AND r.cells[1] !~ '^```'
        LOOP
            -- A title has fewer cells than a booking, even one with a blank.
            CONTINUE WHEN line < header.line AND cardinality(array_remove(cells, '')) < 4;
            id := resched_internal.book_sheet_row(header.names, cells, upper(date_order COLLATE "C"));
            RETURN NEXT;
        END LOOP;
    EXCEPTION WHEN data_exception OR integrity_constraint_violation THEN
        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
        RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('line %s: %s', line, SQLERRM),
                    DETAIL = coalesce(nullif(detail, ''), format('The row is %s.', left(array_to_string(cells, ' | '), 200))),
                    HINT = coalesce(nullif(hint, ''), 'Nothing was booked.');
    END;
    PERFORM set_config('TimeZone', own_zone, true);
END
$$;
COMMENT ON FUNCTION resched.import_bookings IS 'books every row of a spreadsheet that was saved as CSV, or none';
