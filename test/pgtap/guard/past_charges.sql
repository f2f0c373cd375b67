-- A past booking is let off a limit only by one that was charged as much, and is gone.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION ago(since integer, until integer) RETURNS tstzrange
RETURN tstzrange(now() - since * interval '1 hour', now() - until * interval '1 hour');
CREATE FUNCTION spend(instance text, owner text, demand resources DEFAULT 'gpu=1', preemptible boolean DEFAULT false) RETURNS void
BEGIN ATOMIC
    INSERT INTO bookings (instance, during, demand, owner, preemptible) VALUES (instance, ago(7, 1), demand, owner, preemptible);
END;
SELECT add_instance('dear', 'cpu=8, gpu=4', gpu_model => 'A100'), add_instance('cheap', 'cpu=8, gpu=4', gpu_model => 'T4');
INSERT INTO quotas (owner, hours, models) VALUES ('ann', 'gpu=2', '{A100}');
INSERT INTO quotas (owner, hours, exempts_preemptible) VALUES ('bob', 'cpu=6', true);

SELECT spend('cheap', 'ann'), spend('cheap', 'bob', 'cpu=1'), spend('cheap', 'bob', 'cpu=3', true);
SELECT throws_like($$WITH gone AS (DELETE FROM bookings WHERE owner = 'ann' RETURNING *)
                     INSERT INTO bookings (instance, during, demand, owner) SELECT 'dear', during, demand, owner FROM gone$$,
                   '%quota%', 'not by one on another model');
SELECT throws_like($$UPDATE bookings SET demand = 'cpu=4'::resources - demand WHERE owner = 'bob'$$, '%quota%', 'nor by one that is exempt');
SELECT throws_like($$SET CONSTRAINTS ALL DEFERRED; SELECT spend('dear', 'ann'); UPDATE instances SET name = 'dearer' WHERE name = 'dear';
                     SET CONSTRAINTS ALL IMMEDIATE$$, '%quota%', 'nor by its own version whose instance was renamed before the check');
SELECT throws_like($$SET CONSTRAINTS ALL DEFERRED; UPDATE bookings SET instance = 'dear' WHERE owner = 'ann';
                     UPDATE instances SET name = 'dearer' WHERE name = 'dear'; UPDATE instances SET name = 'dear' WHERE name = 'cheap';
                     SET CONSTRAINTS ALL IMMEDIATE$$, '%quota%', 'also if another instance has got that name');
SELECT throws_like($$SET CONSTRAINTS ALL DEFERRED; SELECT spend('dear', 'ann'); UPDATE quotas SET owner = 'anne' WHERE owner = 'ann';
                     UPDATE bookings SET owner = 'anne' WHERE owner = 'ann'; SET CONSTRAINTS ALL IMMEDIATE$$, '%quota%', 'or if its owner was renamed');

CREATE FUNCTION public.swap_names() RETURNS boolean LANGUAGE sql
AS $$UPDATE resched.instances SET name = 'gone' WHERE name = 'cheap'; UPDATE resched.instances SET name = 'cheap' WHERE name = 'dear' RETURNING true$$;
SELECT throws_like($$WITH gone AS (DELETE FROM bookings WHERE owner = 'ann' RETURNING *, swap_names())
                     INSERT INTO bookings (instance, during, demand, pins, owner) SELECT instance, during, demand, pins, owner FROM gone$$,
                   '%quota%', 'or by one on the instance that had the name before');

INSERT INTO quotas (owner, max_duration) VALUES ('cy', '3 hours');
INSERT INTO bookings (instance, during, demand, owner) VALUES ('cheap', ago(6, 4), 'cpu=1', 'cy'), ('cheap', ago(4, 1), 'cpu=1', 'cy');
SELECT throws_ok($$WITH gone AS (DELETE FROM bookings WHERE owner = 'cy')
                   INSERT INTO bookings (instance, during, demand, owner) VALUES ('cheap', ago(6, 1), 'cpu=1', 'cy')$$,
                 '23P01', NULL, 'two short bookings do not make up for a long one');
INSERT INTO bookings (instance, during, demand, owner, state) VALUES ('cheap', ago(6, 1), 'cpu=1', 'cy', 'cancelled');
SELECT throws_ok($$WITH gone AS (DELETE FROM bookings WHERE owner = 'cy')
                   INSERT INTO bookings (instance, during, demand, owner) VALUES ('cheap', ago(6, 1), 'cpu=1', 'cy')$$,
                 '23P01', NULL, 'even beside a long one that was cancelled');

INSERT INTO quotas (owner, max_hold, max_duration, during) VALUES ('di', '1 hour', '9 hours', ago(9, 1));
INSERT INTO bookings (instance, during, demand, owner) VALUES ('dear', ago(7, -1), 'cpu=1', 'di');
SELECT throws_like(format($$UPDATE bookings SET %s WHERE owner = 'di'$$, change), '%quota%', 'nor does a booking that kept a rule: ' || change)
FROM unnest(ARRAY[$$state = 'held'$$, 'during = ago(7, -9)']) change;

