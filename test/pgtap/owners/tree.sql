-- Owners in a tree: what a quota counts, moves, and history.
\ir ../bookings.psql
\ir campus.psql
\ir ../outcomes.psql
SELECT no_plan();

CALL campus();
INSERT INTO quotas (owner, amount) VALUES ('cs', 'gpu=4'), ('vision', 'gpu=3');
SELECT take('ann', hours(1, 2), 'gpu=2'), take('cy', hours(1, 2), 'gpu=1'), take('genes', hours(1, 2), 'gpu=4', 'small');
SELECT accepts($$SELECT take('bob', hours(1, 2), 'gpu=1')$$, 'what fits every level is accepted');
SELECT refuses($$SELECT take('cy', hours(1, 2), 'gpu=2')$$, E'quota of owner "cs"\nFrom 2130-03-01 01:00:00+00 to 2130-03-01 02:00:00+00, gpu has 1 of 4 free; 2 were asked. It counts owner "cy" too.',
               'a quota counts all beneath its owner, which needs no row');
SELECT refuses($$SELECT take('bob', hours(1, 2), 'gpu=2')$$, 'quota of owner "vision"', 'each level has its own', $$UPDATE quotas SET amount = 'gpu=8' WHERE owner = 'cs'$$);
SELECT refuses($$SELECT take('cs', hours(1, 2), 'gpu=2')$$, '"cs"', 'the owner''s own bookings count too');
SELECT accepts($$SELECT take('dee', hours(1, 2), 'gpu=5')$$, 'an owner with no row is a root');
SELECT accepts($$UPDATE bookings SET owner = 'bob' WHERE owner = 'ann'$$, 'a booking can change hands within a full account', $$SELECT take('bob', hours(1, 2), 'gpu=1')$$);
SELECT refuses($$UPDATE bookings SET owner = 'cy' WHERE owner = 'genes'$$, '"cs"', 'but not into one');
SELECT refuses($$UPDATE quotas SET amount = 'gpu=2' WHERE owner = 'cs'$$, 'In the way are bookings 1, 2.', 'a lowering sees all beneath');
SELECT refuses($$INSERT INTO quotas (owner, amount) VALUES ('bio', 'gpu=3')$$, '"bio" would fall below', 'so does a new quota');
SELECT refuses($$SELECT take('p77', hours(1, 2), 'gpu=1', 'small')$$, '"cs"', 'also with many owners',
               $$INSERT INTO owners (name, parent) SELECT 'p' || n, 'speech' FROM generate_series(1, 100) n; SELECT take('p3', hours(1, 2), 'gpu=1')$$);

-- Cycles
SELECT throws_saying(command, '23514', 'beneath itself', what) FROM (VALUES
    ($$INSERT INTO owners VALUES ('cs', 'ann')$$, 'a cycle is refused'),
    ($$UPDATE owners SET parent = 'vision' WHERE name = 'vision'$$, 'also of one'),
    ($$INSERT INTO owners VALUES ('x', 'y'), ('y', 'x')$$, 'or made by one statement')) c (command, what);
SELECT accepts($$UPDATE owners SET parent = CASE name WHEN 'ann' THEN 'cs' ELSE 'ann' END WHERE name IN ('ann', 'vision')$$, 'a parent and its child can change places');
SELECT is((error_of($$INSERT INTO owners VALUES ('*', 'cs')$$)).state, '23514', 'the default is no owner');

-- Moves
SELECT refuses($$UPDATE owners SET parent = 'cs' WHERE name = 'genes'$$, '"cs" would fall below', 'a move is checked as a lowering is');
SELECT refuses($$INSERT INTO owners VALUES ('bio', 'cs')$$, '"cs" would fall below', 'as is a first row, with all beneath it');
SELECT accepts($$UPDATE owners SET parent = 'vision' WHERE name = 'cy'$$, 'a move within a department adds nothing to it');
SELECT accepts($$UPDATE owners SET parent = 'bio' WHERE name = 'vision'; SELECT take('cy', hours(1, 2), 'gpu=3')$$, 'what moves away leaves room');
SELECT accepts($$SELECT force('UPDATE owners SET parent = ''cs'' WHERE name = ''genes''')$$, 'an admin can force a move');

