-- How bad text for the type resources is reported.
\ir ../setup.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT results_eq($$SELECT state, strpos(detail, '(U+FF1D)') > 0
                    FROM error_of(format('SELECT %L::resched.resources', U&'cpu\FF1D' || repeat(U&'\00E9', 100)))$$,
                  $$VALUES ('22P02', true)$$, 'a character that looks like an equals sign is named');

SELECT current_setting('server_version_num')::integer >= 160000 AS has_soft_errors \gset
\if :has_soft_errors
SELECT is((pg_input_error_info(input, 'resched.resources')).sql_error_code, state, input || ' is judged without an error')
FROM (VALUES ('cpu=1', NULL), ('cpu=1,5', '22P02'), ('{"cpu": ', '22P02'), ('{"cpu": -1}', '22003')) AS cases (input, state);
\else
SELECT skip('soft errors came with PostgreSQL 16', 4);
\endif

SELECT * FROM finish();
ROLLBACK;
