-- Instances that are kept for some, placement under quotas, allowance() and who may ask.
\ir ../bookings.psql
\ir campus.psql
\ir ../outcomes.psql
SELECT no_plan();

CREATE FUNCTION hosts(call text) RETURNS text RETURN answer_after('', format($$SELECT string_agg(instance || ':' || gpus, ' ') FROM %s$$, call));

CALL campus();
SELECT take('genes', hours(5, 6), 'gpu=2');
UPDATE instances SET owners = '{vision, dee}' WHERE name = 'big';
SELECT accepts(format($$SELECT take(%L, hours(1, 2), 'gpu=1')$$, whose), whose || ' may have it') FROM unnest('{vision, ann, dee}'::text[]) whose;
SELECT refuses(format($$SELECT take(%L, hours(1, 2), 'cpu=1')$$, whose), 'kept for other owners', whose || ' may not') FROM unnest('{cs, cy}'::text[]) whose;
SELECT refuses($$UPDATE bookings SET owner = 'cy' WHERE owner = 'ann'$$, 'kept for', 'nor be given a booking there', $$SELECT take('ann', hours(1, 2), 'gpu=1')$$);
SELECT accepts($$SELECT block('big', hours(1, 2))$$, 'maintenance goes anywhere');
SELECT accepts('SELECT reschedule(1, hours(5, 5.5))', 'a booking that was there can shrink');
SELECT refuses('SELECT reschedule(1, hours(5, 7))', 'kept for', 'but not grow');
SELECT accepts($$UPDATE instances SET name = 'large' WHERE name = 'big'$$, 'it follows a rename');
SELECT refuses($$UPDATE bookings SET instance = 'large' WHERE owner = 'cy'$$, 'kept for', 'a move from a name that it has had is no rename',
               $$SELECT book(hours(1, 2), 'cpu=1', owner => 'cy', instance => 'small');
                 UPDATE instances SET name = 'large' WHERE name = 'big'; UPDATE instances SET name = 'big' WHERE name = 'small'$$);
\set renamed 'WITH renamed AS (UPDATE instances SET name = ''large'' WHERE name = ''big'' RETURNING 1) '
SELECT throws_ok(:'renamed' || format('UPDATE bookings SET %s FROM renamed', change), '23503', 'instance "big" does not exist', 'not under the name that it has just lost: ' || change)
FROM unnest(ARRAY[$$demand = 'gpu=3'$$, $$owner = 'cy'$$]) change;
SELECT accepts(:'renamed' || 'UPDATE bookings SET during = hours(5, 5.5) FROM renamed', 'though it can shrink there');
SELECT throws_ok(:'renamed' || format(', heir AS (%s RETURNING name) %s', heir, write), '55000', NULL, 'nor is one written under a name that is passing to another instance')
FROM unnest(ARRAY[$$UPDATE instances SET name = 'big' FROM renamed WHERE name = 'small'$$, $$INSERT INTO instances (name) SELECT 'big' FROM renamed$$]) heir,
     unnest(ARRAY[$$INSERT INTO bookings (instance, during, demand, owner) SELECT name, hours(1, 2), 'cpu=1', 'cy' FROM heir$$,
                  $$UPDATE bookings SET meta = '{}' FROM heir$$]) write;
SELECT refuses(format($$WITH gone AS (%s WHERE name = 'big' RETURNING 1) UPDATE bookings SET instance = 'large' FROM gone WHERE owner = 'cy'$$, departure),
               'kept for', 'a move to it is no rename as that holder gives up the name: ' || departure,
               $$SELECT book(hours(1, 2), 'cpu=1', owner => 'cy', instance => 'small');
                 UPDATE instances SET name = 'large' WHERE name = 'big'; UPDATE instances SET name = 'big' WHERE name = 'small'$$)
FROM unnest(ARRAY[$$UPDATE instances SET name = 'tiny'$$, 'DELETE FROM instances']) departure;
SELECT accepts($$UPDATE instances SET name = 'spare' WHERE name = 'big'; UPDATE instances SET name = 'big' WHERE name = 'small';
                 UPDATE instances SET name = 'small' WHERE name = 'spare'; UPDATE instances SET name = 'spare' WHERE name = 'big';
                 UPDATE instances SET name = 'big' WHERE name = 'small'$$, 'a booking that was there follows a swap of names, and another');
