
-- Bringing the tables in line with a list of nodes, whichever system it came from.
--
-- An import undoes only what an import did.  The instance's label "resched/closed" says why it cleared schedulable, and
-- a card that it marked unhealthy has "lost": "healthy" in its topology, as after an import of devices.

CREATE TYPE resched_internal.imported_node AS (
    name        text,
    capacity    jsonb,   -- only the dimensions that are known
    labels      jsonb,
    card_models text[],  -- in order of ordinal
    card_memory numeric,
    closed      text,    -- why it takes no work; '' if it does, and null if that is unknown
    remarks     text[],
    problem     text     -- why it was not understood
);
COMMENT ON TYPE resched_internal.imported_node IS 'what an inventory file says of one node';

CREATE FUNCTION resched_internal.check_can_import() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF to_regclass('resched.instances') IS NULL THEN
        RAISE undefined_table USING
            MESSAGE = 'table resched.instances does not exist',
            HINT = 'Run SELECT resched.setup() to create the tables.';
    END IF;
    -- No lock makes an old snapshot current, and a booking that it hides could be left pinned to a lost or another device.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'an import can run only under READ COMMITTED',
            HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.check_can_import IS 'refuses an import that has no tables, or could not see their latest rows';

-- now() lets the rest of the transaction see the change, but is out of date if the capacity has changed since then.
CREATE FUNCTION resched_internal.import_moment(target text) RETURNS timestamptz
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    clock CONSTANT timestamptz := clock_timestamp();
BEGIN
    PERFORM FROM resched.capacities
    WHERE instance = target AND during && tstzrange(now(), greatest(now(), clock), '[]') AND NOT (during @> now() AND during @> clock);
    RETURN CASE WHEN FOUND THEN clock ELSE now() END;
END
$$;
COMMENT ON FUNCTION resched_internal.import_moment IS 'when an import reads a locked instance''s capacity, and from when it sets it';

-- The files give a count and do not say which cards went.  Drivers number from 0, so it is the last ones.
CREATE FUNCTION resched_internal.import_lost_cards(node resched_internal.imported_node) RETURNS integer[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT d.ordinal FROM resched.devices d
                 WHERE d.instance = node.name AND d.kind = 'gpu' AND d.healthy AND node.capacity ? 'gpu'
                 ORDER BY d.ordinal OFFSET (node.capacity -> 'gpu')::integer);
END
$$;
COMMENT ON FUNCTION resched_internal.import_lost_cards IS 'the healthy cards beyond those that a node has';

CREATE FUNCTION resched_internal.import_card_count(node resched_internal.imported_node) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted CONSTANT integer := node.capacity -> 'gpu';
    lost CONSTANT integer[] := resched_internal.import_lost_cards(node);
    missing CONSTANT integer[] := ARRAY(SELECT ordinal FROM resched.devices WHERE instance = node.name AND kind = 'gpu'
                                        AND NOT healthy AND topology ->> 'lost' = 'healthy' ORDER BY ordinal);
    known CONSTANT integer[] := ARRAY(SELECT ordinal FROM resched.devices WHERE instance = node.name AND kind = 'gpu');
    working CONSTANT integer := (SELECT count(*) FROM resched.devices WHERE instance = node.name AND kind = 'gpu' AND healthy);
    returned CONSTANT integer[] := missing[1 : wanted - working];
    added CONSTANT integer[] := ARRAY(SELECT generate_series(0, wanted - 1) EXCEPT SELECT unnest(known)
                                      ORDER BY 1 LIMIT greatest(wanted - cardinality(known), 0));
