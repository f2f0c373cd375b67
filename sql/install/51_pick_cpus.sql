
-- Which cores a booking would get on one instance.

CREATE FUNCTION resched.cpu_plans(
    instance text,
    during tstzrange,
    cpu numeric,
    ram numeric DEFAULT NULL,
    keep resched.resources DEFAULT NULL,
    policy text DEFAULT NULL,
    share_base integer DEFAULT 100,
    max_fragment_cores integer DEFAULT -1
) RETURNS TABLE (plan integer, numa integer, cpuset text, pins resched.resources)
AS 'MODULE_PATHNAME', 'resched_cpu_plans' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 ROWS 20;
COMMENT ON FUNCTION resched.cpu_plans IS 'ways to pin a workload to an instance''s cores, which all fit at once';

CREATE FUNCTION resched.shared_cpus(instance text, during tstzrange) RETURNS text
AS 'MODULE_PATHNAME', 'resched_shared_cpus' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000;
COMMENT ON FUNCTION resched.shared_cpus IS 'the cpuset that is left for unpinned work throughout a window';
