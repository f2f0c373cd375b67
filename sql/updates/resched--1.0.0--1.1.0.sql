-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION resched UPDATE TO '1.1.0'" to load this file. \quit

-- btree_gist's schema is on the path, and others may be able to write there.
SET LOCAL search_path = pg_catalog, pg_temp;

DROP FUNCTION resched_internal.table_has, resched_internal.moved_bound, resched_internal.moved_window, resched_internal.reschedule,
    resched_internal.usage,
    resched_internal.import_moment, resched_internal.import_lost_cards, resched_internal.import_card_count,
    resched_internal.import_card_details, resched_internal.import_capacity, resched_internal.import_standing,
    resched_internal.import_obstacles, resched_internal.import_new_node, resched_internal.import_known_node,
    resched_internal.lock_imported_nodes, resched_internal.import_nodes, resched_internal.repeat_model,
    resched_internal.check_imported_node, resched_internal.parse_json_lines, resched_internal.kubernetes_closure,
    resched_internal.kubernetes_number, resched_internal.kubernetes_nvidia, resched_internal.kubernetes_node,
    resched_internal.kubernetes_nodes, resched_internal.slurm_cpus, resched_internal.slurm_node, resched_internal.slurm_record,
    resched_internal.slurm_entries, resched_internal.slurm_nodes, resched_internal.listed_devices, resched_internal.check_listing,
    resched_internal.begin_device_import, resched_internal.match_devices, resched_internal.card_moves,
    resched_internal.write_card_numbers, resched_internal.force_card_numbers, resched_internal.write_devices,
    resched_internal.force_devices, resched_internal.device_total, resched_internal.follows_devices,
    resched_internal.follow_devices, resched_internal.stranded_bookings, resched_internal.import_devices,
    resched_internal.read_lscpu, resched_internal.import_lscpu, resched_internal.nvidia_smi_rows,
    resched_internal.import_nvidia_smi, resched_internal.import_gpu_topology;
DROP TYPE resched_internal.imported_node, resched_internal.listed_device;

CREATE FUNCTION resched_internal.window_options(internal) RETURNS void
    AS 'MODULE_PATHNAME', 'resched_window_options' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.window_options IS 'GiST support';

ALTER OPERATOR FAMILY resched.window_ops USING gist ADD FUNCTION 10 (anyrange) resched_internal.window_options(internal);

-- These gain arguments that have defaults.  Users' views and grants name them, so they cannot be dropped, and no command adds
-- an argument.  A stored call stays good, since defaults are filled in as it is planned.  Each is then replaced below.
UPDATE pg_proc p
SET pronargs = pronargs + cardinality(more.types),
    proargtypes = array_to_string(proargtypes::oid[] || more.types::oid[], ' ')::oidvector,
    proallargtypes = CASE WHEN proargmodes IS NOT NULL
                          THEN proallargtypes[:pronargs] || more.types::oid[] || proallargtypes[pronargs + 1:] END,
    proargmodes = CASE WHEN proargmodes IS NOT NULL
                       THEN array_fill('i'::"char", ARRAY[cardinality(more.types)]) || proargmodes END,
    proargnames = proargnames[:pronargs] || array_fill(''::text, ARRAY[cardinality(more.types)]) || proargnames[pronargs + 1:],
    pronargdefaults = 0,
    proargdefaults = NULL
FROM (VALUES ('add_constraint', ARRAY['boolean', 'regclass', 'text', 'text', 'text', 'boolean']::regtype[]),
             ('remaining', ARRAY['regclass', 'text']::regtype[]),
             ('remaining_timeline', ARRAY['"any"', 'regclass', 'text']::regtype[]),
             ('first_opening', ARRAY['"any"', 'regclass', 'text']::regtype[]),
             ('book', ARRAY['text[]', 'boolean', 'boolean', 'boolean']::regtype[]),
             ('try_book', ARRAY['text[]', 'boolean', 'boolean', 'boolean']::regtype[]),
             ('book_together', ARRAY['text[]', 'boolean', 'boolean', 'boolean']::regtype[]),
             ('utilization', ARRAY['text[]']::regtype[]),
             ('usage', ARRAY['text[]']::regtype[]),
             ('book_series', ARRAY['boolean', 'boolean', 'integer', 'date[]']::regtype[]),
             ('why_not', ARRAY['integer', 'resched.resources[]', 'text[]', 'boolean']::regtype[]),
             ('reschedule', ARRAY['text', 'boolean']::regtype[]),
             ('import_kubernetes', ARRAY['text[]']::regtype[])) more (name, types)
WHERE p.pronamespace = 'resched'::regnamespace AND p.proname = more.name;

-- And this gains columns, which a stored call leaves unused.
UPDATE pg_proc
SET proallargtypes = proallargtypes || ARRAY['bigint[]', 'text']::regtype[]::oid[],
    proargmodes = proargmodes || '{t, t}',
    proargnames = proargnames || '{bookings, owner}'
WHERE oid = 'resched.audit'::regproc;

-- This gains columns.  The old one goes once the view has passed to the new.
ALTER FUNCTION resched_internal.constraints_on RENAME TO old_constraints_on;

CREATE FUNCTION resched_internal.pin_parts(pins resched.resources) RETURNS TABLE (kind text, ordinal integer, suffix text, amount numeric)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
AS $$ SELECT part[1], part[2]::integer, part[3], amount FROM resched.amounts(pins), regexp_match(dimension, '^([a-z]+)/([0-9]+)(.*)') part $$;
COMMENT ON FUNCTION resched_internal.pin_parts IS 'the device that each pin names, and what follows it: /mem, /ram or nothing';

