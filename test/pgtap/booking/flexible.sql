-- Moving flexible bookings to make room, and rescheduling to another instance.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION offer(place text, during tstzrange, demand resources, pins resources DEFAULT NULL, whose text DEFAULT 'quill') RETURNS bigint BEGIN ATOMIC
    INSERT INTO bookings (instance, during, demand, pins, owner, flexible) VALUES (place, during, demand, pins, whose, true) RETURNING id;
END;
CREATE FUNCTION places_after(script text) RETURNS text RETURN answer_after(script, 'SELECT whereabouts()');
CREATE FUNCTION is_refused(command text, description text, given text DEFAULT '') RETURNS text
RETURN is((error_of(command, given)).state, '23P01', description);

-- Each room is free on one of the two nights.
CREATE PROCEDURE two_rooms() LANGUAGE sql AS $$
    CALL start_over();
    SELECT add_instance(name, 'room=1', name) FROM unnest('{a, b}'::text[]) name;
    SELECT offer('a', hours(1, 2), 'room=1'), offer('b', hours(2, 3), 'room=1');
$$;
\set stay '$$SELECT book(hours(1, 3), ''room=1'')$$'

CALL two_rooms();
SELECT is(places_after(:stay), 'a a b', 'the booking that starts later is moved');
SELECT is(places_after($$SELECT book(hours(1, 2), 'room=1')$$), 'a b b', 'nothing moves for one that fits');
SELECT is(places_after($$SELECT book(hours(1, 3), 'room=1', instance => 'a')$$), 'b b a', 'a named instance is cleared');
SELECT is(places_after($$SELECT try_book(hours(1, 3), 'room=1')$$), 'a a b', 'try_book makes room');
SELECT is(places_after($$SELECT book_series(hours(1, 3), 'FREQ=DAILY;COUNT=1', 'UTC', 'room=1')$$), 'a a b', 'so does a series');
SELECT is(places_after($$SELECT book(hours(1, 3), 'room=1', duration => '2h')$$), 'a a b', 'and a search that finds no start otherwise');
SELECT is(places_after($$SELECT book(hours(1, 9), 'room=1', duration => '2h')$$), 'a b a', 'but not one that does');
SELECT is(places_after($$SELECT try_book(hours(1, 3), 'room=1', replicas => 2)$$), 'a b', 'it is all or nothing');
SELECT is_refused($$SELECT take('b', hours(1, 3), 'room=1')$$, 'a plain INSERT moves nobody');
SELECT is(places_after('UPDATE bookings SET flexible = false WHERE id = 2;' || :stay), 'b b a', 'one that did not consent stays');
SELECT is_refused(:stay, what, given) FROM (VALUES
    ('UPDATE bookings SET flexible = false', 'if none consents, the call is refused'),
    ($$UPDATE bookings SET request = jsonb_build_object('instance', instance)$$, 'one that named its instance stays there'),
    ($$UPDATE bookings SET request = jsonb_build_object('cluster', instance)$$, 'or in its cluster'),
    ($$UPDATE instances SET labels = jsonb_build_object('view', name); UPDATE bookings SET request = jsonb_build_object('labels', jsonb_build_object('view', instance))$$,
     'or under its labels'),
    ($$UPDATE instances SET schedulable = false WHERE name = 'a'$$, 'none goes to an instance that is not schedulable'),
    ($$INSERT INTO quotas (owner, amount) VALUES (current_user, 'room=0')$$, 'the caller''s quota still holds')) c (given, what);
SELECT is(places_after($$UPDATE bookings SET request = '{"instance": "b"}' WHERE id = 2;$$ || :stay), 'b b a', 'another is tried if the first cannot move');
SELECT is(places_after($$UPDATE bookings SET request = '{"strategy": "nonsense"}';$$ || :stay), 'a a b', 'a stored strategy that means nothing is the default');

-- Defaults
SELECT is(answer_after($$SELECT book(hours(5, 6), 'room=1')$$, 'SELECT flexible FROM bookings ORDER BY id DESC LIMIT 1'), 'false', 'a booking is not flexible unasked');
SELECT is(answer_after(format($$ALTER TABLE bookings ALTER flexible SET DEFAULT true; SELECT book(hours(5, 6), 'room=1', flexible => %L)$$, given),
                       'SELECT flexible FROM bookings ORDER BY id DESC LIMIT 1'), expected, what)
