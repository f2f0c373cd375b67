-- The reason that each instance is ruled out for.
\ir ../bookings.psql
\ir fleet.psql
SELECT no_plan();

SELECT add_instance(name, CASE name WHEN 'small' THEN 'cpu=1, gpu=2' ELSE 'cpu=8, gpu=2' END::resources,
                    labels => jsonb_build_object('ssd', name <> 'plain'), gpu_model => CASE name WHEN 'old' THEN 'V100' ELSE 'H100' END)
FROM unnest('{blocked, busy, cordoned, fine, old, plain, scattered, small, taken}'::text[]) name;
SELECT block('blocked', hours(1, 2));
UPDATE instances SET schedulable = name <> 'cordoned';
SELECT take('busy', hours(1, 2), 'cpu=7'), take('scattered', hours(1, 2), 'gpu=1', 'gpu/0=0.5, gpu/1=0.5');
INSERT INTO bookings (instance, during, demand, exclusive) VALUES ('taken', hours(1, 2), NULL, true);

\set request 'hours(1, 2), ''cpu=2, gpu=1'', labels => ''{"ssd": true}'', models => ''{H100}'', owner => ''lumen'''
PREPARE reasons AS SELECT instance, ever, split_part(reason, ':', 1) FROM why_not(:request);
PREPARE booking AS SELECT book(:request);
PREPARE attempt AS SELECT id, during, booked FROM try_book(:request);

SELECT results_eq('reasons', $$VALUES
    ('blocked', true, 'maintenance'),
    ('busy', true, 'dimension'),
    ('cordoned', false, 'unschedulable'),
    ('fine', true, NULL),
    ('old', false, 'model'),
    ('plain', false, 'label'),
    ('scattered', true, 'fragmentation'),
    ('small', false, 'dimension'),
    ('taken', true, 'exclusive')$$, 'why_not gives each instance its reason, and says whether it could ever do');

INSERT INTO quotas (owner, amount) VALUES ('lumen', 'cpu=1');
SELECT set_has('reasons', $$VALUES ('fine', true, 'quota')$$, 'a quota rules out the instance that had room');
SELECT alike((SELECT reason FROM try_book(:request)), '%quota%', 'as try_book says');
DELETE FROM quotas;

SELECT take('fine', hours(1, 5), 'gpu=2');
SELECT alike((refusal('EXECUTE booking')).detail,
             '%it fits nowhere. Instances ruled out: 1 for label, 1 for not being schedulable, 2 for dimension cpu,'
             ' 1 for dimension gpu, 1 for model, 1 for maintenance, 1 for exclusive, 1 for fragmentation.',
             'a refusal counts the instances by reason');
SELECT is((refusal('EXECUTE booking')).hint, 'The earliest window that fits starts at 2130-03-01 02:00:00+00.', 'and names the first opening');
SELECT results_eq('attempt', $$VALUES (NULL::bigint, hours(1, 2), false)$$, 'try_book returns the window, unbooked');

SELECT * FROM finish();
ROLLBACK;