BEGIN
    UPDATE resched.devices SET healthy = false, topology = coalesce(topology, '{}') || '{"lost": "healthy"}'
    WHERE instance = node.name AND kind = 'gpu' AND ordinal = ANY (lost);
    -- A card that an admin has restored loses its mark too.
    UPDATE resched.devices SET healthy = true, topology = nullif(topology - 'lost', '{}')
    WHERE instance = node.name AND kind = 'gpu' AND topology ? 'lost' AND (healthy OR ordinal = ANY (returned));
    INSERT INTO resched.devices (instance, kind, ordinal) SELECT node.name, 'gpu', unnest(added);

    RETURN ARRAY(SELECT format('cards %s: %s', verb, array_to_string(cards, ','))
                 FROM (VALUES ('marked unhealthy', lost), ('restored', returned), ('added', added)) v (verb, cards)
                 WHERE cards <> '{}');
END
$$;
COMMENT ON FUNCTION resched_internal.import_card_count IS 'disables, restores or adds cards, and says which';

-- A card with a UUID was described by its own driver, which knows better.
CREATE FUNCTION resched_internal.import_card_details(node resched_internal.imported_node, force boolean) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    described text;
    healthy_ids bigint[];
BEGIN
    -- The guard lets a card shrink under its bookings only while it is unhealthy.
    WITH cards AS (
        SELECT d.id, d.healthy, coalesce(node.card_models[d.ordinal + 1], d.model) AS model,
               coalesce(node.card_memory, d.memory) AS memory
        FROM resched.devices d WHERE d.instance = node.name AND d.kind = 'gpu' AND d.uuid IS NULL
    ), written AS (
        UPDATE resched.devices d SET model = c.model, memory = c.memory, healthy = c.healthy AND NOT force
        FROM cards c WHERE c.id = d.id AND (d.model, d.memory) IS DISTINCT FROM (c.model, c.memory)
        RETURNING d.id, d.ordinal, c.healthy
    )
    SELECT string_agg(ordinal::text, ',' ORDER BY ordinal), array_agg(id) FILTER (WHERE healthy)
    INTO described, healthy_ids FROM written;
    UPDATE resched.devices SET healthy = true WHERE force AND id = ANY (healthy_ids);
    RETURN array_remove(ARRAY['cards with a new model or memory: ' || described], NULL);
END
$$;
COMMENT ON FUNCTION resched_internal.import_card_details IS 'sets the model and memory of cards, and says which changed';

-- Only what differs now is set, so that importing again does not undo a change that is planned for later.
CREATE FUNCTION resched_internal.import_capacity(node resched_internal.imported_node, force boolean) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moment CONSTANT timestamptz := resched_internal.import_moment(node.name);
    present CONSTANT resched.resources := (SELECT coalesce(resched.sum(amount), '') FROM resched.capacities
                                           WHERE instance = node.name AND during @> moment);
    cards CONSTANT integer := node.capacity -> 'gpu';
    wanted jsonb := node.capacity;
    changes text[] := '{}';
    was resched.resources;
    becomes resched.resources;
BEGIN
    -- A pool of GPUs with no devices stays one.
    IF cards IS NOT NULL AND (resched.amount(present, 'gpu') = 0
                              OR EXISTS (SELECT FROM resched.devices WHERE instance = node.name AND kind = 'gpu')) THEN
        changes := resched_internal.import_card_count(node);
        changes := changes || resched_internal.import_card_details(node, force);
        IF changes <> '{}' OR cards <> resched.amount(present, 'gpu') THEN
            -- Lost cards must be known too, or an admin's figure would be replaced and could not be worked out on their return.
            wanted := coalesce((SELECT jsonb_build_object('gpu_mem', coalesce(sum(memory) FILTER (WHERE place <= cards), 0))
                                FROM (SELECT memory, row_number() OVER (ORDER BY healthy DESC, ordinal) AS place
                                      FROM resched.devices WHERE instance = node.name AND kind = 'gpu') d
                                HAVING bool_and(memory IS NOT NULL)), '{}') || wanted;
        END IF;
    END IF;

    SELECT jsonb_object_agg(a.dimension, resched.amount(present, a.dimension)), jsonb_object_agg(a.dimension, a.amount)
    INTO was, becomes
    FROM resched.amounts(wanted) a WHERE a.amount <> resched.amount(present, a.dimension);
    IF becomes IS NULL THEN
        RETURN changes;
    END IF;
    PERFORM resched.set_capacity(node.name, becomes, tstzrange(moment, NULL), force);
    RETURN format('%s (was %s)', becomes, was) || changes;