FROM (VALUES (NULL, 'true', 'book takes the column''s default'), (false, 'false', 'unless it is told otherwise')) c (given, expected, what);

-- Triggers
CREATE TABLE seen (id bigint, from_instance text, to_instance text, by_whom text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO seen VALUES (OLD.id, OLD.instance, NEW.instance, current_user); RETURN NEW; END';
CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''% is a guest of honour'', OLD.owner; END';
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER note AFTER UPDATE OF instance ON bookings FOR EACH ROW EXECUTE FUNCTION note();
SELECT is(answer_after(:stay, $$SELECT concat_ws(' ', id, from_instance, to_instance) FROM seen$$), '2 b a', 'a trigger sees the move');
SELECT is(places_after(format('CREATE TRIGGER t %s UPDATE ON bookings FOR EACH ROW WHEN (OLD.id = 2) EXECUTE FUNCTION %s();', timing, action) || :stay),
          'b b a', format('a %s %s keeps its booking where it is', action, timing))
FROM (VALUES ('BEFORE', 'veto'), ('AFTER', 'veto'), ('BEFORE', 'skip')) c (timing, action);
\set veto_all '$$CREATE TRIGGER t AFTER UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION veto()$$'
SELECT throws_saying(:stay, '23P01', 'Room could not be made: quill is a guest of honour.', 'the refusal says so', :veto_all);

-- Other owners' rows
CREATE ROLE flexible_guest;
SELECT grant_access('flexible_guest', 'book', own_only => true);
\set as_guest '$$; SET LOCAL ROLE flexible_guest;$$'
SELECT is(places_after(:as_guest || :stay || '; RESET ROLE'), 'a a b', 'hidden rows are moved');
SELECT is(answer_after(:as_guest || :stay, $$SELECT current_user || ' ' || count(*) FROM bookings$$), 'flexible_guest 1', 'and stay hidden');
SELECT is(answer_after($$CREATE TEMP TABLE seen (LIKE seen); SET LOCAL search_path = pg_temp, public, resched$$ || :as_guest || :stay || '; RESET ROLE',
                       'SELECT by_whom FROM public.seen'), current_user::text, 'triggers run as the owner, and not by the caller''s path');
SELECT is((error_of(:stay, :veto_all || :as_guest)).said, (error_of(:stay, 'UPDATE bookings SET flexible = false' || :as_guest)).said,
          'what they raise does not reach the caller');
SELECT is(places_after('ALTER TABLE bookings FORCE ROW LEVEL SECURITY' || :as_guest || :stay || '; RESET ROLE'), 'a a b', 'forced row security changes nothing');
SELECT is_refused(:stay, 'where instances are hidden, others'' bookings keep theirs',
                  'ALTER TABLE instances ENABLE ROW LEVEL SECURITY; CREATE POLICY every ON instances USING (true)' || :as_guest);
SELECT is((error_of(:stay, $$SELECT grant_access('flexible_guest', 'read')$$ || :as_guest)).state, '42501', 'one who may not book moves nobody');
SELECT is((error_of($$SET resched.flexible_freeze = '1d'$$, :as_guest)).state, '42501', 'the freeze is not the caller''s to set');

-- Bookings that have begun, or are about to
CALL start_over();
SELECT add_instance(name, 'room=1') FROM unnest('{a, b}'::text[]) name;
SELECT offer('a', from_now(-1, 2), 'room=1'), offer('b', from_now(2, 3), 'room=1');
SELECT is_refused($$SELECT book(from_now(1, 2), 'room=1', instance => 'a')$$, 'a running booking never moves');
SELECT is(places_after($$SET LOCAL resched.flexible_freeze = '1h'; SELECT book(from_now(1, 3), 'room=1')$$), 'a a b', 'one that starts after the freeze does');
SELECT is_refused($$SELECT book(from_now(1, 3), 'room=1')$$, 'one within it does not', $$SET LOCAL resched.flexible_freeze = '3h'$$);

-- Cards
CALL start_over();
SELECT add_instance('a', 'cpu=8, gpu=2', numa_nodes => 1);
SELECT take('a', from_now(-1, 1), 'gpu=1', 'gpu/0=1'), offer('a', from_now(1, 3), 'gpu=1', 'gpu/0=1');
SELECT is(places_after('SELECT reschedule(1, from_now(-1, 2))'), 'a:0 a:1', 'a running job gets its extension');
SELECT is_refused('UPDATE bookings SET during = from_now(-1, 2) WHERE id = 1', 'but not by a plain UPDATE');
SELECT throws_saying('SELECT reschedule(1, from_now(-1, 2))', '23P01', 'gpu/0', 'or if the other cannot move', $$SELECT take('a', from_now(2, 3), 'gpu=1', 'gpu/1=1')$$);
SELECT is(places_after($$SELECT add_instance('b', 'gpu=1'); SELECT reschedule(1, from_now(-1, 2), 'gpu=2')$$), 'a:0,1 b:0 a:0', 'and it can grow');
SELECT is_refused($$SELECT book(from_now(0.5, 3), 'gpu=1')$$, 'a request that makes no sense keeps its booking in place, and fails no call',
                  $$UPDATE bookings SET pins = 'gpu/1=1', request = '{"gpu_strategy": "nonsense"}' WHERE id = 2$$);

CALL start_over();
SELECT add_instance(name, 'gpu=2', gpu_model => model, gpu_memory => memory) FROM (VALUES ('a', 'S', '16Gi'), ('b', 'L', '80Gi')) i (name, model, memory);
SELECT offer('a', hours(1, 2), 'gpu=1');
\set small '$$SELECT book(hours(1, 2), ''gpu=2'', models => ''{S}'')$$'
SELECT is(places_after(:small), 'b:0 a:0,1', 'a booking that named no model makes way for one that does');
SELECT is(answer_after(:small, 'SELECT pins FROM bookings WHERE id = 1'), 'gpu/0=1, gpu/0/mem=80Gi', 'and holds the memory of its new card');
SELECT is_refused(:small, 'its models hold', $$UPDATE bookings SET models = '{S}'$$);
SELECT is_refused(:small, 'its owner is not charged more', $$INSERT INTO quotas (owner, amount) VALUES ('quill', 'gpu_mem=500Gi')$$);
SELECT is(places_after($$INSERT INTO quotas (owner, amount) VALUES ('quill', 'gpu=1');$$ || :small), 'b:0 a:0,1', 'in what a quota counts');
SELECT is_refused(:small, 'nothing moves to failed cards', $$UPDATE devices SET healthy = false WHERE instance = 'b'$$);
SELECT is_refused(:small, 'or into maintenance', $$SELECT block('b', hours(1, 2))$$);
SELECT is(places_after($$SELECT book(hours(1, 2), exclusive => true, instance => 'a')$$), 'b:0 a:0,1', 'an instance is cleared for an exclusive booking');

-- Two that swap instances and keep their numbers of cards
CALL start_over();
SELECT add_instance('a', 'gpu=2, cpu=8'), add_instance('b', 'gpu=2, cpu=4');
SELECT offer('a', hours(1, 2), 'gpu=1, cpu=4', 'gpu/0=1'), take('b', hours(1, 2), 'gpu=1', 'gpu/1=1'), offer('b', hours(1, 2), 'gpu=1', 'gpu/0=1');
SELECT is(places_after($$SELECT book(hours(1, 2), 'gpu=1, cpu=8')$$), 'b:0 b:1 a:1 a:0', 'a chain of moves is written at once');

-- Groups
CALL start_over();
SELECT add_instance(name, 'gpu=1', labels => jsonb_build_object('rack', left(name, 1))) FROM unnest('{a1, a2, b1, b2, b3}'::text[]) name;
SELECT offer('a1', hours(1, 2), 'gpu=1'), take('b1', hours(1, 2), 'gpu=1'), take('b2', hours(1, 2), 'gpu=1');
SELECT is(places_after($$SELECT book(hours(1, 2), 'gpu=1', replicas => 2, same => '{rack}')$$), 'b3:0 b1:0 b2:0 a1:0 a2:0', 'a rack is cleared for a group');
SELECT book(hours(3, 4), 'gpu=1', replicas => 2, same => '{rack}', flexible => true);
SELECT is_refused($$SELECT book(hours(3, 4), 'gpu=1', instance => 'a1')$$, 'a member is not moved out of its rack');
SELECT min(id) AS member FROM bookings WHERE during = hours(3, 4) \gset
SELECT is(answer_after($$SELECT take('a1', hours(4, 5), 'gpu=1')$$,
                       format($$SELECT string_agg(instance, ' ') FROM reschedule(%s, hours(4, 5), whole_group => true)$$, :member)),
          'b1 b2', 'a group that is rescheduled goes to another as a whole');

-- To another instance
CALL start_over();
SELECT add_instance(name, 'room=1') FROM unnest('{a, b}'::text[]) name;
SELECT book(hours(1, 2), 'room=1', instance => 'a');
SELECT take('a', hours(2, 3), 'room=1'), take('a', from_now(-1, 1), 'room=1');
SELECT is(places_after($$SELECT reschedule(1, instance => 'b')$$), 'b a a', 'reschedule takes an instance, and keeps the id');
SELECT is_refused('SELECT reschedule(1, hours(1, 3))', 'unasked, it stays on its own');
SELECT is(places_after('SELECT reschedule(1, hours(1, 3), anywhere => true)'), 'b a a', 'anywhere chooses one');
SELECT is(places_after('SELECT reschedule(1, hours(0, 2), anywhere => true)'), 'a a a', 'only if need be');
SELECT is(places_after('UPDATE bookings SET flexible = true WHERE id = 2; SELECT reschedule(2, hours(1, 3))'), 'a b a', 'a flexible booking goes unasked');
SELECT is(places_after($$SELECT offer('b', hours(1, 2), 'room=1'); SELECT reschedule(1, instance => 'b')$$), 'b a a a', 'it can swap with a flexible one');
SELECT throws_saying(command, state, fragment, what) FROM (VALUES
    ($$SELECT reschedule(3, instance => 'b')$$, '22023', 'has begun', 'a running booking keeps its instance'),
    ($$SELECT reschedule(1, instance => 'z')$$, 'P0002', 'does not exist', 'the instance must exist'),
    ($$SELECT reschedule(1, instance => 'b', anywhere => true)$$, '22023', 'cannot both', 'it is named or chosen')) c (command, state, fragment, what);

-- One that has no history yet, although the clock has passed its start
CALL start_over();
SELECT add_instance(name, 'room=1') FROM unnest('{a, b}'::text[]) name;
SELECT take('a', from_now(0, 2), 'room=1'), offer('b', from_now(1, 2), 'room=1');
CREATE FUNCTION instances_after(script text) RETURNS text
RETURN answer_after(script, $$SELECT string_agg(instance, ' ' ORDER BY id) FROM bookings$$);
SELECT unnest(ARRAY[is(instances_after(given || $$; SELECT reschedule(1, instance => 'b')$$), 'b a', what || ' gets room on the named instance'),
                    is_refused($$SELECT reschedule(1, instance => 'b')$$, 'or is refused', given || '; UPDATE bookings SET flexible = false')]) FROM (VALUES
    ('', 'a booking that starts at now()'),
    ($$UPDATE bookings SET state = 'held', during = from_now(-1, 2) WHERE id = 1$$, 'a hold that has begun')) c (given, what);
SELECT is(instances_after($$UPDATE bookings SET during = from_now(1, 2) WHERE id = 1;
                            INSERT INTO bookings (instance, during, demand, state, expires_at) VALUES ('a', hours(1, 2), 'room=1', 'held', now() - interval '1h');
                            UPDATE bookings SET group_id = md5('')::uuid, member = id WHERE id <> 2;
                            SELECT reschedule(1, instance => 'b', whole_group => true)$$), 'b a b', 'a member that needs no room goes along');

-- A column of the user's own is no consent.
CALL two_rooms();
DROP VIEW running, upcoming, lapsing;
DROP TABLE owners;
ALTER TABLE quotas DROP exempts_preemptible;
ALTER TABLE bookings DROP preemptible, DROP preempted_by;
SELECT is_refused(:stay, 'a column called flexible moves nothing by itself');
SELECT throws_saying('SELECT setup()', '42701', 'column resched.bookings.flexible has a name that resched needs', 'and setup() does not adopt it');

SELECT * FROM finish();
ROLLBACK;
