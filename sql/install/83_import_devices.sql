
-- Bringing an instance's devices of one kind into line with a listing, which is a JSON array of listed_device.
--
-- A device that is no longer listed is lost.  If any booking, past ones included, is pinned to it, its row stays so
-- that the pin keeps its meaning: unhealthy, and with a "lost" label that remembers its health for its return.

CREATE TYPE resched_internal.listed_device AS (
    place text, kind text, ordinal integer, uuid text, model text, memory numeric, numa integer, topology jsonb
);
COMMENT ON TYPE resched_internal.listed_device IS 'a device as a tool lists it; NULL is unknown';

CREATE FUNCTION resched_internal.listed_devices(listing jsonb) RETURNS SETOF resched_internal.listed_device
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS 'SELECT * FROM jsonb_populate_recordset(NULL::resched_internal.listed_device, listing)';
COMMENT ON FUNCTION resched_internal.listed_devices IS 'a listing as rows';

CREATE FUNCTION resched_internal.check_listing(listing jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_devices CONSTANT integer := 8192;
BEGIN
    IF jsonb_array_length(listing) > max_devices THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('an instance cannot have more than %s devices of kind %s', max_devices, listing -> 0 ->> 'kind'),
            HINT = 'Give the output of one run on one machine.';
    END IF;
    PERFORM resched_internal.refuse_output(places[2], format('%s is also on %s', name, places[1]),
                                           'Give the output of one run on one machine.')
    FROM (SELECT name, array_agg(l.place ORDER BY l.ordinality) AS places
          FROM resched_internal.listed_devices(listing) WITH ORDINALITY l, unnest(ARRAY[l.kind || ' ' || l.ordinal, l.uuid]) name
          WHERE name IS NOT NULL GROUP BY name HAVING count(*) > 1 ORDER BY min(l.ordinality) LIMIT 1) repeated;
END
$$;
COMMENT ON FUNCTION resched_internal.check_listing IS 'refuses a listing that is too long or names a device twice';

CREATE FUNCTION resched_internal.begin_device_import(target text, output text) RETURNS boolean
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(target, '') = '' OR output IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'an import needs an instance and the output to read',
            HINT = 'Give the instance''s name, and then the text that the tool printed.';
    END IF;
    PERFORM resched_internal.check_can_import();
    IF NOT has_table_privilege('resched.capacities', 'UPDATE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only an admin can import devices',
            HINT = 'An admin is a role with UPDATE on resched.capacities, as resched.grant_access() gives.';
    END IF;
    -- As in set_capacity(), this makes changes to one instance take turns without holding up bookers.
    UPDATE resched.instances SET schedulable = schedulable WHERE name = target;
    RETURN FOUND;
END
$$;
COMMENT ON FUNCTION resched_internal.begin_device_import IS 'checks an import''s arguments and locks the instance; false if there is none';

CREATE FUNCTION resched_internal.device_pins(target text)
RETURNS TABLE (booking bigint, kind text, ordinal integer)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT b.id, split_part(p.dimension, '/', 1), split_part(p.dimension, '/', 2)::integer
    FROM resched.bookings b, resched.amounts(b.pins) p WHERE b.instance = target;
END
$$;
COMMENT ON FUNCTION resched_internal.device_pins IS 'the devices that an instance''s bookings name, in any state and at any time';

-- A card is known by its UUID, or by its number until it has one.  Before ANALYZE has seen a new instance, the planner
-- expects one device there, and would compare each with each.
CREATE FUNCTION resched_internal.match_devices(target text, listing jsonb)
RETURNS TABLE (id bigint, ordinal integer, listed_as integer, healthy boolean)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
BEGIN
    RETURN QUERY
    WITH own AS (
        SELECT d.id, d.ordinal, d.healthy, CASE WHEN d.kind = 'gpu' THEN lower(d.uuid COLLATE "C") END AS uuid
        FROM resched.devices d WHERE d.instance = target AND d.kind = listing -> 0 ->> 'kind'
    ), listed AS (
        SELECT l.ordinal, min(o.id) AS known_as
        FROM resched_internal.listed_devices(listing) l LEFT JOIN own o ON o.uuid = lower(l.uuid COLLATE "C") GROUP BY l.ordinal
    )
    SELECT o.id, o.ordinal, coalesce(by_uuid.ordinal, by_number.ordinal), o.healthy
    FROM own o
         LEFT JOIN listed by_uuid ON by_uuid.known_as = o.id
         LEFT JOIN listed by_number ON by_number.ordinal = o.ordinal AND by_number.known_as IS NULL AND o.uuid IS NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.match_devices IS 'each device''s number in a listing, or NULL if it is lost';

-- A lost card whose number is taken gets one that no driver gives.
CREATE FUNCTION resched_internal.card_moves(target text, listing jsonb) RETURNS jsonb
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH matched AS (
        SELECT * FROM resched_internal.match_devices(target, listing)
    ), taken AS (
        SELECT ordinal FROM resched_internal.listed_devices(listing)
    ), spare AS (
        SELECT greatest(999, (SELECT max(ordinal) FROM matched), (SELECT max(ordinal) FROM taken)) AS after
    )
    SELECT jsonb_object_agg(old, new)
    FROM (SELECT ordinal, listed_as FROM matched WHERE listed_as <> ordinal
          UNION ALL
          SELECT ordinal, after + row_number() OVER (ORDER BY ordinal) FROM matched, spare
          WHERE listed_as IS NULL AND ordinal IN (TABLE taken)) m (old, new)
$$;
COMMENT ON FUNCTION resched_internal.card_moves IS 'old number to new, for the cards whose number changes; NULL if none does';

-- The caller must have locked the bookings.
CREATE FUNCTION resched_internal.write_card_numbers(target text, moves jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moved CONSTANT jsonb := (SELECT jsonb_object_agg(id, moves -> ordinal::text) FROM resched.devices
                             WHERE instance = target AND kind = 'gpu' AND moves ? ordinal::text);
BEGIN
    -- By way of numbers that no card has or gets, because the unique key is checked row by row.
    WITH taken AS (
        SELECT ordinal FROM resched.devices WHERE instance = target AND kind = 'gpu'
        UNION SELECT value::integer FROM jsonb_each_text(moves)
    ), spare (ordinal) AS (
        SELECT generate_series(0, 2 * count(*)) FROM taken EXCEPT TABLE taken
    )
    UPDATE resched.devices d SET ordinal = s.ordinal
    FROM jsonb_object_keys(moved) WITH ORDINALITY m (id, turn)
         JOIN (SELECT ordinal, row_number() OVER (ORDER BY ordinal) AS turn FROM spare) s USING (turn)
    WHERE d.id = m.id::bigint;
    UPDATE resched.devices d SET ordinal = m.value::integer FROM jsonb_each_text(moved) m WHERE d.id = m.key::bigint;

    UPDATE resched.bookings b
    SET pins = (SELECT jsonb_object_agg(name, amount)
                FROM (SELECT coalesce('gpu/' || (moves ->> part[1]) || part[2], p.dimension), sum(p.amount)
                      FROM resched.amounts(b.pins) p, regexp_match(p.dimension, '^gpu/([0-9]+)(.*)') part
                      GROUP BY 1) renamed (name, amount))
    WHERE b.id IN (SELECT booking FROM resched_internal.device_pins(target) WHERE kind = 'gpu' AND moves ? ordinal::text);
END
$$;
COMMENT ON FUNCTION resched_internal.write_card_numbers IS 'renumbers cards, and the pins that name them';

-- New names add no load, so there is nothing for the guard to judge, and an old excess must not stand in the way.
CREATE FUNCTION resched_internal.force_card_numbers(target text, moves jsonb) RETURNS void
AS 'MODULE_PATHNAME', 'resched_force_card_numbers' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.force_card_numbers IS 'write_card_numbers(), for an admin and past the guard';

-- The devices must have their listed numbers already.
CREATE FUNCTION resched_internal.write_devices(target text, listing jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost CONSTANT bigint[] := ARRAY(SELECT id FROM resched_internal.match_devices(target, listing) WHERE listed_as IS NULL);
BEGIN
    IF lost <> '{}' THEN
        DELETE FROM resched.devices d
        WHERE d.id = ANY (lost) AND (d.kind, d.ordinal) NOT IN (SELECT kind, ordinal FROM resched_internal.device_pins(target));
        UPDATE resched.devices
        SET healthy = false,
            topology = coalesce(topology, '{}') || jsonb_build_object('lost', CASE WHEN healthy THEN 'healthy' ELSE 'unhealthy' END)
        WHERE id = ANY (lost) AND (healthy OR topology -> 'lost' IS NULL);
    END IF;

    WITH merged AS (
        SELECT d.id, coalesce(l.uuid, d.uuid) AS uuid, coalesce(l.model, d.model) AS model,
               coalesce(l.memory, d.memory) AS memory, coalesce(l.numa, d.numa) AS numa,
               nullif(jsonb_strip_nulls(coalesce(d.topology - 'lost', '{}') || coalesce(l.topology, '{}')), '{}') AS topology,
               d.healthy OR d.topology ->> 'lost' IS NOT DISTINCT FROM 'healthy' AS healthy
        FROM resched_internal.listed_devices(listing) l JOIN resched.devices d USING (kind, ordinal)
        WHERE d.instance = target
    )
    UPDATE resched.devices d
    SET (uuid, model, memory, numa, topology, healthy) = (m.uuid, m.model, m.memory, m.numa, m.topology, m.healthy)
    FROM merged m
    WHERE m.id = d.id AND (d.uuid, d.model, d.memory, d.numa, d.topology, d.healthy)
                          IS DISTINCT FROM (m.uuid, m.model, m.memory, m.numa, m.topology, m.healthy);

    INSERT INTO resched.devices (instance, kind, ordinal, uuid, model, memory, numa, topology)
    SELECT target, kind, ordinal, uuid, model, memory, numa, nullif(jsonb_strip_nulls(topology), '{}')
    FROM resched_internal.listed_devices(listing)
    WHERE (kind, ordinal) NOT IN (SELECT kind, ordinal FROM resched.devices WHERE instance = target);
END
$$;
COMMENT ON FUNCTION resched_internal.write_devices IS 'adds, changes and retires devices; what a listing does not know stays as it is';

CREATE FUNCTION resched_internal.force_devices(target text, listing jsonb) RETURNS void
AS 'MODULE_PATHNAME', 'resched_force_devices' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.force_devices IS 'write_devices(), for an admin and past the guard';

CREATE FUNCTION resched_internal.device_rows(target text, of_kind text) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_object_agg(d.id, to_jsonb(d)), '{}') FROM resched.devices d
            WHERE d.instance = target AND d.kind = of_kind AND d.topology -> 'lost' IS NULL);
END
$$;
COMMENT ON FUNCTION resched_internal.device_rows IS 'the devices that are not lost, by id, for comparing before and after';

CREATE FUNCTION resched_internal.device_changes(kind text, earlier jsonb, later jsonb) RETURNS text[]
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT format('%s %s %s', verb, kind, resched.cpuset(jsonb_object_agg('cpu/' || ordinal, 1)))
        FROM (SELECT CASE WHEN e.value IS NULL THEN 'added' WHEN l.value IS NULL THEN 'lost'
                          WHEN e.value -> 'ordinal' <> l.value -> 'ordinal' THEN 'renumbered' ELSE 'changed' END,
                     coalesce(e.value, l.value) ->> 'ordinal'
              FROM jsonb_each(earlier) e FULL JOIN jsonb_each(later) l USING (key)
              WHERE e.value IS DISTINCT FROM l.value) c (verb, ordinal)
        GROUP BY verb ORDER BY verb)
$$;
COMMENT ON FUNCTION resched_internal.device_changes IS 'how two results of device_rows() differ, in words';

CREATE FUNCTION resched_internal.device_total(devices jsonb, dimension text, OUT total numeric, OUT complete boolean)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT sum(amount::numeric), count(amount) = count(*)
    FROM jsonb_each(devices), jsonb_extract_path_text(value, CASE dimension WHEN 'gpu_mem' THEN 'memory' ELSE 'share' END) amount
$$;
COMMENT ON FUNCTION resched_internal.device_total IS 'what a result of device_rows() adds up to, and whether every part is known';

-- Any other figure is somebody's decision: a reserve, overselling or a retirement.
CREATE FUNCTION resched_internal.follows_devices(target text, dimension text, total numeric, moment timestamptz)
RETURNS tstzmultirange
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        WITH own AS (
            SELECT during, amount FROM resched.capacities WHERE instance = target
        ), edges (edge) AS (
            SELECT moment UNION SELECT e FROM own, unnest(ARRAY[lower(during), upper(during)]) e WHERE e > moment AND isfinite(e)
        ), pieces (during) AS (
            SELECT tstzrange(edge, lead(edge) OVER (ORDER BY edge)) FROM edges
        )
        SELECT coalesce(range_agg(p.during), '{}') FROM pieces p
        WHERE (SELECT CASE WHEN bool_or(a.dimension = follows_devices.dimension)
                           THEN sum(a.amount) FILTER (WHERE a.dimension = follows_devices.dimension) = total
                           ELSE bool_or(a.amount > 0) END
               FROM own o, resched.amounts(o.amount) a WHERE o.during && p.during));
