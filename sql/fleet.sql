-- The README's path on the built-in tables: an instance, bookings, the questions and the reports.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
RESET client_min_messages;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.setup();
\set evening '''[2130-03-01 16:00Z, 2130-03-01 18:00Z)'''
\set day '''[2130-03-01 00:00Z, 2130-03-02 00:00Z)'''

SELECT resched.add_instance('kestrel', 'cpu=64, ram=512Gi, gpu=8');
INSERT INTO resched.bookings (instance, during, demand, owner)
VALUES ('kestrel', '[2130-03-01 09:00Z, 2130-03-01 17:00Z)', 'cpu=16, gpu=6', 'lumen') RETURNING id, resched.gpus(pins);
INSERT INTO resched.bookings (instance, during, demand) VALUES ('kestrel', :evening, 'gpu=4');

-- Questions
SELECT resched.available('kestrel', :evening);
SELECT resched.fits('kestrel', :evening, 'gpu=2') AS two, resched.fits('kestrel', :evening, 'gpu=4') AS four;
SELECT * FROM resched.conflicts('kestrel', :evening, 'gpu=4');
SELECT * FROM resched.timeline('kestrel', :evening);
SELECT resched.earliest('kestrel', 'gpu=4', '2 hours', within => '[2130-03-01 09:00Z,)');

-- book() chooses the cards, the instance and the start.
SELECT instance, gpus, state FROM resched.book(:evening, 'cpu=8, ram=64Gi, gpu=2', owner => 'quill');
SELECT resched.add_instance('merlin', 'cpu=16, gpu=4');
SELECT * FROM resched.candidates(:evening, 'gpu=2');
SELECT instance, gpus FROM resched.book(:evening, 'gpu=2', replicas => 2, owner => 'quill');
SELECT instance, during FROM resched.book('[2130-03-01 09:00Z,)', 'gpu=8', duration => '3 hours', owner => 'lumen');
SELECT id, instance, during, demand, owner FROM resched.bookings ORDER BY id;

-- Reports
SELECT instance, capacity_hours, used_hours, peak, round(utilization, 4) AS utilization
FROM resched.utilization(:day) WHERE dimension = 'gpu';
SELECT owner, hours, bookings FROM resched.usage(:day) WHERE dimension = 'gpu';
SELECT * FROM resched.audit(:day);

SET client_min_messages = warning;
DROP SCHEMA resched CASCADE;
