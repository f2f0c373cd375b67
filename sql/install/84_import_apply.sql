
-- Applying listings.
--
-- An import changes only what its file has changed.  instances.imported remembers the capacity, labels and cards that
-- were last read, under "capped" the plans that a shrink has cut short, and under "standing" what set_capacity() has
-- set since.  The guard alone decides whether live bookings are in the way.

-- "step" names a function of this schema that takes the same instance and argument.
CREATE FUNCTION resched_internal.import_step(instance text, step name, argument jsonb, force boolean) RETURNS void
AS 'MODULE_PATHNAME', 'resched_import_step' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.import_step IS 'runs one write of an import, if need be past the guard';

CREATE FUNCTION resched_internal.bookings_in_excess(instance text) RETURNS bigint[]
AS 'MODULE_PATHNAME', 'resched_bookings_in_excess' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.bookings_in_excess IS 'the bookings that take part in what audit() shows of an instance';

CREATE FUNCTION resched_internal.describe_plan(plan jsonb, was jsonb, wanted jsonb, OUT change text, OUT remark text)
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH periods AS (
        SELECT * FROM jsonb_populate_recordset(NULL::resched_internal.planned_amount, plan)
    )
    SELECT (SELECT jsonb_object_agg(dimension, amount)::resched.resources
                   || coalesce(' (was ' || (jsonb_object_agg(dimension, present) FILTER (WHERE present IS NOT NULL))::resched.resources || ')', '')
            FROM (SELECT DISTINCT ON (dimension) * FROM periods WHERE amount IS DISTINCT FROM present ORDER BY dimension, starts) changed),
           (SELECT 'capacity stays ' || jsonb_object_agg(dimension, amount)::resched.resources
                   || ', though it has ' || jsonb_object_agg(dimension, wanted -> dimension)::resched.resources
            FROM (SELECT DISTINCT ON (dimension) * FROM periods ORDER BY dimension, starts) soonest
            WHERE wanted -> dimension NOT IN (to_jsonb(amount), was -> dimension))
$$;
COMMENT ON FUNCTION resched_internal.describe_plan IS 'what a plan changes, and where the present figure is not the listed one';

-- "was" and "wanted" are the standing figures before and after.  Of the first, only those that are known are given.
CREATE FUNCTION resched_internal.import_capacity(
    target text, was jsonb, wanted jsonb, imported jsonb, force boolean, OUT change text, OUT remark text, OUT capped jsonb)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moment CONSTANT timestamptz := resched_internal.capacity_moment(target);
    is_new CONSTANT boolean := NOT EXISTS (SELECT FROM resched.capacities WHERE instance = target AND amount::jsonb <> '{}');
    plan jsonb;
BEGIN
    capped := coalesce(imported -> 'capped', '[]');
    -- One that has nothing because its last listing had nothing is not closed by anybody's plan.
    IF is_new OR (imported @? '$.capacity.*' AND NOT imported @? '$.capacity.* ? (@ > 0)'
                  AND NOT EXISTS (SELECT FROM resched_internal.open_periods(target, moment))) THEN
        SELECT jsonb_agg(jsonb_build_object('starts', CASE WHEN NOT is_new THEN moment END, 'dimension', key, 'amount', value))
        INTO plan FROM jsonb_each(wanted) WHERE value <> '0';
    ELSE
        was := was || resched_internal.standing_capacity(target, moment, was, wanted);
        SELECT jsonb_agg(p) FILTER (WHERE p.present IS NOT NULL OR p.amount > 0), resched_internal.next_capped(import_capacity.capped, wanted, jsonb_agg(p))
        INTO plan, capped FROM resched_internal.plan_capacity(target, moment, was, wanted, import_capacity.capped) p;
    END IF;
    SELECT * INTO change, remark FROM resched_internal.describe_plan(plan, was, wanted);
    IF change IS NOT NULL THEN
        PERFORM resched_internal.lock_instance(target), resched_internal.import_step(target, 'write_plan', plan, force);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.import_capacity IS 'changes an instance''s standing capacity, and says how';

CREATE TYPE resched_internal.import_outcome AS (changes text[], remarks text[], capped jsonb, in_excess bigint[]);
COMMENT ON TYPE resched_internal.import_outcome IS 'what writing one machine''s devices and capacity came to';

-- Devices go before the totals fall, and come back after those rise.  A card of another model is another card, so the old
-- one is lost first.  A count does not say which cards went, so then none is deleted.
CREATE FUNCTION resched_internal.import_hardware(node resched_internal.listing, imported jsonb, force boolean)
RETURNS resched_internal.import_outcome
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    earlier CONSTANT jsonb := resched_internal.device_rows(node.name, node.kind);
    totals CONSTANT record := resched_internal.device_totals(node.name, coalesce(node.kind, ''), coalesce(node.devices, '[]'));
    was jsonb := coalesce(imported -> 'capacity', '{}');
    unlisted jsonb;
    replaced jsonb;
    capacity record;
    outcome resched_internal.import_outcome;
