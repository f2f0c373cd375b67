-- Pinning workloads to cores.

CREATE FUNCTION resched.plan_cpus(
    host jsonb,
    cpu numeric,
    memory numeric DEFAULT 0,
    origin jsonb DEFAULT NULL,
    share_base integer DEFAULT 100,
    max_fragment_cores integer DEFAULT -1)
    RETURNS TABLE (plan integer, numa_node text, cores jsonb)
    AS 'MODULE_PATHNAME', 'resched_plan_cpus' LANGUAGE c IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE COST 100 ROWS 32;
COMMENT ON FUNCTION resched.plan_cpus(jsonb, numeric, numeric, jsonb, integer, integer) IS
    'ways to pin copies of a workload to the cores of a host described in JSON; all of them fit at once';
