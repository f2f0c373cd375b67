-- For the router and for every shard.

CREATE EXTENSION resched CASCADE;
SELECT resched.setup();

CREATE SCHEMA fleet;
GRANT USAGE ON SCHEMA fleet TO PUBLIC;

CREATE TYPE fleet.booking AS (
    cluster text, id bigint, instance text, during tstzrange, demand resched.resources, cpuset text, gpus text,
    state text, expires_at timestamptz, group_id uuid
);
CREATE TYPE fleet.candidate AS (cluster text, instance text, free resched.resources);
CREATE TYPE fleet.opening AS (cluster text, instance text, during tstzrange);
CREATE TYPE fleet.use AS (owner text, dimension text, hours numeric);
CREATE TYPE fleet.offer AS (cluster text, weight numeric, cpu_core_hours numeric, card_hours jsonb, room integer);
