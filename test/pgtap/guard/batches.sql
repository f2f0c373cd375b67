-- A look that clears many of a command's rows clears none that does not fit.
\ir ../bookings.psql
\ir ../outcomes.psql
SELECT plan(12);

CREATE TABLE seats (n integer, train integer DEFAULT 1, during tstzrange DEFAULT hours(0, 1));
CREATE TABLE meals (LIKE seats INCLUDING DEFAULTS);
SELECT add_constraint('seats', 'train', 'during', capacity => 100), add_constraint('meals', 'train', 'during', capacity => 150);

-- Fills 100 seats, with the statement run after each.
CREATE FUNCTION with_trigger(statement text) RETURNS text RETURN format($$
    CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS %L;
    CREATE TRIGGER follow AFTER INSERT ON seats FOR EACH ROW WHEN (NEW.n IS NOT NULL) EXECUTE FUNCTION follow();
    INSERT INTO seats SELECT generate_series(1, 100)$$, format('BEGIN %s; RETURN NULL; END', statement));

SELECT is((error_of(with_trigger(statement))).table_name, refused, description) FROM (VALUES
    ('INSERT INTO meals DEFAULT VALUES', NULL, 'a trigger can write a second guarded table'),
    ('INSERT INTO meals VALUES (1), (2)', 'meals', 'whose rows are checked'),
    ('INSERT INTO seats SELECT NULL WHERE NEW.n = 90', 'seats', 'its rows in the same table are not cleared with the outer ones'),
    ('BEGIN INSERT INTO meals VALUES (1), (2); EXCEPTION WHEN exclusion_violation THEN END', NULL, 'it can catch a refusal')
) AS cases (statement, refused, description);

-- Each of these 200 hours has a booking of one cpu, but hour 150 has two.
SELECT add_instance('kestrel', 'cpu=8');
INSERT INTO owners (name, parent) VALUES ('lab', NULL), ('ann', 'lab');
INSERT INTO bookings (instance, during, demand, owner)
SELECT 'kestrel', hours(n, n + 1), 'cpu=1', 'ann' FROM (SELECT generate_series(1, 200) UNION ALL SELECT 150) h (n);

CREATE FUNCTION hourly(owner text, kind text, cap text, per_child boolean DEFAULT false) RETURNS text
RETURN format('INSERT INTO quotas (owner, during, %I, per_child) SELECT %L, hours(n, n + 1), %L, %L FROM generate_series(1, 200) n',
              kind, owner, cap, per_child);

SELECT is((error_of(command)).state, state, description) FROM (VALUES
    (hourly('ann', 'amount', 'cpu=2'), NULL, 'many quotas that fit are accepted'),
    (hourly('ann', 'hours', 'cpu=2'), NULL, 'and many budgets'),
    (hourly('ann', 'amount', 'cpu=1'), '23P01', 'one quota among many is refused'),
    (hourly('ann', 'hours', 'cpu=1'), '23P01', 'and one budget'),
    (hourly('lab', 'hours', 'cpu=1', per_child => true), '23P01', 'and one share of a child'),
    (hourly('*', 'amount', 'cpu=1'), '23P01', 'and one default')
) AS cases (command, state, description);

SELECT results_eq($$SELECT during, bookings FROM conflicts('kestrel', hours(0, 300), 'cpu=7')$$,
                  $$SELECT hours(150, 151), array_agg(id ORDER BY id) FROM bookings WHERE during = hours(150, 151)$$,
                  'one conflict names its bookings');
DELETE FROM bookings WHERE extract(hour FROM lower(during)) % 2 = 1;
SELECT results_eq($$SELECT during, bookings FROM conflicts('kestrel', hours(0, 300), 'cpu=8')$$,
                  $$SELECT during, array_agg(id ORDER BY id) FROM bookings GROUP BY 1 ORDER BY 1$$,
                  'and so does each of many');

SELECT * FROM finish();
ROLLBACK;
