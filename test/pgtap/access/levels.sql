-- What each level of access allows.
\ir ../bookings.psql
\ir roles.psql
SELECT no_plan();

-- Quotas
SET LOCAL ROLE warden;
INSERT INTO quotas (owner, amount) VALUES ('lumen', 'gpu=1');
SET LOCAL ROLE lumen;
SELECT throws_saying(insertion('kestrel', hours(1, 2), 'gpu=2'), '23P01', 'quota of owner "lumen"', 'a tenant is held to its quota');
SELECT throws_saying($$INSERT INTO bookings (instance, during, demand, owner) VALUES ('kestrel', hours(1, 2), 'gpu=2', 'quill')$$,
                     '42501', 'row-level security', 'it cannot write in another''s name');
SELECT throws_saying($$SELECT book(hours(1, 2), 'gpu=2', owner => 'quill')$$, '42501', 'row-level security', 'nor book in it');
SELECT throws_saying($$INSERT INTO bookings (instance, during, demand, state) VALUES ('kestrel', hours(1, 2), 'gpu=2', 'blocked')$$,
                     '42501', 'blocked', 'nor call its booking a block');
SELECT throws_ok('DELETE FROM quotas', '42501', NULL, 'nor delete the quota');
SELECT ok(NOT fits('kestrel', hours(1, 2), 'gpu=2', owner => 'lumen'), 'its questions count its quota');
SET LOCAL ROLE quill;
SELECT ok(fits('kestrel', hours(1, 2), 'gpu=2', owner => 'lumen'), 'and those of another tenant do not reveal it');
RESET ROLE;
DELETE FROM quotas;

-- Forcing covers one write.  SET CONSTRAINTS ALL IMMEDIATE stands for the commit.
SET LOCAL ROLE warden;
SELECT put('kestrel', hours(1, 2), 'gpu=5');
SELECT unnest(ARRAY[
    throws_saying($$SELECT set_capacity('kestrel', 'gpu=3')$$ || ending, '23P01', '', timing || ': force does not cover the next lowering', force),
    throws_saying(insertion('kestrel', hours(1, 2), 'gpu=1') || ending, '23P01', '', timing || ': nor the next booking', force),
    is(answer_after(force || insertion('kestrel', hours(2, 3), 'gpu=4') || ending,
                    'SELECT array_agg((dimension, during, capacity, used)) FROM audit()'),
       ARRAY[('gpu', hours(1, 2), 4, 5)]::text, timing || ': a booking beside the excess is taken, and audit shows what was forced')])
FROM (VALUES ('IMMEDIATE'), ('DEFERRED')) AS cases (timing),
     format($$SET CONSTRAINTS ALL %s; SELECT set_capacity('kestrel', 'gpu=4', force => true);$$, timing) force,
     concat('; SET CONSTRAINTS ALL IMMEDIATE') ending;
DELETE FROM bookings;

-- History
CREATE FUNCTION pg_temp.rows_changed(command text, OUT count integer) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
    GET DIAGNOSTICS count = ROW_COUNT;
END
$$;
CREATE TEMP TABLE changes (change, rewrites_history) AS
VALUES ('DELETE FROM bookings', true),
       ($$UPDATE bookings SET state = 'cancelled'$$, true),
       ($$UPDATE bookings SET state = 'held'$$, true),
       ($$UPDATE bookings SET demand = 'gpu=1'$$, true),
       ($$UPDATE bookings SET pins = 'gpu/6=1, gpu/7=1'$$, true),
       ('UPDATE bookings SET during = tstzrange(now(), upper(during))', true),
       ($$UPDATE bookings SET during = tstzrange(lower(during), now() - interval '1s')$$, true),
       ('UPDATE bookings SET during = tstzrange(lower(during), now())', false),
       ('UPDATE bookings SET during = tstzrange(lower(during), NULL)', false),
       ($$UPDATE bookings SET meta = '{"job": 7}'$$, false);
