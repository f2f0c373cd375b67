-- The tables.  They are made by setup() and not here, so that they are ordinary tables: a dump leaves out the
-- policies, indexes and triggers that users put on an extension's own, and a parallel restore loses their rows.
--
-- They are built up a column and a check at a time, so a table from an older release gets what it lacks by the very
-- steps that make a new one.

-- Above READ COMMITTED, a query of the catalogs would miss what a setup() that ran just before this one has made.
CREATE FUNCTION resched_internal.table_part(relation text, kind text, name text) RETURNS oid
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (pg_get_object_address(kind, ARRAY['resched', relation, name], '{}')).objid;
EXCEPTION WHEN undefined_column OR undefined_object THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.table_part IS 'the OID behind a column, constraint or trigger of one of the tables; null if it is missing';

CREATE FUNCTION resched_internal.create_tables() RETURNS SETOF text
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('clusters', 'groups of instances'),
            ('instances', 'machines, or anything else that is booked'),
            ('capacities', 'what each instance has, and when; rows add up'),
            ('devices', 'the logical CPUs, GPUs and NUMA nodes that bookings are pinned to'),
            ('bookings', 'who holds what, where and when'),
            ('owners', 'who is beneath whom; an owner with no row is a root'),
            ('quotas', 'caps on what an owner books over all instances; every row applies')
        ) AS t (name, description)
        WHERE to_regclass(format('resched.%I', t.name)) IS NULL
    LOOP
        EXECUTE format('CREATE TABLE resched.%1$I (); COMMENT ON TABLE resched.%1$I IS %2$L', wanted.name, wanted.description);
        RETURN NEXT wanted.name;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_tables IS 'part of setup(): the tables, as yet without columns; returns those that it made';

CREATE FUNCTION resched_internal.add_column(relation regclass, name text, definition text, description text) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    EXECUTE format('ALTER TABLE %1$s ADD COLUMN %2$I %3$s; COMMENT ON COLUMN %1$s.%2$I IS %4$L',
                   relation, name, definition, description);

    -- As part of the definition, it would be given to the rows that are there.
    IF name = 'created_at' THEN
        EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT now()', relation, name);
    END IF;

    -- The guard must wait for a booking in flight whose key or window is out of line.
    IF relation = 'resched.bookings'::regclass AND name IN ('instance', 'during', 'owner') THEN
        EXECUTE format('ALTER TABLE %s ALTER %I SET STORAGE MAIN', relation, name);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.add_column IS 'part of setup(): one column';

CREATE FUNCTION resched_internal.create_columns(new_tables text[]) RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The columns that came after the first release, as table.column.  They come together with the table "owners".
    added_later CONSTANT text[] := '{instances.imported, instances.owners, bookings.flexible, bookings.preemptible, bookings.preempted_by,
                                     bookings.created_at, bookings.split_from, quotas.per_child, quotas.period, quotas.time_zone, quotas.models,
                                     quotas.exempts_preemptible, quotas.max_duration, quotas.max_advance, quotas.max_hold}';
    taken CONSTANT text := (SELECT min(c) FROM unnest(added_later) c
                            WHERE 'owners' = ANY (new_tables) AND c <> ALL ('{bookings.created_at, instances.imported}')
                              AND resched_internal.table_part('quotas', 'table column', 'exempts_preemptible') IS NULL
                              AND resched_internal.table_part(split_part(c, '.', 1), 'table column', split_part(c, '.', 2)) IS NOT NULL);
    wanted record;
