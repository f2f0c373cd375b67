-- A fleet small enough to be fought over.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup();

-- Writes find an instance by its number, which a rename leaves alone, and a booking by its tag.
ALTER TABLE resched.instances ADD number integer, ADD former text;
-- The rows of book() take tags in turn: under one tag they would come faster than they are deleted, and fill the fleet.
CREATE SEQUENCE tags MINVALUE 0 MAXVALUE 31 CYCLE;
ALTER TABLE resched.bookings ADD tag integer NOT NULL DEFAULT nextval('tags');
CREATE INDEX ON resched.bookings (tag);

SELECT resched.add_instance('node0', 'cpu=4, ram=8Gi, gpu=2', gpu_memory => '16Gi', numa_nodes => 2);
SELECT resched.add_instance('node1', 'cpu=4, ram=8Gi, gpu=2', gpu_memory => '16Gi', numa_nodes => 1);
SELECT resched.add_instance('node2', 'cpu=6, ram=8Gi, gpu=3', gpu_memory => '16Gi', numa_nodes => 2);
-- A pool: it has totals, but no devices until it gains cards.
INSERT INTO resched.instances (name) VALUES ('node3');
INSERT INTO resched.capacities (instance, amount) VALUES ('node3', 'cpu=6, ram=12Gi, gpu=2, gpu_mem=32Gi');
UPDATE resched.instances SET number = right(name, 1)::integer, labels = jsonb_build_object('rack', (right(name, 1)::integer / 2)::text);

INSERT INTO resched.quotas (id, owner, amount, hours)
VALUES (0, 'ann', 'cpu=5, gpu=2', NULL), (1, 'bob', NULL, 'cpu=24');

-- The people of a department race for its hours.  Its day ends at 05:00Z, in the midst of the storm's windows.
INSERT INTO resched.owners (name, parent)
VALUES ('vision', 'cs'), ('speech', 'cs'), ('ann', 'vision'), ('bob', 'vision'), ('cyd', 'speech');
INSERT INTO resched.quotas (id, owner, hours, period, time_zone) VALUES (100, 'cs', 'cpu=16', 'day', 'America/New_York');
UPDATE resched.devices SET model = 'H100' WHERE kind = 'gpu' AND ordinal = 1;
UPDATE resched.instances SET owners = '{cs, bio, dee}' WHERE number = 1;

-- A job's bookings follow it from one instance to another.
CREATE TABLE jobs (id integer PRIMARY KEY, instance text REFERENCES resched.instances ON UPDATE CASCADE, UNIQUE (id, instance));
INSERT INTO jobs SELECT number, name FROM resched.instances;
ALTER TABLE resched.bookings ADD job integer, ADD FOREIGN KEY (job, instance) REFERENCES jobs (id, instance) ON UPDATE CASCADE;

-- A write names one of two triggers in "amend", which then gives the row the demand or window that is beside it.
-- "unchosen" stays on a row whose demand for cards may not be the one that they were chosen for.
ALTER TABLE resched.bookings ADD amend text, ADD new_demand resched.resources, ADD new_during tstzrange,
                             ADD unchosen boolean NOT NULL DEFAULT false;
CREATE FUNCTION amend() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- No instance is kept for her.
    IF NEW.amend = 'late' AND TG_OP = 'INSERT' AND NEW.tag % 4 = 3 THEN
        NEW.owner := 'eve';
    END IF;
    NEW.demand := coalesce(NEW.new_demand, NEW.demand);
    NEW.during := coalesce(NEW.new_during, NEW.during);
    NEW.amend := NULL;
    RETURN NEW;
END
$$;
-- Triggers fire in order of name, so the chooser's must be renamed to follow the second.
CREATE TRIGGER early BEFORE INSERT OR UPDATE ON resched.bookings FOR EACH ROW WHEN (NEW.amend = 'early') EXECUTE FUNCTION amend();
CREATE TRIGGER "~~late" BEFORE INSERT OR UPDATE ON resched.bookings FOR EACH ROW WHEN (NEW.amend = 'late') EXECUTE FUNCTION amend();

-- book() updates a row only to move it or cut it.  The second error is of a class that it does not take for a veto.
CREATE SEQUENCE moves;
CREATE SEQUENCE cuts;
CREATE FUNCTION check_consent() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    is_cut CONSTANT boolean := NEW.preempted_by IS DISTINCT FROM OLD.preempted_by;
BEGIN
    IF current_query() LIKE '%/* alone */' THEN
        RAISE check_violation;
    END IF;
    IF is_cut OR current_query() ~ 'resched\.book(_together)?\(' THEN
        PERFORM nextval(CASE WHEN is_cut THEN 'public.cuts' ELSE 'public.moves' END::regclass);
        IF OLD.state NOT IN ('confirmed', 'held') OR NOT (CASE WHEN is_cut THEN OLD.preemptible ELSE OLD.flexible END) THEN
            RAISE internal_error USING MESSAGE = format('without consent, %s became %s', OLD, NEW);
        END IF;
    END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER check_consent BEFORE UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION check_consent();