GRANT SELECT ON changes TO lumen;
SET LOCAL ROLE lumen;
SELECT put('kestrel', '[2020-01-01,2100-01-01)', 'gpu=2');
SELECT throws_saying(change, '42501', 'elapsed time', 'a tenant cannot ' || change) FROM changes WHERE rewrites_history;
SELECT is(answer_after('', format('SELECT pg_temp.rows_changed(%L)', change)), '1', 'a tenant can ' || change) FROM changes WHERE NOT rewrites_history;
SET LOCAL ROLE warden;
SELECT is(answer_after('', format('SELECT pg_temp.rows_changed(%L)', change)), '1', 'an admin can ' || change) FROM changes WHERE rewrites_history;
DELETE FROM bookings;

-- Blocks and force
SET LOCAL ROLE lumen;
SELECT put('kestrel', hours(1, 2), 'gpu=5') AS id \gset
SELECT throws_ok('SELECT ' || call, '42501', NULL, 'only an admin calls ' || call)
FROM (VALUES ($$block('kestrel', '(,)')$$), ($$set_capacity('kestrel', 'gpu=1', force => true)$$), ($$set_capacity('kestrel', 'gpu=9')$$)) AS cases (call);
SET LOCAL ROLE warden;
SELECT throws_saying($$SELECT block('kestrel', hours(0, 3))$$, '23P01', format('In the way is booking %s.', :id), 'a block names what is in its way');
SELECT is((SELECT state FROM block('kestrel', hours(0, 3), force => true)), 'blocked', 'an admin can force it');
SELECT set_has('SELECT dimension, during, capacity, used FROM audit()', $$VALUES ('exclusive', hours(1, 2), 1, 2)$$, 'and audit shows the clash');
SET LOCAL ROLE keeper;
SELECT grant_access('quill', 'book');
SET LOCAL ROLE quill;
SELECT throws_saying('DELETE FROM bookings', '42501', 'blocked', 'one who books for all cannot delete a block');
SELECT throws_saying($$UPDATE bookings SET state = 'cancelled'$$, '42501', 'blocked', 'nor cancel it');
RESET ROLE;
DELETE FROM bookings;

-- Granting
SET LOCAL ROLE keeper;
SELECT grant_access('quill', 'book', own_only => true);
SET LOCAL ROLE lumen;
SELECT put('kestrel', hours(1, 2), 'gpu=1');
SET LOCAL ROLE keeper;
SELECT grant_access('quill', 'read');
SELECT throws_ok($$SELECT grant_access('quill', 'write')$$, '22023', NULL, 'an unknown level is refused');
SELECT throws_ok($$SELECT grant_access('quill; --', 'read')$$, '42704', NULL, 'so is an unknown role');
SET LOCAL ROLE quill;
SELECT is(count(*), 1::bigint, 'a level replaces the last, with its own_only') FROM bookings;
SELECT throws_ok(insertion('kestrel', hours(1, 2), 'gpu=1'), '42501', NULL, 'and with its right to write');
SET LOCAL ROLE warden;
SELECT throws_ok($$SELECT grant_access('quill', 'admin')$$, '42501', NULL, 'an admin cannot grant access');
DELETE FROM bookings;

-- TRUNCATE
SELECT put('kestrel', '[2020-01-01,2020-01-02)', 'gpu=2'), put('kestrel', hours(1, 2), 'gpu=2') AS id \gset
SELECT throws_saying('TRUNCATE ' || relation, '23P01', format('In the way is booking %s.', :id), format('truncating %s is a lowering', relation))
FROM (VALUES ('capacities'), ('devices')) AS cases (relation);
SET LOCAL ROLE keeper;
GRANT TRUNCATE ON bookings TO lumen;
SET LOCAL ROLE lumen;
SELECT throws_saying('TRUNCATE bookings', '42501', 'admin', 'only an admin truncates bookings');
SET LOCAL ROLE warden;
SELECT is((error_of('TRUNCATE instances CASCADE')).said, NULL, 'everything can be truncated together');
DELETE FROM bookings WHERE id = :id;
SELECT lives_ok('TRUNCATE capacities, devices', 'and the past is not in the way');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
