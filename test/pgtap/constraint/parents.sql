-- A limit on another table: changes of its key, odd values, and several constraints.
\ir ../setup.psql
\ir ../outcomes.psql
\ir ../guard/follow.psql
SELECT no_plan();

CREATE FUNCTION guarded(action text DEFAULT '', relation text DEFAULT 'stays', options text DEFAULT '') RETURNS text
RETURN format($$
    CREATE TABLE IF NOT EXISTS rooms (id integer PRIMARY KEY, beds real);
    CREATE TABLE %1$s (room integer REFERENCES rooms %2$s, during daterange, guests numeric DEFAULT 1);
    SELECT resched.add_constraint(%1$L, 'room', 'during', amount => 'guests', capacity_column => 'rooms.beds' %3$s);$$, relation, action, options);
CREATE FUNCTION ahead() RETURNS daterange RETURN daterange '[2130-01-01,2130-01-05)';
CREATE FUNCTION past() RETURNS daterange RETURN daterange '[2020-01-01,2020-01-05)';
\set cascade 'ON UPDATE CASCADE'
\set deferred 'ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED'

-- Renames.  SET CONSTRAINTS ALL IMMEDIATE stands for the commit.
SELECT throws_saying('UPDATE rooms SET id = 9', '23P01', '', format('a limit of %s that is lowered ahead of the cascade is checked', beds),
                     given => guarded(:'cascade') || format('INSERT INTO rooms VALUES (1, %s); INSERT INTO stays VALUES (1, ahead(), 2);', beds)
                              || after_rename('rooms', 'UPDATE rooms SET beds = 1', 'First'))
FROM (VALUES ('2'), ('NULL')) AS cases (beds);

SELECT is(answer_after(guarded(:'cascade') || $$
              ALTER TABLE stays ADD next_room integer REFERENCES rooms ON UPDATE CASCADE;
              INSERT INTO rooms VALUES (1, 2);
              INSERT INTO stays VALUES (1, past(), 1, 1), (1, past(), 1, NULL);
              UPDATE rooms SET beds = 1;
              UPDATE rooms SET $$ || change, 'SELECT array_agg(room) FROM stays'),
          '{9,9}', format('the past does not block %s, which writes its rows twice', change))
FROM (VALUES ('id = 9'), ('id = 9, beds = 0')) AS cases (change);

SELECT is(answer_after(guarded(action, relation) || format($$
              INSERT INTO rooms VALUES (1, 2), (2, 2);
              INSERT INTO %s SELECT id, past(), 2 FROM rooms;
              UPDATE rooms SET beds = 1;
              UPDATE rooms SET id = id - 1;
              SET CONSTRAINTS ALL IMMEDIATE$$, relation), 'SELECT array_agg(room ORDER BY room) FROM ' || relation),
          '{0,1}', format('an old excess in %s does not block a chain of renames, %s', relation, action))
FROM (VALUES ('stays'), ('"Booking"')) AS tables (relation), (VALUES (:'cascade'), (:'deferred')) AS actions (action);

-- An odd limit that was there before is still a limit.
SELECT unnest(ARRAY[
    is(answer_after(given, $$SELECT resched.remaining('stays', 1, '[2130-01-01,2130-01-05)')$$)::numeric, free, format('%s beds leave %s', beds, free)),
    throws_saying(format('INSERT INTO stays VALUES (1, ahead(), %s)', free + 1), '23P01', '', 'and one more is refused', given)])
FROM (VALUES ('-1', 0::numeric), ('1e-09', 0), ('1234567', 1234567)) AS cases (beds, free),
     format('CREATE TABLE rooms (id integer PRIMARY KEY, beds real); INSERT INTO rooms VALUES (1, %s); %s', beds, guarded()) given;

CREATE SCHEMA north;
CREATE SCHEMA south;
SELECT throws_saying('UPDATE rooms SET beds = 1', '23P01', '', 'tables of one name can share a parent' || options,
                     given => guarded('', 'north.stays', options) || guarded('', 'south.stays', options) || $$
                         INSERT INTO rooms VALUES (1, 2);
                         INSERT INTO south.stays VALUES (1, ahead(), 2);
                         SELECT resched.drop_constraint('north.stays')$$)
FROM (VALUES (''), ($$, name => 'beds'$$), ($$, timing => 'deferrable'$$)) AS cases (options);

CREATE ROLE innkeeper;
CREATE TABLE rooms (id integer PRIMARY KEY, beds real);
GRANT ALL ON rooms TO innkeeper;
GRANT CREATE ON SCHEMA public TO innkeeper;
SET LOCAL ROLE innkeeper;
SELECT is(answer_after(guarded() || $$SELECT resched.drop_constraint('stays')$$,
                       $$SELECT count(*) FROM pg_trigger WHERE tgrelid = 'rooms'::regclass AND NOT tgisinternal$$),
          '0', 'whoever could add a constraint can drop it, from a parent that is not theirs too');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
