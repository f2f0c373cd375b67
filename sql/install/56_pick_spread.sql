-- Spreading replicas over nodes.

CREATE FUNCTION resched.spread(nodes jsonb, need integer, strategy text DEFAULT 'auto', node_limit integer DEFAULT 0)
    RETURNS TABLE (node text, replicas integer)
    AS 'MODULE_PATHNAME', 'resched_spread'
    LANGUAGE c IMMUTABLE CALLED ON NULL INPUT PARALLEL SAFE COST 100 ROWS 10;
COMMENT ON FUNCTION resched.spread IS 'how many new replicas each of the nodes described in JSON should get';