CREATE FUNCTION run(commands text) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN EXECUTE commands; RETURN true; END';
CREATE FUNCTION while_small_is_renamed(commands text) RETURNS text
RETURN format($$WITH renamed AS (UPDATE instances SET name = 'tiny' WHERE name = 'small' RETURNING 1) SELECT run(%L) FROM renamed$$, commands);
SELECT refuses(while_small_is_renamed(format($$%s INSERT INTO instances (name, owners) VALUES ('small', %L);
                                               UPDATE instances SET name = 'other' WHERE name = 'small'$$, touch, kept_for)),
               objection, format('the cascade of a name''s next holder is a move for a booking that has yet to follow: %s %s', objection, touch),
               $$ALTER TABLE bookings ALTER CONSTRAINT bookings_instance_fkey INITIALLY DEFERRED;
                 UPDATE instances SET labels = '{"rack": "1"}';
                 SELECT book(hours(1, 2), 'cpu=1', owner => 'cy', instance => 'small', labels => '{"rack": "1"}')$$)
FROM unnest(ARRAY['', $$UPDATE bookings SET meta = '{}';$$]) touch, (VALUES ('{dee}', 'kept for'), (NULL, 'lacks a label')) v (kept_for, objection);
SELECT throws_ok($$INSERT INTO instances (name) VALUES ('pool'); SELECT set_capacity('pool', 'cpu=1');
                   INSERT INTO bookings (instance, during, demand) VALUES ('pool', hours(1, 2), 'cpu=1');$$ ||
                 while_small_is_renamed($$UPDATE instances SET name = 'small' WHERE name = 'pool'$$), '55000', NULL,
                 'no cascade brings bookings to a name whose own cascade is still to come');
SELECT accepts($$INSERT INTO bookings (instance, during, demand) VALUES ('small', hours(1, 2), 'cpu=1');
                 CREATE FUNCTION promote() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN UPDATE instances SET name = OLD.name WHERE name = ''small''; RETURN NULL; END';
                 CREATE TRIGGER a_promotion AFTER UPDATE ON instances FOR EACH ROW WHEN (OLD.name = 'big') EXECUTE FUNCTION promote();
                 UPDATE instances SET name = 'retired' WHERE name = 'big'$$, 'a user''s trigger may pass the name on once it has');
SELECT accepts($$CREATE TABLE jobs (instance text PRIMARY KEY); INSERT INTO jobs VALUES ('big');
                 ALTER TABLE bookings ADD FOREIGN KEY (instance) REFERENCES jobs ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED;
                 UPDATE instances SET name = 'large' WHERE name = 'big'; UPDATE instances SET name = 'big' WHERE name = 'small';
                 UPDATE bookings SET instance = 'big', owner = 'ann'; UPDATE jobs SET instance = 'large'; SET CONSTRAINTS ALL IMMEDIATE$$,
               'a cascade of the user''s own may move a booking between two that have passed a name on');
SELECT results_eq('SELECT instance, dimension, bookings, owner FROM audit()', $$VALUES ('big', 'owners', '{1}'::bigint[], 'genes')$$, 'audit shows it');
SELECT is(answer_after('', $$SELECT instance FROM relocate('big')$$), 'small', 'and relocate moves it');
SELECT is(hosts($$book(hours(1, 2), 'gpu=1', owner => 'cy', models => '{H100, T4}')$$), 'small:0', 'book passes over the instance');
SELECT refuses($$SELECT book(hours(1, 2), 'gpu=1', owner => 'cy', instance => 'big')$$, '1 for being kept for other owners', 'or says so');
SELECT results_eq($$SELECT ever, reason FROM why_not(hours(1, 2), 'gpu=1', owner => 'cy')$$, $$VALUES (false, 'owners: it is kept for other owners'), (true, NULL)$$, 'as does why_not');
SELECT is(ARRAY[fits('big', hours(1, 2), 'gpu=1', owner => 'cy'), earliest('big', 'gpu=1', '1h', owner => 'cy') IS NOT NULL,
                'big' IN (SELECT instance FROM candidates(hours(1, 2), 'gpu=1', owner => 'cy')), 'big' IN (SELECT instance FROM openings('gpu=1', '1h', owner => 'cy'))],
          '{f, f, f, f}', 'the questions know');
