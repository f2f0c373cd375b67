-- The router.  It keeps no bookings, only which shard has which cluster.
-- Run it in psql with the variables shard0, shard1 and shard2 set to connection strings of the form key=value.

\ir common.sql

-- Values travel as text, and only ISO dates read the same everywhere.  This is for the answers; the end of this file has
-- the same for the arguments.
\set iso ' options=''-c datestyle=ISO'''
\set shard0 :shard0 :iso
\set shard1 :shard1 :iso
\set shard2 :shard2 :iso

CREATE EXTENSION plproxy;
CREATE SERVER shards FOREIGN DATA WRAPPER plproxy
    OPTIONS (modular_mapping '1', disable_binary '1', p0 :'shard0', p1 :'shard1', p2 :'shard2');
GRANT USAGE ON FOREIGN SERVER shards TO PUBLIC;

-- With no user named, a caller connects to the shards as itself, and has its own rights and quotas there.
CREATE USER MAPPING FOR PUBLIC SERVER shards;

CREATE TABLE fleet.directory (cluster text PRIMARY KEY, shard integer NOT NULL CHECK (shard BETWEEN 0 AND 1023));
GRANT SELECT ON fleet.directory TO PUBLIC;

CREATE FUNCTION fleet.shard_of(cluster text) RETURNS integer LANGUAGE plpgsql STABLE AS $$
DECLARE
    shard CONSTANT integer := (SELECT d.shard FROM fleet.directory d WHERE d.cluster = shard_of.cluster);
BEGIN
    IF shard IS NULL THEN
        RAISE no_data_found USING MESSAGE = format('cluster "%s" is on no shard', cluster), HINT = 'Add it to fleet.directory.';
    END IF;
    -- PL/Proxy would wrap the number around, and so write to the wrong shard.
    IF NOT EXISTS (SELECT FROM pg_foreign_server, pg_options_to_table(srvoptions)
                   WHERE srvname = 'shards' AND option_name = 'p' || shard) THEN
        RAISE no_data_found USING MESSAGE = format('there is no shard %s', shard), HINT = 'Add it to the server "shards".';
    END IF;
    RETURN shard;
END
$$;

-- Searches go to every shard at once.

CREATE FUNCTION fleet.candidates(during tstzrange, demand resched.resources) RETURNS SETOF fleet.candidate
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON ALL; $$;

CREATE FUNCTION fleet.openings(demand resched.resources, duration interval, within tstzrange DEFAULT NULL) RETURNS SETOF fleet.opening
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON ALL; $$;

CREATE FUNCTION fleet.overlapping(during tstzrange) RETURNS SETOF fleet.booking
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON ALL; $$;

CREATE FUNCTION fleet.usage(during tstzrange) RETURNS SETOF fleet.use
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON ALL; $$;

CREATE FUNCTION fleet.offers(during tstzrange, demand resched.resources, replicas integer) RETURNS SETOF fleet.offer
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON ALL; $$;

-- resched.pick_clusters reads tables, so each offer stands in the router's own for a moment, as a cluster with one instance
-- that has just that much room.  The rows are rolled back, so nothing here can go stale.
CREATE FUNCTION fleet.pick_among(offers fleet.offer[], resource_type text, replicas integer, strategy text, during tstzrange,
                                 demand resched.resources) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    picked jsonb;
BEGIN
    INSERT INTO resched.clusters (name, weight, cpu_core_hours, card_hours)
    SELECT cluster, weight, cpu_core_hours, card_hours FROM unnest(offers) ORDER BY cluster;
    INSERT INTO resched.instances (name, cluster) SELECT cluster, cluster FROM unnest(offers);
    INSERT INTO resched.capacities (instance, amount)
    SELECT cluster, jsonb_object_agg(each.key, each.value::numeric * room)
    FROM unnest(offers), jsonb_each(demand::jsonb) each GROUP BY cluster;

    SELECT jsonb_agg(p) INTO picked FROM resched.pick_clusters(resource_type, replicas, strategy, during, demand) p;
    RAISE SQLSTATE 'RB000';
EXCEPTION WHEN SQLSTATE 'RB000' THEN
    RETURN picked;
END
$$;

CREATE FUNCTION fleet.pick_clusters(resource_type text, replicas integer, strategy text, during tstzrange, demand resched.resources)
RETURNS TABLE (cluster text, replicas integer) LANGUAGE sql AS $$
    SELECT * FROM jsonb_to_recordset(fleet.pick_among(array(SELECT o FROM fleet.offers($4, $5, $2) o), $1, $2, $3, $4, $5))
                  AS picked (cluster text, replicas integer)
$$;

-- Each write goes to one shard, and commits there at once.

CREATE FUNCTION fleet.add_instance(cluster text, name text, capacity resched.resources) RETURNS void
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.set_hours(cluster text, cpu_core_hours numeric, card_hours jsonb DEFAULT NULL) RETURNS void
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.book(cluster text, during tstzrange, demand resched.resources, replicas integer DEFAULT 1,
                           hold interval DEFAULT NULL, request_key text DEFAULT NULL, owner text DEFAULT NULL,
                           models text[] DEFAULT NULL) RETURNS SETOF fleet.booking
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.confirm(cluster text, id bigint, whole_group boolean DEFAULT false) RETURNS SETOF fleet.booking
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.cancel(cluster text, id bigint, whole_group boolean DEFAULT false) RETURNS SETOF fleet.booking
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.release(cluster text, id bigint) RETURNS SETOF fleet.booking
LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

CREATE FUNCTION fleet.reschedule(cluster text, id bigint, during tstzrange DEFAULT NULL, demand resched.resources DEFAULT NULL)
RETURNS SETOF fleet.booking LANGUAGE plproxy AS $$ CLUSTER 'shards'; RUN ON fleet.shard_of($1); $$;

SELECT format('ALTER FUNCTION %s SET datestyle = ISO SET intervalstyle = iso_8601', p.oid::regprocedure)
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE p.pronamespace = 'fleet'::regnamespace AND l.lanname = 'plproxy' \gexec
