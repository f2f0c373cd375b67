
-- Listings.  Each format has a reader that turns its text into these, and apply_listing() alone writes the tables.
-- Whatever a listing leaves null or out is unknown, and stays as it is.

CREATE TYPE resched_internal.listing AS (
    name         text,
    capacity     jsonb,
    labels       jsonb,
    closed       text,     -- why it takes no work; '' if it does
    kind         text,     -- of its devices
    devices      jsonb,    -- all of that kind, each a listed_device
    cards        jsonb,    -- in their place, where a file only counts them: a list of card_group
    lists_slices boolean,  -- does the capacity name every kind of slice that its cards are cut into?
    runtime      jsonb,    -- what a job must say to run there, in its scheduler's own terms
    remarks      text[],
    problem      text      -- why it was not understood
);
COMMENT ON TYPE resched_internal.listing IS 'what a file says of one machine';

CREATE TYPE resched_internal.listed_device AS (
    place text, id bigint, kind text, ordinal integer, uuid text, model text, memory numeric, numa integer, topology jsonb
);
COMMENT ON TYPE resched_internal.listed_device IS 'a device as a tool lists it, with the id of its row once that is found';

CREATE TYPE resched_internal.card_group AS (model text, memory numeric, count integer);
COMMENT ON TYPE resched_internal.card_group IS 'so many equal cards';

CREATE FUNCTION resched_internal.listed_devices(devices jsonb) RETURNS SETOF resched_internal.listed_device
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS 'SELECT * FROM jsonb_populate_recordset(NULL::resched_internal.listed_device, devices)';
COMMENT ON FUNCTION resched_internal.listed_devices IS 'a list of devices as rows';

-- The name is the one that NVIDIA's plugin gives the resource, which writes 1g.10gb+me as 1g.10gb.me.
CREATE FUNCTION resched_internal.mig_dimension(description text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT 'nvidia.com/mig-' || coalesce(part[1] || '.', '') || part[2] || '.' || translate(part[3], '+', '.')
        FROM regexp_match(lower(description COLLATE "C"), '(?:^|[^0-9a-z])(?:([0-9]c)[._]?)?([0-9]g)[-._]?([0-9]+gb(?:[-+.](?:me|all|gfx))*)') part);
COMMENT ON FUNCTION resched_internal.mig_dimension IS 'the dimension for the MIG profile that a model or type names; null if none';

CREATE FUNCTION resched_internal.is_slice(dimension text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN dimension ~ '^(nvidia[.]com/mig-.*|amd[.]com/[a-z]px_nps[0-9]+|shard|mps)$';
COMMENT ON FUNCTION resched_internal.is_slice IS 'whether a dimension counts parts of cards';

CREATE FUNCTION resched_internal.equal_cards(model text, memory numeric, count numeric) RETURNS jsonb
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_bytes CONSTANT integer := 255;
    cards CONSTANT integer := resched_internal.device_count(jsonb_build_object('gpu', count), 'gpu');
BEGIN
    IF octet_length(model) > max_bytes THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('a card''s model cannot have more than %s bytes', max_bytes),
            DETAIL = format('The model begins "%s".', left(model, 80));
    END IF;
    RETURN CASE WHEN cards > 0 THEN jsonb_build_array((model, memory, cards)::resched_internal.card_group) ELSE '[]' END;
END
$$;
COMMENT ON FUNCTION resched_internal.equal_cards IS 'a list of one card_group, or of none if the count is 0';

CREATE FUNCTION resched_internal.finish_node(node resched_internal.listing) RETURNS resched_internal.listing
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF node.cards IS NOT NULL THEN
        node.capacity := node.capacity || jsonb_build_object(
            'gpu', (SELECT coalesce(sum((g -> 'count')::integer), 0) FROM jsonb_array_elements(node.cards) g));
        node.lists_slices := true;
    END IF;
    PERFORM resched_internal.check_bound('(,)', node.capacity), resched_internal.device_count(node.capacity, 'gpu');
    node.remarks := array_remove(node.remarks, NULL)
        || ARRAY(SELECT d || ' is not given' FROM unnest('{cpu,ram}'::text[]) d WHERE NOT node.capacity ? d);
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.finish_node IS 'counts the cards of a fleet''s node, and refuses a capacity that the tables would';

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

CREATE FUNCTION resched_internal.check_devices(devices jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_devices CONSTANT integer := 8192;
BEGIN
    IF jsonb_array_length(devices) > max_devices THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('an instance cannot have more than %s devices of kind %s', max_devices, devices -> 0 ->> 'kind'),
            HINT = 'Give the output of one run on one machine.';
    END IF;
    PERFORM resched_internal.refuse_output(places[2], format('%s is also on %s', name, places[1]),
                                           'Give the output of one run on one machine.')
    FROM (SELECT name, array_agg(l.place ORDER BY l.ordinality) AS places
          FROM resched_internal.listed_devices(devices) WITH ORDINALITY l, unnest(ARRAY[l.kind || ' ' || l.ordinal, l.uuid]) name
          WHERE name IS NOT NULL GROUP BY name HAVING count(*) > 1 ORDER BY min(l.ordinality) LIMIT 1) repeated;
END
$$;
COMMENT ON FUNCTION resched_internal.check_devices IS 'refuses a list of devices that is too long or names one twice';
