-- A row that changes its key is checked like a new one, however it comes to change it.
\ir ../setup.psql
SELECT plan(9);
SELECT resched.setup();

SELECT resched.add_instance('big', 'cpu=4'), resched.add_instance('small', 'cpu=1');
INSERT INTO resched.bookings (instance, during, demand) VALUES ('big', '[2130-01-01,2130-01-02)', 'cpu=4');

CREATE FUNCTION check_now() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN SET CONSTRAINTS ALL IMMEDIATE; RETURN true; END';
CREATE FUNCTION check_now_trigger() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM check_now(); RETURN NULL; END';
CREATE FUNCTION lower_capacity() RETURNS trigger LANGUAGE plpgsql
AS $$BEGIN PERFORM resched.set_capacity(NEW.instance, 'cpu=1', '(,)'); RETURN NEW; END$$;

\set rename 'UPDATE resched.instances SET name = ''new'' WHERE name = ''big'''
\set defer 'SET CONSTRAINTS ALL DEFERRED;'
\set overbook 'INSERT INTO resched.bookings (instance, during, demand) VALUES (''big'', ''[2130-01-01,2130-01-02)'', ''cpu=9'');'
\set swap 'UPDATE resched.instances SET name = ''spare'' WHERE name = ''big''; UPDATE resched.instances SET name = ''big'' WHERE name = ''small''; UPDATE resched.instances SET name = ''small'' WHERE name = ''spare'';'

SELECT throws_ok(script || '; SET CONSTRAINTS ALL IMMEDIATE', '23P01', NULL, description) FROM (VALUES
    ('CREATE TRIGGER lower BEFORE UPDATE ON resched.bookings FOR EACH ROW EXECUTE FUNCTION lower_capacity();' || :'rename',
     'a trigger lowers the capacity during the cascade'),
    ('CREATE TRIGGER now AFTER UPDATE ON resched.instances FOR EACH ROW EXECUTE FUNCTION check_now_trigger();'
     || :'defer' || :'overbook' || :'rename',
     'a trigger has a deferred booking checked during the rename'),
    (:'defer' || :'overbook' || :'rename' || ' RETURNING check_now()',
     'so does RETURNING, before the cascade'),
    (:'defer' || replace(:'overbook', '2130', '2020') || :'rename',
     'a deferred booking of the past is followed to its new name'),
    ('ALTER TABLE resched.bookings DROP CONSTRAINT bookings_instance_fkey,'
     ' ADD FOREIGN KEY (instance) REFERENCES resched.instances DEFERRABLE;' || :'defer' || :'swap' || 'SELECT',
     'two instances swap names, and the bookings do not follow'),
    (:'defer' || $$SELECT resched.set_capacity('big', 'cpu=1', '(,)');$$ || :'rename'
     || $$; SELECT resched.add_instance('big', 'cpu=9'), resched.set_capacity('big', 'cpu=2', force => true)$$,
     'a deferred lowering is not excused by force on the next bearer of the name')
) AS cases (script, description);

SELECT lives_ok(:'defer' || :'swap' || 'SET CONSTRAINTS ALL IMMEDIATE', 'names can be swapped if everything follows');
SELECT is((SELECT instance FROM resched.bookings), 'small', 'and the booking goes with its instance');
SELECT resched.set_capacity('small', 'cpu=3', force => true);
SELECT throws_ok($$UPDATE resched.instances SET name = 'new' WHERE name = 'small'$$, '23P01', NULL,
                 'an instance with an excess ahead of it keeps its name');

SELECT * FROM finish();
ROLLBACK;
