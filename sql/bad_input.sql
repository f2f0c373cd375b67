-- Bad input gets a message that says what to do, and changes nothing.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT resched.fits('kestrel', '(,)');
SELECT resched.setup();
SELECT resched.add_instance('kestrel', 'cpu=64, ram=512Gi, gpu=8');
\set day '''[2130-03-01, 2130-03-02)'''
\set book 'INSERT INTO resched.bookings (instance, during, demand, pins, state) VALUES'

-- Rows.
:book ('kestrel', 'empty', 'cpu=1', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', '("2130-03-01 00:00", "2130-03-01 00:00:00.000001")', 'cpu=1', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', NULL, 'cpu=1', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book (NULL, :day, 'cpu=1', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('merlin', :day, 'cpu=1', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, NULL, NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, 'ram=64', NULL, 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, 'cpu=1', NULL, 'pending'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, 'cpu=1', 'core/1=1', 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, 'cpu=2', 'cpu/1=1', 'held'); \echo :LAST_ERROR_SQLSTATE
:book ('kestrel', :day, 'gpu=2', 'gpu/1=1', 'held'); \echo :LAST_ERROR_SQLSTATE
INSERT INTO resched.capacities (instance, amount) VALUES ('kestrel', 'storage=500'); \echo :LAST_ERROR_SQLSTATE
INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('kestrel', 'fpga', 0); \echo :LAST_ERROR_SQLSTATE
INSERT INTO resched.devices (instance, kind, ordinal) VALUES ('kestrel', 'gpu', -1); \echo :LAST_ERROR_SQLSTATE
UPDATE resched.devices SET memory = 80; \echo :LAST_ERROR_SQLSTATE
UPDATE resched.devices SET share = -1; \echo :LAST_ERROR_SQLSTATE
UPDATE resched.instances SET labels = '["a"]'; \echo :LAST_ERROR_SQLSTATE

-- Inventory.
SELECT resched.add_instance('merlin', NULL); \echo :LAST_ERROR_SQLSTATE
SELECT resched.add_instance('merlin', 'gpu=1.5'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.add_instance('merlin', 'gpu=1e9'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.add_instance('merlin', 'gpu=1', gpu_memory => 80); \echo :LAST_ERROR_SQLSTATE
SELECT resched.add_instance('merlin', 'cpu=2', numa_nodes => 3); \echo :LAST_ERROR_SQLSTATE
SELECT resched.set_capacity('merlin', 'cpu=2'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.set_capacity('kestrel', 'ram=2'); \echo :LAST_ERROR_SQLSTATE

-- Questions.
SELECT resched.span('2130-03-02', '2130-03-01'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.fits('merlin', :day, 'cpu=1'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.fits(NULL, :day, 'cpu=1'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.available('kestrel', 'empty'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.timeline('kestrel', '(,)', '1 hour'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.timeline('kestrel', :day, '0'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.timeline('kestrel', :day, '1 ms'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.earliest('kestrel', 'cpu=1', '-1 hour'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.candidates(:day, 'cpu=1', cluster => 'east'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.candidates(:day, 'cpu=1', labels => '"east"'); \echo :LAST_ERROR_SQLSTATE
SELECT * FROM resched.overlapping(NULL); \echo :LAST_ERROR_SQLSTATE
SELECT * FROM resched.overlapping('empty'); \echo :LAST_ERROR_SQLSTATE
SELECT * FROM resched.overlapping(:day, 'merlin'); \echo :LAST_ERROR_SQLSTATE

-- Placement.
SELECT resched.pick_gpus('kestrel', :day, 'cpu=1'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.pick_gpus('kestrel', :day, 'gpu=1', cards => 3); \echo :LAST_ERROR_SQLSTATE
SELECT resched.book(:day, 'cpu=1', instance => 'merlin'); \echo :LAST_ERROR_SQLSTATE
SELECT resched.book(:day, 'cpu=0.125', pin_cpus => true); \echo :LAST_ERROR_SQLSTATE

SELECT (SELECT count(*) FROM resched.bookings) AS bookings, (SELECT count(*) FROM resched.instances) AS instances,
       resched.available('kestrel', :day);
DROP SCHEMA resched CASCADE;
