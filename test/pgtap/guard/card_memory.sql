-- A booking takes its part of the memory that its cards have now, whatever they had when it was made.
\ir ../bookings.psql
\ir writes.psql
SELECT no_plan();

CREATE PROCEDURE set_memory(gibibytes integer) BEGIN ATOMIC
    UPDATE devices SET memory = gibibytes * 2^30;
END;
CREATE PROCEDURE one_card(gibibytes integer) LANGUAGE sql AS $$
    CALL empty_fleet();
    SELECT add_instance('wren', 'gpu=1');
    SELECT set_capacity('wren', 'gpu_mem=80Gi', '(,)');
    CALL set_memory(gibibytes);
$$;

-- Whether it fits, by everyone who has a say: {t}, {f}, or {f,t} if they disagree.
CREATE FUNCTION verdicts(demand text) RETURNS boolean[]
RETURN answer_after('', format($$
    SELECT ARRAY(SELECT DISTINCT unnest(ARRAY[
        takes(i, w, d::text), fits(i, w, d), EXISTS (SELECT FROM pick_gpus(i, w, d)), NOT EXISTS (SELECT FROM conflicts(i, w, d)),
        replica_capacity(i, w, d) > 0, earliest(i, d, '1 hour', w) IS NOT NULL, i IN (SELECT instance FROM candidates(w, d)),
        (SELECT booked FROM try_book(w, d, instance => i))]))
    FROM (SELECT 'wren', hours(1, 2), %L::resources) given (i, w, d)$$, demand))::boolean[];

CREATE FUNCTION learns_80(before integer, demands text[], rest integer) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    label CONSTANT text := format('%s on a card of %s: ', demands, coalesce(before || 'Gi', 'unknown memory'));
    too_much CONSTANT text := rest + 1 || 'Gi';
BEGIN
    CALL one_card(before);
    PERFORM put('wren', hours(1, 2), demand) FROM unnest(demands) demand;
    CALL set_memory(80);
    RETURN NEXT is(available('wren', hours(1, 2))::jsonb -> 'gpu_mem', to_jsonb(rest * 1073741824::bigint), label || 'the rest is available');
    RETURN NEXT is(verdicts('gpu_mem=' || too_much), '{f}', label || 'no more fits');
    RETURN NEXT ok(NOT takes('wren', hours(1, 2), 'gpu_mem=' || too_much, 'gpu/0/mem=' || too_much), label || 'nor with pins');
    IF rest > 0 THEN
        RETURN NEXT is(verdicts(format('gpu_mem=%sGi', rest)), '{t}', label || 'the rest fits');
    END IF;
    RETURN NEXT is_empty('SELECT * FROM audit()', label || 'nothing is exceeded');
END
$$;
SELECT learns_80(before, demands, rest)
FROM (VALUES (NULL), (40)) AS cards (before),
     (VALUES (ARRAY['gpu=1'], 0), (ARRAY['gpu=0.5', 'gpu=0.5'], 0), (ARRAY['gpu=0.25'], 60), (ARRAY['gpu=0.5, gpu_mem=8Gi'], 72)
     ) AS cases (demands, rest);

CALL one_card(NULL);
SELECT put('wren', hours(1, 2), 'gpu=0.5');
SELECT is(verdicts('gpu_mem=1Gi'), '{t}', 'a card of unknown memory has some left while it is half taken');
SELECT put('wren', hours(1, 2), 'gpu=0.5');
SELECT is(verdicts('gpu_mem=1Gi'), '{f}', 'and none once it is all taken');

CALL one_card(NULL);
SELECT put('wren', hours(1, 2), 'gpu=0.5, gpu_mem=60Gi');
CALL set_memory(40);
SELECT results_eq('SELECT dimension, capacity, used FROM audit()', $$VALUES ('gpu/0/mem', 40 * 2.0^30, 60 * 2.0^30)$$,
                  'audit shows memory that turns out to be short');

SELECT * FROM finish();
ROLLBACK;
