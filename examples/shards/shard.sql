-- One shard.  Run it in psql with the variable "number" set, from 0 to 1023.
-- The router's functions call those of the same name here.

\ir common.sql

-- So ids never meet, and id % 1024 is the shard that has the booking.
SELECT 1024 + :number AS first_id \gset
ALTER TABLE resched.bookings ALTER id SET INCREMENT BY 1024 SET START WITH :first_id RESTART;

CREATE FUNCTION fleet.candidates(during tstzrange, demand resched.resources) RETURNS SETOF fleet.candidate
LANGUAGE sql STABLE AS $$
    SELECT i.cluster, c.* FROM resched.candidates(during, demand) c JOIN resched.instances i ON i.name = c.instance
$$;

CREATE FUNCTION fleet.openings(demand resched.resources, duration interval, within tstzrange) RETURNS SETOF fleet.opening
LANGUAGE sql STABLE AS $$
    SELECT i.cluster, o.* FROM resched.openings(demand, duration, within) o JOIN resched.instances i ON i.name = o.instance
$$;

CREATE FUNCTION fleet.overlapping(during tstzrange) RETURNS SETOF fleet.booking
LANGUAGE sql STABLE AS $$
    SELECT i.cluster, b.id, b.instance, b.during, b.demand, resched.cpuset(b.pins), resched.gpus(b.pins), b.state,
           b.expires_at, b.group_id
    FROM resched.overlapping($1) b JOIN resched.instances i ON i.name = b.instance
$$;

CREATE FUNCTION fleet.usage(during tstzrange) RETURNS SETOF fleet.use
LANGUAGE sql STABLE AS $$
    SELECT u.owner, u.dimension, u.hours FROM resched.usage($1) u
$$;

-- What pick_clusters needs to know of each cluster: its hours, and how many of the replicas fit.
CREATE FUNCTION fleet.offers(during tstzrange, demand resched.resources, replicas integer) RETURNS SETOF fleet.offer
LANGUAGE sql STABLE AS $$
    SELECT c.name, c.weight, c.cpu_core_hours, c.card_hours,
           least(replicas, coalesce(sum(resched.replica_capacity(i.name, during, demand)) FILTER (WHERE i.schedulable), 0))
    FROM resched.clusters c LEFT JOIN resched.instances i ON i.cluster = c.name
    GROUP BY c.name
$$;

CREATE FUNCTION fleet.add_instance(cluster text, name text, capacity resched.resources) RETURNS void
LANGUAGE sql AS $$
    SELECT resched.add_instance(name, capacity, cluster)
$$;

CREATE FUNCTION fleet.set_hours(cluster text, cpu_core_hours numeric, card_hours jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO resched.clusters (name, cpu_core_hours, card_hours) VALUES ($1, $2, $3)
    ON CONFLICT (name) DO UPDATE SET cpu_core_hours = $2, card_hours = $3
$$;

CREATE FUNCTION fleet.book(cluster text, during tstzrange, demand resched.resources, replicas integer, hold interval,
                           request_key text, owner text, models text[]) RETURNS SETOF fleet.booking
LANGUAGE sql AS $$
    SELECT cluster, b.id, b.instance, b.during, b.demand, b.cpuset, b.gpus, b.state, b.expires_at, b.group_id
    FROM resched.book($2, $3, cluster => cluster, replicas => replicas, hold => hold, request_key => request_key,
                      owner => owner, models => models) b
$$;

-- A shard may have several clusters, and a write must keep to the one that it names.
CREATE FUNCTION fleet.id_in(cluster text, id bigint) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM FROM resched.bookings b JOIN resched.instances i ON i.name = b.instance
    WHERE b.id = id_in.id AND i.cluster = id_in.cluster;
    IF NOT FOUND THEN
        RAISE no_data_found USING MESSAGE = format('cluster "%s" has no booking %s', cluster, id),
            HINT = 'Name the cluster that fleet.book() returned.';
    END IF;
    RETURN id;
END
$$;

CREATE FUNCTION fleet.confirm(cluster text, id bigint, whole_group boolean) RETURNS SETOF fleet.booking
LANGUAGE sql AS $$
    SELECT cluster, b.id, b.instance, b.during, b.demand, b.cpuset, b.gpus, b.state, b.expires_at, b.group_id
    FROM resched.confirm(fleet.id_in($1, $2), whole_group => $3) b
$$;

CREATE FUNCTION fleet.cancel(cluster text, id bigint, whole_group boolean) RETURNS SETOF fleet.booking
LANGUAGE sql AS $$
    SELECT cluster, b.id, b.instance, b.during, b.demand, b.cpuset, b.gpus, b.state, b.expires_at, b.group_id
    FROM resched.cancel(fleet.id_in($1, $2), whole_group => $3) b
$$;

CREATE FUNCTION fleet.release(cluster text, id bigint) RETURNS SETOF fleet.booking
LANGUAGE sql AS $$
    SELECT cluster, b.id, b.instance, b.during, b.demand, b.cpuset, b.gpus, b.state, b.expires_at, b.group_id
    FROM resched.release(fleet.id_in($1, $2)) b
$$;

CREATE FUNCTION fleet.reschedule(cluster text, id bigint, during tstzrange, demand resched.resources) RETURNS SETOF fleet.booking
LANGUAGE sql AS $$
    SELECT cluster, b.id, b.instance, b.during, b.demand, b.cpuset, b.gpus, b.state, b.expires_at, b.group_id
    FROM resched.reschedule(fleet.id_in($1, $2), $3, $4) b
$$;
