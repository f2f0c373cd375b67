-- Quotas, budgets, questions and reports all measure what a booking takes from others.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION used(who text, during tstzrange) RETURNS resources
RETURN (SELECT jsonb_object_agg(dimension, hours)::resources FROM usage(during, who));
CREATE FUNCTION utilized(place text, during tstzrange) RETURNS resources
RETURN (SELECT jsonb_object_agg(dimension, used_hours)::resources FROM utilization(during, instance => place) WHERE used_hours > 0);

SELECT add_instance('condor', 'cpu=32, gpu=4', gpu_memory => '40Gi');
INSERT INTO quotas (owner, amount, hours)
VALUES ('small', 'gpu=1', NULL), ('lean', 'gpu_mem=40Gi', NULL), ('thrifty', NULL, 'gpu=6'), ('banned', '0', NULL), ('broke', NULL, '0');

-- An exclusive booking
SELECT throws_ok($$SELECT book(hours(0, 1), 'cpu=1', exclusive => true, owner => 'small')$$, '23P01', NULL,
                 'an exclusive booking takes the cards, whatever it asks for');
SELECT throws_ok($$INSERT INTO bookings (instance, during, demand, exclusive, owner) VALUES ('condor', hours(0, 1), 'cpu=1', true, 'small')$$,
                 '23P01', NULL, 'in an INSERT too');
SELECT id FROM book(hours(0, 1), 'cpu=1', owner => 'small') \gset
SELECT throws_ok(format('UPDATE bookings SET exclusive = true WHERE id = %s', :id), '23P01', NULL, 'and in an UPDATE');
SELECT alike((refusal($$SELECT book(hours(2, 4), 'cpu=1', exclusive => true, owner => 'thrifty')$$)).detail,
             '%gpu has 6 of 6 hours left; 8 were asked.', 'and from a budget');
SELECT alike((SELECT reason FROM why_not(hours(2, 3), 'cpu=1', exclusive => true, owner => 'small')), 'quota:%', 'why_not agrees');
SELECT book(hours(2, 3), 'cpu=1', exclusive => true, owner => 'whole');
SELECT is(used('whole', hours(2, 3)), 'cpu=32, gpu=4, gpu_mem=160Gi', 'usage shows all that the instance has');
SELECT is(utilized('condor', hours(2, 3)), used('whole', hours(2, 3)), 'as does utilization');

-- On a card
SELECT throws_ok($$SELECT book(hours(5, 6), 'gpu_mem=48Gi', cards => 2, owner => 'small')$$, '23P01', NULL, 'memory counts as its part of the cards');
SELECT throws_ok($$SELECT book(hours(5, 6), 'gpu=0.01, gpu_mem=40Gi', replicas => 2, owner => 'small')$$, '23P01', NULL, 'also beside a small share');
SELECT throws_ok($$SELECT book(hours(5, 6), 'gpu=2', owner => 'lean')$$, '23P01', NULL, 'whole cards count as their memory');
SELECT ok(fits('condor', hours(5, 6), 'gpu=1', owner => 'lean') AND NOT fits('condor', hours(5, 6), 'gpu=2', owner => 'lean'), 'fits agrees');
SELECT is_empty($$SELECT FROM candidates(hours(5, 6), 'gpu=2', owner => 'lean')$$, 'so does candidates');
SELECT is(earliest('condor', 'gpu=2', '1 hour', hours(5, 50), owner => 'lean'), NULL, 'and earliest');

SELECT book(hours(7, 8), 'gpu=0.1, gpu_mem=30Gi', owner => 'wide'), book(hours(7, 8), 'gpu=0.5', owner => 'half');
SELECT is(used('wide', hours(7, 8)), 'gpu=0.75, gpu_mem=30Gi', 'the greater of share and memory is used');
SELECT is(used('half', hours(7, 8)), 'gpu=0.5, gpu_mem=20Gi', 'and the memory that goes with a share');
SELECT is(utilized('condor', hours(7, 8)), 'gpu=1.25, gpu_mem=50Gi', 'utilization is their sum');
SELECT is(available('condor', hours(7, 8)), 'cpu=32, gpu=2.75, gpu_mem=110Gi', 'available is the rest');
SELECT is((SELECT free FROM timeline('condor', hours(7, 8))), available('condor', hours(7, 8)), 'as in timeline');