BEGIN
    -- Taking a user's own column for one of these could move bookings that never consented, or change what a quota means.
    IF taken IS NOT NULL THEN
        RAISE duplicate_column USING
            MESSAGE = format('column resched.%s has a name that resched needs', taken),
            HINT = 'Rename it, and call setup() again.';
    END IF;
    FOR wanted IN
        SELECT * FROM (VALUES
            ('clusters', 'name', 'text PRIMARY KEY', 'the key; a rename cascades'),
            ('clusters', 'labels', $d$jsonb DEFAULT '{}'$d$,
             'labels that its instances have unless they say otherwise'),
            ('clusters', 'weight', 'numeric DEFAULT 1', 'its part of the replicas that are shared out by weight'),
            ('clusters', 'cpu_core_hours', 'numeric', 'core-hours left; negative if they are not metered'),
            ('clusters', 'card_hours', 'jsonb', 'card-hours left, by model'),

            ('instances', 'name', 'text PRIMARY KEY', 'the key; a rename cascades'),
            ('instances', 'cluster', 'text REFERENCES resched.clusters ON UPDATE CASCADE',
             'the cluster that it belongs to, if any'),
            ('instances', 'labels', $d$jsonb DEFAULT '{}'$d$, 'what a search can select it by'),
            ('instances', 'schedulable', 'boolean NOT NULL DEFAULT true',
             'if false, searches and placement pass it over'),
            ('instances', 'imported', 'jsonb', 'what imports and set_capacity() remember of it, so that they can tell its plans'),
            ('instances', 'owners', 'text[]', 'the owners that it is kept for, with those beneath them; anyone if there is none'),

            ('capacities', 'id', 'bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY', 'the key'),
            ('capacities', 'instance', 'text NOT NULL REFERENCES resched.instances ON UPDATE CASCADE ON DELETE CASCADE',
             'the instance that has it'),
            ('capacities', 'amount', 'resched.resources NOT NULL', 'how much; a dimension that no row lists is 0'),
            ('capacities', 'during', $d$tstzrange NOT NULL DEFAULT '(,)'$d$, 'when; always by default'),

            ('devices', 'id', 'bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY', 'the key'),
            ('devices', 'instance', 'text NOT NULL REFERENCES resched.instances ON UPDATE CASCADE ON DELETE CASCADE',
             'the instance that it is in'),
            ('devices', 'kind', 'text NOT NULL', 'cpu, gpu or numa'),
            ('devices', 'ordinal', 'integer NOT NULL', 'its number, as the operating system or driver gives it'),
            ('devices', 'uuid', 'text', 'the vendor''s identifier'),
            ('devices', 'model', 'text', 'what a booking''s models are matched against'),
            ('devices', 'memory', 'numeric', 'bytes; if null, it is booked by share alone'),
            ('devices', 'numa', 'integer', 'the NUMA node that it is on'),
            ('devices', 'share', 'numeric NOT NULL DEFAULT 1', 'how much of it may be booked; more than 1 oversells'),
            ('devices', 'topology', 'jsonb', 'its group at each level: core, link, socket'),
            ('devices', 'healthy', 'boolean NOT NULL DEFAULT true',
             'if false, it is not offered, and audit() shows what is on it'),

            ('bookings', 'id', 'bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY', 'the key'),
            ('bookings', 'instance', 'text NOT NULL REFERENCES resched.instances ON UPDATE CASCADE', 'where'),
            ('bookings', 'during', 'tstzrange NOT NULL', 'when'),
            ('bookings', 'demand', 'resched.resources NOT NULL',
             'how much; filled in if the booking is exclusive and it is left out'),
            ('bookings', 'exclusive', 'boolean NOT NULL DEFAULT false',
             'takes the whole instance, whatever capacity is added later'),
            ('bookings', 'pins', 'resched.resources', 'the exact devices; cards are chosen if it is left out'),
            ('bookings', 'models', 'text[]', 'the GPU models that will do, best first'),
            ('bookings', 'owner', 'text NOT NULL DEFAULT current_user', 'whose quotas it counts against'),
            ('bookings', 'state', $d$text NOT NULL DEFAULT 'confirmed'$d$, 'confirmed, held, blocked or cancelled'),
            ('bookings', 'expires_at', 'timestamptz', 'when a held booking lapses'),
            ('bookings', 'request_key', 'text', 'the caller''s name for the request, so that it can be retried'),
            ('bookings', 'request', 'jsonb', 'the arguments that book() was called with'),
            ('bookings', 'group_id', 'uuid', 'shared by the rows that one call booked'),
            ('bookings', 'member', 'integer NOT NULL DEFAULT 1', 'its number among those rows, from 1'),
            ('bookings', 'meta', 'jsonb', 'anything that the application wants to keep'),
            ('bookings', 'flexible', 'boolean NOT NULL DEFAULT false',
             'may be moved wherever its request allows, to make room, until it begins'),
            ('bookings', 'preemptible', 'boolean NOT NULL DEFAULT false', 'may be cut short or cancelled, to make room'),
            ('bookings', 'preempted_by', 'bigint', 'the id of the booking that it yielded to'),
            ('bookings', 'created_at', 'timestamptz', 'when it was booked, if that is known'),
            ('bookings', 'split_from', 'bigint', 'of the elapsed part of a resize: the id of the booking that went on'),

            ('owners', 'name', 'text PRIMARY KEY', 'the key, as bookings and quotas have it'),
            ('owners', 'parent', 'text', 'the owner whose quotas count it too, which needs no row'),
            ('owners', 'former_parents', 'text[]', 'its parent until each of its moves; kept up by a trigger'),
            ('owners', 'moved_at', 'timestamptz[]', 'when each of those moves was'),

            ('quotas', 'id', 'bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY', 'the key'),
            ('quotas', 'owner', 'text NOT NULL', 'whose bookings are capped'),
            ('quotas', 'during', $d$tstzrange NOT NULL DEFAULT '(,)'$d$, 'when; always by default'),
            ('quotas', 'amount', 'resched.resources', 'the most held at once, in the dimensions that it names'),
            ('quotas', 'hours', 'resched.resources', 'a budget of dimension-hours inside the window'),
            ('quotas', 'per_child', 'boolean NOT NULL DEFAULT false', 'applies to each child of the owner by itself, and not to the owner'),
            ('quotas', 'period', 'text', 'makes hours a budget for each day, week, month, quarter or year'),
            ('quotas', 'time_zone', 'text', 'whose calendar counts; UTC by default'),
            ('quotas', 'models', 'text[]', 'counts only cards of these models'),
            ('quotas', 'exempts_preemptible', 'boolean NOT NULL DEFAULT false', 'preemptible bookings do not count'),
            ('quotas', 'max_duration', 'interval', 'the longest booking'),
            ('quotas', 'max_advance', 'interval', 'how far ahead a booking may start'),
            ('quotas', 'max_hold', 'interval', 'how far ahead a hold may lapse')
        ) AS c (relation, name, definition, description)
        WHERE resched_internal.table_part(c.relation, 'table column', c.name) IS NULL
    LOOP
        -- In place of a renamed or dropped "state", a new one would bring cancelled bookings back to life.
        IF wanted.relation <> ALL (new_tables) AND wanted.relation || '.' || wanted.name <> ALL (added_later) THEN
            RAISE undefined_column USING
                MESSAGE = format('table resched.%s has lost its column "%s"', wanted.relation, wanted.name),
                HINT = format('Give it its name back or, if it was dropped, add it as %s and restore its values.', wanted.definition);
        END IF;
        PERFORM resched_internal.add_column(format('resched.%I', wanted.relation)::regclass, wanted.name,
                                            wanted.definition, wanted.description);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_columns IS 'part of setup(): the columns, with their keys';

