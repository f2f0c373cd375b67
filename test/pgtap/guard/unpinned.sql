-- Every live booking's gpu and gpu_mem is counted against cards, however the row came about.
\ir ../setup.psql
SELECT plan(46);
SELECT resched.setup();

CREATE FUNCTION day(n integer DEFAULT 0) RETURNS tstzrange
RETURN tstzrange('2130-01-01'::timestamptz + n * interval '1 day', '2130-01-02'::timestamptz + n * interval '1 day');
CREATE FUNCTION running() RETURNS tstzrange RETURN tstzrange(now() - interval '1 hour', now() + interval '1 hour');
CREATE FUNCTION add_pool(name text, capacity resched.resources) RETURNS void BEGIN ATOMIC
    INSERT INTO resched.instances (name) VALUES (name);
    INSERT INTO resched.capacities (instance, amount) VALUES (name, capacity);
END;
CREATE FUNCTION add_cards(instance text, count integer, memory text DEFAULT NULL) RETURNS void BEGIN ATOMIC
    INSERT INTO resched.devices (instance, kind, ordinal, memory)
    SELECT instance, 'gpu', n, pg_size_bytes(memory) FROM generate_series(0, count - 1) n;
END;
CREATE FUNCTION put(instance text, demand resched.resources, during tstzrange DEFAULT day(), pins resched.resources DEFAULT NULL)
RETURNS bigint BEGIN ATOMIC
    INSERT INTO resched.bookings (instance, during, demand, pins) VALUES (instance, during, demand, pins) RETURNING id;
END;
CREATE FUNCTION pins_on(place text) RETURNS text[]
RETURN ARRAY(SELECT pins::text FROM resched.bookings WHERE instance = place ORDER BY lower(during), id);

-- Bookings that are older than the cards.
SELECT add_pool('old', 'gpu=2, gpu_mem=160Gi'), put('old', 'gpu=1'), add_cards('old', 2, '80GB');
SELECT is(pins_on('old'), '{"gpu/0=1, gpu/0/mem=80Gi"}', 'an upcoming booking is pinned when the cards arrive');
SELECT lives_ok($$SELECT put('old', 'gpu=0.5, gpu_mem=70Gi')$$, 'the other card can be booked');
SELECT throws_ok($$SELECT put('old', 'gpu=0.5, gpu_mem=70Gi')$$, '23P01', NULL, 'and its own cannot');

SELECT add_pool('capped', 'gpu=2, gpu_mem=160Gi'), put('capped', 'gpu=1', day(1));
INSERT INTO resched.bookings (instance, during, demand, owner, preemptible) VALUES ('capped', day(), 'gpu=1', 'guest', true);
INSERT INTO resched.quotas (owner, amount, exempts_preemptible) VALUES ('guest', 'gpu=0', true);
CREATE FUNCTION make_firm() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.preemptible := false; RETURN NEW; END';
CREATE TRIGGER make_firm BEFORE UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION make_firm();
SELECT add_cards('capped', 2, '80GB');
SELECT is_empty($$SELECT * FROM resched.audit() WHERE owner IS NOT NULL$$, 'the update that pins is held to quotas like any other');
SELECT is(pins_on('capped'), '{NULL, "gpu/0=1, gpu/0/mem=80Gi"}', 'and one that is refused costs no other its pins');
DROP TRIGGER make_firm ON resched.bookings;
DELETE FROM resched.bookings WHERE instance = 'capped';
DELETE FROM resched.quotas;

SELECT add_pool('thirds', 'gpu=2'), put('thirds', 'gpu=0.6');
SELECT put('thirds', 'gpu=0.6'), put('thirds', 'gpu=0.6');
SELECT throws_ok($$SELECT add_cards('thirds', 2)$$, '23P01', NULL, 'cards on which the bookings do not fit are refused');
SELECT lives_ok($$SELECT add_cards('thirds', 3)$$, 'enough of them are not');
SELECT add_pool('memory', 'gpu=2, gpu_mem=300Gi'), put('memory', 'gpu=2, gpu_mem=300Gi');
SELECT throws_ok($$SELECT add_cards('memory', 2, '80GB')$$, '23P01', NULL, 'nor may they have too little memory');

SELECT add_pool('vague', 'gpu=2, gpu_mem=160Gi'), put('vague', 'gpu_mem=150Gi');
INSERT INTO resched.devices (instance, kind, ordinal, memory, share)
VALUES ('vague', 'gpu', 0, 80 * 2^30, 1), ('vague', 'gpu', 1, 80 * 2^30, 1), ('vague', 'gpu', 2, NULL, 0);
SELECT throws_ok(command || $$ WHERE instance = 'vague' AND ordinal = 2$$, '23P01', NULL, 'the card of unknown memory is needed: ' || command)
FROM unnest(ARRAY['DELETE FROM resched.devices', $$UPDATE resched.devices SET kind = 'cpu'$$]) command;
SELECT throws_ok($$ALTER TABLE resched.devices ALTER share TYPE numeric USING share * (instance <> 'old')::integer$$, '23P01', NULL,
                 'a card that is rewritten to supply nothing has not failed');

