-- A fleet small enough to be fought over.

CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SELECT resched.setup();

-- Writes find an instance by its number, which a rename leaves alone, and a booking by its tag.
ALTER TABLE resched.instances ADD number integer;
-- The rows of book() take tags in turn: under one tag they would come faster than they are deleted, and fill the fleet.
CREATE SEQUENCE tags MINVALUE 0 MAXVALUE 31 CYCLE;
ALTER TABLE resched.bookings ADD tag integer NOT NULL DEFAULT nextval('tags');
CREATE INDEX ON resched.bookings (tag);

SELECT resched.add_instance('node0', 'cpu=4, ram=8Gi, gpu=2', gpu_memory => '16Gi', numa_nodes => 2);
SELECT resched.add_instance('node1', 'cpu=4, ram=8Gi, gpu=2', gpu_memory => '16Gi', numa_nodes => 1);
SELECT resched.add_instance('node2', 'cpu=6, ram=8Gi, gpu=3', gpu_memory => '16Gi', numa_nodes => 2);
UPDATE resched.instances SET number = right(name, 1)::integer;

INSERT INTO resched.quotas (id, owner, amount, hours)
VALUES (0, 'ann', 'cpu=5, gpu=2', NULL), (1, 'bob', NULL, 'cpu=24');
