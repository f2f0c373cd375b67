-- Which cards the built-in strategies choose.
\ir ../bookings.psql
\ir machines.psql
SELECT no_plan();

CALL only_gpu_node();
CALL take_cards(0);
SELECT is(picked(demand::resources), expected::integer[], 'the default stays in the tightest group for ' || demand)
FROM (VALUES
    ('gpu=1', '{1}'),
    ('gpu=2', '{2,3}'),
    ('gpu=3', '{1,2,3}'),
    ('gpu=4', '{4,5,6,7}'),
    ('gpu=5', '{1,2,3,4,5}')) cases (demand, expected);
SELECT is(picked('gpu=2', keep => '{7}'), '{7,6}', 'or in that of a kept card');
SELECT is(inserted_cards('gpu=2'), '2,3', 'an INSERT chooses likewise');
SELECT is((SELECT gpus FROM book(hours(1, 2), 'gpu=4')), '4,5,6,7', 'and so does book');
SELECT is((SELECT gpus FROM book(hours(1, 2), 'gpu=2', gpu_strategy => 'canonical')), '1,2', 'unless it is given a strategy');

CALL only_gpu_node();
SELECT throws_saying($$SELECT picked('gpu=1.5')$$, '22023', 'neither a share of one card nor a number of whole cards', 'a remainder of a card is not dropped');

-- Hints
SELECT is(picked('gpu=2', numa => '{1}'), '{4,5}', 'numa names the nodes to pick from');
SELECT is(picked('gpu=5', numa => '{1}'), '{}', 'and no others are used');
SELECT is(picked('gpu=1', numa => '{}', among => '{99,6}'), '{6}', 'an empty numa allows any, and among may name unknown cards');
SELECT is(picked('gpu=1', among => '{}'), '{}', 'an empty among allows none');
SELECT is(picked('gpu=3', keep => '{5,5,99,2}', among => '{7}', strategy => 'canonical'), '{5,2,7}', 'kept cards come first, once each');
SELECT is(picked('gpu=2', keep => '{0}', numa => '{1}', strategy => 'canonical'), '{0,4}', 'canonical keeps a card on another node');
SELECT is(picked('gpu=2', keep => '{0}', numa => '{1}', strategy => 'deviceAffinity'), '{4,5}', 'deviceAffinity does not');
UPDATE devices SET numa = NULL WHERE ordinal = 3;
SELECT is(picked('gpu=1', numa => '{1}'), '{3}', 'a card of no node suits any');
SELECT throws_saying($$SELECT picked('gpu=1', keep => '{NULL}')$$, '22004', '"keep" must not be null', 'a NULL card is refused');
SELECT throws_saying($$SELECT picked('gpu=1', numa => '{-1}')$$, '22023', '"numa" must not be negative', 'so is a negative node');

-- Memory
CALL only_gpu_node();
SELECT take('n', hours(1, 2), 'gpu_mem=2Gi', 'gpu/1/mem=2Gi');
SELECT is(picked('gpu=1', among => among::integer[], keep => keep::integer[], strategy => strategy), '{0}',
          format('%s, by %s', description, coalesce(strategy, 'default')))
FROM (VALUES
    ('{0,1}', NULL, 'a card with memory in use is not whole'),
    ('{0}', '{1}', 'not even if it is kept')) cases (among, keep, description), unnest('{NULL, canonical, deviceAffinity}'::text[]) strategy;

CALL only_gpu_node();
SELECT is(picked('gpu_mem=1Gi', among => '{5,3}', strategy => 'canonical'), '{3}', 'ties for memory alone go to the lowest card');
SELECT take('n', hours(1, 2), 'gpu_mem=70Gi', 'gpu/6/mem=70Gi'), take('n', hours(1, 2), 'gpu_mem=75Gi', 'gpu/2/mem=75Gi');
SELECT results_eq($$SELECT * FROM pick_gpus('n', hours(1, 2), 'gpu_mem=20Gi', cards => 2, gpu_strategy => 'canonical')$$,
                  'VALUES (6, 0.0, 10737418240.0), (0, 0, 10737418240)', 'memory alone goes to the fullest card that fits, and takes no share');

-- Models
CALL only_gpu_node();
UPDATE devices SET model = 'B', healthy = ordinal <> 5 WHERE ordinal >= 5;
SELECT is(picked('gpu=2', '{B,A}', strategy => strategy), '{6,7}', 'healthy cards of the first model win, by ' || coalesce(strategy, 'default'))
FROM unnest('{NULL, canonical, deviceAffinity}'::text[]) strategy;
SELECT is(picked('gpu=3', '{B}', keep => '{5,0}', strategy => strategy), '{}',
          'a failed card or another model is not kept, by ' || coalesce(strategy, 'default'))
FROM unnest('{NULL, canonical, deviceAffinity}'::text[]) strategy;
SELECT is(picked('gpu=6', '{B,A}', strategy => 'canonical'), '{6,7,0,1,2,3}', 'the next model makes up the number if none has enough');

-- Affinity
CALL only_gpu_node();
CALL take_cards(2, 4);
SET LOCAL resched.gpu_bind = 'gpu=deviceAffinity';
SELECT is(picked('gpu=1'), '{3}', 'affinity fills a broken pair first');
SELECT is(picked('gpu=4'), '{}', 'and offers nothing where no group is whole');
SELECT ok(fits('n', hours(1, 2), 'gpu=4'), 'the demand fits all the same');
SELECT is(inserted_cards('gpu=4'), '0,1,3,5', 'and an INSERT gets cards');
SET LOCAL resched.gpu_affinity_required = off;
SELECT is(picked('gpu=4'), '{0,1,3,5}', 'which are offered if affinity is not required');
UPDATE devices SET topology = NULL;
SELECT is(picked('gpu=1'), '{0}', 'as are cards with no topology');
SET LOCAL resched.gpu_affinity_required = on;
SELECT is(picked('gpu=1'), '{}', 'but not if it is');

CALL only_gpu_node();
CALL take_cards(0);
SET LOCAL resched.gpu_bind = 'gpu=deviceAffinity';
SELECT is(picked('gpu=6'), '{4,5,6,7,2,3}', 'affinity spans groups with a whole socket and a whole pair');
SELECT is(picked('gpu=2', keep => '{7}'), '{7,6}', 'it completes the pair of a kept card');
SELECT is(picked('gpu=2', keep => '{7,1}'), '{1,7}', 'kept cards that are enough need no pair');
SELECT is(picked('gpu=2', keep => '{1}'), '{}', 'a kept card whose partner is taken gets nothing');
SET LOCAL resched.gpu_affinity_required = off;
SELECT is(picked('gpu=2', keep => '{1}'), '{1,2}', 'unless affinity is not required');

SELECT * FROM finish();
ROLLBACK;
