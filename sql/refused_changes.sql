-- Changes that would break what a booking asked for, or that a group cannot make.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.setup();
\set morning '''[2130-03-01 09:00Z, 2130-03-01 12:00Z)'''
\set evening '''[2130-03-01 18:00Z, 2130-03-01 20:00Z)'''

-- Labels
SELECT resched.add_instance('east', 'seats=2', labels => '{"step_free": true}'), resched.add_instance('west', 'seats=2');
SELECT id FROM resched.book(:morning, 'seats=1', labels => '{"step_free": true}') \gset
UPDATE resched.bookings SET instance = 'west' WHERE id = :id;

-- Models
SELECT resched.add_instance('kestrel', 'gpu=4', gpu_model => 'H100');
INSERT INTO resched.bookings (instance, during, exclusive, models) VALUES ('kestrel', :morning, true, '{T4}');
INSERT INTO resched.bookings (instance, during, demand, pins, models) VALUES ('kestrel', :morning, 'gpu=1', 'gpu/0=1', '{T4}');
INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', '(, 2130-01-01)', 'gpu=1') RETURNING id \gset
UPDATE resched.bookings SET models = '{T4}' WHERE id = :id;

-- A GPU strategy, where no linked pair is whole
UPDATE resched.devices SET topology = jsonb_build_object('link', ordinal / 2);
INSERT INTO resched.bookings (instance, during, demand, pins) VALUES ('kestrel', :evening, 'gpu=2', 'gpu/0=1, gpu/2=1');
SELECT id FROM resched.book(:morning, 'gpu=2', gpu_strategy => 'deviceAffinity') \gset
SELECT gpus FROM resched.reschedule(:id, :evening);

-- Cores, with a policy and without.  Though they are oversold, each gives a booking one cpu at most.
SELECT resched.add_instance('wren', 'cpu=4', numa_nodes => 2);
UPDATE resched.devices SET share = 4 WHERE kind = 'cpu';
UPDATE resched.capacities SET amount = 'cpu=16' WHERE instance = 'wren';
SELECT id FROM resched.book(:morning, 'cpu=2', pin_cpus => true, policy => 'single-numa-node') \gset
SELECT cpuset FROM resched.reschedule(:id, demand => 'cpu=3');
SELECT id FROM resched.book(:evening, 'cpu=2', pin_cpus => true) \gset
SELECT cpuset FROM resched.reschedule(:id, demand => 'cpu=5');

-- A group
SELECT min(id) AS id FROM resched.book(:evening, 'seats=1', instance => 'east', replicas => 2) \gset
SELECT during FROM resched.reschedule(:id, :morning, whole_group => true);

SET client_min_messages = warning;
DROP SCHEMA resched CASCADE;