END
$$;
COMMENT ON FUNCTION resched_internal.import_capacity IS 'sets an instance''s capacity and cards, and says what changed';

CREATE FUNCTION resched_internal.import_standing(node resched_internal.imported_node, into_cluster text) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was record;
    is_open boolean;
    new_labels jsonb;
    changes text[];
BEGIN
    SELECT cluster, coalesce(labels, '{}') AS labels, schedulable, labels ->> 'resched/closed' AS closed INTO was
    FROM resched.instances WHERE name = node.name;
    is_open := was.schedulable;
    new_labels := was.labels || node.labels;

    -- An admin's word stands, either way, until the node has something new to say.
    IF node.closed = '' AND was.closed IS NOT NULL THEN
        is_open := true;
        new_labels := new_labels - 'resched/closed';
    ELSIF node.closed <> '' AND (node.closed <> was.closed OR (was.closed IS NULL AND is_open)) THEN
        is_open := false;
        new_labels := new_labels || jsonb_build_object('resched/closed', node.closed);
    END IF;

    changes := array_remove(ARRAY[
        CASE WHEN was.cluster IS NULL THEN 'joined cluster ' || into_cluster END,
        CASE WHEN new_labels <> was.labels AND is_open = was.schedulable OR was.labels || node.labels <> was.labels THEN 'new labels' END,
        CASE WHEN is_open AND NOT was.schedulable THEN 'schedulable again' END,
        CASE WHEN was.schedulable AND NOT is_open THEN 'not schedulable: ' || node.closed END], NULL);
    IF changes <> '{}' THEN
        INSERT INTO resched.clusters (name) SELECT into_cluster WHERE was.cluster IS NULL AND into_cluster IS NOT NULL
        ON CONFLICT DO NOTHING;
        UPDATE resched.instances SET cluster = coalesce(cluster, into_cluster), labels = new_labels, schedulable = is_open
        WHERE name = node.name;
    END IF;
    RETURN changes;
END
$$;
COMMENT ON FUNCTION resched_internal.import_standing IS 'sets an instance''s cluster, labels and schedulable, and says what changed';

-- The timeline counts every booking, and overlapping() names those that the caller may see.
CREATE FUNCTION resched_internal.import_obstacles(node resched_internal.imported_node) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    future CONSTANT tstzrange := tstzrange(now(), NULL);
    lost CONSTANT integer[] := resched_internal.import_lost_cards(node);
BEGIN
    RETURN (
        WITH limits (dimension, amount) AS (
            SELECT * FROM resched.amounts(node.capacity)
            UNION ALL
            SELECT 'gpu_mem', node.card_memory * (node.capacity -> 'gpu')::integer
            UNION ALL
            SELECT format('gpu/%s%s', d.ordinal, p.part), CASE WHEN d.ordinal = ANY (lost) THEN 0 ELSE p.amount END
            FROM resched.devices d, LATERAL (VALUES ('', NULL), ('/mem', CASE WHEN d.uuid IS NULL THEN node.card_memory END)) p (part, amount)
            WHERE d.instance = node.name AND d.kind = 'gpu'
        ), excesses AS (
            SELECT t.during, l.dimension FROM resched.timeline(node.name, future) t, limits l
            WHERE resched.amount(t.used, l.dimension) > l.amount AND resched.amount(t.capacity, l.dimension) > l.amount
        ), obstacles AS (
            SELECT b.id FROM excesses e, resched.overlapping(e.during * future, node.name) b
            WHERE resched.amount(b.demand, e.dimension) > 0
            UNION
            SELECT b.id FROM resched.overlapping(future, node.name) b, limits l
            WHERE l.dimension LIKE 'gpu/%' AND resched.amount(b.pins, l.dimension) > l.amount
        )
        SELECT CASE WHEN count(*) = 1 THEN 'booking ' ELSE 'bookings ' END || string_agg(id::text, ', ' ORDER BY id) FROM obstacles
    );