-- Each is written as pg_get_constraintdef() prints it, so that a changed one can be told.
CREATE FUNCTION resched_internal.create_checks() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('clusters', 'well_formed',
             $d$CHECK (resched_internal.check_object('labels'::text, labels)$d$ ||
             $d$ AND resched_internal.check_object('card_hours'::text, card_hours, 'number'::text))$d$),
            ('clusters', 'finite',
             $d$CHECK (weight >= 0::numeric AND weight < 'Infinity'::numeric AND abs(cpu_core_hours) < 'Infinity'::numeric)$d$),
            ('instances', 'well_formed',
             $d$CHECK (resched_internal.check_object('labels'::text, labels))$d$),
            ('capacities', 'well_formed',
             'CHECK (resched_internal.check_bound(during, amount))'),
            ('devices', 'well_formed',
             'CHECK (resched_internal.check_device(kind, ordinal, memory, numa, share)' ||
             $d$ AND (topology IS NULL OR resched_internal.check_object('topology'::text, topology)))$d$),
            ('bookings', 'well_formed',
             'CHECK (resched_internal.check_booking(during, demand, pins, state))'),
            ('owners', 'well_formed',
             $d$CHECK (name <> '*'::text AND parent <> '*'::text AND COALESCE(cardinality(former_parents), 0) = COALESCE(cardinality(moved_at), 0))$d$),
            ('quotas', 'well_formed',
             'CHECK (resched_internal.check_bound(during, amount) AND resched_internal.check_bound(during, hours)' ||
             ' AND resched_internal.check_quota(amount, hours, period, time_zone, models, max_duration, max_advance, max_hold))')
        ) AS c (relation, name, definition), resched_internal.table_part(c.relation, 'table constraint', c.name) present
        WHERE present IS NULL OR pg_get_constraintdef(present, true) <> c.definition
    LOOP
        IF wanted.present IS NOT NULL THEN
            EXECUTE format('ALTER TABLE resched.%I DROP CONSTRAINT %I', wanted.relation, wanted.name);
        END IF;
        EXECUTE format('ALTER TABLE resched.%I ADD CONSTRAINT %I %s', wanted.relation, wanted.name, wanted.definition);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_checks IS 'part of setup(): the check constraints';
