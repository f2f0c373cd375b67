
-- Which cores a booking would get on one instance.

CREATE FUNCTION resched.cpu_plans(
    instance text,
    during tstzrange,
    cpu numeric,
    ram numeric DEFAULT NULL,
    keep resched.resources DEFAULT NULL,
    share_base integer DEFAULT 100,
    max_fragment_cores integer DEFAULT -1
) RETURNS TABLE (plan integer, numa integer, cpuset text, pins resched.resources)
AS 'MODULE_PATHNAME', 'resched_cpu_plans' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 ROWS 20;
COMMENT ON FUNCTION resched.cpu_plans IS 'ways to pin a workload to an instance''s cores, which all fit at once';
