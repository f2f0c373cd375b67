-- book()'s other options: what reaches the row, what is refused, and retries.
\ir ../bookings.psql
\ir fleet.psql
\ir ../outcomes.psql
SELECT no_plan();

SELECT add_instance('a', 'cpu=4');
SELECT throws_ok(format($$SELECT %s(hours(1, 2), 'cpu=1', %s)$$, function, options), sqlstate, NULL, function || ' refuses ' || options)
FROM (VALUES
    ($$replicas => 0$$, '22023'),
    ($$replicas => 10001$$, '54000'),
    ($$duration => '2h'$$, '22023'),
    ($$hold => '-1s'$$, '22023'),
    ($$strategy => 'random'$$, '22023'),
    ($$cluster_strategy => 'random'$$, '22023'),
    ($$gpu_strategy => 'random'$$, '22023'),
    ($$policy => 'restricted'$$, '22023'),
    ($$cards => 2$$, '22023'),
    ($$columns => '{"state": "blocked"}'$$, '22023'),
    ($$columns => '{"missing": 1}'$$, '22023'),
    ($$cluster => 'nowhere'$$, 'P0002')) bad (options, sqlstate), unnest('{book, try_book}'::text[]) function;

CALL start_over();
SELECT add_instance('a', 'cpu=2');
\set keyed 'replicas => 2, hold => ''1h'', request_key => ''k'''
CREATE TABLE first_answer AS SELECT * FROM book(hours(1, 2), 'cpu=1', :keyed);
SET LOCAL timezone = 'Asia/Tokyo';
SELECT results_eq(format($$SELECT * FROM book(hours(1, 2), 'CPU: 1000m, gpu=0', %s)$$, :'keyed'), 'SELECT * FROM first_answer ORDER BY id',
                  'a retry returns the same bookings, in any time zone and spelling');
SELECT throws_saying(format($$SELECT book(hours(1, 2), 'cpu=0.5', %s)$$, :'keyed'), '22023', 'another request', 'its key serves no other request');
SELECT throws_ok(format($$SELECT book(hours(1, 2), 'cpu=1', %s, owner => 'quill')$$, :'keyed'), '23P01', NULL,
                 'the same key of another owner is a new request');
SET LOCAL timezone = 'UTC';

CALL start_over();
ALTER TABLE bookings ADD "Pro'ject" text, ADD rate numeric DEFAULT 3;
SELECT add_instance(name, 'cpu=4', 'east', jsonb_build_object('rack', name)) FROM unnest('{a, b}'::text[]) name;
UPDATE clusters SET labels = '{"zone": 1}';
SELECT book(hours(1, 2), exclusive => true, labels => '{"rack": "b", "zone": 1}', owner => 'lumen', meta => '[1]',
            columns => $${"Pro'ject": "'); --"}$$);
SELECT results_eq($$SELECT instance, demand::text, owner, meta, "Pro'ject", rate FROM bookings$$,
                  $$VALUES ('b', 'cpu=4', 'lumen', '[1]'::jsonb, '''); --', 3::numeric)$$,
                  'labels choose the instance, and the other options reach the row');

SELECT * FROM finish();
ROLLBACK;
