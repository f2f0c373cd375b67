-- A database with everything that a backup, an upgrade or a replica could lose.  estate.py creates its roles.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup('estate_owner');

CREATE TABLE projects (code text PRIMARY KEY, allowance resched.resources);
INSERT INTO projects VALUES ('fold', 'gpu=2, "Odd, ""name"""=0.000001, ram=1Ei');
ALTER TABLE resched.bookings ADD project text REFERENCES projects, ADD CONSTRAINT few_models CHECK (cardinality(models) < 9);
CREATE INDEX by_project ON resched.bookings (project, demand);
CREATE FUNCTION default_project() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN NEW.project := coalesce(NEW.project, 'fold'); RETURN NEW; END $$;
CREATE TRIGGER default_project BEFORE INSERT ON resched.bookings FOR EACH ROW EXECUTE FUNCTION default_project();
CREATE VIEW my_load AS SELECT instance, resched.peak(during, demand) FROM resched.bookings GROUP BY instance;
SELECT resched.grant_access('estate_team', 'book', own_only => true);
CREATE POLICY no_secrets ON resched.bookings AS RESTRICTIVE TO estate_team USING (meta IS DISTINCT FROM '"secret"');

SELECT resched.add_instance('kestrel', 'cpu=16, ram=64Gi, gpu=4', 'east', gpu_model => 'H100', gpu_memory => '80Gi', numa_nodes => 2);
SELECT resched.add_instance('Saal "Süd"', 'seats=8');
SELECT resched.add_instance('node' || n, 'cpu=8', 'west') FROM generate_series(1, 40) n;
UPDATE resched.clusters SET cpu_core_hours = 1000, card_hours = '{"H100": 500}';
INSERT INTO resched.quotas (owner, amount, hours, during) VALUES ('estate_team', 'cpu=6', 'gpu=100', '[2130-01-01Z,2131-01-01Z)');

-- History, which today's capacity would not hold.  There is enough of it for the indexes to have several levels.
INSERT INTO resched.bookings (instance, during, demand)
SELECT 'node' || 1 + n % 40, resched.span(timestamptz '2020-01-01Z' + n / 40 * interval '1 hour'), 'cpu=8' FROM generate_series(0, 999) n;
SELECT resched.set_capacity('node1', 'cpu=2', '(,)');

-- A lapsed hold whose room was resold, and a live one.
INSERT INTO resched.bookings (instance, during, demand, state, expires_at) VALUES
    ('Saal "Süd"', '[2130-03-01Z,2130-03-02Z)', 'seats=8', 'held', '2020-01-01Z'),
    ('Saal "Süd"', '[2130-03-01Z,2130-03-02Z)', 'seats=5', 'confirmed', NULL),
    ('Saal "Süd"', '[2130-03-01Z,2130-03-02Z)', 'seats=2', 'held', '2129-01-01Z'),
    ('Saal "Süd"', '[2130-03-01Z,2130-03-02Z)', 'seats=8', 'cancelled', NULL);

-- A group, pins, a card that fails under its booking, and two forced excesses.
SELECT FROM resched.book('[2130-03-01Z,2130-03-02Z)', 'cpu=2, gpu=0.5', replicas => 2, pin_cpus => true,
                         owner => 'estate_team', request_key => 'first');
SELECT FROM resched.book('[2130-03-01Z,2130-03-02Z)', 'cpu=1', 'node2', owner => 'estate_team', meta => '"secret"');
SELECT FROM resched.book('[2130-03-01Z,2130-03-02Z)', 'cpu=8', 'node3');
UPDATE resched.devices SET healthy = false WHERE kind = 'gpu' AND ordinal = 0;
SELECT FROM resched.block('node2', '[2130-03-01Z,2130-03-02Z)', force => true);
SELECT resched.set_capacity('node3', 'cpu=4', '[2130-01-01Z,)', force => true);

-- So that the next id is not simply one more than the greatest.
SELECT nextval(pg_get_serial_sequence('resched.bookings', 'id')) FROM generate_series(1, 7);

-- Constraints on own tables, each with a violation that was there before it.
CREATE SCHEMA "Front Desk";
CREATE TABLE "Front Desk"."Rooms" ("roomId" integer PRIMARY KEY, "Beds" integer);
CREATE TABLE "Front Desk"."Stays" (
    gone integer, id serial, "roomId" integer REFERENCES "Front Desk"."Rooms", "checkIn" date, "checkOut" date,
    "Guests" integer, "Status" text DEFAULT 'booked', "lapsesAt" timestamptz, PRIMARY KEY (id, "checkIn")
) PARTITION BY RANGE ("checkIn");
CREATE TABLE "Front Desk"."Early" PARTITION OF "Front Desk"."Stays" FOR VALUES FROM (MINVALUE) TO ('2130-03-05');
CREATE TABLE "Front Desk"."Late" PARTITION OF "Front Desk"."Stays" DEFAULT;
ALTER TABLE "Front Desk"."Stays" DROP gone;
INSERT INTO "Front Desk"."Rooms" VALUES (1, 4), (2, 4);
INSERT INTO "Front Desk"."Stays" ("roomId", "checkIn", "checkOut", "Guests", "Status", "lapsesAt") VALUES
    (1, '2130-03-01', '2130-03-09', 3, 'booked', NULL),
    (1, '2130-03-05', '2130-03-09', 9, 'won''t come', NULL),
    (1, '2130-03-05', '2130-03-09', 9, 'booked', '2000-01-01Z'),
    (2, '2130-03-01', '2130-03-09', 3, 'booked', NULL),
    (2, '2130-03-06', '2130-03-09', 3, 'booked', NULL);
SELECT resched.add_constraint('"Front Desk"."Stays"', key => 'roomId', during => '"checkIn", "checkOut"', amount => 'Guests',
                              capacity_column => '"Front Desk"."Rooms"."Beds"', predicate => $$"Status" <> 'won''t come'$$,
                              expires => 'lapsesAt', bounds => '[]', timing => 'deferrable', validate => false);

CREATE TABLE jobs (id integer PRIMARY KEY, host text, during tstzrange, needs resched.resources);
INSERT INTO jobs VALUES (1, 'a', '(,)', 'cpu=1.5'), (2, 'b', '(,)', 'cpu=3');
SELECT resched.add_constraint('jobs', 'host', 'during', amount => 'needs', capacity => 'cpu=2', validate => false);
