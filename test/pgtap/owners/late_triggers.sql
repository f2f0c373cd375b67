-- Users' triggers whose names sort after those of ours that must fire last.
\ir ../bookings.psql
\ir campus.psql
\ir ../outcomes.psql
SELECT no_plan();
SET LOCAL client_encoding = 'UTF8';

CALL campus();
UPDATE instances SET owners = '{vision}' WHERE name = 'big';
UPDATE instances SET labels = '{"rack": "1"}' WHERE name = 'small';
SELECT add_instance('spare', 'cpu=8, gpu=2', gpu_model => 'A100');

CREATE FUNCTION amend() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RETURN jsonb_populate_record(NEW, coalesce(NEW.meta -> 'amend', '{}'));
END $$;
CREATE FUNCTION amending(name text) RETURNS text
RETURN format('CREATE TRIGGER %I BEFORE INSERT OR UPDATE ON bookings FOR EACH ROW EXECUTE FUNCTION amend();', name);
CREATE FUNCTION amended(columns text, amendment jsonb) RETURNS text
RETURN format('INSERT INTO bookings (instance, owner, demand, models, state, during, meta) VALUES (%s, hours(1, 2), %L)', columns, jsonb_build_object('amend', amendment));
\set chooser 'SELECT tgname FROM pg_trigger WHERE tgfoid = ''resched_internal.complete_booking''::regproc'
SELECT amended($$'small', 'cy', 'cpu=1', NULL, 'confirmed'$$, '{"instance": "big"}') AS trespass \gset

SELECT refuses(amended(columns, amendment::jsonb), objection, 'a late trigger is held to the rules: ' || amendment, amending('ändra'))
FROM (VALUES ($$'small', 'cy', 'cpu=1', NULL, 'confirmed'$$, '{"instance": "big"}', 'kept for'),
             ($$'big', 'ann', 'cpu=1', NULL, 'confirmed'$$, '{"owner": "cy"}', 'kept for'),
             ($$'big', 'cy', 'cpu=1', NULL, 'cancelled'$$, '{"state": "confirmed"}', 'kept for'),
             ($$'small', 'cy', 'gpu=1', '{T4}', 'confirmed'$$, '{"instance": "spare"}', 'model'),
             ($$'small', 'cy', 'cpu=1', '{H100}', 'confirmed'$$, '{"demand": "gpu=1"}', 'model')) v (columns, amendment, objection);
SELECT refuses($$UPDATE bookings SET meta = '{"amend": {"instance": "spare"}}'$$, 'lacks a label', 'and to labels',
               amending('ändra') || $$SELECT book(hours(1, 2), 'cpu=1', owner => 'cy', labels => '{"rack": "1"}')$$);
SELECT refuses('SET CONSTRAINTS ALL DEFERRED;' || :'trespass', 'kept for', 'even while the guard is deferred', amending('ändra'));
SELECT is(answer_after(amending('ändra') || amended($$'small', 'ann', 'cpu=1', NULL, 'confirmed'$$, '{"instance": "big", "demand": "gpu=2"}'),
                       $$SELECT instance || ':' || gpus(pins) FROM bookings$$), 'big:0,1', 'cards are chosen for the row that it leaves');

SELECT refuses(:'trespass', 'kept for', way, given)
FROM (VALUES ('a second that is later still', amending('~~a') || amending('変更')),
             ('one whose name begins with ours', amending('~resched_complete "too"')),
             ('one that is renamed', amending('early') || 'ALTER TRIGGER early ON bookings RENAME TO "ändra"'),
             ('one with the longest name', amending(repeat('ä', 31)))) v (way, given);
SELECT throws_saying(amending(repeat('変', 21)), '42622', 'Shorten the name', 'no name can follow a longer one');
SELECT is(answer_after(given, :'chooser'), name, description)
FROM (VALUES (amending('zz'), '~resched_complete', 'an ordinary name changes nothing'),
             (replace(amending('ändra'), 'BEFORE', 'AFTER'), '~resched_complete', 'nor does a trigger that fires after the write'),
             (amending('ändra') || amending('ä'), 'ändra~resched', 'ours is renamed only when it is overtaken'),
             (amending('ändra') || 'SELECT setup()', 'ändra~resched', 'and setup() leaves it there')) v (given, name, description);

CREATE TEMP VIEW unnoticed AS
SELECT setting, format('SET %s = %s; %s RESET %1$s;', setting, value, amending('ändra')) AS given
FROM (VALUES ('session_replication_role', 'replica'), ('check_function_bodies', 'off')) v (setting, value);
SELECT throws_saying(:'trespass', '55000', 'must fire after trigger "ändra"', 'writes are refused if nothing was renamed: ' || setting, given) FROM unnoticed;
SELECT refuses(:'trespass', 'kept for', 'until setup() is run: ' || setting, given || 'SELECT setup()') FROM unnoticed;

SELECT accepts($$CREATE TRIGGER "ändra" BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()$$,
               'a trigger elsewhere needs no right on the catalog',
               $$CREATE ROLE late_writer; CREATE TEMP TABLE notes (); ALTER TABLE notes OWNER TO late_writer;
                 REVOKE SELECT ON pg_trigger FROM PUBLIC; SET ROLE late_writer$$);

CREATE FUNCTION drop_triggers() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE (SELECT string_agg(format('DROP TRIGGER IF EXISTS %I ON bookings', tgname), ';') FROM pg_trigger WHERE tgrelid = 'bookings'::regclass);
    RETURN true;
END $$;
SELECT throws_saying($$INSERT INTO bookings (instance, during, demand, owner) SELECT 'big', hours(1, 2), 'cpu=1', 'cy' WHERE drop_triggers()$$,
                     '23P01', 'kept for', 'a statement that drops every trigger still meets the chooser',
                     (SELECT string_agg(format('ALTER TABLE bookings DROP CONSTRAINT %I', conname), ';') FROM pg_constraint
                      WHERE conrelid = 'bookings'::regclass AND contype = 'f'));

CREATE FUNCTION adopt() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.parent := 'genes'; RETURN NEW; END$$;
\set adopting 'CREATE TRIGGER "ändra" BEFORE UPDATE ON owners FOR EACH ROW EXECUTE FUNCTION adopt();'
\set touch 'UPDATE owners SET parent = parent WHERE name = ''ann'';'
SELECT is(answer_after(:'adopting' || :'touch', $$SELECT former_parents FROM owners WHERE name = 'ann'$$), '{vision}',
          'a move that a late trigger makes is recorded');
SELECT throws_saying(:'touch', '55000', 'must fire after', 'or refused',
                     'SET session_replication_role = replica;' || :'adopting' || 'RESET session_replication_role');

SELECT * FROM finish();
ROLLBACK;