SELECT is(answer_after($$CREATE TABLE asked AS SELECT 'cy' AS whose FROM generate_series(1, 3); ALTER TABLE asked SET (parallel_workers = 1);
                         SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0; SET LOCAL cpu_tuple_cost = 100;
                         CREATE TABLE answered AS SELECT resched.fits('big', '[2130-01-01,)', 'gpu=1', owner => whose) FROM asked$$,
                       'SELECT bool_or(fits) FROM answered'), 'false', 'also in a parallel query');
SELECT refuses($$SELECT book(hours(1, 2), 'gpu=8', owner => 'ann', instance => 'small')$$, 'no instance has room', 'a flexible booking is not moved there',
               $$SELECT book(hours(1, 2), 'gpu=1', owner => 'cy', flexible => true)$$);

-- Quotas on models
CALL campus();
INSERT INTO quotas (owner, amount, models) VALUES ('cs', 'gpu=2', '{H100}');
SELECT is(hosts($$book(hours(1, 2), 'gpu=2', owner => 'ann', models => '{H100, T4}', replicas => 3)$$), 'big:0,1 small:0,1 small:2,3', 'book takes the next model once the first is used up');
SELECT is(hosts($$book(hours(1, 2), exclusive => true, owner => 'ann', strategy => 'first_fit')$$), 'small:0,1,2,3,4,5,6,7', 'and passes over an instance that would cost too much');
SELECT refuses($$SELECT book(hours(1, 2), 'gpu=3', owner => 'ann', models => '{H100}')$$, 'exceeds the quota of owner "cs"', 'the refusal names the quota');
SELECT results_eq($$SELECT reason FROM why_not(hours(1, 2), 'gpu=3', owner => 'ann')$$,
                  $$VALUES ('quota: for owner "cs", gpu on cards of model "H100" is capped at 2'), (NULL)$$, 'so does why_not');
SELECT take('cy', hours(0, 9), 'gpu=2'), take('genes', hours(0, 4), 'gpu=8', 'small');
SELECT is(answer_after('', $$SELECT instance || ' ' || lower(during) FROM book(hours(0, 24), 'gpu=1', owner => 'ann', duration => '1h')$$),
          'small 2130-03-01 04:00:00+00', 'a search waits for cards that it may have');
SELECT is(answer_after($$INSERT INTO quotas (owner, during, amount, models) VALUES ('ann', hours(0, 6), '0', '{T4}')$$,
                       $$SELECT instance || ' ' || lower(during) FROM book(hours(4, 24), 'gpu=1', owner => 'ann', duration => '1h', models => '{H100, T4}')$$),
          'small 2130-03-01 06:00:00+00', 'or for the first quota that allows any');
UPDATE devices SET model = 'T4' WHERE instance = 'big' AND ordinal >= 6;
SELECT is(hosts($$book(hours(1, 2), 'gpu=1', owner => 'ann', instance => 'big')$$), 'big:6', 'within an instance too');

SELECT add_instance('pair', 'gpu=2', gpu_model => 'H100');
UPDATE devices SET model = 'T4' WHERE instance = 'pair' AND ordinal = 1;
INSERT INTO quotas (owner, amount, models) VALUES ('dee', '0', '{H100}');
SELECT take('genes', hours(5, 8), 'gpu=1', 'pair');
SELECT is(lower(earliest('pair', 'gpu=1', '1h', hours(1, 24), owner => 'dee')), lower(hours(4, 5)) + '1 microsecond',
          'a search for a plain INSERT goes by the cards that it would get in each window');

-- allowance
CALL campus();
INSERT INTO quotas (owner, amount, hours, period, per_child, models, max_duration) VALUES
    ('cs', NULL, 'gpu=100', 'month', false, NULL, '2 days'), ('vision', 'gpu=3', NULL, NULL, true, '{H100}', NULL), ('bio', 'gpu=1', NULL, NULL, false, NULL, NULL);
