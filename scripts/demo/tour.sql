-- The tour of "make demo".  It is fed to psql on standard input, so that no file name is put before the refusal.
\i scripts/demo/fleet.sql
\pset pager off
\pset footer off
\set SHOW_CONTEXT never
\set ECHO queries

\echo
\echo '== 1. Three machines in two clusters'
\echo
SELECT i.cluster, i.name, c.amount
FROM resched.instances i JOIN resched.capacities c ON c.instance = i.name ORDER BY 1, 2;

\echo '== 2. A booking is a row. Bookings may overlap while their sum fits'
\echo
INSERT INTO resched.bookings (instance, during, demand)
VALUES ('kestrel', '[2030-03-01 09:00Z, 2030-03-01 17:00Z)', 'cpu=16, gpu=6'),
       ('kestrel', '[2030-03-01 10:00Z, 2030-03-01 12:00Z)', 'cpu=8, gpu=0.5')
RETURNING id, demand, resched.gpus(pins);

\echo '== 3. One that does not fit is refused, with the reason and the next opening'
\echo
\set ON_ERROR_STOP off
INSERT INTO resched.bookings (instance, during, demand)
VALUES ('kestrel', '[2030-03-01 16:00Z, 2030-03-01 18:00Z)', 'gpu=4');
\set ON_ERROR_STOP on

\echo
\echo '== 4. What is free, and when?'
\echo
SELECT during, free FROM resched.timeline('kestrel', '[2030-03-01 09:00Z, 2030-03-01 18:00Z)');
SELECT resched.earliest('kestrel', 'gpu=2', '3 hours', within => '[2030-03-01 09:00Z,)');

\echo '== 5. Which machine has room for the refused booking?'
\echo
SELECT * FROM resched.candidates('[2030-03-01 16:00Z, 2030-03-01 18:00Z)', 'gpu=4');

\echo '== 6. Choose a cluster: the one with the most GPU hours left'
\echo
SELECT * FROM resched.pick_clusters('gpu');

\echo '== 7. Choose a machine in it, its GPUs and its cores, and book them'
\echo
SELECT instance, gpus, cpuset
FROM resched.book('[2030-03-01 16:00Z, 2030-03-01 18:00Z)', 'cpu=4, ram=32Gi, gpu=2',
                  cluster => 'hills', pin_cpus => true);
SELECT instance, gpus, cpuset
FROM resched.book('[2030-03-01 17:00Z, 2030-03-01 19:00Z)', 'cpu=8, ram=64Gi, gpu=3',
                  cluster => 'hills', pin_cpus => true);

\echo '== 8. Hold a group, at the earliest time when all of it fits, then confirm it'
\echo
SELECT id, instance, lower(during) AS starts, gpus, state
FROM resched.book('[2030-03-01 09:00Z,)', 'cpu=8, gpu=4', replicas => 3, duration => '2 hours', hold => '10 minutes');
SELECT id, state FROM resched.confirm((SELECT min(id) FROM resched.bookings WHERE state = 'held'), whole_group => true);

\echo '== 9. Why does a request fit nowhere, and could it ever?'
\echo
SELECT * FROM resched.why_not('[2030-03-01 17:00Z, 2030-03-01 18:00Z)', 'gpu=4', models => '{H100}');

\echo '== 10. How full is the fleet, and who used it?'
\echo
SELECT * FROM resched.chart('[2030-03-01 08:00Z, 2030-03-02 00:00Z)', 'gpu');
SELECT owner, dimension, CASE dimension WHEN 'ram' THEN resched.format_bytes(hours) ELSE hours::text END AS hours, bookings
FROM resched.usage('[2030-03-01 00:00Z, 2030-03-02 00:00Z)');

\echo 'Run "make psql" to try your own queries on this database.'