END
$$;
COMMENT ON FUNCTION resched_internal.import_obstacles IS 'names the live bookings that a node no longer has room for';

CREATE FUNCTION resched_internal.import_new_node(node resched_internal.imported_node, into_cluster text) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM resched.add_instance(node.name, (SELECT coalesce(jsonb_object_agg(dimension, amount), '{}')
                                             FROM resched.amounts(node.capacity) WHERE amount > 0),
                                 into_cluster, node.labels,
                                 CASE WHEN node.card_models[1] = ALL (node.card_models) THEN node.card_models[1] END, node.card_memory);
    PERFORM resched_internal.import_card_details(node, false);
    RETURN (SELECT nullif(amount::text, '{}') FROM resched.capacities WHERE instance = node.name)
           || resched_internal.import_standing(node, into_cluster);
END
$$;
COMMENT ON FUNCTION resched_internal.import_new_node IS 'adds a node as an instance, and says what it has';

CREATE FUNCTION resched_internal.import_known_node(
    node resched_internal.imported_node, into_cluster text, force boolean, OUT action text, OUT notes text[])
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lost CONSTANT integer[] := resched_internal.import_lost_cards(node);
    obstacles CONSTANT text := CASE WHEN force THEN resched_internal.import_obstacles(node) END;
    refusal text;
BEGIN
    BEGIN
        notes := resched_internal.import_capacity(node, force);
        IF NOT force AND lost <> '{}' THEN
            -- Held already, unless the cards were added since the import began.
            LOCK resched.bookings IN SHARE ROW EXCLUSIVE MODE;
            PERFORM FROM resched.overlapping(tstzrange(now(), NULL), node.name) b, unnest(lost) card
            WHERE b.pins::jsonb ?| ARRAY['gpu/' || card, 'gpu/' || card || '/mem'];
            IF FOUND THEN
                RAISE exclusion_violation;
            END IF;
        END IF;
    EXCEPTION WHEN exclusion_violation THEN
        GET STACKED DIAGNOSTICS refusal = PG_EXCEPTION_DETAIL;
        action := 'kept';
        notes := ARRAY[format('%s is too little for %s', node.capacity::resched.resources,
                              coalesce(resched_internal.import_obstacles(node), format('what is booked (%s)', refusal)))];
        RETURN;
    END;
    IF notes <> '{}' AND obstacles IS NOT NULL THEN
        notes := notes || ('forced under ' || obstacles);
    END IF;
    notes := notes || resched_internal.import_standing(node, into_cluster);
    action := CASE WHEN notes = '{}' THEN 'unchanged' ELSE 'changed' END;
END
$$;
COMMENT ON FUNCTION resched_internal.import_known_node IS 'updates an instance, unless it shrank under live bookings';

-- The guard never refuses to mark a card unhealthy, so bookings in flight must end first.  Waiting for them after a write
-- could deadlock with one that waits for that write.  Instances come first, as in an import of devices.
CREATE FUNCTION resched_internal.lock_imported_nodes(nodes resched_internal.imported_node[]) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM FROM resched.instances WHERE name IN (SELECT n.name FROM unnest(nodes) n) ORDER BY name FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM unnest(nodes) n WHERE CASE WHEN n.problem IS NULL THEN resched_internal.import_lost_cards(n) <> '{}' END) THEN
        LOCK resched.bookings IN SHARE ROW EXCLUSIVE MODE;
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.lock_imported_nodes IS 'locks an import''s instances and, if one loses cards, the bookings';