BEGIN
    IF node.kind IS NOT NULL THEN
        was := was || totals.was;
        node.capacity := node.capacity || totals.wanted;
        SELECT jsonb_agg(id) FILTER (WHERE l.kind IS NULL), jsonb_agg(id) FILTER (WHERE NOT resched_internal.is_same_model(l.model, d.model))
        INTO unlisted, replaced
        FROM resched.devices d LEFT JOIN resched_internal.listed_devices(node.devices) l USING (id)
        WHERE d.instance = node.name AND d.kind = node.kind;
        PERFORM resched_internal.import_step(node.name, 'renumber_cards', resched_internal.card_moves(node.name, node.kind, node.devices), true);
        PERFORM resched_internal.import_step(node.name, 'add_devices', node.devices, force);
        PERFORM resched_internal.import_step(node.name, 'delete_unused_devices', unlisted, force) WHERE node.cards IS NULL;
        PERFORM resched_internal.import_step(node.name, 'lose_devices', coalesce(unlisted || replaced, unlisted, replaced), force);
        outcome.in_excess := CASE WHEN force THEN resched_internal.bookings_in_excess(node.name) END;
    END IF;
    capacity := resched_internal.import_capacity(node.name, was, node.capacity, imported, force);
    PERFORM resched_internal.import_step(node.name, 'amend_devices', node.devices, force);

    outcome.changes := array_remove(capacity.change || resched_internal.device_changes(node.kind, earlier, resched_internal.device_rows(node.name, node.kind)), NULL);
    outcome.remarks := ARRAY[capacity.remark];
    outcome.capped := capacity.capped;
    outcome.in_excess := outcome.in_excess || CASE WHEN force THEN resched_internal.bookings_in_excess(node.name) END;
    RETURN outcome;
END
$$;
COMMENT ON FUNCTION resched_internal.import_hardware IS 'writes one machine''s devices and capacity';

CREATE FUNCTION resched_internal.name_obstacles(in_excess bigint[], already bigint[]) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE count(*) WHEN 1 THEN 'booking ' ELSE 'bookings ' END || string_agg(id::text, ', ' ORDER BY id)
    FROM (SELECT DISTINCT unnest(in_excess)) e (id) WHERE id <> ALL (already) OR in_excess <@ already
$$;
COMMENT ON FUNCTION resched_internal.name_obstacles IS 'names the bookings that a change brings into excess or, if none, those that it leaves there';

