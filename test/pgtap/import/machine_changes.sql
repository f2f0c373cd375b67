-- A machine that is imported again: pins follow their cards, and what is booked is kept until forced.
\ir samples.psql
SELECT no_plan();

SELECT nvidia_smi(smi('{1}'));
SELECT booked('gpu=1') AS booking \gset
SELECT is(nvidia_smi(replace(smi('{1}'), 'h100', 'a100')), 'kept: changed gpu 0 would not leave room for booking ' || :booking,
          'another model under a booking is kept');
SELECT is(nvidia_smi(replace(smi('{1}'), 'h100', 'a100'), force => true), 'changed: changed gpu 0; forced under booking ' || :booking, 'until it is forced');
SELECT is(listed('gpu', 'model, healthy, topology'), '("a100 80gb",t,)', 'and then the card is a healthy one of that model');

-- Cards that change places
CALL start_over();
SELECT nvidia_smi(smi('{1, 2, 3}'));
SELECT booked('gpu=1', 'gpu/0=1', '[2020-01-01, 2020-01-02)') AS past, booked('gpu=1', 'gpu/1=1') AS first, booked('gpu=1', 'gpu/2=1') AS second \gset
SELECT is(nvidia_smi(smi('{3, 2, 1}')), 'changed: renumbered gpu 0,2', 'cards are renumbered');
SELECT is(action_of(nvidia_smi(smi('{2, 3}'))), 'changed', 'a card that was booked only in the past can go');
SELECT is(ARRAY[card_of(:past), card_of(:first), card_of(:second)], ARRAY[card(1), card(2), card(3)], 'pins follow their cards');
SELECT is(listed('gpu', 'ordinal, healthy'), '(0,t) (1,t) (2,f)', 'the card that went is kept as failed');
SELECT is(ARRAY[total('gpu', '2020-01-01'), total('gpu')], '{3, 2}', 'the past keeps its cards');
SELECT is(total('gpu_mem', '2020-01-01'), 3 * 81559 * 1048576::numeric, 'and their memory');
SELECT is_empty('SELECT * FROM audit()', 'nothing is overbooked');

CALL start_over();
SELECT nvidia_smi(smi(ARRAY(SELECT generate_series(1, 1000))));
SELECT booked('gpu=1', 'gpu/0=1') AS booking \gset
SELECT is(nvidia_smi(smi(ARRAY(SELECT generate_series(1000, 1, -1)))), 'changed: renumbered gpu 0-999', 'a thousand cards can all change places');
SELECT results_eq('SELECT ordinal, uuid FROM devices ORDER BY ordinal', 'SELECT n, card(1000 - n) FROM generate_series(0, 999) n', 'each has its new number');
SELECT is(card_of(:booking), card(1), 'and the pin follows');

-- A card that is lost, and returns
CALL start_over();
SELECT nvidia_smi(smi('{1, 2}'));
SELECT booked('gpu=1', 'gpu/0=1') AS booking \gset
SELECT matches(nvidia_smi(smi('{2}')), format('^kept: [^\n]*lost gpu 0[^\n]*booking %s$', :booking), 'a lost card under a booking is kept');
SELECT is(listed('gpu', 'uuid, healthy'), format('(%s,t) (%s,t)', card(1), card(2)), 'and stays healthy');
SELECT is(action_of(nvidia_smi(smi('{2}'), force => true)), 'changed', 'until it is forced');
SELECT is(listed('gpu', 'ordinal, uuid, healthy'), format('(0,%s,t) (1000,%s,f)', card(2), card(1)), 'then it fails and gives up its number');
SELECT is(card_of(:booking), card(1), 'the booking stays on it');
SELECT ok('gpu/1000' IN (SELECT dimension FROM audit()), 'as the audit shows');
SELECT is(nvidia_smi(smi('{2}')), 'unchanged', 'the same output then changes nothing');
UPDATE devices SET healthy = false WHERE ordinal = 0;
SELECT nvidia_smi(smi('{1, 2}'));
SELECT is(listed('gpu', 'uuid, healthy'), format('(%s,t) (%s,f)', card(1), card(2)), 'the lost card returns, and one that an admin failed does not');
SELECT is(card_of(:booking), card(1), 'the booking is still on it');
SELECT is(total('gpu'), 2::numeric, 'the capacity is back');
SELECT is_empty('SELECT * FROM audit()', 'and the audit is clean');

CREATE FUNCTION load(tool text, output text, force boolean DEFAULT false) RETURNS text
RETURN CASE tool WHEN 'lscpu' THEN lscpu(output, force) WHEN 'nvidia_smi' THEN nvidia_smi(output, force) END;
CREATE FUNCTION check_shrinking(tool text, large text, small text, demand resources, dimension text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    was numeric;
    booking bigint;
BEGIN
    CALL start_over();
    PERFORM load(tool, large);
    was := total(dimension);
    booking := booked(demand);
    RETURN NEXT matches(load(tool, small), format('^kept: [^\n]*booking %s[^\n]*$', booking), dimension || ' that shrinks under a booking is kept');
    RETURN NEXT is(load(tool, large), 'unchanged', dimension || ' is as it was');
    RETURN NEXT is(action_of(load(tool, small, force => true)), 'changed', dimension || ' can be forced');
    RETURN NEXT cmp_ok(total(dimension), '<', was, dimension || ' is then less');
    RETURN NEXT isnt_empty('SELECT * FROM audit()', dimension || ' is then overbooked');
END
$$;
SELECT check_shrinking('lscpu', :'lscpu_p', E'# CPU,Core\n0,0', 'cpu=3', 'cpu');
SELECT check_shrinking('nvidia_smi', smi('{1}'), smi('{1}', '40000 MiB'), 'gpu=1', 'gpu_mem');

-- Capacity that an admin chose
CALL start_over();
SELECT add_instance('a', 'cpu=3.5, gpu=2');
SELECT set_capacity('a', '0', '[2140-01-01,)');
SELECT is(lscpu(:'lscpu_p'), 'changed: added cpu 0-3; capacity stays cpu=3.5, though it has cpu=4', 'a chosen capacity stays');
SELECT booked('gpu=1', 'gpu/1=1') AS booking \gset
SELECT nvidia_smi(smi('{1, 2, 3}'));
SELECT is(card_of(:booking), card(2), 'a pin to a card with no UUID keeps its number');
SELECT is(ARRAY[total('gpu', '2020-01-01'), total('gpu', '2130-01-01'), total('gpu', '2141-01-01')], '{2, 3, 0}', 'a new card is there from now until retirement');
SELECT is(total('gpu_mem', '2141-01-01'), 0::numeric, 'and its memory no longer');

SELECT * FROM finish();
ROLLBACK;