CREATE FUNCTION resched_internal.import_nodes(nodes resched_internal.imported_node[], into_cluster text, force boolean)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.imported_node;
    repeated CONSTANT text[] := ARRAY(SELECT name FROM (SELECT DISTINCT * FROM unnest(nodes)) n GROUP BY name HAVING count(*) > 1);
    its_cluster text;
    notes text[];
BEGIN
    PERFORM resched_internal.check_can_import();
    IF force AND NOT has_table_privilege('resched.capacities', 'UPDATE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only an admin can force an import',
            HINT = 'An admin is a role with UPDATE on resched.capacities.';
    END IF;
    -- Two imports at once would both add a new node.
    PERFORM pg_advisory_xact_lock('resched.instances'::regclass::integer, 0);
    PERFORM resched_internal.lock_imported_nodes(nodes);

    FOR node IN SELECT * FROM (SELECT DISTINCT ON (coalesce(name, problem)) * FROM unnest(nodes)) n ORDER BY name COLLATE "C", problem LOOP
        instance := node.name;
        IF node.name = ANY (repeated) THEN
            node.problem := 'it is listed more than once, with different values';
        END IF;
        SELECT i.cluster INTO its_cluster FROM resched.instances i WHERE i.name = node.name FOR NO KEY UPDATE;
        IF node.problem IS NOT NULL OR its_cluster <> into_cluster THEN
            action := 'skipped';
            notes := ARRAY[coalesce(node.problem, format('an instance of this name is in cluster "%s"', its_cluster))];
            node.remarks := NULL;
        ELSIF FOUND THEN
            SELECT k.action, k.notes INTO action, notes FROM resched_internal.import_known_node(node, into_cluster, force) k;
        ELSE
            action := 'added';
            notes := resched_internal.import_new_node(node, into_cluster);
        END IF;
        note := nullif(array_to_string(notes || node.remarks, '; '), '');
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.import_nodes IS 'applies each node of an import, in order of name';

-- A few bytes can name many hosts or cards, so the limit on text does not bound these.
CREATE FUNCTION resched_internal.check_import_size(nodes bigint, cards bigint, bytes bigint) RETURNS void
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_nodes CONSTANT integer := 100000;
    max_cards CONSTANT integer := 2000000;
    max_bytes CONSTANT integer := 128 * 1024 * 1024;
    passed CONSTANT text := CASE WHEN nodes > max_nodes THEN max_nodes || ' nodes'
                                 WHEN cards > max_cards THEN max_cards || ' cards'
                                 WHEN bytes > max_bytes THEN max_bytes || ' bytes in its nodes, each written out in full' END;
BEGIN
    IF passed IS NOT NULL THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('an import cannot have more than %s', passed),
            HINT = 'Look for a mistyped number, or import it in several parts.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.check_import_size IS 'refuses an import of a fleet that would be too large';

CREATE FUNCTION resched_internal.repeat_model(model text, cards integer) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_bytes CONSTANT integer := 255;
BEGIN
    IF octet_length(model) > max_bytes THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('a card''s model cannot have more than %s bytes', max_bytes),
            DETAIL = format('The model begins "%s".', left(model, 80));
    END IF;
    RETURN array_fill(model, ARRAY[cards]);
END
$$;
COMMENT ON FUNCTION resched_internal.repeat_model IS 'the models of so many equal cards';

CREATE FUNCTION resched_internal.check_imported_node(node resched_internal.imported_node) RETURNS resched_internal.imported_node
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM resched_internal.check_bound('(,)', node.capacity), resched_internal.device_count(node.capacity, 'gpu');
    node.remarks := array_remove(node.remarks, NULL)
        || ARRAY(SELECT d || ' is not given' FROM unnest('{cpu,ram}'::text[]) d WHERE NOT node.capacity ? d);
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.check_imported_node IS 'refuses a capacity that the tables would, and remarks on what is unknown';