-- History
CALL campus();
SELECT take('ann', from_now(-10, -6), 'gpu=1'), take('bob', from_now(-2, 3), 'gpu=2');
CREATE FUNCTION gpu_hours(whose text) RETURNS numeric RETURN (SELECT coalesce(sum(hours), 0) FROM usage(from_now(-20, 20), whose) WHERE dimension = 'gpu');
SELECT results_eq($$SELECT owner, hours, bookings FROM usage(from_now(-20, 20), 'cs')$$, $$VALUES ('cs', 14::numeric, 2::bigint)$$, 'usage includes all beneath');
SELECT results_eq($$SELECT owner FROM usage(from_now(-20, 20))$$, ARRAY['ann', 'bob'], 'for everyone, each booking counts once');
UPDATE owners SET parent = 'bio' WHERE name = 'vision';
SELECT is(ARRAY[gpu_hours('cs'), gpu_hours('bio'), gpu_hours('vision')], '{8, 6, 14}', 'what was used stays where it was used');
INSERT INTO quotas (owner, hours) VALUES ('cs', 'gpu=9'), ('bio', 'gpu=7');
SELECT accepts($$SELECT take('cy', hours(1, 2), 'gpu=1'), take('ann', hours(1, 2), 'gpu=1')$$, 'budgets agree');
SELECT refuses($$SELECT take('cy', hours(1, 3), 'gpu=1')$$, 'gpu has 1 of 9 hours left', 'on the old side');
SELECT refuses($$SELECT take('ann', hours(1, 3), 'gpu=1')$$, 'gpu has 1 of 7 hours left', 'and on the new');
SELECT refuses($$INSERT INTO owners VALUES ('dee', 'cs')$$, 'would have 9 hours, with 10 booked', 'a first row brings its past to a budget that is still in use',
               $$SELECT take('dee', from_now(-5, -4), 'gpu=1'), take('cy', hours(1, 2), 'gpu=1')$$);
SELECT refuses(command, 'would have 9 hours, with 10 booked', what,
               $$INSERT INTO owners VALUES ('dee', 'optics'); SELECT take('dee', from_now(-5, -4), 'gpu=1'), take('cy', hours(1, 2), 'gpu=1');
                 UPDATE owners SET parent = NULL WHERE name = 'dee'$$) FROM (VALUES
    ($$INSERT INTO owners VALUES ('optics', 'cs')$$, 'and that of its former children'),
    ($$INSERT INTO owners VALUES ('eve', 'bio'), ('optics', 'cs')$$, 'also among other new rows')) c (command, what);
SELECT accepts($$SELECT take('ann', hours(1, 2), 'gpu=1')$$, 'a former parent has no say', $$SELECT take('cy', hours(1, 2), 'gpu=1')$$);
SELECT throws_saying(command, '23001', 'has used time', what) FROM (VALUES
    ($$DELETE FROM owners WHERE name = 'ann'$$, 'deleting an owner would rewrite the past'),
    ($$DELETE FROM owners WHERE name = 'vision'$$, 'also one that others were beneath'),
    ($$UPDATE owners SET name = 'anne' WHERE name = 'ann'$$, 'so would renaming it')) c (command, what);
SELECT accepts($$DELETE FROM owners WHERE name = 'cy'$$, 'one with no past can go');
SELECT is(answer_after($$DELETE FROM quotas; UPDATE owners SET former_parents = NULL, moved_at = NULL WHERE name = 'vision'$$, $$SELECT gpu_hours('bio')$$),
          '14', 'an admin can correct the history');
SELECT throws_saying($$SELECT take('ann', hours(1, 2), 'gpu=1')$$, '42P01', 'resched.owners does not exist', 'without the table, nothing is let through', 'DROP TABLE owners');

-- A search that begins before a move is held up by the former parent only until then.
CALL campus();
UPDATE owners SET parent = 'bio' WHERE name = 'vision';
SELECT is(answer_after(format('INSERT INTO quotas (owner, %s) VALUES (''cs'', %L)', rule, cap),
                       $$SELECT lower(earliest('big', 'gpu=1', '3h', from_now(-4, 30), owner => 'ann')) - now()$$), starts, rule || ' ' || cap)
FROM (VALUES ('amount', 'gpu=0.5', '00:00:00'), ('hours', '0', '00:00:00'), ('hours', 'gpu=1', '-01:00:00')) c (rule, cap, starts);

-- The past is let be only if it is charged as before.
CALL campus();
INSERT INTO bookings (instance, during, demand, owner, preemptible)
VALUES ('big', from_now(-3, -2), 'gpu=2', 'ann', true), ('small', from_now(-5, -4), 'gpu=2', 'ann', false), ('big', from_now(-7, -6), 'gpu=2', 'ann', false);
INSERT INTO quotas (owner, amount, models, exempts_preemptible) VALUES ('cs', 'gpu=1', '{H100}', true);
SELECT refuses('UPDATE bookings SET preemptible = false', '"cs"', 'a past booking cannot give up its exemption beyond the quota');
SELECT refuses($$UPDATE bookings SET instance = 'big'$$, '"cs"', 'nor go to cards that count');

SELECT * FROM finish();
ROLLBACK;
