
-- Which cards a booking would get on one instance.

CREATE FUNCTION resched.pick_gpus(
    instance text,
    during tstzrange,
    demand resched.resources,
    models text[] DEFAULT NULL,
    cards integer DEFAULT NULL,
    numa integer[] DEFAULT NULL,
    keep integer[] DEFAULT NULL,
    among integer[] DEFAULT NULL,
    gpu_strategy text DEFAULT NULL
) RETURNS TABLE (gpu integer, share numeric, memory numeric)
AS 'MODULE_PATHNAME', 'resched_pick_gpus' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 ROWS 2;
COMMENT ON FUNCTION resched.pick_gpus IS 'the cards that a booking would get, in the order picked; none if it does not fit';

CREATE FUNCTION resched_internal.gpu_strategies() RETURNS TABLE (stage text, name text, description text)
AS 'MODULE_PATHNAME', 'resched_gpu_strategies' LANGUAGE C STABLE STRICT PARALLEL SAFE ROWS 7;
COMMENT ON FUNCTION resched_internal.gpu_strategies IS 'the rows of the view gpu_strategies';

CREATE VIEW resched.gpu_strategies AS SELECT stage, name, description FROM resched_internal.gpu_strategies();
GRANT SELECT ON resched.gpu_strategies TO PUBLIC;
COMMENT ON VIEW resched.gpu_strategies IS 'the built-in filters, sorts and binds that choose cards';
COMMENT ON COLUMN resched.gpu_strategies.stage IS 'filter, sort or bind';
COMMENT ON COLUMN resched.gpu_strategies.name IS 'what the settings call it';
COMMENT ON COLUMN resched.gpu_strategies.description IS 'what it does';
