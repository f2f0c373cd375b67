
-- Booking with a choice of instance.

CREATE FUNCTION resched.book(
    during tstzrange,
    demand resched.resources,
    instance text DEFAULT NULL,
    cluster text DEFAULT NULL,
    labels jsonb DEFAULT NULL,
    models text[] DEFAULT NULL,
    cards integer DEFAULT NULL,
    pin_cpus boolean DEFAULT false,
    owner text DEFAULT NULL,
    meta jsonb DEFAULT NULL,
    strategy text DEFAULT NULL
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
AS 'MODULE_PATHNAME', 'resched_book' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 1;
COMMENT ON FUNCTION resched.book IS 'chooses an instance and its devices, and books them';
