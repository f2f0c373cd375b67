
-- Changing what an instance has, without undoing what is planned for it.
--
-- An instance has a standing figure in each dimension.  Any other figure, at any time to come, is somebody's plan: a
-- closure, a reserve, overselling, an upgrade or a retirement.  When the standing figure changes the plans stay, except
-- that a reserve cannot leave more than there now is.

-- Two changes at once would add up.  Writing the row also fails a caller whose snapshot is too old; it leaves the key
-- alone, so it does not hold up bookers.
CREATE FUNCTION resched_internal.lock_instance(target text) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF has_table_privilege('resched.instances', 'UPDATE') THEN
        UPDATE resched.instances SET schedulable = schedulable WHERE name = target;
    ELSE
        PERFORM pg_advisory_xact_lock('resched.capacities'::regclass::integer, hashtext(target));
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.lock_instance IS 'makes changes to one instance''s capacity take turns';

-- now() lets the rest of the transaction see the change, but is out of date if the capacity has changed since then.
CREATE FUNCTION resched_internal.capacity_moment(target text) RETURNS timestamptz
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    clock CONSTANT timestamptz := clock_timestamp();
BEGIN
    PERFORM FROM resched.capacities
    WHERE instance = target AND during && tstzrange(now(), greatest(now(), clock), '[]') AND NOT (during @> now() AND during @> clock);
    RETURN CASE WHEN FOUND THEN clock ELSE now() END;
END
$$;
COMMENT ON FUNCTION resched_internal.capacity_moment IS 'what "from now on" means for a locked instance';

CREATE FUNCTION resched_internal.open_periods(target text, moment timestamptz, cuts timestamptz[] DEFAULT '{}')
RETURNS TABLE (starts timestamptz, ends timestamptz, amount jsonb)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH own AS (
        SELECT c.during, c.amount FROM resched.capacities c WHERE c.instance = target AND c.during && tstzrange(moment, NULL)
    ), edges (edge) AS (
        SELECT lower(during) + CASE WHEN lower_inc(during) THEN interval '0' ELSE '1 us' END FROM own
        UNION SELECT upper(during) + CASE WHEN upper_inc(during) THEN interval '1 us' ELSE '0' END FROM own
        UNION SELECT unnest(cuts || moment)
    ), periods AS (
        SELECT edge, lead(edge) OVER (ORDER BY edge), (SELECT resched.sum(o.amount) FROM own o WHERE o.during @> edge)::jsonb AS total
        FROM edges WHERE edge >= moment AND isfinite(edge)
    )
    SELECT * FROM periods WHERE total @? '$.* ? (@ > 0)' ORDER BY edge;
END
$$;
COMMENT ON FUNCTION resched_internal.open_periods IS 'the periods of constant capacity from a moment on, but for those with nothing';