END
$$;
COMMENT ON FUNCTION resched_internal.follows_devices IS 'when a dimension''s capacity is unset, or is the total of the devices';

CREATE FUNCTION resched_internal.follow_devices(
    target text, dimension text, earlier jsonb, later jsonb, moment timestamptz, always boolean, force boolean,
    OUT changed boolean, OUT note text
)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old_total CONSTANT numeric := (resched_internal.device_total(earlier, dimension)).total;
    new_total CONSTANT numeric := (SELECT total FROM resched_internal.device_total(later, dimension) WHERE complete);
    wanted resched.resources;
    periods tstzmultirange;
    present numeric;
BEGIN
    changed := false;
    IF new_total IS NULL THEN
        note := format('%s is not set, because the memory of a card is unknown', dimension);
        RETURN;
    END IF;
    wanted := jsonb_build_object(dimension, new_total);
    -- A total that has not changed needs writing only where it is unset.
    periods := CASE WHEN always THEN '{(,)}'
                    ELSE resched_internal.follows_devices(target, dimension, nullif(old_total, new_total), moment) END;
    PERFORM resched.set_capacity(target, wanted, period, force) FROM unnest(periods) period;
    changed := FOUND;

    SELECT coalesce(sum(resched.amount(amount, dimension)), 0) INTO present
    FROM resched.capacities WHERE instance = target AND during @> moment;
    IF present <> new_total THEN
        note := format('capacity stays %s, though the devices have %s', jsonb_build_object(dimension, present)::resched.resources, wanted);
    ELSIF changed THEN
        note := format('set %s', wanted);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.follow_devices IS 'sets one dimension to the total of the devices, wherever it follows them';