SELECT book(hours(9, 10), 'gpu_mem=160Gi', cards => 4);
SELECT is(amount(available('condor', hours(9, 10)), 'gpu'), 0::numeric, 'cards with no memory left have no gpu free');
SELECT alike((SELECT reason FROM why_not(hours(9, 10), 'gpu=0.01')), 'dimension: gpu has 0 of 4 free%', 'and why_not says so');
SELECT alike((SELECT string_agg(line, '') FROM chart(hours(9, 10), 'gpu') line), '%100\%%', 'a chart shows them full');

-- A quota of nothing
SELECT throws_ok(format($$SELECT book(hours(11, 12), 'cpu=1', owner => %L)$$, owner), '23P01', NULL, '0 is 0 of everything for ' || owner)
FROM unnest(ARRAY['banned', 'broke']) owner;

SELECT add_instance('keys', 'licences=2');
INSERT INTO quotas (owner, during, amount) VALUES ('paused', hours(0, 1), '0');
SELECT book(hours(11, 12), 'licences=1', owner => 'paused');
SELECT throws_ok($$UPDATE quotas SET during = '(,)' WHERE owner = 'paused'$$, '23P01', NULL, 'also where it is widened');

-- An instance that grows under an exclusive booking
SELECT add_instance('plover', 'cpu=4');
SELECT id FROM book(hours(13, 14), instance => 'plover', exclusive => true, owner => 'small') \gset
SELECT set_capacity('plover', 'gpu=2');
SELECT is(used('small', hours(13, 14)), 'cpu=4, gpu=2', 'the booking takes what is added');
SELECT ok(NOT fits('condor', hours(13, 14), 'gpu=1', owner => 'small'), 'its owner can add nothing to that');
SELECT lives_ok(format('SELECT reschedule(%s, hours(13, 13.5))', :id), 'but keeps it, and can give some back');

-- An exclusive booking takes what its instance has at each moment, and questions charge it no more.
SELECT add_instance('growing', 'cpu=8'), set_capacity('growing', 'gpu=3', hours(100, 102));
INSERT INTO quotas (owner, hours) VALUES ('thrifty', 'gpu=10');
SELECT is((SELECT reason FROM why_not(hours(100, 104), instance => 'growing', exclusive => true, owner => 'thrifty')), NULL, 'why_not');
SELECT is((SELECT during FROM book(hours(100, 110), duration => '4h', instance => 'growing', exclusive => true, owner => 'thrifty')),
          hours(100, 104), 'and a search');

SELECT add_instance('learning', 'cpu=1, gpu=1');
INSERT INTO quotas (owner, hours) VALUES ('early', 'gpu_mem=1Gi');
SELECT id FROM book(from_now(-3, 3), 'gpu=1', instance => 'learning', owner => 'early') \gset
UPDATE devices SET memory = 2^34 WHERE instance = 'learning';
SELECT lives_ok(format($$SELECT reschedule(%s, demand => 'cpu=1')$$, :id), 'a running booking can give up a card that has come to cost more');

-- Two linked cards of 20Gi, and one of no known size that is the fullest
SELECT add_instance('mixed', 'gpu=3');
UPDATE devices SET memory = 20 * 2^30, topology = '{"link": 0}' WHERE instance = 'mixed' AND ordinal > 0;
SELECT set_capacity('mixed', 'gpu_mem=40Gi');
INSERT INTO quotas (owner, during, amount) VALUES ('frugal', hours(200, 204), 'gpu_mem=20Gi');
SELECT is(lower(earliest('mixed', 'gpu=2', '1h', hours(200, 210), owner => 'frugal')), lower(hours(204, 205)),
          'earliest charges for the cards that an INSERT would get');
SELECT id FROM book(hours(220, 221), instance => 'mixed', exclusive => true, owner => 'sole') \gset
SELECT is(used('sole', hours(220, 221)), 'gpu=3, gpu_mem=40Gi', 'memory on cards of unequal size is counted once');

SELECT * FROM finish();
ROLLBACK;
