
-- Bringing an instance's devices of one kind into line with a listing.
--
-- A device that is no longer listed is lost.  Its row stays if a pin may name it: unhealthy, and with a label "lost" in
-- its topology that remembers its health for its return.  The guard judges that label's arrival as it would a deletion.

-- A card is known by its UUID, or by its number until it has one.  Before ANALYZE has seen a new instance, the planner
-- expects one device there, and would compare each with each.
CREATE FUNCTION resched_internal.identify_devices(target text, of_kind text, devices jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
BEGIN
    RETURN (
        WITH own AS (
            SELECT id, ordinal, CASE WHEN kind = 'gpu' THEN lower(uuid COLLATE "C") END AS uuid
            FROM resched.devices WHERE instance = target AND kind = of_kind
        )
        SELECT coalesce(jsonb_agg(l.value || jsonb_build_object('id', coalesce(by_uuid.id, by_number.id))), '[]')
        FROM jsonb_array_elements(devices) l
             LEFT JOIN (SELECT uuid, min(id) AS id FROM own GROUP BY uuid) by_uuid ON by_uuid.uuid = lower(l.value ->> 'uuid' COLLATE "C")
             LEFT JOIN own by_number ON by_number.ordinal = (l.value -> 'ordinal')::integer AND by_number.uuid IS NULL);
END
$$;
COMMENT ON FUNCTION resched_internal.identify_devices IS 'a tool''s list of devices, with the ids of those that the instance has';

-- Each tool has its own name for a model: a100, NVIDIA-A100-SXM4-40GB, NVIDIA A100-SXM4-40GB.
CREATE FUNCTION resched_internal.is_same_model(one text, other text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT a @> b OR b @> a FROM regexp_split_to_array(lower(one COLLATE "C"), '[-_ ]+') a, regexp_split_to_array(lower(other COLLATE "C"), '[-_ ]+') b);
COMMENT ON FUNCTION resched_internal.is_same_model IS 'whether one name of a model has all the words of the other';

-- A count does not say which cards went.  Cards of the listed model are taken before others; among each, healthy ones,
-- then those that were lost, then those that an admin marked; and then the lowest numbers, since drivers count from 0.
-- A model or memory stays if the card's own driver gave it, or if an admin replaced what the file said before.  When the
-- file changes a card's model and gives no memory, the old model's is forgotten, which a memory of 0 stands for.
CREATE FUNCTION resched_internal.identify_cards(target text, cards jsonb, earlier jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
DECLARE
    models CONSTANT jsonb := jsonb_path_query_array(coalesce(earlier, '[]'), '$[*].model');
    sizes CONSTANT jsonb := jsonb_path_query_array(coalesce(earlier, '[]'), '$[*].memory');
BEGIN
    RETURN (
        WITH listed AS (
            SELECT g.model, g.memory, row_number() OVER (ORDER BY g.ordinality, n) AS place,
                   row_number() OVER (PARTITION BY g.model ORDER BY g.ordinality, n) AS turn
            FROM jsonb_populate_recordset(NULL::resched_internal.card_group, cards) WITH ORDINALITY g, generate_series(1, g.count) n
        ), names AS (
            SELECT DISTINCT ON (d.model) d.model, l.model AS listed_as
            FROM (SELECT DISTINCT model FROM resched.devices WHERE instance = target AND kind = 'gpu') d, (SELECT DISTINCT model FROM listed) l
            WHERE resched_internal.is_same_model(d.model, l.model) ORDER BY d.model, d.model <> l.model, l.model
        ), own AS (
            SELECT *, row_number() OVER (PARTITION BY coalesce(listed_as, model) ORDER BY class, ordinal) AS turn
            FROM (SELECT *, CASE WHEN healthy THEN 0 WHEN topology ->> 'lost' = 'healthy' THEN 1 ELSE 2 END AS class
                  FROM resched.devices WHERE instance = target AND kind = 'gpu') d LEFT JOIN names USING (model)
        ), alike AS (
            SELECT l.place, o.ordinal FROM listed l JOIN own o ON (coalesce(l.model, ''), l.turn) = (coalesce(o.listed_as, o.model, ''), o.turn)
        ), spare AS (
            SELECT ordinal, row_number() OVER (ORDER BY class NULLS LAST, ordinal) AS turn
            FROM own FULL JOIN (SELECT generate_series(0, count(*)::integer - 1) FROM listed) n (ordinal) USING (ordinal)
            WHERE ordinal NOT IN (SELECT ordinal FROM alike)
        ), numbered AS (
            TABLE alike
            UNION ALL
            SELECT place, ordinal
            FROM (SELECT place, row_number() OVER (ORDER BY place) AS turn FROM listed WHERE place NOT IN (SELECT place FROM alike)) others
                 JOIN spare USING (turn)
        )
        SELECT coalesce(jsonb_agg(jsonb_build_object(
                   'id', o.id, 'kind', 'gpu', 'ordinal', ordinal,
                   'model', CASE WHEN o.uuid IS NULL AND (models @> to_jsonb(l.model) AND NOT models @> to_jsonb(o.model)) IS NOT TRUE THEN l.model END,
                   'memory', CASE WHEN o.uuid IS NOT NULL THEN NULL
                                  WHEN o.memory > 0 AND models @> to_jsonb(o.model) AND NOT resched_internal.is_same_model(o.model, l.model)
                                  THEN coalesce(l.memory, 0)
                                  WHEN (sizes @> to_jsonb(l.memory) AND NOT sizes @> to_jsonb(o.memory)) IS NOT TRUE THEN l.memory END)), '[]')
        FROM numbered JOIN listed l USING (place) LEFT JOIN own o USING (ordinal));
END
$$;
COMMENT ON FUNCTION resched_internal.identify_cards IS 'a list of devices, with ids and numbers, for cards that a file only counts';

-- A lost card whose number is taken gets one that no driver gives.
CREATE FUNCTION resched_internal.card_moves(target text, of_kind text, devices jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
BEGIN
    RETURN (
        WITH listed AS (
            SELECT id, ordinal FROM resched_internal.listed_devices(devices)
        ), own AS (
            SELECT d.ordinal, l.ordinal AS listed_as FROM resched.devices d LEFT JOIN listed l USING (id)
            WHERE d.instance = target AND d.kind = of_kind
        )
        SELECT jsonb_object_agg(old, new)
        FROM (SELECT ordinal, listed_as FROM own WHERE listed_as <> ordinal
              UNION ALL
              SELECT ordinal, greatest(999, (SELECT max(ordinal) FROM own), (SELECT max(ordinal) FROM listed)) + row_number() OVER (ORDER BY ordinal)
              FROM own WHERE listed_as IS NULL AND ordinal IN (SELECT ordinal FROM listed)) m (old, new));
END
$$;
COMMENT ON FUNCTION resched_internal.card_moves IS 'old number to new, for the cards whose number changes; null if none does';

CREATE FUNCTION resched_internal.hides_bookings(instance text) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_hides_bookings' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.hides_bookings IS 'whether an instance has a booking that the caller cannot see';

CREATE FUNCTION resched_internal.device_pins(target text)
RETURNS TABLE (booking bigint, kind text, ordinal integer)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT b.id, p.kind, p.ordinal FROM resched.bookings b, resched_internal.pin_parts(b.pins) p WHERE b.instance = target;
END
$$;
COMMENT ON FUNCTION resched_internal.device_pins IS 'the devices that an instance''s bookings name, in any state and at any time';

-- New names add no load, so this is forced: an old excess must not stand in its way.  Bookings in flight must end first.
CREATE FUNCTION resched_internal.renumber_cards(target text, moves jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moved CONSTANT jsonb := (SELECT jsonb_object_agg(id, moves -> ordinal::text) FROM resched.devices
                             WHERE instance = target AND kind = 'gpu' AND moves ? ordinal::text);
    pinned bigint[];
    updated bigint;
BEGIN
    LOCK resched.bookings IN SHARE ROW EXCLUSIVE MODE;
    SELECT array_agg(DISTINCT booking) INTO pinned FROM resched_internal.device_pins(target) WHERE kind = 'gpu' AND moves ? ordinal::text;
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
                FROM (SELECT concat(kind, '/', coalesce(CASE kind WHEN 'gpu' THEN moves ->> ordinal::text END, ordinal::text), suffix), sum(amount)
                      FROM resched_internal.pin_parts(b.pins) GROUP BY 1) renamed (name, amount))
    WHERE b.id = ANY (pinned);
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF updated < cardinality(pinned) OR resched_internal.hides_bookings(target) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('the GPUs of instance "%s" have new numbers, and you cannot update all of its bookings', target),
            HINT = 'Import as a role that can see and update every booking, so that their pins can follow the GPUs.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.renumber_cards IS 'renumbers cards, and the pins that name them';

CREATE FUNCTION resched_internal.add_devices(target text, devices jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO resched.devices (instance, kind, ordinal, uuid, model, memory, numa, topology)
    SELECT target, kind, ordinal, uuid, model, memory, numa, nullif(jsonb_strip_nulls(topology), '{}')
    FROM resched_internal.listed_devices(devices) WHERE id IS NULL ORDER BY ordinal;
END
$$;
COMMENT ON FUNCTION resched_internal.add_devices IS 'adds the listed devices that have no row yet';

CREATE FUNCTION resched_internal.delete_unused_devices(target text, ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM resched.devices d
    WHERE d.id = ANY (ARRAY(SELECT jsonb_array_elements(ids)::bigint))
      AND (d.kind, d.ordinal) NOT IN (SELECT kind, ordinal FROM resched_internal.device_pins(target))
      AND NOT (SELECT resched_internal.hides_bookings(target));
END
$$;
COMMENT ON FUNCTION resched_internal.delete_unused_devices IS 'deletes those of the devices that no booking was ever pinned to';

CREATE FUNCTION resched_internal.lose_devices(target text, ids jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost CONSTANT bigint[] := ARRAY(SELECT jsonb_array_elements(ids)::bigint);
BEGIN
    -- One that an admin has restored still has the label, and the guard must see it arrive.
    UPDATE resched.devices SET topology = topology - 'lost' WHERE id = ANY (lost) AND healthy AND topology ? 'lost';
    UPDATE resched.devices
    SET healthy = false,
        topology = coalesce(topology, '{}') || jsonb_build_object('lost', CASE WHEN healthy THEN 'healthy' ELSE 'unhealthy' END)
    WHERE id = ANY (lost) AND topology -> 'lost' IS NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.lose_devices IS 'marks devices as lost';

CREATE FUNCTION resched_internal.amend_devices(target text, devices jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    WITH merged AS (
        SELECT id, coalesce(l.uuid, d.uuid) AS uuid, coalesce(l.model, d.model) AS model,
               nullif(coalesce(l.memory, d.memory), 0) AS memory, coalesce(l.numa, d.numa) AS numa,
               nullif(jsonb_strip_nulls(coalesce(d.topology - 'lost', '{}') || coalesce(l.topology, '{}')), '{}') AS topology,
               d.healthy OR d.topology ->> 'lost' IS NOT DISTINCT FROM 'healthy' AS healthy
        FROM resched_internal.listed_devices(devices) l JOIN resched.devices d USING (id) WHERE d.instance = target
    )
    UPDATE resched.devices d
    SET (uuid, model, memory, numa, topology, healthy) = (m.uuid, m.model, m.memory, m.numa, m.topology, m.healthy)
    FROM merged m
    WHERE m.id = d.id AND (d.uuid, d.model, d.memory, d.numa, d.topology, d.healthy)
                          IS DISTINCT FROM (m.uuid, m.model, m.memory, m.numa, m.topology, m.healthy);
END
$$;
COMMENT ON FUNCTION resched_internal.amend_devices IS 'writes what a listing knows of existing devices, and brings back lost ones';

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

-- gpu_mem is left out of "wanted" unless the memory of every card is known.
CREATE FUNCTION resched_internal.device_totals(target text, of_kind text, devices jsonb, OUT was jsonb, OUT wanted jsonb)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT jsonb_build_object(of_kind, coalesce(sum(share), 0))
           || CASE of_kind WHEN 'gpu' THEN jsonb_build_object('gpu_mem', coalesce(sum(memory), 0)) ELSE '{}' END
    INTO was FROM resched.devices WHERE instance = target AND kind = of_kind AND topology -> 'lost' IS NULL;

    SELECT jsonb_build_object(of_kind, coalesce(sum(coalesce(d.share, 1)), 0))
           || CASE WHEN of_kind = 'gpu' AND count(coalesce(l.memory, d.memory)) = count(*)
                   THEN jsonb_build_object('gpu_mem', coalesce(sum(coalesce(l.memory, d.memory)), 0)) ELSE '{}' END
    INTO wanted FROM resched_internal.listed_devices(devices) l LEFT JOIN resched.devices d USING (id);
END
$$;
COMMENT ON FUNCTION resched_internal.device_totals IS 'what the devices add up to, before a listing and after';
