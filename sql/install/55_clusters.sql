-- Choosing clusters.

-- Restricted, since it runs the table's row security policies.
CREATE FUNCTION resched.pick_clusters(resource_type text, replicas integer DEFAULT 1, strategy text DEFAULT 'dynamic')
    RETURNS TABLE (cluster text, replicas integer)
    AS 'MODULE_PATHNAME', 'resched_pick_clusters'
    LANGUAGE c STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 100 ROWS 1;
COMMENT ON FUNCTION resched.pick_clusters(text, integer, text) IS
    'the clusters that should run a workload, and how many replicas each, by the hours that they have left';
