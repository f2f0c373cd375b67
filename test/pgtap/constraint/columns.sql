-- Renaming and dropping what a constraint uses.
\ir ../setup.psql
\ir hotel.psql
SELECT no_plan();
SET LOCAL client_min_messages = error;
CALL fresh_hotel();
SELECT guard_stays();

SELECT throws_ok(format('ALTER TABLE %I DROP %I', relation, name), '2BP01', NULL, name || ' cannot be dropped')
FROM (VALUES ('stays', 'room_id'), ('stays', 'check_out'), ('stays', 'guests'), ('stays', 'status'), ('stays', 'lapses'), ('rooms', 'beds')
     ) AS cases (relation, name);

SELECT stay(1, 2, 4);
SELECT throws_saying(command, '23P01', fragment, description, given => $$
    ALTER TABLE stays RENAME guests TO "Party"; ALTER TABLE stays RENAME status TO state; ALTER TABLE rooms RENAME beds TO cots;
    ALTER TRIGGER stays_room_id_capacity ON stays RENAME TO full_house;
    ALTER TABLE stays RENAME TO visits; ALTER TABLE rooms RENAME TO huts; ALTER SCHEMA public RENAME TO camp$$)
FROM (VALUES ($$INSERT INTO camp.visits (room_id, check_in, "Party") VALUES (7, '2130-03-01', 1)$$, 'cots has 0 of 4 free',
              'rows are checked after everything is renamed'),
             ('UPDATE camp.huts SET cots = 3', 'full_house', 'so are limits, under the new name')) AS cases (command, fragment, description);

CALL fresh_hotel();
SELECT guard_stays();
\set drop_amount 'ALTER TABLE stays DROP guests CASCADE; UPDATE rooms SET beds = 0; ALTER TABLE stays ADD guests integer'
SELECT is(answer_after(:'drop_amount', 'SELECT count(*) FROM resched.constraints'), '0', 'CASCADE takes the constraint with its column');
SELECT is(answer_after(:'drop_amount', 'SELECT guard_stays()'), 'stays_room_id_capacity', 'and it can be added again');

ALTER TABLE rooms DROP beds CASCADE;
SELECT throws_saying('SELECT stay(1, 2, 1)', '55000', 'drop_constraint', 'without its limit, it refuses writes');
SELECT resched.drop_constraint('stays');
SELECT lives_ok('SELECT stay(1, 2, 1)', 'until it is dropped');

SELECT * FROM finish();
ROLLBACK;
