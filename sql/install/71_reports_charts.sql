
-- Reports in pictures.

CREATE FUNCTION resched.chart(
    during tstzrange,
    dimension text DEFAULT NULL,
    cluster text DEFAULT NULL,
    instance text DEFAULT NULL,
    width integer DEFAULT NULL
) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'resched_chart' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000 ROWS 30;
COMMENT ON FUNCTION resched.chart IS 'lines of text with a bar of load over time for each instance';

CREATE FUNCTION resched.chart_svg(during tstzrange, dimension text DEFAULT NULL, cluster text DEFAULT NULL, instance text DEFAULT NULL)
RETURNS text
AS 'MODULE_PATHNAME', 'resched_chart_svg' LANGUAGE C STABLE CALLED ON NULL INPUT PARALLEL RESTRICTED COST 10000;
COMMENT ON FUNCTION resched.chart_svg IS 'a self-contained SVG document with a bar of load over time for each instance';
