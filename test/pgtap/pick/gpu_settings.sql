-- The settings that choose GPU strategies, and users' own filters and sorts.
\ir ../bookings.psql
\ir machines.psql
SELECT no_plan();

CALL only_gpu_node();
SELECT is(picked_with('filters', 'gpu=' || filters, 'gpu=1', numa => '{1}'), ARRAY[card], format('the filters %s replace the whole stage', filters))
FROM (VALUES ('canonical/gpu-memory', 4), ('canonical', 4), ('gpu-memory', 0)) cases (filters, card);

SELECT is((SELECT count(*) FROM gpu_strategies), 7::bigint, 'seven strategies are listed');
SELECT is(picked_with(replace(stage, 'filter', 'filters'), 'gpu=' || name, 'gpu=2'), '{0,1}', format('the listed %s %s can be set', stage, name))
FROM gpu_strategies;

CREATE VIEW settings (setting) AS VALUES ('filters'), ('sort'), ('bind'), ('allocation');
SELECT throws_saying(format('SELECT set_config(%L, %L, true)', 'resched.gpu_' || setting, value), '22023', 'resource=value',
                     format('gpu_%s cannot be set to %L', setting, value))
FROM settings, unnest(ARRAY['gpu:f1/f2', 'a=b,c=d,', 'a=b,c,d=e']) value;

CREATE FUNCTION test_unknown_name(setting text, name text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('resched.gpu_' || setting, 'gpu=' || name, true);
    RETURN NEXT throws_saying('SELECT picked(''gpu=1'')', '22023', 'unknown GPU', format('%L in gpu_%s fails only when it is used', name, setting));
    RETURN NEXT throws_saying('SELECT picked(''gpu=1'')', '22023', format('"%s"', name), 'and the error quotes it');
    PERFORM set_config('resched.gpu_' || setting, '', true);
END
$$;
SELECT test_unknown_name(setting, name) FROM settings, unnest(ARRAY['x', 'x,y', '']) name;
SELECT throws_saying($$SELECT picked('gpu=99', strategy => 'deviceaffinity')$$, '22023', 'deviceAffinity',
                     'a misspelt strategy is pointed out even if nothing fits');

CALL only_gpu_node();
CALL take_cards(0);
SELECT is(picked_with('bind', bind, 'gpu=2'), expected::integer[], description)
FROM (VALUES
    ('B=canonical', '{2,3}', 'a setting for another model does not apply'),
    ('a=canonical, A=canonical', '{2,3}', 'nor does one in another case, or after a space'),
    ('A=canonical,gpu=tightest', '{1,2}', 'the model goes before gpu'),
    ('gpu=tightest,gpu=canonical', '{1,2}', 'the last entry for a resource wins'),
    ('', '{2,3}', 'an empty setting is the default')) cases (bind, expected, description);
SET LOCAL resched.gpu_allocation = 'gpu=default';
SELECT is(picked('gpu=2'), '{1,2}', 'gpu_allocation names a whole strategy');
SELECT is(picked('gpu=2', strategy => 'default'), '{1,2}', 'as the argument does');
SELECT is(inserted_cards('gpu=2'), '1,2', 'and an INSERT follows it');

-- Users' functions
\set card 'instance text, gpu integer, model text, free_share numeric, free_memory numeric'
CALL only_gpu_node();
CREATE FUNCTION odd(:card) RETURNS boolean STABLE RETURN nullif(gpu % 2 = 1, false) AND (instance, model, free_share) = ('n', 'A', 1);
CREATE FUNCTION down(:card) RETURNS float8 STABLE RETURN CASE WHEN gpu < 7 THEN 1.5 - gpu / 2.0 END;
SET LOCAL resched.gpu_filters = 'A=canonical/public.odd';
SET LOCAL resched.gpu_sort = 'gpu=PUBLIC.down';
SELECT is(picked('gpu=4'), '{5,3,1,7}', 'a user''s sort orders what a user''s filter passes, with NULL last');
SELECT is(picked('gpu=5'), '{}', 'a card for which the filter is NULL is left out');
SELECT is(inserted_cards('gpu=1'), '5', 'an INSERT follows both');
CREATE FUNCTION known(:card) RETURNS boolean STABLE STRICT RETURN true;
UPDATE devices SET model = NULL WHERE ordinal = 5;
SET LOCAL resched.gpu_filters = 'gpu=public.known';
SELECT is(picked('gpu=1'), '{6}', 'a strict filter leaves out a card with no model');

CALL only_gpu_node();
CREATE FUNCTION number(:card) RETURNS integer STABLE RETURN 1;
CREATE FUNCTION many(:card) RETURNS SETOF boolean STABLE RETURN true;
CREATE FUNCTION restless(:card) RETURNS boolean VOLATILE RETURN true;
SELECT throws_saying(format($$SELECT picked_with('filters', %L, 'gpu=1')$$, 'gpu=' || name), '22023', saying, format('%L is refused as a filter', name))
FROM (VALUES
    ('public.missing', format('public.missing(%s) RETURNS boolean', :'card')),
    ('nowhere.missing', 'does not exist'),
    ('pg_catalog.abs', 'takes other arguments'),
    ('public.number', 'wrong result'),
    ('public.many', 'wrong result'),
    ('public.restless', 'must not be volatile'),
    ('public.a; SELECT 1', 'not the name of a function')) bad (name, saying);

CREATE ROLE settings_picker;
SELECT grant_access('settings_picker', 'read');
CREATE FUNCTION mine(:card) RETURNS boolean STABLE RETURN current_user = 'settings_picker';
CREATE FUNCTION closed(:card) RETURNS boolean STABLE RETURN true;
ALTER FUNCTION mine OWNER TO settings_picker;
REVOKE EXECUTE ON FUNCTION closed FROM PUBLIC;
CREATE FUNCTION wrapper() RETURNS integer SECURITY DEFINER RETURN (pick_gpus('n', hours(1, 2), 'gpu=1')).gpu;
SET ROLE settings_picker;
SET LOCAL resched.gpu_filters = 'gpu=public.mine';
SELECT is(picked('gpu=1'), '{0}', 'a user''s function runs as the caller');
SELECT throws_saying('SELECT wrapper()', '42501', 'borrowed rights', 'but not with rights that its owner lacks');
SET LOCAL resched.gpu_filters = 'gpu=public.closed';
SELECT is(wrapper(), 0, 'a definer can run its own function');
SELECT throws_saying($$SELECT picked('gpu=1')$$, '42501', 'permission denied for function', 'for which the caller needs EXECUTE');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