SELECT take('ann', hours(0, 10), 'gpu=2'), take('cy', hours(0, 30), 'gpu=1');
PREPARE left_for_ann AS SELECT concat_ws(' ', owner, rule, dimension, models, lower(period)::date, cap, used, remaining, quota) FROM allowance('ann', '2130-03-01 05:00Z');
\set expected '''{ann amount gpu \\{H100\\} 3 2 1 2, cs hours gpu 2130-03-01 100 50 50 1, cs max_duration 48 1}''::text[]'
SELECT results_eq('left_for_ann', :expected, 'allowance has each limit that bears on the owner');
SELECT is_empty($$SELECT * FROM allowance('dee')$$, 'and none if there is none');

-- Roles
CREATE ROLE vision;
CREATE ROLE ann IN ROLE vision;
CREATE ROLE portal;
SELECT grant_access('vision', 'book', own_only => true), grant_access('portal', 'book');
SELECT accepts($$SELECT book(hours(1, 2), 'gpu=1', owner => 'vision')$$, 'a member can book as the role', 'SET LOCAL ROLE ann');
SELECT is((error_of($$SELECT book(hours(1, 2), 'gpu=1', owner => 'bob')$$, 'SET LOCAL ROLE ann')).state, '42501', 'but not as another');
SELECT is((error_of($$UPDATE owners SET parent = NULL$$, 'SET LOCAL ROLE ann')).state, '42501', 'nor leave it');
SELECT is(answer_after('SET LOCAL ROLE ann', $$SELECT string_agg(name, ' ' ORDER BY name) FROM owners$$), 'ann vision', 'it sees only its own in the tree');
SELECT is(answer_after(format('SET LOCAL ROLE %I', asker), $$SELECT count(*) FROM allowance('ann')$$), '3', asker || ' may ask what ann has left')
FROM unnest('{ann, portal}'::text[]) asker;
SELECT throws_saying($$SELECT allowance('cy')$$, '42501', 'permission denied', 'but ann not what another has', 'SET LOCAL ROLE ann');
SELECT refuses($$SELECT book(hours(40, 70), 'gpu=2', instance => 'small')$$, 'gpu has 50 of 100 hours left', 'a member is told of the department''s budget', 'SET LOCAL ROLE ann');
SELECT is(answer_after('SET LOCAL ROLE ann', $$SELECT sum(hours) FROM usage(hours(0, 99), 'cs')$$), NULL, 'usage shows it nothing of the department');
SELECT is(answer_after('DELETE FROM quotas; SET LOCAL ROLE ann', $$SELECT string_agg(owner, ' ' ORDER BY owner) FROM resched_internal.owners_beneath('cs')$$),
          'ann cs', 'nor can it list those whose rows and bookings are hidden');

-- Bookings' records, and series
CALL campus();
SELECT take('ann', from_now(-1, 1), 'gpu=1');
SELECT reschedule(1, demand => 'gpu=2');
SELECT results_eq('SELECT id, split_from, created_at FROM bookings ORDER BY id', $$VALUES (1::bigint, NULL::bigint, now()), (2, 1, now())$$,
                  'the elapsed part of a resize says where it comes from');
PREPARE class AS
SELECT lower(during)::date, id FROM book_series('[2130-03-06 23:30-05, 2130-03-07 01:00-05)', 'FREQ=WEEKLY;COUNT=3', 'America/New_York', 'gpu=1',
                                                replicas => 2, skip_dates => '{2130-03-13}', request_key => 'class');
SELECT results_eq('class', $$VALUES ('2130-03-07'::date, 3::bigint), ('2130-03-07', 4), ('2130-03-21', 5), ('2130-03-21', 6)$$, what)
FROM unnest(ARRAY['a series takes replicas, and local dates to leave out', 'a retry gives the same rows']) what;
SELECT results_eq($$SELECT member FROM bookings WHERE id > 2 ORDER BY id$$, ARRAY[1, 2, 5, 6], 'members are numbered through both');
SELECT throws_saying($$SELECT book_series(hours(1, 2), 'FREQ=DAILY;COUNT=2', 'UTC', 'gpu=1', skip_dates => '{NULL}')$$, '22023', 'skip_dates', 'a null date is bad input');

SELECT * FROM finish();
ROLLBACK;