INSERT INTO quotas (owner, amount) VALUES ('dee', 'cpu=1');
SELECT spend('cheap', 'dee', 'cpu=1');
SELECT throws_like(format($$WITH changed AS (UPDATE bookings SET %s WHERE owner = 'dee')
                            INSERT INTO bookings (instance, during, demand, owner) VALUES ('cheap', ago(7, 1), 'cpu=1', 'dee')$$, change),
                   '%quota%', 'a booking that is still there pays for no other: ' || change)
FROM unnest(ARRAY['during = ago(6, 1)', 'preemptible = true']) change;

CREATE TABLE public.shelves (name text PRIMARY KEY, places integer);
CREATE TABLE public.boxes (shelf text REFERENCES shelves ON UPDATE CASCADE, days daterange DEFAULT '[2020-01-01,2020-01-05)');
SELECT add_constraint('boxes', 'shelf', 'days', capacity_column => 'shelves.places');
INSERT INTO shelves VALUES ('one', 1), ('spare', 1);
INSERT INTO boxes VALUES ('one');
SELECT throws_ok($$WITH first AS (UPDATE shelves SET name = 'two' WHERE name = 'one' RETURNING 1),
                        second AS (UPDATE shelves SET name = 'one' WHERE name = 'spare' AND EXISTS (TABLE first) RETURNING 1),
                        moved AS (UPDATE boxes SET shelf = 'two' WHERE shelf = 'one' AND EXISTS (TABLE second) RETURNING *)
                   INSERT INTO boxes SELECT 'one', days FROM moved$$,
                 '23P01', NULL, 'nor does one removal pay under two names');

CREATE TABLE public.loans (id integer, item text, days daterange DEFAULT '[2020-01-01,2020-01-05)', units integer);
SELECT add_constraint('loans', 'item', 'days', 'units', capacity => 2, timing => 'deferrable');
INSERT INTO loans (id, item, units) VALUES (1, 'a', 1), (2, 'a', 1), (3, 'b', 2);
SELECT throws_ok($$SET CONSTRAINTS ALL DEFERRED; UPDATE loans SET item = 'b' WHERE item = 'a'; DELETE FROM loans WHERE id = 2;
                   SET CONSTRAINTS ALL IMMEDIATE$$, '23P01', NULL, 'a row that goes again does not make a key look unused');
SELECT throws_ok($$UPDATE loans SET item = 'b'$$, '23P01', NULL, 'nor does writing its rows again');
SELECT lives_ok($$UPDATE loans SET item = translate(item, 'ab', 'ba')$$, 'but two keys can change places');
CREATE FUNCTION public.lend_too() RETURNS boolean LANGUAGE sql AS $$INSERT INTO loans (item, units) VALUES ('a', 2) RETURNING true$$;
SELECT throws_ok($$WITH gone AS (DELETE FROM loans WHERE id = 3 RETURNING *) INSERT INTO loans SELECT * FROM gone WHERE lend_too()$$,
                 '23P01', NULL, 'a removal does not pay both for its command and for one that ran inside it');
INSERT INTO owners (name, parent) VALUES ('fay', 'team'), ('gus', 'team');
INSERT INTO quotas (owner, amount) VALUES ('team', 'cpu=1');
SELECT spend('cheap', 'fay', 'cpu=1');
SELECT throws_like($$WITH gone AS (DELETE FROM bookings WHERE owner = 'fay' RETURNING *)
                     INSERT INTO bookings (instance, during, demand, owner)
                     SELECT instance, during, demand, owner FROM gone WHERE spend(instance, 'gus', demand)::text IS DISTINCT FROM 'x'$$,
                   '%quota%', 'even if that one is under another key');

CREATE TABLE public.passes (gate text, days daterange DEFAULT '[2020-01-01,2020-01-05)', units integer, lapses timestamptz);
SELECT add_constraint('passes', 'gate', 'days', 'units', capacity => 2, expires => 'lapses');
SELECT force($$INSERT INTO passes (gate, units, lapses) VALUES ('a', 2, NULL), ('a', 1, '2130-01-01'), ('a', 1, '2130-01-02')$$);
SELECT throws_ok(format('UPDATE passes SET %s WHERE lapses = %L', change, '2130-01-01'), '23P01', NULL, 'a hold pays for nothing that outlives it: ' || change)
FROM unnest(ARRAY['lapses = NULL', $$lapses = '2130-01-03'$$]) change;
SELECT throws_ok($$UPDATE passes SET gate = 'b', lapses = NULL$$, '23P01', NULL, 'nor under another name');
SELECT lives_ok($$UPDATE passes SET gate = 'b'$$, 'but holds follow a rename as they are');

SELECT add_instance('wren', 'gpu=1');
INSERT INTO bookings (instance, during, demand) VALUES ('wren', ago(1, -1), 'gpu=1');
SELECT throws_ok($$SET CONSTRAINTS ALL DEFERRED; UPDATE devices SET share = 0.5 WHERE instance = 'wren';
                   UPDATE instances SET name = 'robin' WHERE name = 'wren'; SET CONSTRAINTS ALL IMMEDIATE$$,
                 '23P01', NULL, 'a device, whose key is longer than a name, is judged after a rename too');

SELECT * FROM finish();
ROLLBACK;