-- One that has begun keeps its history, and is counted without pins.
SELECT add_pool('busy', 'gpu=2, cpu=8');
SELECT put('busy', 'gpu=1, cpu=4', running()) AS job \gset
SELECT add_cards('busy', 2);
SELECT is(pins_on('busy'), '{NULL}', 'a running booking gets no pins');
SELECT results_eq($$SELECT instance, dimension, used FROM resched.audit()$$, $$VALUES ('busy', 'gpu/unpinned', 1::numeric)$$,
                  'audit shows it');
SELECT ok(resched.fits('busy', running(), 'gpu=0.6'), 'there is room beside it');
SELECT lives_ok($$SELECT put('busy', 'gpu=0.5', running(), 'gpu/0=0.5')$$, 'on either card');
SELECT throws_ok($$SELECT put('busy', 'gpu=0.5', running(), 'gpu/1=0.5')$$, '23P01', NULL, 'but not on both');
SELECT throws_ok($$DELETE FROM resched.devices WHERE instance = 'busy' AND ordinal = 1$$, '23P01', NULL,
                 'the card that it needs cannot be removed');
SELECT lives_ok(format($$UPDATE resched.bookings SET during = tstzrange(lower(during), now() + interval '2 hours') WHERE id = %s$$, :job),
                'it can be extended');
SELECT is((SELECT pins::text FROM resched.reschedule(:job, demand => 'gpu=1, cpu=2')), 'gpu/1=1', 'resized, the rest of it is pinned');
SELECT results_eq($$SELECT demand::text, pins::text FROM resched.bookings WHERE instance = 'busy' AND upper(during) <= now()$$,
                  $$VALUES ('cpu=4, gpu=1', NULL)$$, 'and its elapsed part is not');
SELECT is_empty('SELECT * FROM resched.audit()', 'which leaves nothing to audit');

-- It keeps one card throughout, so a clash outside the new booking's window counts too.
SELECT add_pool('long', 'gpu=3'), put('long', 'gpu=1', tstzrange(now() - interval '1 hour', upper(day(2)))), add_cards('long', 2);
SELECT put('long', 'gpu=1', day(0), 'gpu/0=1');
SELECT throws_ok($$SELECT put('long', 'gpu=1', day(1), 'gpu/1=1')$$, '23P01', NULL, 'an unpinned booking does not change cards');

SELECT add_pool('less', 'gpu=2, gpu_mem=160Gi'), put('less', 'gpu=2, gpu_mem=150Gi', running()), add_cards('less', 2, '80GB');
SELECT throws_ok($$UPDATE resched.bookings SET demand = 'gpu=1, gpu_mem=150Gi' WHERE instance = 'less'$$, '23P01', NULL,
                 'fewer cards must still hold its memory');
UPDATE resched.bookings SET demand = 'gpu=0.5, gpu_mem=10Gi' WHERE instance = 'less';
SELECT put('less', 'gpu=0.1, gpu_mem=70Gi', running()), put('less', 'gpu=0.1, gpu_mem=70Gi', running());
SELECT throws_ok($$UPDATE resched.bookings SET demand = 'gpu=0.5' WHERE instance = 'less' AND pins IS NULL$$, '23P01', NULL,
                 'and without gpu_mem it takes its share''s part');

-- A demand that only a pool allows.
SELECT add_pool('odd', 'gpu=4, cpu=8'), put('odd', 'gpu=2.5, cpu=4'), add_cards('odd', 4);
SELECT throws_ok($$SELECT put('odd', 'gpu=0.7'), put('odd', 'gpu=0.7')$$, '23P01', NULL, 'gpu=2.5 takes three cards');
SELECT lives_ok($$UPDATE resched.bookings SET demand = 'gpu=2.5, cpu=6' WHERE instance = 'odd'$$, 'its cpu can change');
SELECT lives_ok($$UPDATE resched.bookings SET demand = 'gpu=1.5' WHERE instance = 'odd'$$, 'it can shrink');
SELECT throws_ok($$UPDATE resched.bookings SET demand = 'gpu=1', models = '{H100}' WHERE instance = 'odd'$$, '23P01', NULL,
                 'but not to a model that the instance lacks');

-- Bookings that are older than the cards' memory.
SELECT add_pool('late', 'gpu=2, gpu_mem=160Gi'), add_cards('late', 2), put('late', 'gpu_mem=70Gi'), put('late', 'gpu_mem=70Gi');
UPDATE resched.devices SET memory = pg_size_bytes('80GB') WHERE instance = 'late';
SELECT is(pins_on('late'), '{gpu/0/mem=70Gi,gpu/1/mem=70Gi}', 'gpu_mem alone is pinned once the memory is known');
SELECT throws_ok($$SELECT put('late', 'gpu=1')$$, '23P01', NULL, 'and keeps whole cards from being booked');

