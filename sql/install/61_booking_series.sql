
-- Recurring bookings.  As for book(), the C code finds the arguments by name.

CREATE FUNCTION resched.book_series(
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
