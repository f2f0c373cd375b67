-- Taking away what is booked: by set_capacity(), block(), devices, quotas, TRUNCATE and schema changes.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.setup();
\set morning '''[2130-03-01 09:00Z, 2130-03-01 12:00Z)'''
\set evening '''[2130-03-01 18:00Z, 2130-03-01 20:00Z)'''

SELECT resched.add_instance('kestrel', 'cpu=16, gpu=2');
INSERT INTO resched.bookings (id, instance, during, demand, owner) VALUES (101, 'kestrel', :morning, 'cpu=4, gpu=2', 'lumen');
INSERT INTO resched.bookings (id, instance, during, demand, owner)
SELECT id, 'kestrel', :evening, 'cpu=1', 'quill' FROM generate_series(201, 212) id;

-- Capacities
SELECT resched.set_capacity('kestrel', 'cpu=3', :morning);
SELECT resched.set_capacity('kestrel', 'cpu=8', :evening);
UPDATE resched.capacities SET amount = 'cpu=16, gpu=1';
TRUNCATE resched.capacities;

-- Maintenance
SELECT * FROM resched.block('kestrel', :morning);
SELECT * FROM resched.block('kestrel', :morning, 'cpu=14');
SELECT * FROM resched.block('kestrel', :morning, 'cpus=1');

-- Quotas and budgets
INSERT INTO resched.quotas (owner, amount) VALUES ('lumen', 'gpu=1');
INSERT INTO resched.quotas (owner, during, hours) VALUES ('lumen', '[2130-03-01, 2130-04-01)', 'gpu=5');

-- Devices
DELETE FROM resched.devices WHERE ordinal = 1;
TRUNCATE resched.devices;

-- A failed card whose total was lowered for it cannot simply be mended.
UPDATE resched.devices SET healthy = false WHERE ordinal = 1;
UPDATE resched.capacities SET amount = 'cpu=16, gpu=1';
UPDATE resched.devices SET healthy = true WHERE ordinal = 1;
UPDATE resched.capacities SET amount = 'cpu=16, gpu=2';
UPDATE resched.devices SET healthy = true WHERE ordinal = 1;

-- An instance's first cards must hold the bookings that it has.
SELECT resched.add_instance('merlin', 'cpu=1');
UPDATE resched.capacities SET amount = 'gpu=2' WHERE instance = 'merlin';
INSERT INTO resched.bookings (id, instance, during, demand) VALUES (301, 'merlin', :morning, 'gpu=2');
INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('merlin', 'gpu', 0);

-- A column that is swapped for another
BEGIN;
ALTER TABLE resched.capacities RENAME amount TO old_amount;
ALTER TABLE resched.capacities ADD amount resched.resources NOT NULL DEFAULT 'cpu=8, gpu=2';
ROLLBACK;

-- Rows that were written while the guard was off
BEGIN;
ALTER TABLE resched.bookings DISABLE TRIGGER USER;
INSERT INTO resched.bookings (id, instance, during, demand, exclusive) VALUES (401, 'kestrel', :evening, 'cpu=1', true);
SET LOCAL client_min_messages = warning;
SELECT resched.setup();
ROLLBACK;

-- Nothing above left an excess, but force does.
SELECT * FROM resched.audit();
SELECT resched.set_capacity('kestrel', 'cpu=3', :morning, force => true);
SELECT * FROM resched.audit();

SET client_min_messages = warning;
DROP SCHEMA resched CASCADE;
