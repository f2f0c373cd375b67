
-- Maintenance.

CREATE FUNCTION resched.block(
    instance text,
    during tstzrange,
    demand resched.resources DEFAULT NULL,
    force boolean DEFAULT false
) RETURNS TABLE (id bigint, instance text, during tstzrange, demand resched.resources, pins resched.resources,
                 cpuset text, gpus text, state text, expires_at timestamptz, group_id uuid)
AS 'MODULE_PATHNAME', 'resched_block' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 1000 ROWS 1;
COMMENT ON FUNCTION resched.block IS 'takes an instance out of service for a window, or part of it if a demand is given';

CREATE FUNCTION resched.relocate(instance text, during tstzrange DEFAULT NULL, apply boolean DEFAULT false)
RETURNS TABLE (id bigint, instance text, pins resched.resources, moved boolean, reason text)
AS 'MODULE_PATHNAME', 'resched_relocate' LANGUAGE C VOLATILE CALLED ON NULL INPUT PARALLEL UNSAFE COST 10000 ROWS 10;
COMMENT ON FUNCTION resched.relocate IS 'proposes, or makes, moves for the bookings on a blocked or closed instance or an unhealthy device';
