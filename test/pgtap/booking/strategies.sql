-- Which instance each of book()'s strategies chooses.
\ir ../bookings.psql
\ir fleet.psql
SELECT no_plan();

-- The instances that the replicas go to, in order.
CREATE FUNCTION placed(demand resources, replicas integer DEFAULT 1, strategy text DEFAULT NULL, models text[] DEFAULT NULL) RETURNS text[]
RETURN ARRAY(SELECT instance FROM book(hours(1, 2), demand, replicas => replicas, strategy => strategy, models => models));

CREATE FUNCTION placed_alone(demand resources, replicas integer, strategy text, models text[] DEFAULT NULL) RETURNS text[] BEGIN ATOMIC
    DELETE FROM bookings;
    SELECT placed(demand, replicas, strategy, models);
END;

SELECT add_instance('a', 'cpu=16'), add_instance('b', 'cpu=4'), add_instance('c', 'cpu=6');
SELECT is(placed_alone('cpu=2', 4, strategy), expected::text[], format('without GPUs, %s places four replicas on %s', strategy, expected))
FROM (VALUES
    ('first_fit', '{a,a,a,a}'),
    ('best_fit', '{b,b,c,c}'),
    ('tight_fit', '{b,b,c,c}'),
    ('auto', '{a,c,b,a}'),
    ('global', '{a,a,c,a}'),
    ('drained', '{b,b,c,c}')) cases (strategy, expected);

CALL start_over();
SELECT add_instance('a', 'seats=100'), add_instance('b', 'seats=10');
SELECT is(placed('seats=5'), '{b}', 'the default packs any dimension');

CALL start_over();
SELECT add_instance('a', 'cpu=1'), add_instance('b', 'cpu=1, gpu=4'), add_instance('c', 'cpu=1, gpu=2');
SELECT is(placed('gpu=1', 3, 'pack'), '{c,c,b}', 'pack takes the instance with the least gpu free');

CALL start_over();
SELECT add_instance('a', 'gpu=1', gpu_model => 'A100'), add_instance('b', 'gpu=1', gpu_model => 'H100');
SELECT is(placed_alone('gpu=1', 2, strategy, '{H100, A100}'), '{b,a}', 'a better model wins across instances under ' || strategy)
FROM unnest('{first_fit, tight_fit}'::text[]) strategy;

CALL start_over();
SELECT add_instance(name, 'cpu=2', left(name, 1)) FROM unnest('{e1, e2, w1}'::text[]) name;
SELECT results_eq($$SELECT instance FROM book(hours(1, 2), 'cpu=1', replicas => 2, cluster_strategy => 'weighted')$$, ARRAY['e1', 'w1'],
                  'weighted shares the replicas among clusters');
SELECT bag_eq($$SELECT instance FROM book(hours(1, 2), 'cpu=1', cluster_strategy => 'replicated')$$, ARRAY['e1', 'w1'],
              'replicated books in each');
SELECT alike((refusal($$SELECT book(hours(1, 2), 'cpu=1', cluster_strategy => 'dynamic')$$)).detail, '%hours%',
             'dynamic refuses clusters without hours');

-- tight_fit, the default where there are GPUs
CALL start_over();
SELECT add_instance('a', 'cpu=20, gpu=2'), add_instance('b', 'cpu=90, gpu=2');
SELECT take('a', hours(1, 2), 'gpu=0.3'), take('b', hours(1, 2), 'gpu=0.5');
SELECT results_eq($$SELECT instance, gpus FROM book(hours(1, 2), 'gpu=0.5')$$, $$VALUES ('b', '0')$$, 'tight_fit finds the tightest hole');
SELECT is(placed('cpu=16'), '{b}', 'and strands no card');

CALL start_over();
SELECT add_instance('a', 'gpu=8'), add_instance('b', 'gpu=2'), add_instance('c', 'gpu=2');
SELECT is(placed('gpu=1', 4), '{b,b,c,c}', 'it keeps large instances whole');

CALL start_over();
SELECT add_instance('a', 'cpu=20, gpu=2'), add_instance('b', 'cpu=90, gpu=4');
SELECT is(placed('cpu=16'), '{b}', 'it leaves cpu for free cards');
SET LOCAL resched.tight_fit_cpu_per_gpu = 0;
SELECT is(placed('cpu=16'), '{a}', 'unless its setting says that they need none');
RESET resched.tight_fit_cpu_per_gpu;

CALL start_over();
SELECT add_instance('a', 'gpu=1'), add_instance('b', 'gpu=1');
SELECT take('a', hours(1, 2), 'gpu=0.5'), take('b', hours(1, 2), 'gpu=0.4');
SET LOCAL resched.tight_fit_gap_weight = 10;
SELECT is(placed('gpu=0.3'), '{b}', 'it prefers a hole that the share divides');
DELETE FROM bookings WHERE demand = 'gpu=0.3';
SET LOCAL resched.tight_fit_gap_weight = 0;
SELECT is(placed('gpu=0.3'), '{a}', 'unless gaps weigh nothing');

SELECT * FROM finish();
ROLLBACK;
