-- tight_fit packs on any fleet, learns what a GPU needs beside it, and keeps wanted models free.
\ir ../bookings.psql
\ir fleet.psql
SELECT no_plan();

-- The instances that so many calls of book() take, in order.
CREATE FUNCTION placed(demand resources, calls integer DEFAULT 1) RETURNS text
RETURN (SELECT string_agg(b.instance, ' ' ORDER BY n)
        FROM generate_series(1, calls) n, book(hours(1, 2), demand, meta => to_jsonb(n)) b);

-- The same on four new machines, each of which may hold something already.
CREATE FUNCTION placed_on_four(capacity resources, demand resources, calls integer, held resources DEFAULT NULL) RETURNS text
LANGUAGE sql AS $$
    CALL start_over();
    SELECT add_instance('n' || n, capacity) FROM generate_series(1, 4) n;
    SELECT take(name, hours(1, 2), held) FROM instances WHERE held IS NOT NULL;
    SELECT placed(demand, calls);
$$;

-- Where a booking would go, leaving no trace.
CREATE FUNCTION tried(demand resources) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    made record := book(hours(1, 2), demand);
BEGIN
    DELETE FROM bookings WHERE id = made.id;
    RETURN made.instance;
END
$$;

SELECT is(placed_on_four('cpu=64, ram=512Gi, gpu=8', 'gpu=1, cpu=4, ram=32Gi', 8), 'n1 n1 n1 n1 n1 n1 n1 n1',
          'eight small jobs fill one machine');
SELECT is(placed('gpu=8, cpu=32', 3), 'n2 n3 n4', 'and leave the others whole');

SELECT is(placed_on_four(capacity::resources, demand::resources, fit + 1, held::resources), repeat('n1 ', fit) || 'n2',
          format('%s of %s fill a machine of %s, beside %s', fit, demand, capacity, coalesce(held, 'nothing')))
FROM (VALUES
    ('gpu=8', 'gpu=1', 8, NULL),
    ('cpu=8, gpu=8', 'gpu=1', 8, NULL),
    ('ram=64Gi, gpu=8', 'gpu=1, ram=1Gi', 8, NULL),
    ('cpu=16, ram=64Gi, gpu=8', 'gpu=2, cpu=1', 4, NULL),
    ('cpu=16, ram=64Gi, gpu=4', 'gpu=0.5, cpu=1, ram=1Gi', 8, NULL),
    ('cpu=50, gpu=6', 'gpu=1, cpu=9', 5, NULL),
    ('cpu=128, gpu=8', 'gpu=1, cpu=20', 6, NULL),
    ('cpu=64, ram=1Ti, gpu=8', 'gpu=1, cpu=1, ram=200Gi', 5, NULL),
    ('cpu=64, gpu=8', 'gpu=1, cpu=4', 8, 'cpu=2'),
    ('cpu=64, ram=128Gi, gpu=8', 'gpu=1, cpu=10', 6, 'ram=16Gi')) cases (capacity, demand, fit, held);

SET LOCAL resched.tight_fit_cpu_per_gpu = 30;
SELECT is(placed_on_four('cpu=64, gpu=4', 'gpu=1, cpu=4', 5), 'n1 n1 n1 n1 n2', 'a setting that no machine meets spreads nothing');
RESET resched.tight_fit_cpu_per_gpu;

CALL start_over();
SELECT add_instance('large', 'cpu=32, gpu=8'), add_instance('small', 'cpu=32, gpu=2');
SELECT is(placed('gpu=1, cpu=1', 2), 'small small', 'a large machine with few cores is kept whole');

-- The ratios.  At 10 cores a GPU, cpu=8 strands a part of a's GPUs and none of b's.  At 2, it strands none of either.
CALL start_over();
SELECT add_instance('a', 'cpu=20, ram=64Gi, gpu=2'), add_instance('b', 'cpu=90, ram=512Gi, gpu=4'),
       add_instance('full', 'cpu=128, ram=256Gi, gpu=64');
SELECT take('full', hours(1, 2), 'gpu=63, cpu=126, ram=252Gi'), take('full', hours(2, 3), 'gpu=64');
SELECT is(tried('cpu=8') || tried('ram=32Gi'), 'bb', '63 GPUs in the window teach nothing');
SELECT take('full', hours(1, 2), 'gpu=1, cpu=2, ram=4Gi');
SELECT is(tried('cpu=8') || tried('ram=32Gi'), 'aa', '64 teach both ratios');
SET LOCAL resched.tight_fit_cpu_per_gpu = 10;
SELECT is(tried('cpu=8') || tried('ram=32Gi'), 'ba', 'a setting overrules its own ratio alone');
RESET resched.tight_fit_cpu_per_gpu;
SET LOCAL resched.tight_fit_ram_per_gpu = '30GB';
SELECT is(tried('cpu=8') || tried('ram=32Gi'), 'ab', 'and so does the other');
RESET resched.tight_fit_ram_per_gpu;
SELECT add_instance('plain', 'cpu=1000');
SELECT take('plain', hours(1, 2), 'cpu=1000');
SELECT is(tried('cpu=8'), 'a', 'bookings without GPUs are not counted');
DELETE FROM bookings WHERE instance = 'full';
SELECT count(*) FROM book(hours(1, 2), instance => 'full', exclusive => true);
SELECT is(tried('cpu=8'), 'b', 'nor are exclusive or deleted ones');

CALL start_over();
SELECT add_instance('full', 'cpu=768, gpu=64'), add_instance('poor1', 'cpu=32, gpu=4'), add_instance('poor2', 'cpu=32, gpu=4'),
       add_instance('rich', 'cpu=64, gpu=2');
SELECT take('full', hours(1, 2), 'gpu=64, cpu=768');
SELECT is(placed('gpu=1, cpu=2', 5), 'poor1 poor1 poor1 poor1 poor2', 'jobs lighter than usual fill the poor machines, one by one');

-- Wanted models
CALL start_over();
SELECT add_instance('a', 'gpu=4', gpu_model => 'H100'), add_instance('b', 'gpu=8', gpu_model => 'T4');
INSERT INTO bookings (instance, during, demand, models) VALUES ('a', hours(1, 2), 'gpu=1', '{}'), ('a', hours(2, 3), 'gpu=1', '{H100}');
SELECT is(tried('gpu=1'), 'a', 'no model is wanted by an empty list, or outside the window');
SELECT count(*) FROM book(hours(1, 2), 'gpu=1', models => '{H100}', owner => 'quill');
SELECT is(tried('gpu=1'), 'b', 'a model that a booking named is kept free');
SELECT count(*) FROM book(hours(1, 2), 'gpu=1', models => '{T4}');
SELECT is(tried('gpu=1'), 'b', 'an eighth of a model is less than a quarter');
SELECT count(*) FROM book(hours(1, 2), 'gpu=2', models => '{T4}');
SELECT is(tried('gpu=1'), 'a', 'and three eighths are more');
DELETE FROM bookings WHERE instance = 'b';

CREATE ROLE lumen;
SELECT grant_access('lumen', 'book', own_only => true);
SET LOCAL ROLE lumen;
SELECT instance AS chosen FROM book(hours(1, 2), 'gpu=0.5') \gset
RESET ROLE;
SELECT is(:'chosen'::text, 'a', 'the choice does not show that a hidden booking named a model');
SELECT is(tried('gpu=0.5'), 'a', 'a lower cost beats a less wanted model');

SELECT * FROM finish();
ROLLBACK;
