
-- Which cards a booking would get on one instance.

CREATE FUNCTION resched.pick_gpus(
    instance text,
    during tstzrange,
    demand resched.resources,
    models text[] DEFAULT NULL,
    cards integer DEFAULT NULL
) RETURNS TABLE (gpu integer, share numeric, memory numeric)
AS 'MODULE_PATHNAME', 'resched_pick_gpus' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 1000 ROWS 2;
COMMENT ON FUNCTION resched.pick_gpus IS 'the cards that a booking would get, in the order picked; none if it does not fit';