-- A foreign key of the user's moves a booking.
CREATE TABLE jobs (id integer PRIMARY KEY, instance text, UNIQUE (id, instance));
ALTER TABLE resched.bookings ADD job integer, ADD FOREIGN KEY (job, instance) REFERENCES jobs (id, instance) ON UPDATE CASCADE;
SELECT resched.add_instance('from', 'gpu=2'), resched.add_instance('to', 'gpu=2'), add_pool('pool', 'gpu=9'), put('to', 'gpu=0.6');
INSERT INTO jobs VALUES (1, 'from'), (2, 'pool');
INSERT INTO resched.bookings (instance, during, demand, job) SELECT instance, day(), 'gpu=0.6', id FROM jobs;
UPDATE jobs SET instance = 'to' WHERE id = 1;
SELECT is(pins_on('to'), '{gpu/0=0.6,gpu/1=0.6}', 'a cascade chooses cards as an UPDATE does');
SELECT throws_ok($$UPDATE jobs SET instance = 'to' WHERE id = 2$$, '23P01', NULL, 'and is refused as one is');

-- Users' triggers change the row.
CREATE FUNCTION set_demand() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.demand := TG_ARGV[0]; RETURN NEW; END';
CREATE FUNCTION pad() RETURNS trigger LANGUAGE plpgsql
AS $$BEGIN NEW.during := tstzrange(lower(NEW.during), upper(NEW.during) + interval '1 hour'); RETURN NEW; END$$;
SELECT resched.add_instance('fitted', 'gpu=2', gpu_memory => '80Gi'), put('fitted', 'gpu=1', day(1));

SAVEPOINT padded;
CREATE TRIGGER zz_pad BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION pad();
SELECT gpus AS padded_gpus FROM resched.book(day(0), 'gpu=1', instance => 'fitted') \gset
ROLLBACK TO padded;
SELECT is(:'padded_gpus'::text, '1', 'book finds the card that suits the window as a trigger leaves it');

CREATE TRIGGER zz_demand BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION set_demand('gpu=0.6');
SELECT put('fitted', '', day(5)), put('fitted', '', day(5));
SELECT is((SELECT count(DISTINCT resched.gpus(pins)) FROM resched.bookings WHERE during = day(5)), 2::bigint,
          'cards are chosen for the demand that a trigger fills in');
SELECT throws_ok($$SELECT put('fitted', '', day(5))$$, '23P01', NULL, 'and a third share is refused');

ALTER TABLE resched.bookings DISABLE TRIGGER "~resched_complete";
SELECT lives_ok($$SELECT put('fitted', '', day(6)), put('fitted', '', day(6))$$, 'rows can be written without the chooser');
SELECT throws_ok($$SELECT put('fitted', '', day(6))$$, '23P01', NULL, 'and are counted all the same');
SELECT ok(NOT resched.fits('fitted', day(6), 'gpu=0.6') AND resched.fits('fitted', day(6), 'gpu=0.4'), 'by the questions too');
DROP TRIGGER zz_demand ON resched.bookings;
ALTER TABLE resched.bookings ENABLE TRIGGER "~resched_complete";
UPDATE resched.bookings SET pins = pins WHERE during = day(6);
SELECT is_empty($$SELECT * FROM resched.audit() WHERE instance = 'fitted'$$, 'any update pins them');

SELECT put('fitted', 'gpu=0.25, gpu_mem=1Gi', day(7)) AS small, put('fitted', 'gpu=0.25, gpu_mem=70Gi', day(7), 'gpu/0=0.25') \gset
ALTER TABLE resched.bookings DISABLE TRIGGER "~resched_complete";
SELECT throws_ok(format($$UPDATE resched.bookings SET demand = 'gpu=0.25, gpu_mem=20Gi' WHERE id = %s$$, :small), '23P01', NULL,
                 'gpu_mem beyond the pins is charged to the card');
SELECT throws_ok(format($$UPDATE resched.bookings SET demand = 'gpu=0.25' WHERE id = %s$$, :small), '23P01', NULL,
                 'and so is the memory that goes with a share');
ALTER TABLE resched.bookings ENABLE TRIGGER "~resched_complete";

-- A trigger skips the row.
SELECT put('fitted', 'gpu=2', running()) AS job \gset
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION skip();
SELECT throws_ok($$SELECT resched.book(day(9), 'gpu=1')$$, '09000', NULL, 'book does not pass for done');
SELECT throws_ok($$SELECT resched.block('fitted', day(9))$$, '09000', NULL, 'nor does block');
SELECT throws_ok(format($$SELECT resched.reschedule(%s, demand => 'gpu=1')$$, :job), '09000', NULL, 'and no elapsed time is lost');
DROP TRIGGER skip ON resched.bookings;
CREATE RULE announce AS ON INSERT TO resched.bookings DO ALSO NOTIFY booked;
SELECT throws_like(format($$SELECT resched.reschedule(%s, demand => 'gpu=1')$$, :job), 'rule "announce"%', 'a rule in the way is named');
DROP RULE announce ON resched.bookings;
SELECT lives_ok(format($$SELECT resched.reschedule(%s, demand => 'gpu=1')$$, :job), 'without them it is resized');

SELECT * FROM finish();
ROLLBACK;