CREATE FUNCTION resched_internal.stranded_bookings(target text, listing jsonb) RETURNS text
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        WITH stranded AS (
            SELECT b.id, m.ordinal
            FROM resched_internal.match_devices(target, listing) m
                 JOIN (resched.overlapping(tstzrange(now(), NULL), target) b CROSS JOIN resched.amounts(b.pins) p)
                   ON starts_with(p.dimension || '/', format('%s/%s/', listing -> 0 ->> 'kind', m.ordinal))
            WHERE m.listed_as IS NULL AND m.healthy
        )
        SELECT format('%s %s is gone, and is pinned by booking%s %s', listing -> 0 ->> 'kind',
                      resched.cpuset(jsonb_object_agg('cpu/' || ordinal, 1)), CASE WHEN count(DISTINCT id) > 1 THEN 's' END,
                      array_to_string(array_agg(DISTINCT id ORDER BY id), ', '))
        FROM stranded HAVING count(*) > 0);
END
$$;
COMMENT ON FUNCTION resched_internal.stranded_bookings IS 'names the live bookings on devices that a listing lacks; NULL if there are none';

CREATE FUNCTION resched_internal.import_devices(
    target text, existed boolean, listing jsonb, dimensions text[], force boolean, OUT action text, OUT note text
)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind CONSTANT text := listing -> 0 ->> 'kind';
    moves jsonb;
    earlier jsonb;
    later jsonb;
    notes text[];
    changed boolean;
    had_nothing boolean;
    moment timestamptz;
    stranded text;
    dimension text;
    capacity record;