-- The guard stops at its first objection.  To learn all that is in the way, the change is forced, and then undone.
CREATE FUNCTION resched_internal.try_hardware(
    node resched_internal.listing, imported jsonb, force boolean, OUT outcome resched_internal.import_outcome, OUT kept text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    already bigint[];
    obstacles text;
BEGIN
    outcome := resched_internal.import_hardware(node, imported, false);
EXCEPTION WHEN exclusion_violation THEN
    GET STACKED DIAGNOSTICS kept = PG_EXCEPTION_DETAIL;
    already := resched_internal.bookings_in_excess(node.name);
    BEGIN
        outcome := resched_internal.import_hardware(node, imported, true);
        obstacles := resched_internal.name_obstacles(outcome.in_excess, already);
        IF NOT force THEN
            kept := coalesce(format('%s would not leave room for ', array_to_string(outcome.changes, ' and ')) || obstacles, kept);
            RAISE exclusion_violation;
        END IF;
        outcome.changes := outcome.changes || ('forced under ' || obstacles);
        kept := NULL;
    EXCEPTION WHEN exclusion_violation THEN
        NULL;
    END;
END
$$;
COMMENT ON FUNCTION resched_internal.try_hardware IS 'import_hardware(), or else why the machine is kept as it was';

-- The label "resched/closed" says why an import cleared schedulable.  An admin's word on that, or on a label, stands
-- until the file has something new to say.
CREATE FUNCTION resched_internal.import_standing(node resched_internal.listing, into_cluster text, remembered jsonb) RETURNS text[]
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    was record;
    is_open boolean;
    new_labels jsonb;
    changes text[];
BEGIN
    SELECT cluster, coalesce(labels, '{}') AS labels, schedulable, labels ->> 'resched/closed' AS closed, imported INTO was
    FROM resched.instances WHERE name = node.name;
    is_open := was.schedulable;
    SELECT was.labels || coalesce(jsonb_object_agg(key, value), '{}') INTO new_labels
    FROM jsonb_each(node.labels) WHERE value IS DISTINCT FROM was.imported -> 'labels' -> key;
    changes := ARRAY[CASE WHEN was.cluster IS NULL THEN 'joined cluster ' || into_cluster END,
                     CASE WHEN new_labels <> was.labels THEN 'new labels' END];

    IF node.closed = '' AND was.closed IS NOT NULL THEN
        is_open := true;
        new_labels := new_labels - 'resched/closed';
        changes := changes || CASE WHEN was.schedulable THEN 'no longer closed' ELSE 'schedulable again' END;
    ELSIF node.closed <> '' AND (node.closed <> was.closed OR (was.closed IS NULL AND is_open)) THEN
        is_open := false;
        new_labels := new_labels || jsonb_build_object('resched/closed', node.closed);
        changes := changes || ('not schedulable: ' || node.closed);
    END IF;

    changes := array_remove(changes, NULL);
    IF changes <> '{}' OR remembered IS DISTINCT FROM was.imported THEN
        UPDATE resched.instances SET cluster = coalesce(cluster, into_cluster), labels = new_labels, schedulable = is_open, imported = remembered
        WHERE name = node.name;
    END IF;
    RETURN changes;
END
$$;
COMMENT ON FUNCTION resched_internal.import_standing IS 'writes an instance''s own row, and says what changed';

-- Fills in what a listing implies for the instance that it describes.  A pool of GPUs with no devices stays one.
CREATE FUNCTION resched_internal.complete_listing(node resched_internal.listing, imported jsonb) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    has CONSTANT jsonb := (SELECT resched.sum(amount) FROM resched.capacities WHERE instance = node.name AND during && tstzrange(now(), NULL));
BEGIN
    IF node.lists_slices THEN
        SELECT coalesce(jsonb_object_agg(key, 0), '{}') || node.capacity INTO node.capacity
        FROM jsonb_object_keys(has) key WHERE resched_internal.is_slice(key);
    END IF;
    IF node.devices IS NOT NULL THEN
        node.devices := resched_internal.identify_devices(node.name, node.kind, node.devices);
    ELSIF node.cards IS NOT NULL AND node.cards IS DISTINCT FROM imported -> 'cards' THEN
        PERFORM FROM resched.devices WHERE instance = node.name AND kind = 'gpu';
        IF FOUND OR coalesce(has -> 'gpu', '0') = '0' THEN
            node.kind := 'gpu';
            node.devices := resched_internal.identify_cards(node.name, node.cards, imported -> 'cards');
        END IF;
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.complete_listing IS 'a listing with its devices identified, and with 0 of the slices that it lacks';

CREATE FUNCTION resched_internal.remember_listing(imported jsonb, node resched_internal.listing, capped jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT jsonb_object_agg(key, value)
    FROM (VALUES ('capacity', coalesce(imported -> 'capacity', '{}') || node.capacity),
                 ('labels', coalesce(imported -> 'labels', '{}') || node.labels),
                 ('standing', CASE WHEN capped IS NULL THEN imported -> 'standing' END),
                 ('runtime', coalesce(node.runtime, imported -> 'runtime')),
                 ('cards', coalesce(node.cards, imported -> 'cards')),
                 ('capped', nullif(coalesce(capped, imported -> 'capped'), '[]'))) parts (key, value)
    WHERE value <> '{}'
$$;
COMMENT ON FUNCTION resched_internal.remember_listing IS 'the next value of instances.imported';

CREATE FUNCTION resched_internal.apply_listing(
    node resched_internal.listing, into_cluster text, force boolean, OUT action text, OUT note text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    is_new boolean;
    was record;
    tried record;
    outcome resched_internal.import_outcome := ('{}', '{}', NULL, NULL);
BEGIN
    node.capacity := coalesce(node.capacity, '{}');
    node.labels := coalesce(node.labels, '{}');
    INSERT INTO resched.instances (name, cluster, labels) SELECT node.name, into_cluster, node.labels
    WHERE NOT EXISTS (SELECT FROM resched.instances WHERE name = node.name) ON CONFLICT DO NOTHING;
    is_new := FOUND;
    SELECT cluster, coalesce(imported, '{}') AS imported INTO was FROM resched.instances WHERE name = node.name FOR NO KEY UPDATE;
    IF NOT FOUND OR was.cluster <> into_cluster THEN
        action := 'skipped';
        note := coalesce('an instance of this name is in cluster "' || was.cluster || '"', 'an instance of this name is hidden from you');
        RETURN;
    END IF;

    node := resched_internal.complete_listing(node, was.imported);
    IF node.kind IS NOT NULL OR (was.imported -> 'capacity' @> node.capacity) IS NOT TRUE THEN
        tried := resched_internal.try_hardware(node, was.imported, force);
        IF tried.kept IS NOT NULL THEN
            action := 'kept';
            -- A node that has lost hardware has often been closed for it, and must take no more work meanwhile.
            IF node.closed <> '' THEN
                node.labels := '{}';
                node.remarks := resched_internal.import_standing(node, NULL, nullif(was.imported, '{}')) || node.remarks;
            END IF;
            note := array_to_string(tried.kept || node.remarks, '; ');
            RETURN;
        END IF;
        outcome := tried.outcome;
    END IF;
    -- A new node's capacity counts its cards already.
    IF is_new AND node.cards IS NOT NULL THEN
        outcome.changes := outcome.changes[:1];
    END IF;
    outcome.changes := outcome.changes
        || resched_internal.import_standing(node, into_cluster, resched_internal.remember_listing(was.imported, node, outcome.capped));
    action := CASE WHEN is_new THEN 'added' WHEN outcome.changes = '{}' THEN 'unchanged' ELSE 'changed' END;
    note := nullif(array_to_string(outcome.changes || outcome.remarks || node.remarks, '; '), '');
END
$$;
COMMENT ON FUNCTION resched_internal.apply_listing IS 'adds or updates one instance in full, or leaves it as it was';

CREATE FUNCTION resched_internal.check_can_import() RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('resched.instances') AND attname = 'imported') THEN
        RAISE undefined_table USING
            MESSAGE = 'table resched.instances does not exist, or is out of date',
            HINT = 'Run SELECT resched.setup() to create the tables.';
    END IF;
    IF NOT resched_internal.is_admin() THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only an admin can import machines',
            HINT = 'An admin is a role with UPDATE on resched.capacities, as resched.grant_access() gives.';
    END IF;
    -- No lock makes an old snapshot current, and a booking that it hides could be left pinned to a lost or another device.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE invalid_transaction_state USING
            MESSAGE = 'an import can run only under READ COMMITTED',
            HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.check_can_import IS 'refuses an import that has no tables or no right, or could not see the latest rows';

-- In order of name, so that two imports lock their instances in one order.
CREATE FUNCTION resched_internal.import_fleet(nodes resched_internal.listing[], into_cluster text, force boolean)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.listing;
    repeated CONSTANT text[] := ARRAY(SELECT name FROM (SELECT DISTINCT * FROM unnest(nodes)) n GROUP BY name HAVING count(*) > 1);
BEGIN
    PERFORM resched_internal.check_can_import();
    INSERT INTO resched.clusters (name) SELECT into_cluster
    WHERE into_cluster IS NOT NULL AND NOT EXISTS (SELECT FROM resched.clusters WHERE name = into_cluster) ON CONFLICT DO NOTHING;
    FOR node IN SELECT * FROM (SELECT DISTINCT ON (coalesce(name, problem)) * FROM unnest(nodes)) n ORDER BY name COLLATE "C", problem LOOP
        instance := node.name;
        action := 'skipped';
        note := CASE WHEN node.name = ANY (repeated) THEN 'it is listed more than once, with different values' ELSE node.problem END;
        IF note IS NULL THEN
            SELECT * INTO action, note FROM resched_internal.apply_listing(node, into_cluster, force);
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.import_fleet IS 'applies the listing of each node';

CREATE FUNCTION resched_internal.begin_machine_import(target text, output text) RETURNS text
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF coalesce(target, '') = '' OR output IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'an import needs an instance and the output to read',
            HINT = 'Give the instance''s name, and then the text that the tool printed.';
    END IF;
    PERFORM resched_internal.check_can_import();
    PERFORM FROM resched.instances WHERE name = target FOR NO KEY UPDATE;
    RETURN target;
END
$$;
COMMENT ON FUNCTION resched_internal.begin_machine_import IS 'checks the arguments of an import of devices, and returns the instance, locked';

-- The remarks are on lines of the output, so each gets a row.
CREATE FUNCTION resched_internal.import_machine(node resched_internal.listing, force boolean)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    skipped CONSTANT text[] := node.remarks;
BEGIN
    PERFORM resched_internal.check_devices(node.devices);
    node.remarks := NULL;
    RETURN QUERY SELECT node.name, * FROM resched_internal.apply_listing(node, NULL, force IS TRUE);
    RETURN QUERY SELECT node.name, 'skipped', unnest(skipped);
END
$$;
COMMENT ON FUNCTION resched_internal.import_machine IS 'applies the listing of one machine''s devices';
