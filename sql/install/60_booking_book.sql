
-- Booking with a choice of instance.  The C code finds these functions' arguments by name.

CREATE FUNCTION resched.book(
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

CREATE FUNCTION resched.try_book(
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

CREATE FUNCTION resched.book_together(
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

CREATE FUNCTION resched.why_not(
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

CREATE FUNCTION resched.replica_capacity(
    instance text,
    during tstzrange,
    demand resched.resources,
    pin_cpus boolean DEFAULT false,
    models text[] DEFAULT NULL
) RETURNS integer
AS 'MODULE_PATHNAME', 'resched_replica_capacity' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION resched.replica_capacity IS 'how many copies of a booking fit on an instance at once';