BEGIN
    PERFORM resched_internal.check_listing(listing);
    IF NOT existed THEN
        -- Another import of the same new machine may get there first.
        INSERT INTO resched.instances (name) VALUES (target) ON CONFLICT DO NOTHING;
        existed := NOT FOUND AND resched_internal.begin_device_import(target, '');
    END IF;
    -- The guard judges neither renumbering nor ill health, so bookings in flight must end first.
    moves := resched_internal.card_moves(target, listing);
    IF moves IS NOT NULL OR EXISTS (SELECT FROM resched_internal.match_devices(target, listing) WHERE listed_as IS NULL AND healthy) THEN
        LOCK resched.bookings IN SHARE ROW EXCLUSIVE MODE;
        stranded := resched_internal.stranded_bookings(target, listing);
    END IF;
    IF stranded IS NOT NULL AND NOT force THEN
        RAISE exclusion_violation USING DETAIL = stranded;
    END IF;

    earlier := resched_internal.device_rows(target, kind);
    PERFORM resched_internal.force_card_numbers(target, moves);
    IF force THEN
        PERFORM resched_internal.force_devices(target, listing);
    ELSE
        PERFORM resched_internal.write_devices(target, listing);
    END IF;
    later := resched_internal.device_rows(target, kind);
    notes := resched_internal.device_changes(kind, earlier, later);
    changed := notes <> '{}';

    had_nothing := NOT EXISTS (SELECT FROM resched.capacities WHERE instance = target);
    moment := resched_internal.import_moment(target);
    FOREACH dimension IN ARRAY dimensions LOOP
        capacity := resched_internal.follow_devices(target, dimension, earlier, later, moment, had_nothing, force);
        changed := changed OR capacity.changed;
        notes := notes || capacity.note;
    END LOOP;
    action := CASE WHEN NOT existed THEN 'added' WHEN changed THEN 'changed' ELSE 'unchanged' END;
    note := nullif(array_to_string(notes || stranded, '; '), '');
EXCEPTION WHEN exclusion_violation THEN
    -- The detail names the bookings.
    GET STACKED DIAGNOSTICS note = PG_EXCEPTION_DETAIL;
    action := 'kept';
END
$$;
COMMENT ON FUNCTION resched_internal.import_devices IS 'applies a listing in full, or not at all if live bookings are in the way';
