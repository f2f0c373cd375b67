-- Taking room from bookings that yield.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION lend(place text, during tstzrange, demand resources, moves boolean DEFAULT false) RETURNS bigint BEGIN ATOMIC
    INSERT INTO bookings (instance, during, demand, owner, preemptible, flexible) VALUES (place, during, demand, 'quill', true, moves) RETURNING id;
END;

-- Each that was cut: its id, the hour of its new end or its state, and its taker's instance.
CREATE FUNCTION cuts_after(script text) RETURNS text RETURN answer_after(script, $$
    SELECT coalesce(string_agg(concat_ws(' ', b.id, CASE b.state WHEN 'cancelled' THEN b.state ELSE to_char(upper(b.during), 'FMHH24') END, taker.instance),
                               ', ' ORDER BY b.id), 'none')
    FROM bookings b LEFT JOIN bookings taker ON taker.id = b.preempted_by WHERE b.preempted_by IS NOT NULL$$);

SELECT add_instance('a', 'gpu=4');
SELECT lend('a', hours(0, 20), 'gpu=1'), lend('a', hours(0, 6), 'gpu=1'), lend('a', hours(4, 8), 'gpu=2');
SELECT is(cuts_after(format('SELECT book(%s)', request)), expected, what) FROM (VALUES
    ($$hours(1, 2), 'gpu=2'$$, 'none', 'nothing is taken for a booking that fits'),
    ($$hours(5, 6), 'gpu=1'$$, '2 5 a', 'the one with least left ends where the new one starts'),
    ($$hours(5, 6), 'gpu=2'$$, '3 5 a', 'one larger is better than two that lose more'),
    ($$hours(4, 6), 'gpu=2'$$, '3 cancelled a', 'one that would begin with it is cancelled'),
    ($$hours(3, 6), 'gpu=3'$$, '2 3 a, 3 cancelled a', 'or after it'),
    ($$hours(5, 6), 'gpu=1', replicas => 2$$, '3 5 a', 'an earlier replica''s victim is spared if a later one''s is enough'),
    ($$hours(5, 6), exclusive => true$$, '1 5 a, 2 5 a, 3 5 a', 'an exclusive booking takes from all'),
    ($$hours(5, 6), 'gpu=1', hold => '1h'$$, '2 5 a', 'a hold takes too'),
    ($$hours(5, 9), 'gpu=1', duration => '1h'$$, 'none', 'a search would rather start later'),
    ($$hours(4, 6), 'gpu=1', duration => '1h'$$, '2 4 a', 'but takes if it must')) c (request, expected, what);
SELECT is(cuts_after($$SELECT book_together(hours(5, 6), '{gpu=0.5, gpu=0.5}')$$), '2 5 a', 'parts take together');
SELECT is(answer_after($$SELECT book(hours(4, 6), 'gpu=2')$$, 'SELECT during FROM bookings WHERE id = 3'), hours(4, 8)::text, 'a cancelled one keeps its window');
SELECT is(cuts_after($$SELECT try_book(hours(5, 6), 'gpu=5')$$), 'none', 'nothing is taken in vain');
SELECT is(cuts_after($$INSERT INTO quotas (owner, amount) VALUES (current_user, 'gpu=0'); SELECT try_book(hours(5, 6), 'gpu=1')$$), 'none',
          'or for a caller over quota');
SELECT is((error_of(command, given)).state, '23P01', what) FROM (VALUES
    ($$SELECT take('a', hours(5, 6), 'gpu=1')$$, '', 'a plain INSERT displaces nobody'),
    ($$SELECT book(hours(5, 6), 'gpu=1', preemptible => true)$$, '', 'nor does a preemptible booking'),
    ($$SELECT book(hours(5, 6), 'gpu=1')$$, 'ALTER TABLE bookings ALTER preemptible SET DEFAULT true', 'or one that is so by default'),
    ($$SELECT reschedule(take('a', hours(1, 2), 'gpu=1'), hours(5, 6))$$, '', 'or reschedule'),
    ($$SELECT book(hours(5, 6), 'gpu=1')$$, 'UPDATE bookings SET preemptible = false', 'one that did not consent keeps its room')) c (command, given, what);
SELECT is(answer_after($$SELECT book(hours(5, 6), 'gpu=1', request_key => 'k') FROM generate_series(1, 2)$$, 'SELECT count(preempted_by) FROM bookings'), '1',
          'a retry takes nothing more');

