-- What row security hides, neither a question nor a refusal gives away.
\ir ../setup.psql
SELECT no_plan();
SELECT resched.setup();

CREATE ROLE tenant;
CREATE TABLE visits (tenant text, room text, during tstzrange);
\set guard 'SELECT resched.add_constraint(''visits'', ''tenant, room'', ''during'', capacity => 1'
:guard);
INSERT INTO visits VALUES ('other', 'hall', '[2130-01-01,2130-01-02)');
ALTER TABLE visits ENABLE ROW LEVEL SECURITY;
CREATE POLICY reading ON visits FOR SELECT USING (tenant = current_user);
CREATE POLICY writing ON visits FOR INSERT WITH CHECK (true);
GRANT SELECT, INSERT ON visits TO tenant;

CREATE FUNCTION refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
EXCEPTION WHEN integrity_constraint_violation THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(' ', SQLSTATE, SQLERRM, nullif(detail, ''), hint);
END
$$;
\set clash 'INSERT INTO visits VALUES (''other'', ''hall'', ''[2130-01-01,2130-01-03)'')'

SET LOCAL ROLE tenant;
SELECT throws_ok('SELECT * FROM resched.' || question, '42501', NULL, question) FROM unnest(ARRAY[
    $$remaining('visits', ROW('other', 'hall'), '(,)')$$,
    $$remaining_timeline('visits', ROW('other', 'hall'), '(,)')$$,
    $$first_opening('visits', ROW('other', 'hall'), 1, '1 day', '[2130-01-01,)')$$,
    $$violations('visits')$$]) question;
SELECT is(refusal(:'clash'),
          '23P01 row of table "visits" exceeds capacity constraint "visits_tenant_capacity" Ask for less, or for another window.',
          'a refusal gives no figures and no times');
SELECT throws_ok(:'guard' || ', public_load => true)', '42501', NULL, 'only the owner can make the load public');
RESET ROLE;

:guard, public_load => true);
:guard);
SELECT results_eq('SELECT name, public_load FROM resched.constraints', $$VALUES ('visits_tenant_capacity', true)$$,
                  'the declaration changes the constraint in place, and lasts');
SET LOCAL ROLE tenant;
SELECT is(resched.remaining('visits', ROW('other', 'hall'), '(,)'), 0::numeric, 'the questions then count every row');
SELECT matches(refusal(:'clash'), 'has 0 of 1 free', 'and so does a refusal');
RESET ROLE;
:guard, public_load => false);
SET LOCAL ROLE tenant;
SELECT throws_ok($$SELECT resched.remaining('visits', ROW('other', 'hall'), '(,)')$$, '42501', NULL, 'it can be taken back');
RESET ROLE;

SELECT resched.grant_access('tenant', 'book'), resched.add_instance('open', 'cpu=8'), resched.add_instance('secret', 'cpu=777');
INSERT INTO resched.bookings (id, instance, during, demand)
VALUES (101, 'open', '[2130-01-01,2130-01-02)', 'cpu=1'),
       (102, 'secret', tstzrange(now() - interval '1 hour', '2130-01-01'), 'cpu=2');
ALTER TABLE resched.instances ENABLE ROW LEVEL SECURITY;
CREATE POLICY seeing ON resched.instances USING (name = 'open');
SET LOCAL ROLE tenant;
SELECT is(refusal(format(statement, 'secret')), replace(refusal(format(statement, 'absent')), 'absent', 'secret'), statement)
FROM unnest(ARRAY[
    $$INSERT INTO resched.bookings (instance, during, demand) VALUES (%L, '[2131-01-01,2131-01-02)', 'cpu=1')$$,
    $$INSERT INTO resched.bookings (instance, during, exclusive) VALUES (%L, '[2131-01-01,2131-01-02)', true) RETURNING demand$$,
    $$UPDATE resched.bookings SET instance = %L WHERE id = 101$$]) statement;
SELECT throws_ok($$UPDATE resched.bookings SET demand = 'cpu=2', during = '[2130-01-01,2130-01-03)', instance = 'secret' WHERE id = 101$$,
                 '23503', NULL, 'a hidden instance does not exist for a writer');
SELECT throws_ok($$SELECT resched.reschedule(102, demand => 'cpu=3')$$, '23503', NULL, 'a booking that is on it cannot grow');
SELECT lives_ok($$SELECT resched.reschedule(102, demand => 'cpu=1'); SELECT resched.release(102)$$, 'but it can shrink and end');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