-- It is the figure that was last set or listed, unless an admin has raised that for good and the listing now shrinks.
-- If none is remembered it is the first figure, unless that is a reserve: one below a figure that is to come, and that
-- the instance either had last or is now listed with.  The values in "listed" are null if there is no listing.
CREATE FUNCTION resched_internal.standing_capacity(target text, moment timestamptz, was jsonb, listed jsonb) RETURNS jsonb
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
    WITH figures AS (
        SELECT l.key, (l.value #>> '{}')::numeric AS new, (was -> l.key)::numeric AS old,
               array_agg(figure ORDER BY p.starts) FILTER (WHERE p.starts >= moment) AS coming,
               array_agg(figure ORDER BY p.starts DESC) FILTER (WHERE p.starts < moment) AS past
        FROM resched_internal.open_periods(target, moment - interval '1 year', ARRAY[moment]) p, jsonb_each(listed) l,
             coalesce((p.amount -> l.key)::numeric, 0) figure
        GROUP BY l.key, l.value
    )
    SELECT coalesce(jsonb_object_agg(key, CASE WHEN coming[1] > old AND old > new AND old <> ALL (coming) THEN coming[1]
                                               WHEN old = ANY (coming) OR old + new IS NOT NULL THEN old
                                               WHEN coming[1] < new AND new = ANY (coming) THEN new
                                               WHEN coming[1] < last AND last = ANY (coming) THEN last
                                               ELSE coming[1] END), '{}')
    FROM figures, LATERAL (SELECT (array_remove(past, coming[1]))[1]) l (last) WHERE coming IS NOT NULL
$$;
COMMENT ON FUNCTION resched_internal.standing_capacity IS 'an instance''s standing figures, in the dimensions that are keys of "listed"';

CREATE TYPE resched_internal.planned_amount AS (
    starts    timestamptz,
    ends      timestamptz,
    dimension text,
    present   numeric,  -- null if no row lists the dimension then
    amount    numeric,
    capped    numeric   -- the figure of a plan that now equals the standing one, and so could not be told from it
);
COMMENT ON TYPE resched_internal.planned_amount IS 'what one dimension has in one period, and what it is to have';

-- "capped" is a list of planned_amount from the change before, so that a reserve comes back when the instance grows again.
CREATE FUNCTION resched_internal.plan_capacity(target text, moment timestamptz, was jsonb, wanted jsonb, capped jsonb)
RETURNS SETOF resched_internal.planned_amount
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    WITH earlier AS (
        SELECT * FROM jsonb_populate_recordset(NULL::resched_internal.planned_amount, capped)
    ), figures AS (
        SELECT p.starts, p.ends, w.key AS dimension, (p.amount -> w.key)::numeric AS listed,
               coalesce((p.amount -> w.key)::numeric, 0) AS present, coalesce((was -> w.key)::numeric, 0) AS old, w.value::numeric AS new
        FROM resched_internal.open_periods(target, moment, ARRAY(SELECT unnest(ARRAY[starts, ends]) FROM earlier)) p, jsonb_each(wanted) w
    ), plans AS (
        -- If no period has the old figure, the new one was set by other means, and is no plan.
        SELECT f.*, CASE WHEN f.present = old THEN e.capped
                         WHEN count(listed) OVER alike > 0 AND (f.present <> new OR bool_or(f.present = old) OVER alike) THEN f.present
                    END AS planned
        FROM figures f LEFT JOIN earlier e ON e.dimension = f.dimension AND tstzrange(e.starts, e.ends) @> f.starts
        WINDOW alike AS (PARTITION BY f.dimension)
    )
    SELECT starts, ends, dimension, listed, CASE WHEN present > old THEN present ELSE least(planned, new) END,
           CASE WHEN present <= old AND planned >= new THEN planned END
    FROM plans;
END
$$;
COMMENT ON FUNCTION resched_internal.plan_capacity IS 'what becomes of each open period when the standing figures change';

CREATE FUNCTION resched_internal.next_capped(capped jsonb, wanted jsonb, plan jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN coalesce(jsonb_path_query_array(plan, '$[*] ? (@.capped != null)'), '[]')
    || jsonb_path_query_array(capped, '$[*] ? (!(@.dimension == $wanted.keyvalue().key))', jsonb_build_object('wanted', wanted));
COMMENT ON FUNCTION resched_internal.next_capped IS 'the plans that are cut short once the wanted dimensions have changed';

-- One statement writes every piece, so the guard judges only the final state.
CREATE FUNCTION resched_internal.write_capacity(target text, wanted resched.resources, period tstzrange) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    named text[];
BEGIN
    -- A bare 0 is none of anything.
    IF wanted::jsonb = '{"units": 0}' THEN
        SELECT coalesce(jsonb_object_agg(a.dimension, 0), '{}') INTO wanted
        FROM resched.capacities c, resched.amounts(c.amount) a WHERE c.instance = target AND c.during && period;
    END IF;
    named := ARRAY(SELECT dimension FROM resched.amounts(wanted));

    WITH met AS (
        SELECT c.id, c.during, c.amount, c.amount::jsonb - named AS others
        FROM resched.capacities c
        WHERE c.instance = target AND c.during && period AND c.amount::jsonb ?| named
        FOR UPDATE
    ), pieces AS (
        SELECT m.id, p.during, p.amount, row_number() OVER (PARTITION BY m.id ORDER BY p.during) AS number
        FROM met m,
             LATERAL (SELECT outside, m.amount FROM unnest(multirange(m.during) - multirange(period)) outside
                      WHERE resched_internal.meets(outside, outside)
                      UNION ALL
                      SELECT m.during * period, m.others::resched.resources
                      WHERE m.others <> '{}' AND resched_internal.meets(m.during, period)) p (during, amount)
    ), shortened AS (
        UPDATE resched.capacities c SET during = p.during, amount = p.amount FROM pieces p WHERE p.id = c.id AND p.number = 1
    ), replaced AS (
        DELETE FROM resched.capacities c USING met m WHERE m.id = c.id AND m.id NOT IN (SELECT id FROM pieces)
    )
    INSERT INTO resched.capacities (instance, during, amount)
    SELECT target, p.during, p.amount FROM pieces p WHERE p.number > 1
    UNION ALL
    SELECT target, period, wanted WHERE named <> '{}';
END
$$;
COMMENT ON FUNCTION resched_internal.write_capacity IS 'sets the named dimensions of a locked instance over one window';

CREATE FUNCTION resched_internal.write_plan(target text, plan jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM resched_internal.write_capacity(target, amount, unnest(range_agg(during)))
    FROM (SELECT tstzrange(starts, ends) AS during, jsonb_object_agg(dimension, amount) AS amount
          FROM jsonb_populate_recordset(NULL::resched_internal.planned_amount, plan)
          WHERE amount IS DISTINCT FROM present GROUP BY starts, ends) changes
    GROUP BY amount;
END
$$;
COMMENT ON FUNCTION resched_internal.write_plan IS 'writes what a list of planned_amount changes';

CREATE FUNCTION resched_internal.set_capacity(target text, wanted resched.resources, period tstzrange) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    moment timestamptz;
    standing jsonb := '{}';
    known jsonb;
    remembered jsonb;
    plan jsonb;
    stays tstzmultirange;
BEGIN
    PERFORM resched_internal.lock_instance(target);
    SELECT '{"capacity": {}, "standing": {}, "capped": []}' || coalesce(imported, '{}') INTO known FROM resched.instances WHERE name = target;
    IF period IS NULL AND wanted::jsonb <> '{"units": 0}' THEN
        moment := resched_internal.capacity_moment(target);
        SELECT resched_internal.standing_capacity(target, moment, coalesce((known -> 'capacity') || (known -> 'standing'), '{}'),
                                                  coalesce(jsonb_object_agg(key, NULL::numeric), '{}'))
        INTO standing FROM jsonb_object_keys(wanted::jsonb) key;
    END IF;
    IF standing = '{}' THEN
        period := coalesce(period, tstzrange(now(), NULL));
        PERFORM resched_internal.write_capacity(target, wanted, period);
        SELECT jsonb_build_object('capped', coalesce(jsonb_agg(e), '[]')) INTO remembered
        FROM jsonb_populate_recordset(NULL::resched_internal.planned_amount, known -> 'capped') e
        WHERE NOT (wanted::jsonb ? dimension AND tstzrange(starts, ends) * tstzrange(now(), NULL) <@ period);
    ELSE
        SELECT jsonb_agg(p) INTO plan FROM resched_internal.plan_capacity(target, moment, standing, wanted::jsonb, coalesce(known -> 'capped', '[]')) p;
        PERFORM resched_internal.write_plan(target, plan);
        remembered := jsonb_build_object('capped', resched_internal.next_capped(known -> 'capped', wanted::jsonb, plan),
                                         'standing', known -> 'standing' || wanted::jsonb);
    END IF;
    IF known || remembered <> known AND has_table_privilege('resched.instances', 'UPDATE') THEN
        UPDATE resched.instances SET imported = coalesce(imported, '{}') || remembered WHERE name = target;
    END IF;

    SELECT multirange(tstzrange(moment, NULL)) - coalesce(range_agg(tstzrange(starts, ends)), '{}') INTO stays
    FROM resched_internal.open_periods(target, moment) WHERE amount @> wanted::jsonb;
    IF plan IS NOT NULL AND NOT isempty(stays) AND EXISTS (SELECT FROM resched_internal.open_periods(target, moment)) THEN
        RAISE NOTICE 'instance "%" keeps what is planned for %', target, stays
            USING HINT = 'To replace that too, give the window as "during".';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.set_capacity IS 'the writes of set_capacity()';

CREATE FUNCTION resched.set_capacity(
    instance text,
    amount resched.resources,
    during tstzrange DEFAULT NULL,
    force boolean DEFAULT false
) RETURNS void
AS 'MODULE_PATHNAME', 'resched_set_capacity' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.set_capacity IS 'sets the named dimensions over a window or, by default, from now on except where something else is planned';
