-- What book() and its kin say when they find no room.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.setup();
\set morning '''[2130-03-01 09:00Z, 2130-03-01 12:00Z)'''
\set evening '''[2130-03-01 18:00Z, 2130-03-01 20:00Z)'''

SELECT * FROM resched.book(:morning, 'cpu=1');

-- One instance
SELECT resched.add_instance('kestrel', 'cpu=8, gpu=2', 'east', gpu_model => 'H100');
SELECT instance, gpus FROM resched.book(:morning, 'cpu=6, gpu=0.6');
SELECT instance, gpus FROM resched.book(:morning, 'gpu=0.6');
SELECT * FROM resched.book(:morning, 'cpu=4');
SELECT * FROM resched.book(:morning, 'cpu=9');
SELECT * FROM resched.book(:morning, 'gpu=0.6');
SELECT * FROM resched.book(:morning, exclusive => true);
SELECT * FROM resched.book(:evening, 'cpu=1', pin_cpus => true);
SELECT * FROM resched.book(:evening, 'gpu=1', models => '{h100}');

-- Several
SELECT resched.add_instance(name, 'cpu=4', 'west', '{"ssd": true}') FROM unnest('{merlin, osprey, wren}'::text[]) name;
UPDATE resched.instances SET schedulable = false WHERE name = 'wren';
SELECT state FROM resched.block('osprey', :morning);
SELECT * FROM resched.book(:morning, 'cpu=5', labels => '{"ssd": true}');
SELECT * FROM resched.book(:morning, 'cpu=2', replicas => 4);
SELECT * FROM resched.book_together(:morning, '{cpu=3, cpu=2}');
SELECT booked, reason FROM resched.try_book(:morning, 'cpu=5');

-- Clusters whose hours are not known
SELECT * FROM resched.book(:evening, 'cpu=1', cluster_strategy => 'dynamic');
SELECT * FROM resched.book(:evening, 'cpu=1', replicas => 2, cluster_strategy => 'dynamic');

-- A quota, where there is room and where there is none
INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'cpu=1');
SELECT * FROM resched.book(:evening, 'cpu=2', owner => 'lumen');
SELECT * FROM resched.book(:morning, 'cpu=5', owner => 'lumen');

-- A series
SELECT * FROM resched.book_series('[2130-02-28 09:00Z, 2130-02-28 10:00Z)', 'FREQ=DAILY;COUNT=3', 'UTC', 'cpu=8');

SELECT count(*) FROM resched.bookings;

SET client_min_messages = warning;
DROP SCHEMA resched CASCADE;