CREATE FUNCTION resched_internal.note_write(relation regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_note_write' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION resched_internal.note_write IS 'tells the guard''s tallies of a write that no check accounts for, and returns false';

-- A trigger's condition runs with the writer's rights.
GRANT EXECUTE ON FUNCTION resched_internal.note_write TO PUBLIC;

CREATE FUNCTION resched_internal.watch() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_watch' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.watch IS 'does nothing; its triggers are there for their condition';

CREATE FUNCTION resched_internal.watch_table(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'resched_watch_table' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION resched_internal.watch_table IS 'gives a guarded table the triggers that let its keys have tallies';

CREATE FUNCTION resched.check_counts(OUT accepted bigint, OUT refused bigint, OUT scanned bigint)
AS 'MODULE_PATHNAME', 'resched_check_counts' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION resched.check_counts IS 'how many of this session''s checks a tally has accepted or refused, and how many have scanned';

CREATE FUNCTION resched_internal.keep_owner_history() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_keep_owner_history' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.keep_owner_history IS 'records an owner''s move, and keeps the row of one that has a past';

CREATE OR REPLACE FUNCTION resched_internal.track_rename() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_track_rename' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.track_rename IS 'notes that a rename has reached the instance''s bookings';

CREATE FUNCTION resched_internal.check_quota(amount resched.resources, hours resched.resources, period text, time_zone text, models text[],
                                             max_duration interval, max_advance interval, max_hold interval) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_check_quota' LANGUAGE C IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.check_quota IS 'true for a quota whose options are well formed, and otherwise an error';

CREATE FUNCTION resched_internal.validate_tables() RETURNS void
AS 'MODULE_PATHNAME', 'resched_validate_tables' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.validate_tables IS 'part of setup(): refuses bookings that exceed a capacity or a quota from now on';

CREATE FUNCTION resched_internal.table_part(relation text, kind text, name text) RETURNS oid
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (pg_get_object_address(kind, ARRAY['resched', relation, name], '{}')).objid;
EXCEPTION WHEN undefined_column OR undefined_object THEN
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION resched_internal.table_part IS 'the OID behind a column, constraint or trigger of one of the tables; null if it is missing';

CREATE OR REPLACE FUNCTION resched_internal.create_tables() RETURNS SETOF text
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

CREATE OR REPLACE FUNCTION resched_internal.add_column(relation regclass, name text, definition text, description text) RETURNS void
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

CREATE OR REPLACE FUNCTION resched_internal.create_columns(new_tables text[]) RETURNS void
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

CREATE OR REPLACE FUNCTION resched_internal.create_checks() RETURNS void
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

CREATE FUNCTION resched_internal.vacate_index_name(index regclass, relation regclass) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    name CONSTANT text := (SELECT relname FROM pg_class WHERE oid = index);
BEGIN
    IF NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = index AND indrelid = relation) THEN
        EXECUTE format('ALTER INDEX %s RENAME TO %I', index, name || '_' || index::oid);
    ELSIF EXISTS (SELECT FROM pg_constraint WHERE conindid = index AND conrelid = relation AND conname = name) THEN
        EXECUTE format('ALTER TABLE %s DROP CONSTRAINT %I', relation, name);
    ELSE
        EXECUTE format('DROP INDEX %s', index);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.vacate_index_name IS 'part of setup(): drops an index of the table, or renames another table''s';

CREATE OR REPLACE FUNCTION resched_internal.create_indexes() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT i.*, part[1] IS NOT NULL AS is_unique, name, part[3] AS relation, present FROM (VALUES
            ('CREATE INDEX bookings_instance_during_idx ON resched.bookings USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an instance in a window'),
            ('CREATE INDEX bookings_owner_during_idx ON resched.bookings USING gist (owner resched.text_hash_ops, during resched.window_ops)',
             'finds the bookings of an owner in a window'),
            ('CREATE UNIQUE INDEX bookings_request_key ON resched.bookings USING btree (owner, request_key, member)',
             'lets a request be booked only once'),
            ('CREATE INDEX bookings_group_id_idx ON resched.bookings USING btree (group_id) WHERE (group_id IS NOT NULL)',
             'finds the members of a group'),
            ('CREATE INDEX bookings_displaceable_idx ON resched.bookings USING gist (during resched.window_ops) WHERE (flexible OR preemptible)',
             'finds the bookings that may be moved or cut'),
            ('CREATE INDEX capacities_instance_during_idx ON resched.capacities USING gist (instance resched.text_hash_ops, during resched.window_ops)',
             'finds the capacity of an instance in a window'),
            ('CREATE UNIQUE INDEX devices_ordinal_key ON resched.devices USING btree (instance, kind, ordinal)',
             'finds the devices of an instance'),
            ('CREATE INDEX devices_failed_idx ON resched.devices USING btree (instance) WHERE (NOT healthy)',
             'finds the failed devices of an instance'),
            ('CREATE INDEX owners_parent_idx ON resched.owners USING btree (parent)',
             'finds the children of an owner'),
            ('CREATE INDEX quotas_owner_idx ON resched.quotas USING btree (owner)',
             'finds the quotas of an owner')
        ) AS i (command, description),
        regexp_match(command, '(UNIQUE )?INDEX ([a-z_]+) ON resched[.]([a-z]+)') part, concat(part[2]) name, to_regclass('resched.' || name) present
        -- Storage parameters are the owner's to set.  An old snapshot can show the index as REINDEX CONCURRENTLY was
        -- building it, invalid and under another name.
        WHERE present IS NULL OR regexp_replace(pg_get_indexdef(present), ' WITH [(].*?[)]', '') <> command
           OR EXISTS (SELECT FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                      WHERE indexrelid = present AND NOT indisvalid AND c.relname = name)
    LOOP
        PERFORM resched_internal.vacate_index_name(wanted.present, format('resched.%I', wanted.relation)::regclass);
        EXECUTE wanted.command;
        IF wanted.is_unique THEN
            EXECUTE format('ALTER TABLE resched.%I ADD UNIQUE USING INDEX %I', wanted.relation, wanted.name);
        END IF;
        EXECUTE format('COMMENT ON INDEX resched.%I IS %L', wanted.name, wanted.description);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_indexes IS 'part of setup(): the indexes';

CREATE FUNCTION resched_internal.last_trigger_name(relation text, usual_name text, function text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    before_each_row CONSTANT integer := 3;
    latest record;
BEGIN
    SELECT tgname, tgfoid INTO latest FROM pg_trigger
    WHERE tgrelid = to_regclass('resched.' || relation) AND tgtype & before_each_row = before_each_row AND tgname > usual_name
    ORDER BY tgname DESC LIMIT 1;
    IF NOT FOUND OR latest.tgfoid = to_regproc('resched_internal.' || function) THEN
        RETURN coalesce(latest.tgname, usual_name);
    END IF;
    IF (latest.tgname || '~')::name = latest.tgname THEN
        RAISE name_too_long USING
            MESSAGE = format('the name of trigger "%s" on table resched.%s is too long', latest.tgname, relation),
            DETAIL = 'One of resched''s triggers must fire after it, and so needs a longer name.',
            HINT = 'Shorten the name.';
    END IF;
    RETURN (latest.tgname || '~resched')::name;
END
$$;
COMMENT ON FUNCTION resched_internal.last_trigger_name IS 'the name under which one of our BEFORE triggers fires after all others';

CREATE FUNCTION resched_internal.wanted_triggers() RETURNS TABLE (relation text, name text, function text, command text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    SELECT part[2], name, part[3], replace(command, format('"%s"', part[1]), quote_ident(name))
    FROM (VALUES
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR UPDATE ON resched.bookings'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER DELETE OR UPDATE ON resched.capacities'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR DELETE OR UPDATE ON resched.devices'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR DELETE OR UPDATE ON resched.quotas'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE CONSTRAINT TRIGGER within_capacity AFTER INSERT OR UPDATE ON resched.owners'
         ' DEFERRABLE INITIALLY IMMEDIATE FOR EACH ROW EXECUTE FUNCTION resched_internal.guard()'),
        ('CREATE TRIGGER "~resched_history" BEFORE DELETE OR UPDATE ON resched.owners FOR EACH ROW EXECUTE FUNCTION resched_internal.keep_owner_history()'),
        ('CREATE TRIGGER "RI_resched_renamed" AFTER UPDATE ON resched.instances FOR EACH ROW EXECUTE FUNCTION resched_internal.track_rename()'),
        ('CREATE TRIGGER resched_truncate AFTER TRUNCATE ON resched.capacities FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.guard_truncate()'),
        ('CREATE TRIGGER resched_truncate AFTER TRUNCATE ON resched.devices FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.guard_truncate()'),
        ('CREATE TRIGGER resched_truncate BEFORE TRUNCATE ON resched.bookings FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.authorize()'),
        ('CREATE TRIGGER resched_authorize BEFORE INSERT OR DELETE OR UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION resched_internal.authorize()'),
        ('CREATE TRIGGER "~resched_complete" BEFORE INSERT OR UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION resched_internal.complete_booking()'),
        ('CREATE TRIGGER resched_end_turn AFTER INSERT OR UPDATE ON resched.bookings FOR EACH STATEMENT EXECUTE FUNCTION resched_internal.end_turn()')
    ) AS w (command), regexp_match(command, 'TRIGGER "?([~A-Za-z_]+).* ON resched[.]([a-z]+) .*[.]([a-z_]+)[(]') part,
    LATERAL (SELECT CASE WHEN part[1] LIKE '~%' THEN resched_internal.last_trigger_name(part[2], part[1], part[3]) ELSE part[1] END) n (name)
    -- An update of the extension puts the triggers right before setup() has made the newer tables.
    WHERE to_regclass('resched.' || part[2]) IS NOT NULL
$$;
COMMENT ON FUNCTION resched_internal.wanted_triggers IS 'the triggers that setup() keeps on the tables';

CREATE OR REPLACE FUNCTION resched_internal.create_triggers() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    wanted record;
    outdated record;
    fired_always text[] := '{}';
BEGIN
    FOR outdated IN
        SELECT t.tgname, t.tgenabled, t.tgrelid::regclass AS relation, c.relname, p.proname
        FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_proc p ON p.oid = t.tgfoid
        LEFT JOIN resched_internal.wanted_triggers() w ON (w.relation, w.name) = (c.relname, t.tgname)
        WHERE c.relnamespace = 'resched'::regnamespace AND c.relname IN ('instances', 'capacities', 'devices', 'bookings', 'owners', 'quotas')
          AND CASE WHEN w.name IS NOT NULL THEN pg_get_triggerdef(t.oid) <> w.command
                   ELSE p.pronamespace = 'resched_internal'::regnamespace AND p.proname NOT IN ('guard_rows', 'guard_limit', 'guard_base', 'watch') END
    LOOP
        -- Unlike DROP TRIGGER, this fails while checks are pending, which would be lost.
        EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', outdated.relation, outdated.tgname);
        EXECUTE format('DROP TRIGGER IF EXISTS %I ON %s', outdated.tgname, outdated.relation);
        IF outdated.tgenabled = 'A' THEN
            fired_always := fired_always || format('%s.%s', outdated.relname, outdated.proname);
        END IF;
    END LOOP;
    FOR wanted IN
        SELECT * FROM resched_internal.wanted_triggers() w WHERE resched_internal.table_part(w.relation, 'trigger', w.name) IS NULL
    LOOP
        EXECUTE wanted.command;
        IF format('%s.%s', wanted.relation, wanted.function) = ANY (fired_always) THEN
            EXECUTE format('ALTER TABLE resched.%I ENABLE ALWAYS TRIGGER %I', wanted.relation, wanted.name);
        END IF;
        EXECUTE format('COMMENT ON TRIGGER %I ON resched.%I IS %L', wanted.name, wanted.relation,
                       obj_description(format('resched_internal.%I', wanted.function)::regproc, 'pg_proc'));
    END LOOP;
    PERFORM resched_internal.watch_table(format('resched.%I', w.relation)::regclass) FROM resched_internal.wanted_triggers() w WHERE w.function = 'guard';
END
$$;
COMMENT ON FUNCTION resched_internal.create_triggers IS 'part of setup(): the triggers';

CREATE FUNCTION resched_internal.enable_triggers() RETURNS boolean
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    idle record;
    guard_was_off boolean := false;
BEGIN
    FOR idle IN
        SELECT w.* FROM resched_internal.wanted_triggers() w
        JOIN pg_trigger t ON t.oid = resched_internal.table_part(w.relation, 'trigger', w.name)
        WHERE t.tgenabled IN ('D', 'R')
    LOOP
        EXECUTE format('ALTER TABLE resched.%I ENABLE TRIGGER %I', idle.relation, idle.name);
        RAISE NOTICE 'trigger "%" of table resched.% was disabled, and is enabled again', idle.name, idle.relation;
        guard_was_off := guard_was_off OR idle.function IN ('guard', 'guard_truncate');
    END LOOP;
    RETURN guard_was_off;
END
$$;
COMMENT ON FUNCTION resched_internal.enable_triggers IS 'part of setup(): enables the triggers, and returns whether a guard was among them';

CREATE FUNCTION resched_internal.warn_of_excess() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    detail text;
BEGIN
    PERFORM resched_internal.validate_tables();
EXCEPTION WHEN exclusion_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE WARNING '%', SQLERRM USING DETAIL = detail, HINT = 'The tables had no guard.  Mend the rows that resched.audit() shows.';
END
$$;
COMMENT ON FUNCTION resched_internal.warn_of_excess IS 'part of setup(): validates the tables, but only warns';

CREATE OR REPLACE FUNCTION resched_internal.create_overlapping() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $setup$
BEGIN
    -- It follows a table that is renamed.
    IF (SELECT prorettype FROM pg_proc WHERE oid = to_regprocedure('resched.overlapping(tstzrange, text)'))
       <> to_regtype('resched.bookings') THEN
        DROP VIEW IF EXISTS resched.running, resched.upcoming, resched.lapsing;
        DROP FUNCTION resched.overlapping(tstzrange, text);
    END IF;
    CREATE OR REPLACE FUNCTION resched.overlapping(during tstzrange, instance text DEFAULT NULL)
    RETURNS SETOF resched.bookings LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED AS $$
        SELECT b.* FROM resched.bookings b
        WHERE resched_internal.check_overlapping($1, $2)
          AND resched_internal.meets(b.during, $1)
          AND ($2 IS NULL OR b.instance OPERATOR(pg_catalog.=) $2)
          AND b.state OPERATOR(pg_catalog.<>) 'cancelled'
          AND (b.state OPERATOR(pg_catalog.<>) 'held' OR b.expires_at IS NULL
               OR b.expires_at OPERATOR(pg_catalog.>) resched_internal.clock())
    $$;
    COMMENT ON FUNCTION resched.overlapping(tstzrange, text) IS 'the live bookings that meet a window';
    GRANT EXECUTE ON FUNCTION resched.overlapping(tstzrange, text) TO PUBLIC;
END
$setup$;
COMMENT ON FUNCTION resched_internal.create_overlapping IS 'part of setup(): the function overlapping()';

CREATE OR REPLACE FUNCTION resched.setup(owner text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
DECLARE
    guard_was_missing boolean;
    guard_was_disabled boolean;
    relation text;
    new_tables text[];
BEGIN
    IF NOT has_schema_privilege('resched', 'CREATE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to set up resched',
            HINT = 'Have a superuser call resched.setup(), naming the role that is to own the tables.';
    END IF;
    -- Several application servers may start at once.
    PERFORM pg_advisory_xact_lock('pg_namespace'::regclass::integer, 'resched'::regnamespace::integer);

    new_tables := ARRAY(SELECT resched_internal.create_tables());
    PERFORM resched_internal.create_columns(new_tables);
    IF 'owners' = ANY (new_tables) AND 'capacities' <> ALL (new_tables) THEN
        PERFORM resched_internal.share_owners();
    END IF;
    PERFORM resched_internal.create_checks();
    PERFORM resched_internal.create_indexes();
    guard_was_missing := EXISTS (SELECT FROM resched_internal.wanted_triggers() w
                                 WHERE w.function = 'guard' AND w.relation <> 'owners' AND resched_internal.table_part(w.relation, 'trigger', w.name) IS NULL);
    guard_was_disabled := resched_internal.enable_triggers();
    PERFORM resched_internal.create_triggers();
    PERFORM resched_internal.create_overlapping();
    PERFORM resched_internal.create_views();
    IF guard_was_disabled THEN
        PERFORM resched_internal.validate_tables();
    ELSIF guard_was_missing THEN
        PERFORM resched_internal.warn_of_excess();
    END IF;

    IF owner IS NOT NULL THEN
        FOREACH relation IN ARRAY ARRAY['clusters', 'instances', 'capacities', 'devices', 'bookings', 'owners', 'quotas'] LOOP
            EXECUTE format('ALTER TABLE resched.%I OWNER TO %I', relation, owner);
        END LOOP;
    END IF;
END
$$;
COMMENT ON FUNCTION resched.setup IS 'creates the tables, or brings them up to date';

CREATE FUNCTION resched_internal.is_admin() RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_is_admin' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION resched_internal.is_admin IS 'whether the current user has UPDATE on resched.capacities';

CREATE OR REPLACE FUNCTION resched_internal.hold_to_own_rows(relation regclass, member oid, held boolean) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    members CONSTANT oid[] := coalesce((SELECT polroles FROM pg_policy WHERE polrelid = relation AND polname = 'own_only'), '{}');
    is_own CONSTANT text := format($e$%I = ANY (ARRAY(SELECT rolname::text FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')))$e$,
                                   CASE relation WHEN 'resched.owners'::regclass THEN 'name' ELSE 'owner' END);
    roles text;
BEGIN
    IF NOT held AND member <> ALL (members) THEN
        RETURN;
    END IF;
    SELECT string_agg(CASE WHEN m = 0 THEN 'PUBLIC' ELSE m::regrole::text END, ', ') INTO roles
    FROM unnest(array_remove(members, member) || CASE WHEN held THEN ARRAY[member] END) m;

    IF NOT (SELECT relrowsecurity FROM pg_class WHERE oid = relation) THEN
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', relation);
        IF NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = relation AND polname = 'all_rows') THEN
            EXECUTE format('CREATE POLICY all_rows ON %s USING (true)', relation);
            EXECUTE format('COMMENT ON POLICY all_rows ON %s IS %L', relation, 'leaves other roles as they were without row security');
        END IF;
    END IF;
    IF members <> '{}' THEN
        EXECUTE format('DROP POLICY own_only ON %1$s; DROP POLICY IF EXISTS own_rows ON %1$s', relation);
    END IF;
    IF roles IS NOT NULL THEN
        EXECUTE format($p$
            CREATE POLICY own_rows ON %1$s TO %2$s USING (%3$s);
            COMMENT ON POLICY own_rows ON %1$s IS 'lets these roles at the rows that they own';
            CREATE POLICY own_only ON %1$s AS RESTRICTIVE TO %2$s
            USING (%3$s OR (SELECT has_table_privilege('resched.capacities', 'UPDATE')));
            COMMENT ON POLICY own_only ON %1$s IS 'holds these roles, unless they are admins, to the rows that they own'
        $p$, relation, roles, is_own);
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.hold_to_own_rows IS 'part of grant_access(): adds a role to the policies, or takes it out';

CREATE FUNCTION resched_internal.share_owners() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    given record;
BEGIN
    EXECUTE format('ALTER TABLE resched.owners OWNER TO %s', (SELECT relowner::regrole FROM pg_class WHERE oid = 'resched.quotas'::regclass));
    FOR given IN
        SELECT a.grantee, a.privilege_type FROM pg_class, aclexplode(relacl) a WHERE oid = 'resched.quotas'::regclass
        INTERSECT
        SELECT a.grantee, a.privilege_type FROM pg_class, aclexplode(relacl) a WHERE oid = 'resched.capacities'::regclass
    LOOP
        EXECUTE format('GRANT %s ON resched.owners TO %s', given.privilege_type, CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END);
    END LOOP;
    PERFORM resched_internal.hold_to_own_rows('resched.owners', member, true)
    FROM pg_policy, unnest(polroles) member WHERE polrelid = 'resched.quotas'::regclass AND polname = 'own_only';
END
$$;
COMMENT ON FUNCTION resched_internal.share_owners IS 'part of setup(): gives a new table of owners the rights that quotas and capacities both have';

CREATE OR REPLACE FUNCTION resched.grant_access(role text, level text, own_only boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables CONSTANT text := 'resched.clusters, resched.instances, resched.capacities, resched.devices, resched.bookings, resched.owners, resched.quotas';
    member CONSTANT oid := CASE WHEN role = 'public' THEN 0 ELSE to_regrole(quote_ident(role))::oid END;
BEGIN
    IF role IS NULL OR level IS NULL THEN
        RAISE null_value_not_allowed USING
            MESSAGE = 'grant_access needs a role and a level',
            HINT = 'Call it as resched.grant_access(''lumen'', ''book'').';
    END IF;
    IF member IS NULL THEN
        RAISE undefined_object USING MESSAGE = format('role "%s" does not exist', role), HINT = 'Create the role first.';
    END IF;
    IF level NOT IN ('read', 'book', 'admin') OR (level = 'admin' AND own_only) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there is no level of access "%s"%s', level, CASE WHEN level = 'admin' THEN ' with own_only' END),
            HINT = 'The levels are read, book and admin, and own_only goes with the first two.';
    END IF;
    -- GRANT would only warn.
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = 'resched.bookings'::regclass), 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only the owner of the tables can grant access to them',
            HINT = 'Ask the owner, or a superuser.';
    END IF;

    IF member <> (SELECT relowner FROM pg_class WHERE oid = 'resched.bookings'::regclass) THEN
        EXECUTE format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON %s FROM %I', tables, role);
    END IF;
    EXECUTE format('GRANT SELECT ON %s TO %I', tables, role);
    IF level = 'book' THEN
        EXECUTE format('GRANT INSERT, UPDATE, DELETE ON resched.bookings TO %I', role);
    ELSIF level = 'admin' THEN
        EXECUTE format('GRANT INSERT, UPDATE, DELETE, TRUNCATE ON %s TO %I', tables, role);
    END IF;
    PERFORM resched_internal.hold_to_own_rows('resched.bookings', member, coalesce(own_only, false));
    PERFORM resched_internal.hold_to_own_rows('resched.owners', member, coalesce(own_only, false));
    PERFORM resched_internal.hold_to_own_rows('resched.quotas', member, coalesce(own_only, false));
END
$$;
COMMENT ON FUNCTION resched.grant_access IS 'sets a role''s rights to read, book or admin, and perhaps holds it to its own rows';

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

CREATE OR REPLACE FUNCTION resched_internal.write_capacity(target text, wanted resched.resources, period tstzrange) RETURNS void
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

COMMENT ON FUNCTION resched.set_capacity IS 'sets the named dimensions over a window or, by default, from now on except where something else is planned';

CREATE OR REPLACE FUNCTION resched.fits(
    instance text,
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    ignore bigint[] DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_fits' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.fits IS 'would this booking be accepted?  No demand asks for the whole instance';

CREATE OR REPLACE FUNCTION resched.available(instance text, during tstzrange, ignore bigint[] DEFAULT NULL) RETURNS resched.resources
AS 'MODULE_PATHNAME', 'resched_available' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.available IS 'what is free throughout a window';

CREATE OR REPLACE FUNCTION resched.conflicts(instance text, during tstzrange, demand resched.resources, ignore bigint[] DEFAULT NULL)
RETURNS TABLE (dimension text, during tstzrange, capacity numeric, used numeric, asked numeric, bookings bigint[])
AS 'MODULE_PATHNAME', 'resched_conflicts' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 3;
COMMENT ON FUNCTION resched.conflicts IS 'where and why a booking would not fit';

CREATE OR REPLACE FUNCTION resched.timeline(instance text, during tstzrange, step interval DEFAULT NULL, ignore bigint[] DEFAULT NULL)
RETURNS TABLE (during tstzrange, capacity resched.resources, used resched.resources, free resched.resources)
AS 'MODULE_PATHNAME', 'resched_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30
SUPPORT resched_internal.timeline_support;
COMMENT ON FUNCTION resched.timeline IS 'capacity and use over a window: a row for each change, or the worst of each step';

CREATE OR REPLACE FUNCTION resched.earliest(
    instance text,
    demand resched.resources,
    duration interval,
    within tstzrange DEFAULT NULL,
    ignore bigint[] DEFAULT NULL,
    models text[] DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS tstzrange
AS 'MODULE_PATHNAME', 'resched_earliest' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.earliest IS 'the first window that fits, from now on by default; null if there is none';

CREATE OR REPLACE FUNCTION resched.audit(during tstzrange DEFAULT NULL)
RETURNS TABLE (instance text, dimension text, during tstzrange, capacity numeric, used numeric, bookings bigint[], owner text)
AS 'MODULE_PATHNAME', 'resched_audit' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 3;
COMMENT ON FUNCTION resched.audit IS 'wherever a capacity or a quota is exceeded, and by which bookings, from now on by default';

CREATE FUNCTION resched.allowance(owner text, at timestamptz DEFAULT NULL)
RETURNS TABLE (owner text, rule text, dimension text, models text[], period tstzrange, cap numeric, used numeric, remaining numeric, quota bigint)
AS 'MODULE_PATHNAME', 'resched_allowance' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 100 ROWS 5;
COMMENT ON FUNCTION resched.allowance IS 'each limit that bears on an owner, with its use and what is left, now by default';

CREATE OR REPLACE FUNCTION resched_internal.with_pinned_memory(demand resched.resources, pins resched.resources) RETURNS resched.resources
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN sum(amount) > resched.amount(demand, 'gpu_mem')
                THEN (demand::jsonb || jsonb_build_object('gpu_mem', sum(amount)))::resched.resources ELSE demand END
    FROM resched_internal.pin_parts(pins) WHERE suffix = '/mem'
$$;
COMMENT ON FUNCTION resched_internal.with_pinned_memory IS 'a demand with the memory of its cards';

CREATE OR REPLACE FUNCTION resched.book(
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    replicas integer DEFAULT 1,
    duration interval DEFAULT NULL,
    exclusive boolean DEFAULT false,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    policy text DEFAULT NULL,
    owner text DEFAULT NULL,
    hold interval DEFAULT NULL,
    request_key text DEFAULT NULL,
    meta jsonb DEFAULT NULL,
    columns jsonb DEFAULT NULL,
    strategy text DEFAULT NULL,
    cluster_strategy text DEFAULT NULL,
    gpu_strategy text DEFAULT NULL,
    same text[] DEFAULT NULL,
    apart boolean DEFAULT false,
    flexible boolean DEFAULT NULL,
    preemptible boolean DEFAULT NULL
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
AS 'MODULE_PATHNAME', 'resched_book' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION resched.book IS 'chooses instances and their devices, and books them, all or nothing';

CREATE OR REPLACE FUNCTION resched.try_book(
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    replicas integer DEFAULT 1,
    duration interval DEFAULT NULL,
    exclusive boolean DEFAULT false,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    policy text DEFAULT NULL,
    owner text DEFAULT NULL,
    hold interval DEFAULT NULL,
    request_key text DEFAULT NULL,
    meta jsonb DEFAULT NULL,
    columns jsonb DEFAULT NULL,
    strategy text DEFAULT NULL,
    cluster_strategy text DEFAULT NULL,
    gpu_strategy text DEFAULT NULL,
    same text[] DEFAULT NULL,
    apart boolean DEFAULT false,
    flexible boolean DEFAULT NULL,
    preemptible boolean DEFAULT NULL
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid, booked boolean, reason text)
AS 'MODULE_PATHNAME', 'resched_try_book' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION resched.try_book IS 'as book(), with one row that says why in place of a refusal';

CREATE OR REPLACE FUNCTION resched.book_together(
    during tstzrange,
    demands resched.resources[],
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    duration interval DEFAULT NULL,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    policy text DEFAULT NULL,
    owner text DEFAULT NULL,
    hold interval DEFAULT NULL,
    request_key text DEFAULT NULL,
    meta jsonb DEFAULT NULL,
    columns jsonb DEFAULT NULL,
    strategy text DEFAULT NULL,
    cluster_strategy text DEFAULT NULL,
    gpu_strategy text DEFAULT NULL,
    same text[] DEFAULT NULL,
    apart boolean DEFAULT false,
    flexible boolean DEFAULT NULL,
    preemptible boolean DEFAULT NULL
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
AS 'MODULE_PATHNAME', 'resched_book' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 3;
COMMENT ON FUNCTION resched.book_together IS 'books several parts, all or nothing: on one instance, or on those that same and apart allow';

CREATE OR REPLACE FUNCTION resched.why_not(
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    exclusive boolean DEFAULT false,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    policy text DEFAULT NULL,
    owner text DEFAULT NULL,
    gpu_strategy text DEFAULT NULL,
    replicas integer DEFAULT 1,
    demands resched.resources[] DEFAULT NULL,
    same text[] DEFAULT NULL,
    apart boolean DEFAULT false
) RETURNS TABLE (instance text, ever boolean, reason text)
AS 'MODULE_PATHNAME', 'resched_why_not' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 20
SUPPORT resched_internal.fleet_support;
COMMENT ON FUNCTION resched.why_not IS 'for each instance, whether a booking could ever fit, and what is in the way, if anything';

CREATE OR REPLACE FUNCTION resched.book_series(
    first tstzrange,
    rule text,
    time_zone text,
    demand resched.resources DEFAULT NULL,
    skip_clashes boolean DEFAULT false,
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    exclusive boolean DEFAULT false,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    policy text DEFAULT NULL,
    owner text DEFAULT NULL,
    hold interval DEFAULT NULL,
    request_key text DEFAULT NULL,
    meta jsonb DEFAULT NULL,
    columns jsonb DEFAULT NULL,
    strategy text DEFAULT NULL,
    gpu_strategy text DEFAULT NULL,
    flexible boolean DEFAULT NULL,
    preemptible boolean DEFAULT NULL,
    replicas integer DEFAULT 1,
    skip_dates date[] DEFAULT NULL
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid, booked boolean, reason text)
AS 'MODULE_PATHNAME', 'resched_book_series' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION resched.book_series IS 'books each occurrence of a recurrence rule in local time: all of them, or those that fit';

CREATE OR REPLACE FUNCTION resched_internal.confirm(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking);
    UPDATE resched.bookings SET state = 'confirmed', expires_at = NULL
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.=) 'held';
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.confirm IS 'the writes of confirm()';

CREATE OR REPLACE FUNCTION resched_internal.end_bookings(booking bigint, whole_group boolean) RETURNS bigint[]
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
DECLARE
    ids CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group);
    -- The end of history moves on in a long transaction, and must not overtake the end that we write.
    elapsed CONSTANT pg_catalog.tstzrange := pg_catalog.tstzrange(NULL, CASE
        WHEN resched_internal.present() OPERATOR(pg_catalog.=) pg_catalog.now() THEN pg_catalog.now() ELSE pg_catalog.clock_timestamp() END);
BEGIN
    UPDATE resched.bookings SET state = 'cancelled'
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.<>) 'cancelled'
      AND (state OPERATOR(pg_catalog.=) 'held' OR NOT resched_internal.meets(during, elapsed));
    UPDATE resched.bookings SET during = during OPERATOR(pg_catalog.*) elapsed
    WHERE id OPERATOR(pg_catalog.=) ANY (ids) AND state OPERATOR(pg_catalog.<>) 'cancelled' AND NOT during OPERATOR(pg_catalog.<@) elapsed;
    RETURN ids;
END
$$;
COMMENT ON FUNCTION resched_internal.end_bookings IS 'the writes of cancel() and release()';

CREATE FUNCTION resched_internal.meant_local(bound timestamptz, zone text, series_times time[]) RETURNS timestamp
LANGUAGE sql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(min(meant), timezone(zone, bound))
    FROM unnest(series_times) t, LATERAL (SELECT timezone(zone, bound)::date + t) m (meant)
    WHERE resched_internal.local_instant(meant, zone) = bound
$$;
COMMENT ON FUNCTION resched_internal.meant_local IS 'the local time at which an occurrence was meant to start or end';

CREATE FUNCTION resched_internal.moved_bound(own timestamptz, named timestamptz, wanted timestamptz, zone text, series_times time[])
RETURNS timestamptz LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN isfinite(named) IS NOT TRUE THEN CASE WHEN isfinite(own) THEN own ELSE wanted END
                WHEN isfinite(wanted) IS NOT TRUE OR own = named THEN wanted
                WHEN isfinite(own) IS NOT TRUE OR wanted = named THEN own
                ELSE resched_internal.local_instant(
                    resched_internal.meant_local(own, zone, series_times)
                    + (timezone(zone, wanted) - resched_internal.meant_local(named, zone, series_times)), zone) END
$$;
COMMENT ON FUNCTION resched_internal.moved_bound IS 'the new start or end of one member of a group';

CREATE FUNCTION resched_internal.moved_window(own tstzrange, named tstzrange, wanted tstzrange, zone text, start_times time[], end_times time[])
RETURNS tstzrange LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' AS $$
DECLARE
    starts timestamptz;
    ends timestamptz;
BEGIN
    IF wanted IS NULL OR own = named THEN
        RETURN coalesce(wanted, own);
    END IF;
    starts := resched_internal.moved_bound(lower(own), lower(named), lower(wanted), zone, start_times);
    ends := resched_internal.moved_bound(upper(own), upper(named), upper(wanted), zone, end_times);
    IF ends <= starts AND isfinite(lower(own)) AND isfinite(lower(named)) AND isfinite(upper(named)) THEN
        ends := starts + (upper(own) - lower(own)) + (upper(wanted) - lower(wanted)) - (upper(named) - lower(named));
    END IF;
    RETURN CASE WHEN ends < starts THEN 'empty' ELSE tstzrange(starts, ends) END;
END
$$;
COMMENT ON FUNCTION resched_internal.moved_window IS 'the new window of one member of a group';

CREATE FUNCTION resched_internal.refuse_elapsed_change(is_resize boolean) RETURNS void
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF is_resize THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a running booking cannot be given another start as it is resized',
            HINT = 'Keep its start, or release it and book anew.';
    ELSIF resched_internal.is_admin() THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'reschedule does not change the elapsed time of a confirmed booking',
            HINT = 'Keep its start, or release it and book anew.  To correct the past, use UPDATE.';
    END IF;
    RAISE insufficient_privilege USING
        MESSAGE = 'only an admin can change the elapsed time of a confirmed booking',
        HINT = 'Keep its start, or release it and book anew.';
END
$$;
COMMENT ON FUNCTION resched_internal.refuse_elapsed_change IS 'the error of a reschedule() that would change the past';

CREATE FUNCTION resched_internal.planned_moves(booking bigint, ids bigint[], wanted tstzrange, elapsed tstzrange)
RETURNS TABLE (id bigint, during tstzrange, has_begun boolean, stays boolean)
LANGUAGE sql STABLE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
    WITH named AS (
        SELECT during, coalesce(request ->> 'time_zone', 'UTC') AS zone FROM resched.bookings WHERE id = booking
    ), series AS (
        SELECT array_agg(DISTINCT timezone(zone, lower(b.during))::time) FILTER (WHERE isfinite(lower(b.during))) AS starts,
               array_agg(DISTINCT timezone(zone, upper(b.during))::time) FILTER (WHERE isfinite(upper(b.during))) AS ends
        FROM resched.bookings b, named WHERE b.id = ANY (ids) AND zone <> 'UTC'
    )
    SELECT b.id, CASE WHEN stays THEN b.during ELSE moved END, has_begun, stays
    FROM resched.bookings b, named n, series s,
         resched_internal.moved_window(b.during, n.during, wanted, zone, coalesce(s.starts, '{}'), coalesce(s.ends, '{}')) moved,
         LATERAL (SELECT b.state = 'confirmed' AND resched_internal.meets(b.during, elapsed)) h (has_begun),
         LATERAL (SELECT has_begun AND moved * elapsed <> b.during * elapsed) k (stays)
    WHERE b.id = ANY (ids) AND (b.id = booking OR b.state <> 'cancelled' AND NOT b.during <@ elapsed)
$$;
COMMENT ON FUNCTION resched_internal.planned_moves IS 'the window that reschedule() would give each member of a group';

CREATE FUNCTION resched_internal.planned_edits(booking bigint, wanted tstzrange, size resched.resources, whole_group boolean, place text,
                                               OUT ids bigint[], OUT windows tstzrange[], OUT splits boolean[], OUT places text[])
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- An instance may be chosen for it, and the members to which it is tied must then stay where they were seen.
    is_tied CONSTANT boolean := place IS NULL AND EXISTS (SELECT FROM resched.bookings WHERE id = booking AND request ?| '{same, apart}');
    locked CONSTANT bigint[] := resched_internal.lock_bookings(booking, whole_group OR is_tied);
    members CONSTANT bigint[] := CASE WHEN whole_group THEN locked ELSE ARRAY[booking] END;
    elapsed CONSTANT tstzrange := tstzrange(NULL, resched_internal.present());
    changes_past boolean;
    resizes boolean;
    leaves boolean;
BEGIN
    PERFORM resched_internal.require_not_cancelled(booking),
            resched_internal.check_bound(coalesce(wanted, (SELECT during FROM resched.bookings WHERE id = booking)), size);
    SELECT array_agg(m.id), array_agg(m.during), array_agg(is_resize),
           array_agg(CASE WHEN NOT m.has_begun THEN nullif(planned_edits.place, b.instance) END),
           bool_and(m.stays) OR bool_or(is_resize AND (m.during <@ elapsed OR b.during <@ elapsed)),
           bool_or(is_resize AND NOT m.during <@ elapsed AND NOT b.during <@ elapsed),
           bool_or(m.has_begun AND b.id = booking AND b.instance <> planned_edits.place)
    INTO ids, windows, splits, places, changes_past, resizes, leaves
    FROM resched_internal.planned_moves(booking, members, wanted, elapsed) m JOIN resched.bookings b USING (id),
         LATERAL (SELECT m.has_begun AND resched.resources_ne(b.demand, size) IS TRUE) r (is_resize);
    IF changes_past THEN
        PERFORM resched_internal.refuse_elapsed_change(resizes);
    ELSIF leaves THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a booking that has begun cannot change its instance', HINT = 'Release it, and book anew.';
    ELSIF 'empty' = ANY (windows) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'a member of the group is too short for the change', HINT = 'Reschedule the members one by one.';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.planned_edits IS 'locks the bookings that reschedule() is to change, and says how';

CREATE FUNCTION resched_internal.write_edits(ids bigint[], windows tstzrange[], splits boolean[], places text[], size resched.resources)
RETURNS void LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT AS $$
BEGIN
    -- Naming a column needs the right to update it, and fires the triggers that are for it.
    IF EXISTS (SELECT FROM pg_catalog.unnest(places) p WHERE p IS NOT NULL) THEN
        UPDATE resched.bookings b SET during = e.during, demand = coalesce(size, demand), instance = coalesce(e.place, instance)
        FROM unnest(ids, windows, splits, places) e (id, during, is_split, place) WHERE b.id OPERATOR(pg_catalog.=) e.id AND NOT e.is_split;
    ELSE
        UPDATE resched.bookings b SET during = e.during, demand = coalesce(size, demand)
        FROM unnest(ids, windows, splits, places) e (id, during, is_split, place) WHERE b.id OPERATOR(pg_catalog.=) e.id AND NOT e.is_split;
    END IF;
    PERFORM resched_internal.split_booking(e.id, size, pg_catalog.upper(e.during)) FROM unnest(ids, windows, splits) e (id, during, is_split) WHERE e.is_split;
END
$$;
COMMENT ON FUNCTION resched_internal.write_edits IS 'the writes of reschedule()';

CREATE FUNCTION resched_internal.write_with_room(ids bigint[], windows tstzrange[], splits boolean[], places text[], size resched.resources,
                                                 place text, anywhere boolean) RETURNS bigint[]
AS 'MODULE_PATHNAME', 'resched_write_with_room' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.write_with_room IS 'calls write_edits(), moving flexible bookings if it is refused, and returns the ids';

CREATE OR REPLACE FUNCTION resched.reschedule(id bigint, during tstzrange DEFAULT NULL, demand resched.resources DEFAULT NULL,
                                   whole_group boolean DEFAULT false, instance text DEFAULT NULL, anywhere boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
               cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 AS $$
    SELECT b.* FROM resched_internal.planned_edits($1, $2, $3, $4, $5) e,
                    resched_internal.booking_rows(resched_internal.write_with_room(e.ids, e.windows, e.splits, e.places, $3, $5, $6)) b
$$;
COMMENT ON FUNCTION resched.reschedule IS 'moves or resizes a booking, moving flexible ones if need be; a running one is split at now';

COMMENT ON FUNCTION resched.relocate IS 'proposes, or makes, moves for the bookings on a blocked or closed instance or an unhealthy device';

CREATE FUNCTION resched_internal.guard_base() RETURNS trigger
AS 'MODULE_PATHNAME', 'resched_guard_base' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.guard_base IS 'refuses a write to a table that takes a view over it beyond its limit';

CREATE FUNCTION resched_internal.admits(scan internal, member integer, relation oid, tuple tid) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_admits' LANGUAGE C STABLE STRICT COST 0.001;
COMMENT ON FUNCTION resched_internal.admits IS 'keeps dead tuples out of the guard''s own reading of a view';

CREATE OR REPLACE FUNCTION resched.add_constraint(
    relation regclass,
    key text DEFAULT NULL,
    during text DEFAULT NULL,
    amount text DEFAULT NULL,
    capacity anycompatible DEFAULT NULL::numeric,
    capacity_column text DEFAULT NULL,
    predicate text DEFAULT NULL,
    expires text DEFAULT NULL,
    bounds text DEFAULT NULL,
    name text DEFAULT NULL,
    timing text DEFAULT 'immediate',
    validate boolean DEFAULT true,
    public_load boolean DEFAULT NULL,
    supply regclass DEFAULT NULL,
    supply_key text DEFAULT NULL,
    supply_amount text DEFAULT NULL,
    supply_during text DEFAULT NULL,
    replace boolean DEFAULT false
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_add_constraint' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.add_constraint IS 'keeps the overlapping rows of each key within a limit, and returns the constraint''s name';

CREATE FUNCTION resched.force(statement text) RETURNS bigint
AS 'MODULE_PATHNAME', 'resched_force' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched.force IS 'runs a write that may exceed the constraints of the caller''s own tables, or lower a quota below what is booked, and returns its row count';

CREATE FUNCTION resched_internal.refresh_call(relation regclass) RETURNS void
AS 'MODULE_PATHNAME', 'resched_refresh_call' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION resched_internal.refresh_call IS 'writes into each constraint''s trigger the call that would make it';

CREATE FUNCTION resched_internal.constraints_on(relation regclass)
RETURNS TABLE (name text, key text, during text, bounds text, amount text, capacity resched.resources,
               capacity_column text, predicate text, expires text, timing text, index regclass,
               public_load boolean, enabled boolean,
               supply regclass, supply_key text, supply_amount text, supply_during text, definition text)
AS 'MODULE_PATHNAME', 'resched_constraints_on' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION resched_internal.constraints_on IS 'the rows of the view constraints for one table';

CREATE OR REPLACE FUNCTION resched.utilization(
    during tstzrange,
    step interval DEFAULT NULL,
    cluster text DEFAULT NULL,
    instance text DEFAULT NULL,
    time_zone text DEFAULT NULL,
    models text[] DEFAULT NULL
) RETURNS TABLE (instance text, during tstzrange, dimension text, capacity_hours numeric, used_hours numeric,
                 peak numeric, utilization numeric, blocked_hours numeric)
AS 'MODULE_PATHNAME', 'resched_utilization' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION resched.utilization IS 'how full each instance is in each step of a window, with maintenance apart';

CREATE OR REPLACE FUNCTION resched.remaining(
    relation regclass, key anycompatible, during anyrange,
    ignore "any" DEFAULT NULL::text, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS numeric
AS 'MODULE_PATHNAME', 'resched_remaining' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.remaining(regclass, anycompatible, anyrange, "any", text, text, regclass, text)
IS 'how much of a key''s limit is free throughout a window; null if it has no limit';

CREATE OR REPLACE FUNCTION resched.remaining(
    relation regclass, key anycompatible DEFAULT NULL::text, during text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS numeric
AS 'MODULE_PATHNAME', 'resched_remaining' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.remaining(regclass, anycompatible, text, "any", text, text, regclass, text)
IS 'the same, with the window as text';

CREATE OR REPLACE FUNCTION resched.remaining_timeline(
    relation regclass, key anycompatible, during anyrange,
    step interval DEFAULT NULL, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, capacity numeric, used numeric, free numeric)
AS 'MODULE_PATHNAME', 'resched_remaining_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30;
COMMENT ON FUNCTION resched.remaining_timeline(regclass, anycompatible, anyrange, interval, text, text, "any", regclass, text)
IS 'a key''s limit and use over a window: a row for each change, or the worst of each step';

CREATE OR REPLACE FUNCTION resched.remaining_timeline(
    relation regclass, key anycompatible, during text,
    step interval DEFAULT NULL, name text DEFAULT NULL, dimension text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, capacity numeric, used numeric, free numeric)
AS 'MODULE_PATHNAME', 'resched_remaining_timeline' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 30;
COMMENT ON FUNCTION resched.remaining_timeline(regclass, anycompatible, text, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount numeric, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, numeric, interval, anyrange, text, "any", regclass, text)
IS 'the first window in which a key has room for an amount; null if there is none';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount text, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, text, interval, anyrange, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount resched.resources, duration interval, within anyrange, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS anyrange
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, resched.resources, interval, anyrange, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount numeric, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, numeric, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount text, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, text, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE OR REPLACE FUNCTION resched.first_opening(
    relation regclass, key anycompatible, amount resched.resources, duration interval, within text, name text DEFAULT NULL,
    ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS text
AS 'MODULE_PATHNAME', 'resched_first_opening' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.first_opening(regclass, anycompatible, resched.resources, interval, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount numeric DEFAULT 1,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, numeric, text, "any", regclass, text)
IS 'whether a key has room for an amount throughout a window; true if it has no limit';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount text,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, text, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during anyrange, amount resched.resources,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, anyrange, resched.resources, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible DEFAULT NULL::text, during text DEFAULT NULL, amount numeric DEFAULT 1,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, numeric, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during text, amount text,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, text, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE FUNCTION resched.has_room(
    relation regclass, key anycompatible, during text, amount resched.resources,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS boolean
AS 'MODULE_PATHNAME', 'resched_has_room' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10;
COMMENT ON FUNCTION resched.has_room(regclass, anycompatible, text, resched.resources, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount numeric DEFAULT 1, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, numeric, interval, text, "any", regclass, text)
IS 'the slots within opening hours that have room for an amount, and for how many of it';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount text, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, text, interval, text, "any", regclass, text)
IS 'the same, with the amount as text';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours anymultirange, duration interval, amount resched.resources, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during anyrange, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, anymultirange, interval, resched.resources, interval, text, "any", regclass, text)
IS 'the same, with the amount as resources';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount numeric DEFAULT 1, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, numeric, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as a number';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount text, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, text, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as text';

CREATE FUNCTION resched.free_slots(
    relation regclass, key anycompatible, hours text, duration interval, amount resched.resources, step interval DEFAULT NULL,
    name text DEFAULT NULL, ignore "any" DEFAULT NULL::text, ignore_in regclass DEFAULT NULL, time_zone text DEFAULT NULL
) RETURNS TABLE (during text, places bigint)
AS 'MODULE_PATHNAME', 'resched_free_slots' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10 ROWS 100;
COMMENT ON FUNCTION resched.free_slots(regclass, anycompatible, text, interval, resched.resources, interval, text, "any", regclass, text)
IS 'the same, with windows as text and the amount as resources';

COMMENT ON FUNCTION resched.violations(regclass, text, text) IS 'the same, with windows as text; by default all, but for those in the past of a limit that is a column';

CREATE FUNCTION resched_internal.takings(instance text, during tstzrange, demand resched.resources, pins resched.resources, exclusive boolean,
                                         models text[])
RETURNS TABLE (during tstzrange, amount resched.resources)
AS 'MODULE_PATHNAME', 'resched_takings' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION resched_internal.takings IS 'what a booking takes from others, in rows that add up';

CREATE FUNCTION resched_internal.owners_beneath(top text) RETURNS TABLE (owner text, during tstzrange)
AS 'MODULE_PATHNAME', 'resched_owners_beneath' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 10;
COMMENT ON FUNCTION resched_internal.owners_beneath IS 'an owner and those that are beneath it, with when they are';

CREATE FUNCTION resched_internal.usage(within tstzrange, only_owner text, bounds timestamptz[], only_models text[])
RETURNS TABLE (owner text, during tstzrange, dimension text, hours numeric, bookings bigint)
LANGUAGE plpgsql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    tick CONSTANT interval := '1 microsecond';
BEGIN
    RETURN QUERY
    WITH counted AS (
        SELECT b.id, b.owner, b.instance, b.during, b.demand, b.pins, b.exclusive, b.state
        FROM resched.overlapping(within) b WHERE only_owner IS NULL
        UNION ALL
        SELECT b.id, only_owner, b.instance, b.during * o.during, b.demand, b.pins, b.exclusive, b.state
        FROM resched_internal.owners_beneath(only_owner) o JOIN resched.overlapping(within) b ON b.owner = o.owner
        WHERE NOT isempty(b.during * o.during * within)
    ), live AS (
        SELECT b.id, b.owner, b.instance, b.during * within AS during, b.demand, b.pins, b.exclusive,
               b.exclusive OR resched.amount(b.demand, 'gpu') + resched.amount(b.demand, 'gpu_mem') > 0 AS may_take_more
        FROM counted b WHERE b.state <> 'blocked'
    ), held AS (
        SELECT b.id, b.owner, b.during, b.demand FROM live b WHERE NOT b.may_take_more AND coalesce(only_models, '{}') = '{}'
        UNION ALL
        SELECT b.id, b.owner, t.during, t.amount
        FROM (SELECT * FROM live e WHERE e.may_take_more OFFSET 0) b,
             resched_internal.takings(b.instance, b.during, b.demand, b.pins, b.exclusive, only_models) t
    ), half_open AS (
        SELECT h.id, h.owner, h.demand,
               coalesce(lower(h.during) + tick * (NOT lower_inc(h.during))::integer, '-infinity') AS starts,
               coalesce(upper(h.during) + tick * upper_inc(h.during)::integer, 'infinity') AS ends
        FROM held h
    )
    SELECT h.owner::text, tstzrange(nullif(bounds[n], '-infinity'), nullif(bounds[n + 1], 'infinity')), a.dimension,
           trim_scale(sum(a.amount * (extract(epoch FROM least(h.ends, bounds[n + 1]))
                                      - extract(epoch FROM greatest(h.starts, bounds[n])))) / 3600),
           count(DISTINCT h.id)
    FROM half_open h, resched.amounts(h.demand) a,
         generate_series(width_bucket(h.starts, bounds), least(width_bucket(h.ends - tick, bounds), cardinality(bounds) - 1)) n
    WHERE a.amount > 0
    GROUP BY h.owner, n, a.dimension
    ORDER BY h.owner COLLATE "C", n, a.dimension COLLATE "C";
END
$$;
COMMENT ON FUNCTION resched_internal.usage IS 'usage(), given the bounds of its steps';

CREATE OR REPLACE FUNCTION resched.usage(during tstzrange, owner text DEFAULT NULL, step interval DEFAULT NULL, time_zone text DEFAULT NULL,
                              models text[] DEFAULT NULL)
RETURNS TABLE (owner text, during tstzrange, dimension text, hours numeric, bookings bigint)
LANGUAGE sql STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED AS $$
    SELECT * FROM resched_internal.usage($1, $2, resched_internal.report_bounds($1, $3, $4), $5)
$$;
COMMENT ON FUNCTION resched.usage IS 'the dimension-hours of each owner in each step of a window, from the bookings that the caller can see';

CREATE FUNCTION resched_internal.view_differs(view regclass, query text) RETURNS boolean
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    differs boolean;
BEGIN
    EXECUTE format('CREATE VIEW resched.wanted_view AS %s', query);
    differs := pg_get_viewdef(view) <> pg_get_viewdef('resched.wanted_view'::text);
    DROP VIEW resched.wanted_view;
    RETURN differs;
END
$$;
COMMENT ON FUNCTION resched_internal.view_differs IS 'part of setup(): whether a view has another query';

CREATE OR REPLACE FUNCTION resched_internal.create_views() RETURNS void
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shared CONSTANT text[] := '{id, instance, during, demand, exclusive, pins, owner, state, expires_at, group_id, meta}';
    wanted record;
    described record;
    present regclass;
    query text;
BEGIN
    FOR wanted IN
        SELECT * FROM (VALUES
            ('running', 'the live bookings whose window includes the present, soonest to end first',
             'ends_in', 'the time until it ends; null if it never does', 'nullif(upper(during), ''infinity'')',
             'statement_timestamp()', 'true'),
            ('upcoming', 'the live bookings that have not begun, soonest first',
             'starts_in', 'the time until it starts', 'lower(during)',
             'NULL', 'NOT during @> statement_timestamp()'),
            ('lapsing', 'the holds on present or future time that lapse unless confirmed, soonest first',
             'lapses_in', 'the time until it lapses', 'expires_at',
             'NULL', 'state = ''held'' AND isfinite(expires_at)')
        ) AS v (name, description, countdown, countdown_description, moment, horizon, condition)
    LOOP
        present := to_regclass(format('resched.%I', wanted.name));
        query := format($v$
            SELECT %1$s, %2$s - statement_timestamp() AS %3$I
            FROM resched.overlapping(tstzrange(statement_timestamp(), %4$s, '[]'))
            WHERE %5$s
            ORDER BY %3$I, id
        $v$, array_to_string(shared, ', '), wanted.moment, wanted.countdown, wanted.horizon, wanted.condition);
        CONTINUE WHEN present IS NOT NULL AND resched_internal.view_differs(present, query) IS NOT TRUE;

        EXECUTE format('CREATE OR REPLACE VIEW resched.%I AS %s', wanted.name, query);
        EXECUTE format('COMMENT ON VIEW resched.%1$I IS %2$L; COMMENT ON COLUMN resched.%1$I.%3$I IS %4$L',
                       wanted.name, wanted.description, wanted.countdown, wanted.countdown_description);
        IF present IS NULL THEN
            EXECUTE format('GRANT SELECT ON resched.%I TO PUBLIC', wanted.name);
        END IF;
        FOR described IN
            SELECT attname, col_description(attrelid, attnum) AS description
            FROM pg_attribute WHERE attrelid = 'resched.bookings'::regclass AND attname = ANY (shared)
        LOOP
            EXECUTE format('COMMENT ON COLUMN resched.%I.%I IS %L', wanted.name, described.attname, described.description);
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.create_views IS 'part of setup(): the views running, upcoming and lapsing';

COMMENT ON FUNCTION resched_internal.refuse_output IS 'raises the error for text that cannot be read, at a place such as "line 3"';

CREATE FUNCTION resched_internal.encoded(utf8 bytea) RETURNS text
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN convert_from(utf8, 'UTF8');
EXCEPTION WHEN untranslatable_character THEN
    RETURN '';
END
$$;
COMMENT ON FUNCTION resched_internal.encoded IS 'a character in the database''s encoding; empty if that has no such character';

CREATE OR REPLACE FUNCTION resched_internal.clean_text(raw text) RETURNS text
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

CREATE OR REPLACE FUNCTION resched_internal.clean_output(output text) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_bytes CONSTANT integer := 4 * 1024 * 1024;
BEGIN
    IF octet_length(output) > max_bytes THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('a list of devices cannot have more than %s bytes', max_bytes),
            HINT = 'Give the output of one run on one machine.';
    END IF;
    RETURN resched_internal.clean_text(output);
END
$$;
COMMENT ON FUNCTION resched_internal.clean_output IS 'clean_text(), with the lower limit of a list of devices';

CREATE OR REPLACE FUNCTION resched_internal.output_lines(output text) RETURNS TABLE (place text, content text)
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    SELECT 'line ' || l.number, btrim(l.line, E' \t')
    FROM string_to_table(resched_internal.clean_output(output), E'\n') WITH ORDINALITY l (line, number)
    WHERE l.line ~ '[^\s,;"]' AND l.line !~ '^```'
$$;
COMMENT ON FUNCTION resched_internal.output_lines IS 'the lines that are neither blank nor a code fence, cleaned and trimmed';

CREATE OR REPLACE FUNCTION resched_internal.cell_separator(header text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN header ~ ',' THEN ',' WHEN header ~ ';' THEN ';' WHEN header ~ E'\t' THEN E'\\t' ELSE E'\\s+' END;
COMMENT ON FUNCTION resched_internal.cell_separator IS 'a pattern for what parts the cells of a table';

CREATE OR REPLACE FUNCTION resched_internal.split_cells(line text, separator text) RETURNS text[]
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ARRAY(SELECT btrim(cell, E' \t"') FROM regexp_split_to_table(line, separator) cell);
COMMENT ON FUNCTION resched_internal.split_cells IS 'the cells of a line, without spaces or quotes around them';

CREATE OR REPLACE FUNCTION resched_internal.known_cell(cell text) RETURNS text
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE WHEN cell COLLATE "C" !~* '^(-?|N/A|[[].*])$' THEN cell END;
COMMENT ON FUNCTION resched_internal.known_cell IS 'NULL for the ways in which a tool says that it does not know';

CREATE OR REPLACE FUNCTION resched_internal.skipped_note(place text, content text) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN format('%s was not understood: %s', place, left(content, 120));
COMMENT ON FUNCTION resched_internal.skipped_note IS 'the note on a line that an import passes over';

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

CREATE FUNCTION resched_internal.is_same_model(one text, other text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN (SELECT a @> b OR b @> a FROM regexp_split_to_array(lower(one COLLATE "C"), '[-_ ]+') a, regexp_split_to_array(lower(other COLLATE "C"), '[-_ ]+') b);
COMMENT ON FUNCTION resched_internal.is_same_model IS 'whether one name of a model has all the words of the other';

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

CREATE OR REPLACE FUNCTION resched_internal.device_pins(target text)
RETURNS TABLE (booking bigint, kind text, ordinal integer)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT b.id, p.kind, p.ordinal FROM resched.bookings b, resched_internal.pin_parts(b.pins) p WHERE b.instance = target;
END
$$;
COMMENT ON FUNCTION resched_internal.device_pins IS 'the devices that an instance''s bookings name, in any state and at any time';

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

CREATE OR REPLACE FUNCTION resched_internal.check_can_import() RETURNS void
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

CREATE OR REPLACE FUNCTION resched_internal.kubernetes_items(nodes text) RETURNS jsonb
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hint CONSTANT text := 'Give the whole output of "kubectl get nodes -o json".';
    document jsonb := resched_internal.json_document(resched_internal.clean_text(nodes), hint);
BEGIN
    document := CASE WHEN jsonb_typeof(document) = 'array' THEN document
                     WHEN jsonb_typeof(document -> 'items') = 'array' THEN document -> 'items'
                     WHEN document ? 'metadata' AND NOT document ? 'items' THEN jsonb_build_array(document) END;
    IF document IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'the JSON document is neither a node nor a list of "items"', HINT = hint;
    END IF;
    PERFORM resched_internal.check_import_size(jsonb_array_length(document), 0, 0);
    RETURN document;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_items IS 'the objects in kubectl''s output, as an array';

CREATE FUNCTION resched_internal.is_tolerated(key text, value text, allocatable jsonb, tolerate text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE
RETURN ARRAY[key, key || '=' || value] && coalesce(tolerate, '{}') OR allocatable ?| ARRAY[key, key || '.shared']
    OR allocatable @? '$.keyvalue() ? (@.key like_regex "^(nvidia|amd)[.]com/")'
       AND concat(key, '=', value) COLLATE "C" ~* '(^|/)(gpus?=(true|present|yes|1)?|(sku|dedicated|accelerator|workload|role|[^/]*(type|pool))=gpus?)$';
COMMENT ON FUNCTION resched_internal.is_tolerated IS 'whether a taint keeps no booking away';

CREATE FUNCTION resched_internal.kubernetes_closure(item jsonb, tolerate text[]) RETURNS text
LANGUAGE sql IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT concat_ws(', ',
        CASE WHEN lower(item #>> '{spec,unschedulable}' COLLATE "C") = 'true' THEN 'cordoned' END,
        (SELECT 'not ready' FROM jsonb_path_query(item, '$.status.conditions[*]') c
         WHERE lower(c ->> 'type' COLLATE "C") = 'ready' AND lower(c ->> 'status' COLLATE "C") <> 'true' LIMIT 1),
        (SELECT string_agg(DISTINCT 'taint ' || (taint ->> 'key'), ', ')
         FROM jsonb_path_query(item, '$.spec.taints[*]') taint
         WHERE lower(taint ->> 'effect' COLLATE "C") IN ('noschedule', 'noexecute')
           AND NOT resched_internal.is_tolerated(taint ->> 'key', taint ->> 'value', item #> '{status,allocatable}', tolerate)))
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_closure IS 'why a Kubernetes node takes no work; empty if it does';

CREATE FUNCTION resched_internal.kubernetes_number(label text) RETURNS integer
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN nullif(substring(label FROM '^[0-9]{1,9}$')::integer, 0);
COMMENT ON FUNCTION resched_internal.kubernetes_number IS 'a label''s value as a positive whole number; null if it is anything else';

CREATE FUNCTION resched_internal.nvidia_devices(offered jsonb, labels jsonb, resource text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    replicas CONSTANT integer := greatest(
        resched_internal.kubernetes_number(labels ->> (resource || '.replicas')),
        resched_internal.kubernetes_number(labels ->> 'cloud.google.com/gke-max-shared-clients-per-gpu'));
    -- Where GKE cuts the cards, the label counts cards and not slices.
    counted CONSTANT integer := CASE WHEN NOT labels ? 'cloud.google.com/gke-gpu-partition-size'
                                     THEN resched_internal.kubernetes_number(labels ->> (resource || '.count')) END;
    whole numeric := coalesce((offered -> resource)::numeric, 0);
    shared numeric := coalesce((offered -> (resource || '.shared'))::numeric, 0);
BEGIN
    IF shared = 0 AND (replicas > 1 OR labels ->> (resource || '.product') COLLATE "C" ~* '-SHARED$'
                       OR replicas IS NULL AND labels ->> (resource || '.sharing-strategy') IN ('time-slicing', 'mps')) THEN
        shared := whole;
        whole := 0;
    END IF;
    RETURN CASE WHEN shared = 0 THEN least(whole, counted)
                WHEN replicas > 1 THEN least(whole + div(shared, replicas), counted)
                WHEN counted IS NOT NULL THEN least(whole + shared, counted) END;
END
$$;
COMMENT ON FUNCTION resched_internal.nvidia_devices IS 'how many cards or MIG slices stand behind a resource; null if nothing says';

CREATE FUNCTION resched_internal.kubernetes_nvidia(node resched_internal.listing) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    offered CONSTANT jsonb := node.capacity;
    product CONSTANT text := coalesce(node.labels ->> 'nvidia.com/gpu.product', node.labels ->> 'cloud.google.com/gke-accelerator');
    single CONSTANT text := coalesce(
        resched_internal.mig_dimension(product), resched_internal.mig_dimension(node.labels ->> 'cloud.google.com/gke-gpu-partition-size'),
        CASE WHEN node.labels ->> 'nvidia.com/mig.strategy' = 'single' AND NOT node.labels ? 'nvidia.com/gpu.product'
             THEN resched_internal.mig_dimension(node.labels ->> 'nvidia.com/mig.config') END);
    resource record;
    devices numeric;
    cards numeric;
    memory numeric := resched_internal.kubernetes_number(node.labels ->> 'nvidia.com/gpu.memory') * 1048576::numeric;
BEGIN
    FOR resource IN
        SELECT regexp_replace(key, '[.]shared$', '') AS name, array_agg(key) AS keys, sum(value::numeric) AS total
        FROM jsonb_each(offered) WHERE key ~ '^nvidia[.]com/(gpu|mig-.*?)([.]shared)?$' GROUP BY 1 ORDER BY 1
    LOOP
        devices := resched_internal.nvidia_devices(offered, node.labels, resource.name);
        node.capacity := node.capacity - resource.keys;
        IF devices IS DISTINCT FROM resource.total THEN
            node.remarks := node.remarks || format('%s offers %s time slices of %s', resource.name, resource.total,
                                                   coalesce(devices || ' device' || CASE devices WHEN 1 THEN '' ELSE 's' END, 'an unknown number of devices'));
        END IF;
        IF resource.name = 'nvidia.com/gpu' AND single IS NULL THEN
            cards := devices;
            CONTINUE;
        END IF;
        cards := coalesce(cards, CASE WHEN single IS NOT NULL OR NOT offered ?| '{nvidia.com/gpu,nvidia.com/gpu.shared}' THEN 0 END);
        IF devices > 0 THEN
            node.capacity := node.capacity || jsonb_build_object(CASE resource.name WHEN 'nvidia.com/gpu' THEN single ELSE resource.name END, devices);
            memory := NULL;
        END IF;
    END LOOP;
    IF cards > 0 AND memory IS NULL AND node.labels ? 'nvidia.com/gpu.memory' THEN
        node.remarks := node.remarks || 'the memory of its cards is unknown'::text;
    END IF;
    IF cards IS NOT NULL THEN
        node.cards := resched_internal.equal_cards(regexp_replace(product COLLATE "C", '-SHARED$', '', 'i'), memory, cards);
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_nvidia IS 'turns NVIDIA''s resources and labels into cards and slices';

CREATE FUNCTION resched_internal.kubernetes_amd(node resched_internal.listing) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mode CONSTANT text := 'amd.com/' || lower(node.labels ->> 'amd.com/compute-memory-partition' COLLATE "C");
    gibibytes CONSTANT integer := substring(coalesce(node.labels ->> 'amd.com/gpu.vram', node.labels ->> 'beta.amd.com/gpu.vram') FROM '^([1-9][0-9]{0,5})G$');
    whole record;
BEGIN
    IF resched_internal.is_slice(mode) AND node.capacity ? 'amd.com/gpu' THEN
        node.capacity := node.capacity - 'amd.com/gpu' || jsonb_build_object(mode, node.capacity -> 'amd.com/gpu');
    END IF;
    SELECT array_agg(key) FILTER (WHERE is_whole) AS keys, sum(value::numeric) FILTER (WHERE is_whole) AS cards,
           bool_or(NOT is_whole AND value <> '0') AS has_slices, count(*) > 0 AS is_amd
    INTO whole FROM jsonb_each(node.capacity), LATERAL (SELECT key ~ '/(gpu|spx_)') w (is_whole)
    WHERE key ~ '^amd[.]com/(gpu|[a-z]px_nps[0-9]+)$';
    IF whole.is_amd THEN
        node.capacity := node.capacity - coalesce(whole.keys, '{}');
        node.cards := coalesce(node.cards, '[]') || resched_internal.equal_cards(
            coalesce(node.labels ->> 'amd.com/gpu.product-name', node.labels ->> 'beta.amd.com/gpu.product-name'),
            CASE WHEN NOT whole.has_slices THEN gibibytes * 1073741824::numeric END, coalesce(whole.cards, 0));
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_amd IS 'turns AMD''s resources and labels into cards and slices';

CREATE FUNCTION resched_internal.kubernetes_node(item jsonb, number bigint, tolerate text[]) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    renamed CONSTANT jsonb := '{"memory": "ram", "ephemeral-storage": "storage"}';
    allocatable CONSTANT jsonb := item #> '{status,allocatable}';
    node resched_internal.listing;
    detail text;
BEGIN
    node.name := nullif(btrim(item #>> '{metadata,name}'), '');
    node.labels := coalesce(nullif(item #> '{metadata,labels}', 'null'), '{}');
    node.problem := CASE WHEN node.name IS NULL THEN format('item %s has no metadata.name', number)
                         WHEN lower(btrim(item ->> 'kind') COLLATE "C") <> 'node' THEN format('it is a %s, not a Node', item ->> 'kind')
                         WHEN jsonb_typeof(allocatable) IS DISTINCT FROM 'object' OR allocatable = '{}' THEN 'it has no status.allocatable'
                         WHEN jsonb_typeof(node.labels) <> 'object' THEN 'its metadata.labels is not an object' END;
    IF node.problem IS NOT NULL THEN
        RETURN node;
    END IF;

    node.closed := resched_internal.kubernetes_closure(item, tolerate);
    node.runtime := jsonb_build_object(
        'resources', (SELECT jsonb_agg(key) FROM jsonb_each_text(allocatable) WHERE value <> '0'),
        'taints', (SELECT coalesce(jsonb_agg(taint - 'timeAdded'), '[]') FROM jsonb_path_query(item, '$.spec.taints[*] ? (exists (@.key))') taint
                   WHERE resched_internal.is_tolerated(taint ->> 'key', taint ->> 'value', allocatable, tolerate)));
    SELECT jsonb_object_agg(coalesce(renamed ->> dimension, dimension), amount) INTO node.capacity FROM resched.amounts(allocatable);
    RETURN resched_internal.finish_node(resched_internal.kubernetes_amd(resched_internal.kubernetes_nvidia(node)));
EXCEPTION WHEN data_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    node.problem := 'status.allocatable: ' || SQLERRM || coalesce('. ' || nullif(detail, ''), '');
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.kubernetes_node IS 'reads one Node object';

CREATE FUNCTION resched_internal.read_kubernetes(nodes text, tolerate text[]) RETURNS resched_internal.listing[]
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    item jsonb;
    number bigint;
    node resched_internal.listing;
    cards bigint := 0;
    bytes bigint := 0;
    result resched_internal.listing[] := '{}';
BEGIN
    FOR item, number IN SELECT * FROM jsonb_array_elements(resched_internal.kubernetes_items(nodes)) WITH ORDINALITY LOOP
        node := resched_internal.kubernetes_node(item, number, tolerate);
        cards := cards + CASE WHEN node.problem IS NULL THEN coalesce((node.capacity -> 'gpu')::integer, 0) ELSE 0 END;
        bytes := bytes + pg_column_size(node);
        PERFORM resched_internal.check_import_size(number, cards, bytes);
        result := array_append(result, node);
    END LOOP;
    RETURN result;
END
$$;
COMMENT ON FUNCTION resched_internal.read_kubernetes IS 'the nodes in kubectl''s output';

CREATE OR REPLACE FUNCTION resched.import_kubernetes(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false, tolerate text[] DEFAULT NULL)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM resched_internal.import_fleet(resched_internal.read_kubernetes(nodes, tolerate), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_kubernetes IS 'adds or updates instances from the output of kubectl get nodes -o json';

CREATE OR REPLACE FUNCTION resched_internal.lscpu_json_rows(output text) RETURNS TABLE (place text, cells jsonb, skipped text)
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    document CONSTANT jsonb := resched_internal.json_document(lower(output COLLATE "C"), 'Run lscpu -p: on some machines lscpu -J is malformed.');
BEGIN
    IF jsonb_typeof(document -> 'cpus') IS DISTINCT FROM 'array' THEN
        PERFORM resched_internal.refuse_output(
            NULL, CASE WHEN document ? 'lscpu' THEN 'the output of plain lscpu -J does not say which CPUs share a core'
                       ELSE 'the JSON has no array "cpus"' END,
            'Run lscpu -J -e, or lscpu -p.');
    END IF;
    RETURN QUERY SELECT 'entry ' || number, entry, NULL FROM jsonb_array_elements(document -> 'cpus') WITH ORDINALITY e (entry, number);
END
$$;
COMMENT ON FUNCTION resched_internal.lscpu_json_rows IS 'reads lscpu -J -e';

CREATE FUNCTION resched_internal.lscpu_devices(output text, OUT devices jsonb, OUT skipped text[])
LANGUAGE sql VOLATILE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
    WITH input (as_json) AS (
        SELECT CASE WHEN cleaned ~ '\{\s*"' THEN cleaned END FROM resched_internal.clean_output(output) cleaned
    ), lines AS (
        SELECT r.* FROM input, resched_internal.lscpu_json_rows(as_json) WITH ORDINALITY r
        UNION ALL
        SELECT r.* FROM input, resched_internal.lscpu_text_rows(CASE WHEN as_json IS NULL THEN output END) WITH ORDINALITY r
    ), cpus AS (
        SELECT ordinality, place, resched_internal.core_signature(cells) AS signature,
               resched_internal.number_cell(place, 'CPU', cells ->> 'cpu', required => true) AS cpu,
               resched_internal.number_cell(place, 'CORE', cells ->> 'core') AS core,
               resched_internal.number_cell(place, 'SOCKET', cells ->> 'socket') AS socket,
               resched_internal.number_cell(place, 'NODE', cells ->> 'node') AS node,
               resched_internal.lscpu_says_online(place, cells ->> 'online') AS online
        FROM lines WHERE jsonb_typeof(cells) = 'object'
    ), online AS (
        -- With no column ONLINE, an offline CPU is one that has no core where others have.
        SELECT *, min(cpu) OVER same_core AS first_thread, count(*) OVER same_core AS threads
        FROM cpus WHERE coalesce(online, core IS NOT NULL OR NOT EXISTS (SELECT FROM cpus WHERE core IS NOT NULL))
        WINDOW same_core AS (PARTITION BY socket, core, signature)
    ), cores AS (
        -- No processor has cores of one thread beside cores of three or more, so such ids start again for each core type.
        SELECT *, dense_rank() OVER (PARTITION BY socket, core
                                     ORDER BY CASE WHEN signature = '' AND uneven THEN cpu ELSE first_thread END) - 1 AS repeat
        FROM online, (SELECT min(threads) = 1 AND max(threads) > 2 FROM online) u (uneven)
    )
    SELECT jsonb_agg(jsonb_build_object(
               'place', place, 'kind', 'cpu', 'ordinal', cpu, 'numa', node,
               'topology', jsonb_strip_nulls(jsonb_build_object(
                   'socket', socket, 'core', CASE repeat WHEN 0 THEN to_jsonb(core) ELSE to_jsonb(core || '.' || repeat) END)))
               ORDER BY ordinality),
           ARRAY(SELECT coalesce(skipped, resched_internal.skipped_note(place, cells::text)) FROM lines
                 WHERE jsonb_typeof(cells) IS DISTINCT FROM 'object' ORDER BY ordinality)
    FROM cores
$$;
COMMENT ON FUNCTION resched_internal.lscpu_devices IS 'the online CPUs in any output of lscpu, and notes on what was passed over';

CREATE FUNCTION resched_internal.read_lscpu(target text, output text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.listing;
BEGIN
    SELECT target, 'cpu', devices, skipped INTO node.name, node.kind, node.devices, node.remarks FROM resched_internal.lscpu_devices(output);
    IF node.devices IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'the output has no table of online CPUs',
                                               'Run lscpu -p, lscpu -e or lscpu -J -e, and keep the header.');
    END IF;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_lscpu IS 'the listing in lscpu''s output';

CREATE OR REPLACE FUNCTION resched.import_lscpu(instance text, output text, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_lscpu(resched_internal.begin_machine_import($1, $2), $2), $3)';
COMMENT ON FUNCTION resched.import_lscpu IS 'sets an instance''s logical CPUs from lscpu -p, -e or -J -e';

CREATE OR REPLACE FUNCTION resched_internal.listed_card(place text, cells jsonb, number integer, header_unit text) RETURNS jsonb
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    hint CONSTANT text := 'Check that the columns are named in the order of the values.';
    uuid CONSTANT text := resched_internal.known_cell(cells ->> 'uuid');
    memory CONSTANT text := resched_internal.known_cell(cells ->> 'memory.total');
    size CONSTANT text[] := regexp_match(lower(memory COLLATE "C"), '^([1-9][0-9]{0,6})\s*(mib|gib)?$');
    unit CONSTANT text := coalesce(size[2], header_unit, 'mib');
BEGIN
    IF uuid COLLATE "C" !~* '^(GPU-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN
        PERFORM resched_internal.refuse_output(place, format('"%s" is not the UUID of a card', left(uuid, 80)), hint);
    END IF;
    IF memory IS NOT NULL AND (size IS NULL OR unit NOT IN ('mib', 'gib')) THEN
        PERFORM resched_internal.refuse_output(place, format('memory.total "%s" is not a whole number of MiB', left(memory, 80)), hint);
    END IF;
    RETURN jsonb_build_object(
        'place', place, 'kind', 'gpu', 'uuid', 'GPU-' || lower(right(uuid, 36) COLLATE "C"),
        'mig', lower(cells ->> 'mig.mode.current' COLLATE "C") = 'enabled',
        'ordinal', resched_internal.number_cell(place, 'index', coalesce(cells ->> 'index', number::text), required => true),
        'model', resched_internal.known_cell(cells ->> 'name'),
        'memory', size[1]::numeric * CASE unit WHEN 'gib' THEN 1024 ELSE 1 END * 1024 * 1024);
END
$$;
COMMENT ON FUNCTION resched_internal.listed_card IS 'one row of nvidia-smi as a listed_device, and whether MIG is on';

CREATE FUNCTION resched_internal.nvidia_smi_rows(output text, columns text) RETURNS TABLE (card jsonb, slice text, skipped text)
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp
SET standard_conforming_strings = on AS $$
DECLARE
    names text[] := resched_internal.gpu_fields(btrim(columns, '{}'), ',');
    separator text;
    unit text;
    cards integer := 0;
    place text;
    content text;
    header text[];
    cells jsonb;
BEGIN
    IF columns IS NOT NULL AND names IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('columns "%s" is not a list of nvidia-smi''s fields', left(columns, 80)),
            HINT = 'Give what followed --query-gpu=, such as ''index,uuid,name,memory.total''.';
    END IF;
    FOR place, content IN SELECT * FROM resched_internal.output_lines(output) LOOP
        CONTINUE WHEN content ~ '^#(\s|$)';
        header := resched_internal.gpu_fields(content, resched_internal.cell_separator(content));
        IF header IS NOT NULL THEN
            names := header;
            separator := resched_internal.cell_separator(content);
            unit := substring(lower(content COLLATE "C") FROM 'memory\.total\s*\[(\w+)\]');
            CONTINUE;
        END IF;

        -- First as a line of nvidia-smi -L.
        cells := jsonb_object('{index,name,uuid}', regexp_match(content COLLATE "C", '^GPU ([0-9]+): (.*) \(UUID: (.*)\)$', 'i'))
                 || '{"mig.mode.current": "disabled"}';
        IF cells IS NULL AND content COLLATE "C" !~* 'nvidia-smi|\mMIG-'
           AND (content COLLATE "C" ~* '^"?[0-9]+"?\s*([,;\t]|$)|GPU-[0-9a-f]{8}'
                OR (separator IS NOT NULL OR columns IS NOT NULL) AND content ~ '[,;\t]\s*"?[0-9[]') THEN
            IF names IS NULL THEN
                PERFORM resched_internal.refuse_output(place, 'there is no header above these values',
                    'Name the columns, as in columns => ''index,uuid,name,memory.total'', or run nvidia-smi with --format=csv.');
            END IF;
            cells := resched_internal.name_cells(
                place, names, resched_internal.split_cells(content, coalesce(separator, resched_internal.cell_separator(content))),
                cardinality(array_remove(names, '')));
        END IF;

        IF cells IS NOT NULL THEN
            RETURN QUERY SELECT resched_internal.listed_card(place, cells, cards, unit), NULL, NULL;
            cards := cards + 1;
        ELSIF content COLLATE "C" ~* '^MIG\s' AND resched_internal.mig_dimension(content) IS NOT NULL THEN
            RETURN QUERY SELECT NULL::jsonb, resched_internal.mig_dimension(content), NULL;
        ELSIF cards > 0 OR separator IS NOT NULL THEN
            RETURN QUERY SELECT NULL::jsonb, NULL, resched_internal.skipped_note(place, content);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.nvidia_smi_rows IS 'reads nvidia-smi --query-gpu and nvidia-smi -L';

CREATE FUNCTION resched_internal.check_cards_are_told_apart(target text, cards jsonb) RETURNS void
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM resched_internal.refuse_output(card ->> 'place', 'the card has no UUID, and the instance''s cards are known by theirs',
                                           'Add uuid to --query-gpu.')
    FROM jsonb_path_query(cards, '$[*] ? (@.uuid == null)') card
    WHERE EXISTS (SELECT FROM resched.devices WHERE instance = target AND kind = 'gpu' AND uuid IS NOT NULL);
    PERFORM resched_internal.refuse_output(card ->> 'place', 'the instance has MIG slices, and nothing says whether they are cut from this card',
                                           'Add mig.mode.current to --query-gpu, or run nvidia-smi -L.')
    FROM jsonb_path_query(cards, '$[*] ? (@.mig == null)') card
    WHERE EXISTS (SELECT FROM resched_internal.open_periods(target, now()) p, jsonb_each(p.amount)
                  WHERE starts_with(key, 'nvidia.com/mig-') AND value <> '0');
END
$$;
COMMENT ON FUNCTION resched_internal.check_cards_are_told_apart IS 'refuses a list from which a card could be counted twice';

CREATE FUNCTION resched_internal.read_nvidia_smi(target text, output text, columns text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE CALLED ON NULL INPUT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    node resched_internal.listing;
    cards jsonb;
BEGIN
    WITH lines AS (
        SELECT *, lead(slice) OVER (ORDER BY ordinality) IS NOT NULL AS has_slices FROM resched_internal.nvidia_smi_rows(output, columns) WITH ORDINALITY
    )
    SELECT jsonb_agg(card || CASE WHEN has_slices THEN '{"mig": true}' ELSE '{}' END::jsonb ORDER BY ordinality) FILTER (WHERE card IS NOT NULL),
           (SELECT jsonb_object_agg(slice, count) FROM (SELECT slice, count(*) FROM lines WHERE slice IS NOT NULL GROUP BY slice) s),
           array_remove(array_agg(skipped ORDER BY ordinality), NULL)
    INTO cards, node.capacity, node.remarks FROM lines;
    IF cards IS NULL THEN
        PERFORM resched_internal.refuse_output(NULL, 'the output lists no cards',
                                               'Run nvidia-smi --query-gpu=index,uuid,name,memory.total --format=csv.');
    END IF;
    PERFORM resched_internal.check_cards_are_told_apart(target, cards);
    node.name := target;
    node.kind := 'gpu';
    node.devices := jsonb_path_query_array(cards, '$[*] ? (!(@.mig == true))');
    node.lists_slices := node.capacity IS NOT NULL OR NOT cards @? '$[*] ? (@.mig != false)';
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_nvidia_smi IS 'the listing in nvidia-smi''s output';

CREATE OR REPLACE FUNCTION resched.import_nvidia_smi(instance text, output text, columns text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_nvidia_smi(resched_internal.begin_machine_import($1, $2), $2, $3), $4)';
COMMENT ON FUNCTION resched.import_nvidia_smi IS 'sets an instance''s cards from the CSV of nvidia-smi --query-gpu';

CREATE OR REPLACE FUNCTION resched_internal.slurm_records(nodes text) RETURNS TABLE (line bigint, body text, shown boolean)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
    WITH lines AS (
        SELECT number, whole, CASE WHEN strpos(whole, '\') = 0 THEN split_part(whole, '#', 1)
                                   ELSE substring(whole FROM '^(?:[^\\#]|\\.)*(?:\\$)?') END AS code
        FROM string_to_table(resched_internal.clean_text(nodes), E'\n') WITH ORDINALITY l (whole, number)
        WHERE whole !~ '^\s*(#|$)'
    ), marked AS (
        SELECT *, lag(goes_on, 1, false) OVER (ORDER BY number) AS follows,
               code COLLATE "C" ~* '\m(CPUs|Procs|Boards|Sockets\w*|CoresPerSocket|ThreadsPerCore|RealMemory|Gres|Features?|State|Weight|\w+Spec[CL]\w+)\s*='
                   AND code COLLATE "C" !~* '\mFrontendName\s*=' AS wrapped,
               code COLLATE "C" ~* '^\s*include\s|\m(NodeName|DownNodes|PartitionName|NodeSet)\s*=' AND code COLLATE "C" !~* '^\s*(Reason|Comment|Extra)=' AS begins
        FROM lines, LATERAL (SELECT code ~ '(^|[^\\])(\\\\)*\\\s*$') g (goes_on)
    ), grouped AS (
        SELECT *, max(number) FILTER (WHERE begins) OVER (ORDER BY number) AS start FROM marked
    ), continued AS (
        SELECT *, bool_and(begins OR follows OR wrapped) OVER (PARTITION BY start ORDER BY number) AS belongs,
               bool_or(code COLLATE "C" ~* '\m(CPUAlloc|CPUTot|CfgTRES|AllocMem)=') OVER (PARTITION BY start) AS from_scontrol
        FROM grouped WHERE start IS NOT NULL
    )
    SELECT start, string_agg(CASE WHEN from_scontrol THEN whole || E'\n'
                                  ELSE regexp_replace(CASE WHEN goes_on THEN regexp_replace(code, '\\\s*$', '') ELSE code || E'\n' END, '\\(.)', '\1', 'g')
                             END, '' ORDER BY number), from_scontrol
    FROM continued WHERE from_scontrol OR belongs GROUP BY start, from_scontrol ORDER BY start
$$;
COMMENT ON FUNCTION resched_internal.slurm_records IS 'divides Slurm''s text into records; shown ones are scontrol''s';

CREATE OR REPLACE FUNCTION resched_internal.slurm_number(settings jsonb, key text) RETURNS numeric
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    value CONSTANT text := settings ->> lower(key COLLATE "C");
    part CONSTANT text[] := regexp_match(lower(value COLLATE "C"), '^[+]?(?:([1-9][0-9]*|0)|0x([0-9a-f]{1,15})|0([0-7]{1,20}))(k?)$');
BEGIN
    IF value IS NOT NULL AND (part IS NULL OR (part[4] = 'k' AND key !~ 'Mem')) THEN
        RAISE invalid_text_representation USING MESSAGE = format('%s=%s is not a whole number', key, value);
    END IF;
    RETURN CASE part[4] WHEN 'k' THEN 1024 ELSE 1 END * coalesce(
        part[1]::numeric, ('x' || lpad(part[2], 16, '0'))::bit(64)::bigint,
        (SELECT trunc(sum(digit::integer * 8::numeric ^ (place - 1))) FROM string_to_table(reverse(part[3]), NULL) WITH ORDINALITY d (digit, place)));
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_number IS 'a setting as a whole number; null if it is absent';

CREATE FUNCTION resched_internal.slurm_count(settings jsonb, key text) RETURNS integer
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    max_count CONSTANT integer := 65535;
    count CONSTANT numeric := resched_internal.slurm_number(settings, key);
BEGIN
    IF count > max_count THEN
        RAISE numeric_value_out_of_range USING MESSAGE = format('%s=%s is more than %s', key, count, max_count);
    END IF;
    RETURN CASE count WHEN 0 THEN 1 ELSE count END;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_count IS 'a number of CPUs or of their groups, of which there is at least one';

CREATE FUNCTION resched_internal.slurm_layout(settings jsonb, OUT cpus numeric, OUT cores numeric, OUT threads integer, OUT remark text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    boards CONSTANT numeric := coalesce(resched_internal.slurm_count(settings, 'Boards'), 1);
    per_socket CONSTANT numeric := coalesce(resched_internal.slurm_count(settings, 'CoresPerSocket'), 1);
    sockets numeric;
BEGIN
    threads := coalesce(resched_internal.slurm_count(settings, 'ThreadsPerCore'), 1);
    cpus := coalesce(resched_internal.slurm_count(settings, 'CPUTot'), resched_internal.slurm_count(settings, 'CPUs'),
                     resched_internal.slurm_count(settings, 'Procs'));
    sockets := coalesce(resched_internal.slurm_count(settings, 'SocketsPerBoard') * boards, resched_internal.slurm_count(settings, 'Sockets'),
                        CASE WHEN cpus % (per_socket * threads) = 0 THEN div(cpus, per_socket * threads) END, boards);
    cores := sockets * per_socket;
    IF cpus NOT IN (sockets, cores, cores * threads) AND NOT settings ? 'cputot' THEN
        remark := format('%s CPUs do not match its sockets, cores or threads, so Slurm counts %s', cpus, cores * threads);
        cpus := NULL;
    END IF;
    cpus := coalesce(cpus, cores * threads);
    -- From here on, only threads that are CPUs of their own count.
    threads := CASE WHEN cpus > cores THEN threads ELSE 1 END;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_layout IS 'a node''s CPUs and cores, and the CPUs of one core';

CREATE FUNCTION resched_internal.slurm_cpus(settings jsonb, OUT cpus numeric, OUT remarks text[])
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    layout CONSTANT record := resched_internal.slurm_layout(settings);
    listed numeric[] := resched_internal.slurm_hosts('[' || nullif(settings ->> 'cpuspeclist', '') || ']');
    set_aside numeric := coalesce(resched_internal.slurm_number(settings, 'CoreSpecCount'), 0);
BEGIN
    cpus := resched_internal.slurm_number(settings, 'CPUEfctv');
    IF cpus IS NOT NULL OR NOT settings ?| '{cputot,cpus,procs,boards,sockets,socketsperboard,corespersocket,threadspercore}' THEN
        RETURN;
    END IF;
    remarks := ARRAY[layout.remark];
    IF layout.cpus <= ANY (listed) THEN
        remarks := remarks || 'CpuSpecList names CPUs that it does not have, so it is ignored'::text;
        listed := NULL;
    END IF;
    IF listed IS NOT NULL THEN
        set_aside := (SELECT count(DISTINCT div(cpu, layout.threads)) FROM unnest(listed) cpu);
    ELSIF set_aside >= layout.cores THEN
        remarks := remarks || 'CoreSpecCount is not less than its cores, so Slurm takes it for 1'::text;
        set_aside := 1;
    END IF;
    cpus := greatest(layout.cpus - set_aside * layout.threads, 0);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_cpus IS 'the CPUs that Slurm gives to jobs; null if nothing says';

CREATE FUNCTION resched_internal.slurm_memory(settings jsonb, OUT bytes numeric, OUT remark text)
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- 1 is what Slurm assumes when it is not told.
    mebibytes CONSTANT numeric := nullif(resched_internal.slurm_number(settings, 'RealMemory'), 1);
    set_aside numeric := coalesce(resched_internal.slurm_number(settings, 'MemSpecLimit'), 0);
BEGIN
    IF set_aside >= mebibytes AND set_aside > 0 THEN
        remark := 'MemSpecLimit is not less than RealMemory, so it is ignored';
        set_aside := 0;
    END IF;
    bytes := (mebibytes - set_aside) * 1048576;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_memory IS 'the memory that Slurm gives to jobs; null if nothing says';

CREATE FUNCTION resched_internal.slurm_resources(node resched_internal.listing, list text) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    gres record;
    dimension text;
BEGIN
    node.cards := '[]';
    FOR gres IN SELECT lower(name COLLATE "C") AS name, type, consumed, count FROM resched_internal.slurm_gres(list) LOOP
        dimension := coalesce(CASE gres.name WHEN 'gpu' THEN resched_internal.mig_dimension(gres.type) END, gres.name);
        IF NOT gres.consumed THEN
            node.remarks := node.remarks || format('%s is no_consume, so it is left out', gres.name);
        ELSIF dimension IN ('shard', 'mps') THEN
            node.remarks := node.remarks || format('%s is left out: book a fraction of gpu', dimension);
        ELSIF dimension = 'gpu' THEN
            node.cards := node.cards || resched_internal.equal_cards(gres.type, NULL, gres.count);
        ELSE
            node.capacity := node.capacity || jsonb_build_object(dimension, coalesce((node.capacity -> dimension)::numeric, 0) + gres.count);
        END IF;
    END LOOP;
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_resources IS 'adds a list of generic resources to a node as cards, slices and dimensions';

CREATE FUNCTION resched_internal.check_slurm_settings(settings jsonb) RETURNS void
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    problem CONSTANT text := CASE
        WHEN settings ? '?' THEN format('"%s" is not of the form Key=Value', settings ->> '?')
        -- scontrol prints the state after the amounts, so without it the last of them may have lost digits.
        WHEN settings ? 'cputot' AND NOT settings ? 'state' THEN 'scontrol''s record is cut short: it has no State'
        WHEN settings ?| '{name,file}' THEN 'this is a line of gres.conf, which does not say what a node has in all'
        WHEN NOT settings ? 'cputot' AND settings ->> 'state' COLLATE "C" !~* '^(UNKNOWN|DOWN|IDLE|ALLOCATED|ERROR|MIXED|FUTURE|CLOUD|DRAIN|FAIL)'
        THEN format('State=%s is not a state of a node', settings ->> 'state') END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_text_representation USING MESSAGE = problem;
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.check_slurm_settings IS 'refuses a record that does not describe nodes in full';

CREATE FUNCTION resched_internal.slurm_node(settings jsonb) RETURNS resched_internal.listing
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    closing CONSTANT text := '\*|\m(DOWN|DRAIN|ERROR|FAIL|FUTURE|INVAL|NOT_RESPONDING)';
    state CONSTANT text := nullif(upper(settings ->> 'state' COLLATE "C"), 'UNKNOWN');
    -- Until a node has registered, scontrol may show it with no resources.
    is_unregistered CONSTANT boolean := lower(settings ->> 'gres' COLLATE "C") = '(null)'
                                        AND (state IS NULL OR lower(settings ->> 'slurmdstarttime' COLLATE "C") = 'none');
    cpus record;
    memory record;
    node resched_internal.listing;
BEGIN
    PERFORM resched_internal.check_slurm_settings(settings);
    cpus := resched_internal.slurm_cpus(settings);
    memory := resched_internal.slurm_memory(settings);
    node.remarks := cpus.remarks || memory.remark;
    node.capacity := '{}';
    IF settings ? 'gres' AND is_unregistered IS NOT TRUE THEN
        node := resched_internal.slurm_resources(node, settings ->> 'gres');
    END IF;
    node.capacity := node.capacity || jsonb_strip_nulls(jsonb_build_object('cpu', cpus.cpus, 'ram', memory.bytes));
    node.labels := jsonb_strip_nulls(jsonb_build_object(
        'slurm/features', array_remove(array_remove(string_to_array(
            coalesce(settings ->> 'availablefeatures', settings ->> 'feature', settings ->> 'features'), ','), '(null)'), ''),
        'slurm/partitions', (SELECT array_agg(name ORDER BY name COLLATE "C") FROM string_to_table(settings ->> 'partitions', ',') name)));
    node.closed := CASE WHEN state ~ closing THEN 'state ' || state WHEN state <> '' THEN '' END;
    RETURN resched_internal.finish_node(node);
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_node IS 'what the nodes of one record have';

CREATE FUNCTION resched_internal.slurm_record(
    line bigint, kind text, settings jsonb, OUT hosts text[], OUT node resched_internal.listing)
LANGUAGE plpgsql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF kind IN ('partitionname', 'nodeset') THEN
        node.name := settings ->> kind;
        node.labels := jsonb_strip_nulls(jsonb_build_object('feature', settings -> 'feature'));
        hosts := coalesce(resched_internal.slurm_hosts(nullif(btrim(settings ->> 'nodes'), '')), '{}');
        RETURN;
    END IF;
    hosts := ARRAY[nullif(settings ->> kind, '')];
    hosts := resched_internal.slurm_hosts(coalesce(settings ->> kind, ''));
    node := resched_internal.slurm_node(settings);
EXCEPTION
    WHEN data_exception THEN
        node.problem := format('line %s: %s', line, SQLERRM);
    WHEN program_limit_exceeded THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('line %s: %s', line, SQLERRM), HINT = 'Look for a mistyped number or name.';
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_record IS 'the hosts of one record, and what each of them has or the name of their group';

CREATE FUNCTION resched_internal.slurm_entries(nodes text)
RETURNS TABLE (line bigint, kind text, hosts text[], node resched_internal.listing)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on AS $$
DECLARE
    body text;
    shown boolean;
    settings jsonb;
    defaults jsonb := '{"nodename": {}, "partitionname": {}, "nodeset": {}, "downnodes": {"state": "DOWN"}}';
    parsed record;
    listed bigint := 0;
    down bigint := 0;
    cards bigint := 0;
    bytes bigint := 0;
    partition_bytes bigint := 0;
BEGIN
    FOR line, body, shown IN SELECT * FROM resched_internal.slurm_records(nodes) LOOP
        settings := coalesce(resched_internal.slurm_settings(body, shown), '{}');
        kind := coalesce((SELECT key FROM unnest('{downnodes,nodename,partitionname,nodeset}'::text[]) key WHERE settings ? key LIMIT 1), 'nodename');
        IF body COLLATE "C" ~* '^\s*include\s' THEN
            hosts := '{NULL}';
            node := NULL;
            node.problem := format('line %s: an included file is not read; import it too', line);
        ELSIF upper(settings ->> kind COLLATE "C") = 'DEFAULT' AND kind IN ('nodename', 'partitionname') THEN
            defaults := jsonb_set(defaults, ARRAY[kind], (defaults -> kind) || settings);
            CONTINUE;
        ELSE
            -- A line's own "Features" goes before a default "Feature".
            parsed := resched_internal.slurm_record(line, kind, CASE WHEN shown THEN '{}' WHEN settings ? 'features' THEN (defaults -> kind) - 'feature'
                                                                     ELSE defaults -> kind END || settings);
            hosts := parsed.hosts;
            node := parsed.node;
        END IF;

        listed := listed + CASE kind WHEN 'nodename' THEN cardinality(hosts) ELSE 0 END;
        down := down + CASE kind WHEN 'downnodes' THEN cardinality(hosts) ELSE 0 END;
        cards := cards + coalesce(cardinality(hosts) * (node.capacity -> 'gpu')::bigint, 0);
        bytes := bytes + coalesce(CASE WHEN node.name IS NULL THEN cardinality(hosts)::bigint ELSE 0 END * pg_column_size(node) + pg_column_size(hosts), 0);
        partition_bytes := partition_bytes + coalesce(pg_column_size(node.name), 0);
        PERFORM resched_internal.check_import_size(greatest(listed, down), cards, bytes + listed * partition_bytes);
        RETURN NEXT;
    END LOOP;

    IF listed = 0 THEN
        RAISE invalid_text_representation USING
            MESSAGE = 'no line of the input describes a node with NodeName=',
            HINT = 'Give slurm.conf, or the output of "scontrol show node".';
    END IF;
END
$$;
COMMENT ON FUNCTION resched_internal.slurm_entries IS 'the records in Slurm''s text with DEFAULT lines applied, measured before any is copied for its hosts';

CREATE FUNCTION resched_internal.read_slurm(nodes text) RETURNS resched_internal.listing[]
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
    WITH entries AS (
        SELECT e.line, e.kind, e.hosts, e.node FROM resched_internal.slurm_entries(nodes) e
    ), listed AS (
        SELECT unnest(hosts) AS host, node FROM entries WHERE kind = 'nodename'
    ), down AS (
        SELECT DISTINCT ON (host, CASE WHEN host IS NULL THEN line END) host, line, (node).problem, (node).closed
        FROM entries, unnest(hosts) host WHERE kind = 'downnodes'
        ORDER BY host, CASE WHEN host IS NULL THEN line END, coalesce((node).problem, (node).closed) IS NULL, line DESC
    ), named AS (
        -- What each word in a partition's list of nodes stands for.
        SELECT host AS word, host FROM listed
        UNION ALL SELECT 'ALL', host FROM listed
        UNION ALL SELECT (node).name, unnest(hosts) FROM entries WHERE kind = 'nodeset'
        UNION ALL SELECT (e.node).name, host FROM entries e JOIN listed l ON (l.node).labels -> 'slurm/features' ? ((e.node).labels ->> 'feature')
                  WHERE e.kind = 'nodeset'
    ), memberships AS (
        SELECT host, jsonb_agg(DISTINCT (node).name COLLATE "C" ORDER BY (node).name COLLATE "C") AS partitions
        FROM entries, unnest(hosts) item JOIN named ON word = CASE WHEN upper(item COLLATE "C") = 'ALL' THEN 'ALL' ELSE item END
        WHERE kind = 'partitionname' GROUP BY host
    )
    SELECT ARRAY(
        SELECT (host, (node).capacity,
                CASE WHEN EXISTS (SELECT FROM entries WHERE kind = 'partitionname')
                     THEN jsonb_build_object('slurm/partitions', coalesce(m.partitions, '[]')) ELSE '{}' END || (node).labels,
                coalesce(d.problem, d.closed, (node).closed), NULL, NULL, (node).cards, (node).lists_slices, NULL, (node).remarks,
                CASE WHEN node IS NULL THEN coalesce(d.problem, format('line %s: it is down, but no NodeName line describes it', d.line))
                     ELSE (node).problem END)::resched_internal.listing
        FROM listed FULL JOIN down d USING (host) LEFT JOIN memberships m USING (host)
        UNION ALL
        SELECT (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, (node).problem)::resched_internal.listing
        FROM entries WHERE kind IN ('partitionname', 'nodeset') AND (node).problem IS NOT NULL)
$$;
COMMENT ON FUNCTION resched_internal.read_slurm IS 'the nodes in Slurm''s text, with their partitions and DownNodes lines applied';

CREATE OR REPLACE FUNCTION resched.import_slurm(nodes text, cluster text DEFAULT NULL, force boolean DEFAULT false)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    SELECT * FROM resched_internal.import_fleet(resched_internal.read_slurm(nodes), cluster, force IS TRUE)
$$;
COMMENT ON FUNCTION resched.import_slurm IS 'adds or updates instances from slurm.conf or the output of scontrol show node';

CREATE OR REPLACE FUNCTION resched_internal.cards_are_near(a jsonb, b jsonb, link text, level text) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE
    WHEN link ~ '^NV' THEN level = 'link' OR a -> 'CPU_AFFINITY' IS NOT DISTINCT FROM b -> 'CPU_AFFINITY'
    WHEN level = 'link' THEN link IN ('PIX', 'PXB') AND NOT jsonb_build_array(a, b) @? '$[*].* ? (@ starts with "NV")'
    ELSE link NOT IN ('SYS', 'SOC')
END;
COMMENT ON FUNCTION resched_internal.cards_are_near IS 'whether the cards of two rows may share a label at a level';

CREATE FUNCTION resched_internal.read_gpu_topology(target text, output text) RETURNS resched_internal.listing
LANGUAGE plpgsql VOLATILE STRICT SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parsed record;
    node resched_internal.listing;
BEGIN
    IF NOT EXISTS (SELECT FROM resched.instances WHERE name = target) THEN
        RAISE no_data_found USING
            MESSAGE = format('instance "%s" does not exist', target),
            HINT = 'Import its cards first, with resched.import_nvidia_smi().';
    END IF;
    parsed := resched_internal.read_gpu_matrix(output);
    PERFORM resched_internal.check_gpu_matrix(parsed.matrix, parsed.cards);

    -- The CPUs' own socket labels are used only if every card has one, since the two numberings may differ.
    WITH found AS (
        SELECT c.card, substr(c.card, 4)::integer AS ordinal, h.numa,
               jsonb_build_object('link', c.link, 'socket', CASE WHEN bool_and(h.socket IS NOT NULL) OVER () THEN h.socket
                                                                 ELSE to_jsonb(c.socket) END) AS labels
        FROM unnest(parsed.cards, resched_internal.group_cards(parsed.matrix, parsed.cards, 'link'),
                    resched_internal.group_cards(parsed.matrix, parsed.cards, 'socket')) c (card, link, socket),
             resched_internal.card_home(target, parsed.matrix -> c.card) h
    ), own AS (
        SELECT id, ordinal, uuid FROM resched.devices WHERE instance = target AND kind = 'gpu' AND (healthy OR topology -> 'lost' IS NULL)
    )
    SELECT target, 'gpu',
           coalesce(jsonb_agg(jsonb_build_object('kind', 'gpu', 'ordinal', ordinal, 'uuid', uuid, 'numa', numa, 'topology', labels))
                    FILTER (WHERE id IS NOT NULL), '[]'),
           array_agg(format('%s: the instance has no %s; import its cards first', parsed.matrix -> card ->> 'place', card) ORDER BY ordinal)
           FILTER (WHERE id IS NULL) || parsed.skipped
    INTO node.name, node.kind, node.devices, node.remarks FROM found FULL JOIN own USING (ordinal);
    RETURN node;
END
$$;
COMMENT ON FUNCTION resched_internal.read_gpu_topology IS 'the listing that nvidia-smi topo -m makes of an instance''s cards';

CREATE OR REPLACE FUNCTION resched.import_gpu_topology(instance text, output text)
RETURNS TABLE (instance text, action text, note text)
LANGUAGE sql VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE ROWS 1 SET jit = off SET plan_cache_mode = force_generic_plan
AS 'SELECT * FROM resched_internal.import_machine(resched_internal.read_gpu_topology(resched_internal.begin_machine_import($1, $2), $2), false)';
COMMENT ON FUNCTION resched.import_gpu_topology IS 'sets the links, sockets and NUMA nodes of an instance''s cards from nvidia-smi topo -m';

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

CREATE FUNCTION resched_internal.check_alter() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_check_alter' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.check_alter IS 'checks the rows that a schema change brings under a guard';

CREATE FUNCTION resched_internal.check_drop() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_check_drop' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.check_drop IS 'refuses, or warns of, a DROP that takes part of a constraint with it';

CREATE FUNCTION resched_internal.retype() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'resched_retype' LANGUAGE C VOLATILE;
COMMENT ON FUNCTION resched_internal.retype IS 'carries a constraint across a change to the type of a column that it uses';

CREATE OR REPLACE VIEW resched.constraints AS
SELECT t.relation, c.*
FROM (SELECT DISTINCT tgrelid::regclass AS relation FROM pg_trigger
      WHERE tgfoid = 'resched_internal.guard_rows'::regproc AND tgparentid = 0) t,
     resched_internal.constraints_on(t.relation) c
UNION ALL
SELECT c.oid, 'within_capacity', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'deferrable', NULL, NULL, false,
       NULL, NULL, NULL, NULL, NULL
FROM pg_class c
WHERE c.relnamespace = 'resched'::regnamespace AND c.relname IN ('bookings', 'capacities', 'devices', 'quotas')
  AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgfoid = 'resched_internal.guard'::regproc
                                           AND tgenabled IN ('O', 'A'));
COMMENT ON VIEW resched.constraints IS 'the capacity constraints on users'' own tables, and each built-in table whose guard is off';
COMMENT ON COLUMN resched.constraints.relation IS 'the table or view whose rows are the load';
COMMENT ON COLUMN resched.constraints.index IS 'the index that serves it; null if that was dropped, or if it needs none of its own';
COMMENT ON COLUMN resched.constraints.public_load IS 'whether roles that row security filters may ask what is free';
COMMENT ON COLUMN resched.constraints.enabled IS 'false if some writes pass no check, as when a trigger is disabled';
COMMENT ON COLUMN resched.constraints.supply IS 'the limit, if it is the sum of a table''s or a view''s rows';
COMMENT ON COLUMN resched.constraints.supply_key IS 'its columns for the first of the key''s';
COMMENT ON COLUMN resched.constraints.supply_amount IS 'its column that says how much; null if each row counts 1';
COMMENT ON COLUMN resched.constraints.supply_during IS 'its window; null if each row applies always';
COMMENT ON COLUMN resched.constraints.definition IS 'the statement that would make it';

DROP FUNCTION resched_internal.old_constraints_on;
SELECT resched_internal.refresh_call(relation) FROM resched.constraints;
SELECT resched_internal.watch_table(relation) FROM resched.constraints;

-- A session that has the old library loaded looks at the version again only when a function's row has changed.  It must
-- be refused, since it would debit no tally.
ALTER FUNCTION resched_internal.guard() VOLATILE;
ALTER FUNCTION resched_internal.guard_rows() VOLATILE;

-- The built-in tables get their new triggers at once, if they have their guard.  1.0.0 let a constraint be left without
-- its foreign key or with an inheritance child, which its owner must mend.
DO $$
DECLARE
    weak record;
BEGIN
    IF (SELECT count(*) FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid
        WHERE t.tgfoid = 'resched_internal.guard'::regproc AND t.tgenabled IN ('O', 'A') AND c.relnamespace = 'resched'::regnamespace
          AND c.relname IN ('bookings', 'capacities', 'devices', 'quotas')) = 4 THEN
        PERFORM resched_internal.create_triggers();
    END IF;
    FOR weak IN SELECT * FROM resched.constraints WHERE NOT enabled LOOP
        RAISE WARNING 'some writes to table % pass no check of constraint "%"', weak.relation, weak.name
            USING HINT = 'Take away any inheritance children, and repeat resched.add_constraint() or resched.setup().';
    END LOOP;
    FOR weak IN
        SELECT * FROM resched.constraints c
        WHERE capacity_column IS NOT NULL AND NOT EXISTS (
            SELECT FROM pg_constraint
            WHERE conrelid = c.relation AND contype = 'f' AND starts_with(c.capacity_column, confrelid::regclass || '.'))
    LOOP
        RAISE WARNING 'constraint "%" of table % has lost its foreign key, and refuses bookings', weak.name, weak.relation
            USING HINT = 'Add the foreign key again, or call resched.drop_constraint().';
    END LOOP;
END
$$;

CREATE FUNCTION resched_internal.keep_triggers_last() RETURNS event_trigger
LANGUAGE plpgsql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    overtaken record;
BEGIN
    -- A dump turns that setting off, and goes on to use the names that it has.  Only a name that begins with "~" or beyond
    -- can overtake ours.  That is read from the command, so that other triggers need no right on catalogs or on our functions.
    IF NOT current_setting('check_function_bodies')::boolean OR NOT EXISTS (
        SELECT FROM pg_event_trigger_ddl_commands() WHERE object_identity ~ '^"[^ -}].*" on resched[.]'
    ) THEN
        RETURN;
    END IF;
    FOR overtaken IN
        SELECT t.tgname, w.relation, w.name FROM resched_internal.wanted_triggers() w
        JOIN pg_trigger t ON t.tgrelid = to_regclass('resched.' || w.relation) AND t.tgfoid = to_regproc('resched_internal.' || w.function)
        WHERE t.tgname >= '~' AND t.tgname < w.name
    LOOP
        EXECUTE format('ALTER TRIGGER %I ON resched.%I RENAME TO %I', overtaken.tgname, overtaken.relation, overtaken.name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION resched_internal.keep_triggers_last IS 'renames a trigger of ours that must fire last, when another would fire later';

CREATE EVENT TRIGGER resched_check_alter ON ddl_command_end EXECUTE FUNCTION resched_internal.check_alter();
COMMENT ON EVENT TRIGGER resched_check_alter IS 'checks the rows that a schema change brings under a guard';

CREATE EVENT TRIGGER resched_check_drop ON sql_drop EXECUTE FUNCTION resched_internal.check_drop();
COMMENT ON EVENT TRIGGER resched_check_drop IS 'refuses, or warns of, a DROP that takes part of a constraint with it';

CREATE EVENT TRIGGER resched_keep_last ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER', 'ALTER TRIGGER') EXECUTE FUNCTION resched_internal.keep_triggers_last();
COMMENT ON EVENT TRIGGER resched_keep_last IS 'has GPUs chosen, and an owner''s move recorded, after the triggers of users';

CREATE EVENT TRIGGER resched_retype_end ON ddl_command_end WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_end IS 'adds again the constraints that resched_retype_start removed';

CREATE EVENT TRIGGER resched_retype_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION resched_internal.retype();
COMMENT ON EVENT TRIGGER resched_retype_start IS 'removes the constraints that use a column whose type is being changed';