CREATE TABLE told (id bigint, taker_demand text);
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO told VALUES (NEW.id, (SELECT demand FROM resched.bookings WHERE id = NEW.preempted_by)); RETURN NEW; END $$;
CREATE TRIGGER tell AFTER UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION tell();
SELECT is(answer_after($$SELECT book(hours(5, 6), 'gpu=1')$$, $$SELECT id || ' ' || taker_demand FROM told$$), '2 gpu=1',
          'a trigger sees one update, and can read the taker');
CREATE ROLE preempting_guest;
SELECT grant_access('preempting_guest', 'book', own_only => true);
SELECT is(cuts_after($$SET LOCAL ROLE preempting_guest; SELECT book(hours(5, 6), 'gpu=1'); RESET ROLE$$), '2 5 a', 'hidden rows are cut');

SELECT is(answer_after(format('SELECT %s', call), 'SELECT count(*) FROM told'), '1', format('a trigger finds its names by the caller''s path in %s', call))
FROM unnest(ARRAY['cancel(1)', 'reschedule(1, hours(0, 10))', $$confirm((book(hours(30, 31), 'gpu=1', hold => '1h')).id)$$]) call;

-- Several instances
CALL start_over();
SELECT add_instance(name, 'gpu=2', labels => jsonb_build_object('rack', left(name, 1))) FROM unnest('{a1, a2, b1, b2}'::text[]) name;
SELECT lend('a1', hours(0, 3), 'gpu=2'), lend('a2', hours(0, 20), 'gpu=2'), lend('b1', hours(0, 5), 'gpu=2'), lend('b2', hours(0, 6), 'gpu=2');
SELECT is(cuts_after($$SELECT book(hours(1, 2), 'gpu=2', replicas => 2)$$), '1 1 a1, 3 1 b1', 'each victim names the member on its instance');
SELECT is(cuts_after($$SELECT book(hours(1, 2), 'gpu=2', replicas => 2, same => '{rack}')$$), '3 1 b1, 4 1 b2', 'a group takes the rack that loses least');

-- A search that must cut
CALL start_over();
SELECT add_instance('a', 'gpu=2');
SELECT lend('a', hours(0, 3), 'gpu=1'), lend('a', hours(0, 9), 'gpu=1');
SELECT is(cuts_after($$SELECT book(hours(1, 5), 'gpu=2', duration => '2h')$$), '1 1 a, 2 1 a', 'takes the first start, though a later one would cut less');

-- With moves
CALL start_over();
SELECT add_instance('a', 'gpu=2'), add_instance('b', 'gpu=1');
SELECT lend('a', hours(0, 9), 'gpu=1', moves => true), lend('a', hours(0, 3), 'gpu=1');
SELECT is(cuts_after($$SELECT book(hours(1, 2), 'gpu=1', instance => 'a')$$), 'none', 'a move comes before a cut');
SELECT is(cuts_after($$SELECT book(hours(1, 2), 'gpu=2')$$), '2 1 a', 'one is moved and another cut');
SELECT is(cuts_after($$SELECT block('b', hours(8, 9)); SELECT book(hours(1, 2), 'gpu=2')$$), '1 1 a, 2 1 a', 'one that cannot move is cut');

-- Running bookings
CALL start_over();
SELECT add_instance('a', 'gpu=1');
SELECT lend('a', from_now(-2, 5), 'gpu=1');
SELECT is(answer_after(format($$SELECT book(%s, 'gpu=1')$$, wanted), 'SELECT during FROM bookings WHERE id = 1'), from_now(-2, 0)::text, what)
FROM (VALUES ('from_now(0, 1)', 'a running booking ends now'), ($$tstzrange(NULL, now() + '1h')$$, 'also for a window with no start')) c (wanted, what);
SELECT is((error_of($$SELECT book(from_now(-1, 1), 'gpu=1')$$)).state, '23P01', 'elapsed time is not cut, even by an admin');
SELECT is(answer_after($$SELECT book(from_now(1, 2), 'gpu=1'); SELECT reschedule(1, demand => 'gpu=0.5')$$,
                       'SELECT string_agg(id::text, '' '') FROM bookings WHERE preempted_by IS NOT NULL'), '1', 'the elapsed part of a resize was not preempted');

SELECT * FROM finish();
ROLLBACK;
