-- What a constraint on a table of one's own accepts and refuses.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();

CALL fresh_hotel();
SELECT guard_stays(), stay(1, 4, 3);
SELECT results_eq($$SELECT state, table_name, constraint_name, detail, hint FROM error_of('SELECT stay(3, 5, 2)')$$,
                  $$VALUES ('23P01', 'stays', 'stays_room_id_capacity',
                            'For (room_id)=(7), from 2130-03-03 to 2130-03-04, beds has 1 of 4 free; 2 were asked.',
                            'The earliest window that fits starts at 2130-03-04.')$$, 'a refusal says where, when and what next');

-- Rows that hold nothing, beside a room that is full for ever
CALL fresh_hotel();
SELECT guard_stays(), stay(1, NULL, 4);
SELECT lives_ok('SELECT ' || call, description || ' holds nothing')
FROM (VALUES ('stay(1, 1, 9)', 'an empty window'), ('stay(NULL, 5, 9)', 'a row without a start'), ('stay(1, 5, NULL)', 'one without an amount'),
             ('stay(1, 5, 9, NULL)', 'one without a key'), ('stay(1, 5, 99, 8)', 'one without a limit')) AS cases (call, description);
SELECT throws_saying(format($$UPDATE stays SET %I = DEFAULT WHERE check_in = '2900-01-01'$$, name), '23P01', '',
                     format('a row with %s %L holds nothing until that changes', name, value),
                     given => format($$INSERT INTO stays (room_id, check_in, guests, %I) VALUES (7, '2900-01-01', 1, %L)$$, name, value))
FROM (VALUES ('status', 'cancelled'), ('status', NULL), ('lapses', '2020-01-01')) AS cases (name, value);

-- Bad rows
CALL fresh_hotel();
SELECT guard_stays();
SELECT throws_ok('SELECT stay(1, 2, -1)', '22003', NULL, 'a negative amount is out of range');
SELECT throws_ok('UPDATE rooms SET beds = -1', '22003', NULL, 'so is a negative limit');
SELECT throws_ok('SELECT stay(2, 1, 1)', '22000', NULL, 'a window that runs backwards is a data exception');
SELECT throws_saying('SELECT stay(2, 1, 1)', '22000', 'is after', 'also without the index', given => 'DROP INDEX stays_room_id_capacity_idx');

-- Lowering a limit
INSERT INTO stays (room_id, check_in, check_out, guests) VALUES (7, '2020-01-01', '2020-01-02', 4);
SELECT stay(1, 2, 3), stay(1, 2, 5, room => 8);
SELECT throws_saying('UPDATE rooms SET beds = 2 WHERE id = 7', '23P01', 'would fall below', 'a limit cannot fall below what is booked');
SELECT throws_saying('UPDATE rooms SET beds = 4 WHERE id = 8', '23P01', 'would fall below', 'nor be first set below it');
SELECT lives_ok('UPDATE rooms SET beds = 3, id = 9 WHERE id = 7', 'it is lowered from now on');
SELECT is_empty($$SELECT * FROM resched.violations('stays')$$, 'violations leaves out the past');
SELECT results_eq($$SELECT key, during, capacity, used FROM resched.violations('stays', '(,)')$$,
                  $$VALUES ('9', '[2020-01-01,2020-01-02)', 3.0, 4.0)$$, 'unless it is asked about it');
SELECT throws_ok('UPDATE rooms SET beds = 2, id = 10 WHERE id = 9', '23P01', NULL, 'a new key does not hide a lowering');

-- Deferral.  SET CONSTRAINTS ALL IMMEDIATE stands for the commit.
CALL fresh_hotel();
SELECT unnest(ARRAY[
    is((error_of('SELECT stay(1, 2, 6); UPDATE rooms SET beds = 6 WHERE id = 7; SET CONSTRAINTS ALL IMMEDIATE', defer)).said, NULL,
       timing || ': an excess can be mended before the check'),
    throws_saying('SET CONSTRAINTS ALL IMMEDIATE', '23P01', '', timing || ': the check follows a row to its new key',
                  given => 'SELECT stay(1, 2, 6); UPDATE rooms SET beds = 6 WHERE id = 7;' || defer
                           || 'SELECT stay(1, 2, 1); UPDATE rooms SET id = 9 WHERE id = 7')])
FROM (VALUES ('deferred', ''), ('deferrable', 'SET CONSTRAINTS ALL DEFERRED;')) AS cases (timing, setting),
     format('SELECT guard_stays(%L); %s', timing, setting) defer;

SELECT * FROM finish();
ROLLBACK;
