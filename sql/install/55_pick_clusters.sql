-- Choosing clusters.

-- Restricted, since it runs the tables' row security policies.
CREATE FUNCTION resched.pick_clusters(
    resource_type text,
    replicas integer DEFAULT 1,
    strategy text DEFAULT 'dynamic',
    during tstzrange DEFAULT NULL,
    demand resched.resources DEFAULT NULL
) RETURNS TABLE (cluster text, replicas integer)
AS 'MODULE_PATHNAME', 'resched_pick_clusters' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 ROWS 3;
COMMENT ON FUNCTION resched.pick_clusters IS
    'the clusters that should run a workload, and how many replicas each, by their hours, weights and room';
