-- What the guard says of a booking that does not fit.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.setup();
\set morning '''[2130-03-01 09:00Z, 2130-03-01 12:00Z)'''
\set evening '''[2130-03-01 18:00Z, 2130-03-01 20:00Z)'''
\set insert 'INSERT INTO resched.bookings (instance, during, demand) VALUES'

-- Amounts
SELECT resched.add_instance('hall', 'seats=40, ram=8Gi');
:insert ('hall', :morning, 'seats=40, ram=6Gi');
:insert ('hall', :morning, 'seats=1');
:insert ('hall', :morning, 'ram=4Gi');
:insert ('hall', :evening, 'seats=41');
:insert ('hall', :evening, 'desks=2');
:insert ('hall', '[2130-03-01 08:00Z, 2130-03-01 09:00Z]', 'seats=2');
:insert ('hall', '(, 2130-03-01 10:00Z)', 'seats=2');

-- Exclusive bookings and maintenance
INSERT INTO resched.bookings (instance, during, exclusive) VALUES ('hall', :morning, true);
INSERT INTO resched.bookings (instance, during, demand, exclusive) VALUES ('hall', :evening, 'seats=1', true);
:insert ('hall', :evening, 'seats=1');
SELECT resched.add_instance('studio', 'seats=10');
SELECT state FROM resched.block('studio', :morning);
:insert ('studio', :morning, 'seats=1');
SELECT state FROM resched.block('studio', :evening, 'seats=8');
:insert ('studio', :evening, 'seats=3');

-- Cards
SELECT resched.add_instance('kestrel', 'gpu=2', gpu_model => 'H100');
:insert ('kestrel', :morning, 'gpu=0.6'), ('kestrel', :morning, 'gpu=0.6');
:insert ('kestrel', :morning, 'gpu=0.6');
INSERT INTO resched.bookings (instance, during, demand, pins) VALUES ('kestrel', :evening, 'gpu=1', 'gpu/7=1');
INSERT INTO resched.bookings (instance, during, demand, models) VALUES ('kestrel', :evening, 'gpu=1', '{A100, T4}');

-- A running booking that is older than the cards needs one of them whole.
SELECT resched.add_instance('merlin', 'cpu=1');
UPDATE resched.capacities SET amount = 'gpu=2' WHERE instance = 'merlin';
INSERT INTO resched.bookings (id, instance, during, demand) VALUES (100, 'merlin', '(, 2130-03-01 09:00Z)', 'gpu=1');
INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('merlin', 'gpu', 0), ('merlin', 'gpu', 1);
INSERT INTO resched.bookings (instance, during, demand, pins) VALUES ('merlin', :morning, 'gpu=1', 'gpu/0=0.5, gpu/1=0.5');
UPDATE resched.bookings SET during = '(, 2130-03-01 10:00Z)' WHERE id = 100;

-- Quotas and budgets
SELECT resched.add_instance('osprey', 'cpu=8');
INSERT INTO resched.quotas (owner, during, amount, hours) VALUES ('lumen', '[2130-03-01, 2130-04-01)', 'cpu=4', 'cpu=10');
INSERT INTO resched.quotas (owner, hours) VALUES ('quill', 'cpu=10');
INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('osprey', :evening, 'cpu=5', 'lumen');
INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('osprey', :morning, 'cpu=4', 'lumen');
INSERT INTO resched.bookings (instance, during, demand, owner) VALUES ('osprey', '[2130-03-01,)', 'cpu=1', 'quill');

-- A booking that has begun cannot be put off.
INSERT INTO resched.bookings (id, instance, during, demand)
VALUES (101, 'osprey', '(, 2130-03-01 09:00Z)', 'cpu=5'), (102, 'osprey', :morning, 'cpu=5');
UPDATE resched.bookings SET during = '(, 2130-03-01 10:00Z)' WHERE id = 101;

-- The search for a hint gives up behind a long queue.
SELECT resched.add_instance('wren', 'cpu=1');
INSERT INTO resched.bookings (id, instance, during, demand)
SELECT 1000 + n, 'wren', resched.span(timestamptz '2130-03-01' + n * interval '1 hour'), 'cpu=1' FROM generate_series(0, 9999) n;
:insert ('wren', :morning, 'cpu=1');

-- One who may not read the tables gets no figures.
BEGIN;
CREATE ROLE regress_resched_writer;
GRANT INSERT ON resched.bookings TO regress_resched_writer;
SET ROLE regress_resched_writer;
:insert ('hall', :morning, 'seats=1');
ROLLBACK;

SELECT instance, count(*) FROM resched.bookings GROUP BY instance ORDER BY instance;

SET client_min_messages = warning;
DROP SCHEMA resched CASCADE;
