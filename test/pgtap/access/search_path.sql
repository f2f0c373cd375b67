-- With resched on the search path, every expression that was valid keeps its meaning.  Each of resched's
-- operators and overloaded functions is tried on all pairs of a set of operands, without the path and with it.
\ir ../setup.psql
SELECT plan(4);

CREATE DOMAIN document AS jsonb;

CREATE FUNCTION outcome(expression text, path text) RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    result text;
BEGIN
    PERFORM set_config('search_path', path, true);
    EXECUTE format('SELECT format(''%%s %%L'', pg_typeof(v), v) FROM (SELECT %s) AS s (v)', expression) INTO result;
    RETURN result;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported THEN
    RETURN NULL;
END
$$;

CREATE TABLE expressions AS
WITH operands (operand) AS (
    VALUES ('NULL'), ($$'1'$$), ($$'{"a": 1}'$$), ('3'), ('3::int2'), ('3::int8'), ('9.50'), ('2::float4'), ('NULL::int'),
           ($$'a'::text$$), ($$'a'::varchar$$), ($$'{"a": 1}'::json$$), ($$'{"a": 1}'::jsonb$$),
           ($$'{"a": 0}'::document$$), ($$ARRAY['a']$$), ('int4range(1, 5)'), ($$interval '1 day'$$)
), operators (name) AS (
    SELECT oprname::text COLLATE "default" FROM pg_operator WHERE oprnamespace = 'resched'::regnamespace UNION VALUES ('*')
), functions (name) AS (
    SELECT proname::text COLLATE "default" FROM pg_proc WHERE pronamespace = 'resched'::regnamespace
    INTERSECT SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
), candidates (expression) AS (
    SELECT format('%s %s %s', a.operand, name, b.operand) FROM operands AS a, operators, operands AS b
    UNION ALL SELECT format('%I(%s)', name, operand) FROM functions, operands
    UNION ALL SELECT format('coalesce(%s, %s)', a.operand, b.operand) FROM operands AS a, operands AS b
)
SELECT expression, outcome(expression, 'public') AS meaning FROM candidates;

SELECT results_eq(
    $$SELECT meaning FROM expressions WHERE expression IN ('3 * 9.50', 'sum(NULL::int)') ORDER BY 1$$,
    ARRAY['bigint NULL', $$numeric '28.50'$$],
    'outcomes hold the type and the value');
SELECT isnt(outcome($$'a=1'::resched.resources + 'a=1'$$, 'resched'), outcome($$'a=1'::resched.resources + 'a=1'$$, 'public'),
            'the path takes effect');
SELECT is_empty(
    format('SELECT expression FROM expressions WHERE meaning IS NOT NULL AND outcome(expression, %L) IS DISTINCT FROM meaning', path),
    'no meaning changes under ' || path)
FROM unnest(ARRAY['public, resched', 'resched, pg_catalog, public']) AS path;

SELECT * FROM finish();
ROLLBACK;
