-- Defaults, periods, models and rules.
\ir ../bookings.psql
\ir campus.psql
\ir ../outcomes.psql
SELECT no_plan();

-- The default
CALL campus();
TRUNCATE owners;
INSERT INTO quotas (owner, amount) VALUES ('*', 'gpu=2'), ('ann', 'gpu=4');
SELECT take('ann', hours(1, 2), 'gpu=3'), take('bob', hours(1, 2), 'gpu=2');
SELECT accepts($$SELECT take('cy', hours(1, 2), 'gpu=2')$$, 'each owner has the default to itself');
SELECT refuses($$SELECT take('bob', hours(1, 2), 'gpu=1')$$, 'This quota is the default.', 'and no more');
SELECT accepts($$SELECT take('ann', hours(1, 2), 'gpu=1')$$, 'a row of its own replaces it');
SELECT refuses($$UPDATE quotas SET amount = 'gpu=1' WHERE owner = '*'$$, '"bob" would fall below', 'lowering it checks everyone');
SELECT refuses($$DELETE FROM quotas WHERE owner = 'ann'$$, '"ann" would fall below', 'an owner that loses its row comes under it');
SELECT refuses($$UPDATE quotas SET owner = 'cy' WHERE owner = 'ann'$$, '"ann" would fall below', 'however it loses it');
SELECT accepts('DELETE FROM quotas', 'unless both go');

-- For each child
CALL campus();
INSERT INTO quotas (owner, amount, per_child) VALUES ('cs', 'gpu=3', true);
SELECT take('ann', hours(1, 2), 'gpu=2'), take('cy', hours(1, 2), 'gpu=3'), take('genes', hours(1, 2), 'gpu=4', 'small');
SELECT refuses($$SELECT take('bob', hours(1, 2), 'gpu=2')$$, 'This quota is what "cs" allows each of its children.', 'each child has it, with all beneath');
SELECT accepts($$SELECT take('cs', hours(1, 2), 'gpu=4', 'small')$$, 'the parent has not');
SELECT refuses($$UPDATE quotas SET amount = 'gpu=2'$$, '"speech" would fall below', 'lowering it checks each');
SELECT refuses($$UPDATE owners SET parent = 'cs' WHERE name = 'genes'$$, '"genes" would fall below', 'a new child comes under it');
SELECT refuses($$UPDATE quotas SET per_child = false$$, '"cs" would fall below', 'sharing it is a lowering');

-- Periods.  1 April 2130 is a Saturday.
CALL campus();
INSERT INTO quotas (owner, hours, period) VALUES ('cs', 'gpu=100', 'month');
SELECT take('ann', '[2130-03-10, 2130-03-14)', 'gpu=1');
SELECT refuses($$SELECT take('cy', '[2130-03-20, 2130-03-24)', 'gpu=1')$$, 'From 2130-03-01 00:00:00+00 to 2130-04-01 00:00:00+00, gpu has 4 of 100 hours left; 96 were asked.',
               'siblings share a month''s budget');
SELECT accepts($$SELECT take('cy', '[2130-03-31 20:00, 2130-04-05 04:00)', 'gpu=1')$$, 'each month pays for its own part');
SELECT is((refusal($$SELECT take('cy', '[2130-03-20, 2130-03-24)', 'gpu=1')$$)).hint, 'The earliest window that fits starts at 2130-03-31 20:00:00+00.', 'the hint finds that');
SELECT is(earliest('big', 'gpu=1', '9 days', '[2130-03-01,)', owner => 'cy'), NULL, 'a search ends if no month is enough');
SELECT refuses($$SELECT take('cy', '[2130-03-31 20:00, 2130-04-01 02:00)', 'gpu=1')$$, 'to 2130-04-01 04:00:00+00', 'months follow the zone',
               $$UPDATE quotas SET time_zone = 'America/New_York'$$);
SELECT refuses($$SELECT take('cy', '[2131-01-01,)', 'gpu=0.2')$$, 'From 2131-01-01', 'a booking with no end must fit every period');
SELECT accepts($$SELECT take('cy', '[2131-01-01,)', 'gpu=0.1')$$, 'and can');
SELECT refuses($$SELECT take('cy', '[2131-01-01,)', 'gpu=0.1')$$, 'From 2190-05-01', 'however far off', $$SELECT take('ann', '[2190-05-02, 2190-05-05)', 'gpu=1')$$);
SELECT refuses($$UPDATE quotas SET hours = 'gpu=95'$$, 'would have 95 hours, with 96 booked', 'a lowering checks every period');
SELECT accepts($$UPDATE quotas SET hours = 'gpu=24', period = 'day'$$, 'the period can change');
SELECT refuses($$SELECT take('cy', '[2131-01-01,)', 'gpu=1')$$, '25 were asked', 'a day can have 25 hours', $$UPDATE quotas SET hours = 'gpu=24', period = 'day', time_zone = 'Europe/Berlin'$$);
SELECT is(answer_after(format('UPDATE quotas SET period = %L', period), $$SELECT period FROM allowance('cs', '2130-04-01 12:00Z')$$), expected::tstzrange::text, 'a ' || period || ' is the calendar''s')
FROM (VALUES ('day', '[2130-04-01, 2130-04-02)'), ('week', '[2130-03-27, 2130-04-03)'), ('quarter', '[2130-04-01, 2130-07-01)'), ('year', '[2130-01-01, 2131-01-01)')) c (period, expected);
SELECT throws_saying(format('UPDATE quotas SET %s', change), '22023', fragment, change || ' is refused') FROM (VALUES
    ($$period = 'term'$$, 'no period "term"'), ($$time_zone = 'EST'$$, 'IANA'), ('hours = NULL', 'must have hours'),
    ($$max_hold = '-1h'$$, 'negative'), ($$models = '{T4}', amount = 'cpu=1'$$, 'only gpu and gpu_mem')) c (change, fragment);

-- Models
CALL campus();
SELECT add_instance('mixed', 'gpu=4', gpu_model => 'T4');
UPDATE devices SET model = 'H100' WHERE instance = 'mixed' AND ordinal < 2;
INSERT INTO quotas (owner, amount, models) VALUES ('cs', 'gpu=2', '{H100}');
SELECT take('ann', hours(1, 2), 'gpu=1'), take('ann', hours(1, 2), 'gpu=4', 'small');
INSERT INTO bookings (instance, during, demand, pins, owner) VALUES ('mixed', hours(1, 2), 'gpu=2', 'gpu/1=1, gpu/2=1', 'cy');
SELECT refuses($$SELECT take('bob', hours(1, 2), 'gpu=0.5')$$, 'gpu on cards of model "H100" has 0 of 2 free', 'only cards of the models count');
SELECT refuses($$SELECT book(hours(3, 4), 'cpu=1', exclusive => true, instance => 'big', owner => 'bob')$$, '8 were asked', 'all of them for an exclusive booking');
SELECT accepts($$SELECT book(hours(3, 4), exclusive => true, instance => 'mixed', owner => 'bob')$$, 'but no others');
SELECT refuses($$UPDATE bookings SET instance = 'big' WHERE id = 2$$, 'H100', 'a move to such cards is checked');
SELECT results_eq($$SELECT m, hours FROM unnest('{H100, T4}'::text[]) m, usage(hours(0, 9), 'cs', models => ARRAY[m])$$,
                  $$VALUES ('H100', 2::numeric), ('T4', 5)$$, 'usage can be narrowed the same way');
SELECT results_eq($$SELECT instance, dimension, capacity_hours, used_hours FROM utilization(hours(0, 2), models => '{H100}')$$,
                  $$VALUES ('big', 'gpu', 16::numeric, 1::numeric), ('mixed', 'gpu', 4, 1)$$, 'and so can utilization');

-- Rules
CALL campus();
INSERT INTO quotas (owner, max_duration, max_advance, max_hold) VALUES ('cs', '1 day', '7 days', '10 minutes');
SELECT accepts($$SELECT book(from_now(168, 192), 'cpu=1', owner => 'ann', hold => '10 minutes')$$, 'a booking can reach all three');
SELECT refuses(format('SELECT book(%s, %L, owner => %L, hold => %L)', during, 'cpu=1', 'ann', hold), fragment, fragment) FROM (VALUES
    ('from_now(1, 25.1)', NULL, 'max_duration is 1 day, and a booking is longer'),
    ('from_now(169, 170)', NULL, 'max_advance is 7 days, and a booking starts later'),
    ('from_now(1, 2)', '11 minutes', 'max_hold is 00:10:00, and a booking is held for longer')) c (during, hold, fragment);
SELECT refuses($$SELECT take('ann', tstzrange(now(), NULL), 'cpu=1')$$, 'max_duration', 'no end is too long');
TRUNCATE bookings RESTART IDENTITY;
SELECT take('ann', from_now(1, 21), 'cpu=1'), take('genes', from_now(1, 99), 'cpu=1');
SELECT refuses('SELECT reschedule(1, from_now(1, 26))', 'max_duration', 'an extension is checked');
SELECT refuses('SELECT reschedule(1, from_now(1, 26))', 'max_duration', 'also beyond the quota''s window', 'UPDATE quotas SET during = from_now(2, 3)');
SELECT refuses(command, 'max_advance is 02:00:00', what, $$UPDATE quotas SET max_advance = '2h'$$) FROM (VALUES
    ('SELECT reschedule(1, from_now(3, 21))', 'a booking cannot give up so many first hours that it starts too late'),
    ('UPDATE bookings SET during = from_now(3, 4) WHERE id = 1', 'nor by UPDATE')) c (command, what);
SELECT is(answer_after($$UPDATE quotas SET max_advance = '2h'$$, $$SELECT fits('big', from_now(3, 21), 'cpu=1', ignore => '{1}', owner => 'ann')$$),
          'false', 'as fits foretells');
SELECT accepts('SELECT reschedule(1, from_now(2, 21))', 'it can give up fewer', $$UPDATE quotas SET max_advance = '2h'$$);
SELECT accepts('SELECT reschedule(1, from_now(1, 20))', 'one that starts too late by force can end sooner', $$SELECT force($f$UPDATE quotas SET max_advance = '1 min'$f$)$$);
SELECT refuses($$UPDATE bookings SET state = 'held' WHERE id = 1$$, 'max_hold', 'and a hold that never lapses');
SELECT refuses($$UPDATE quotas SET max_duration = '12h'$$, 'In the way is booking 1.', 'a rule is lowered like any quota');
SELECT force($$UPDATE quotas SET max_duration = '12h'$$);
SELECT results_eq('SELECT dimension, used, bookings, owner FROM audit()', $$VALUES ('max_duration', 8::numeric, '{1}'::bigint[], 'cs')$$, 'audit shows a rule that was forced');
SELECT accepts('SELECT reschedule(1, from_now(1, 20))', 'such a booking can shrink');
SELECT accepts($$SELECT take('ann', from_now(1, 48), 'gpu=1', 'small')$$, 'a rule with models spares other cards', $$UPDATE quotas SET models = '{H100}'$$);

-- Preemptible bookings
CALL campus();
INSERT INTO quotas (owner, amount, exempts_preemptible) VALUES ('cs', 'gpu=2', true), ('cs', 'gpu=6', false);
SELECT book(hours(1, 2), 'gpu=4', owner => 'ann', preemptible => true);
SELECT accepts($$SELECT take('cy', hours(1, 2), 'gpu=2')$$, 'a preemptible booking does not count');
SELECT refuses($$SELECT book(hours(1, 2), 'gpu=3', owner => 'cy', preemptible => true)$$, 'gpu has 2 of 6 free', 'except under other rows');
SELECT refuses('UPDATE bookings SET preemptible = false', 'of 2 free', 'it counts once it no longer yields');
SELECT refuses('UPDATE quotas SET exempts_preemptible = false', 'would fall below', 'or is no longer exempt');

-- Forcing
CREATE ROLE quota_clerk;
SELECT grant_access('quota_clerk', 'book');
GRANT UPDATE ON quotas TO quota_clerk;
\set lower '$$SELECT force(''UPDATE quotas SET amount = ''''gpu=3'''', hours = ''''gpu=1'''' WHERE id = 2'')$$'
SELECT is(answer_after(:lower, $$SELECT string_agg(concat_ws(' ', instance, owner, dimension, capacity, used, bookings), ', ') FROM audit()$$),
          'cs gpu 3 4 {1}, cs gpu hours 1 4 {1}', 'audit shows a forced quota, and its bookings');
SELECT refuses(:lower, 'would fall below', 'only an admin can force one', 'SET LOCAL ROLE quota_clerk');
SELECT refuses($$SELECT force('SELECT take(''cy'', hours(1, 2), ''gpu=3'')')$$, 'exceeds the quota', 'and nobody a booking');
SELECT take('genes', from_now(-1, 1), 'gpu=1') AS running \gset
SELECT throws_saying(format('UPDATE bookings SET preemptible = true WHERE id = %s', :running), '42501', 'elapsed time', 'hours that are used cannot be made exempt',
                     'SET LOCAL ROLE quota_clerk');

-- Beside an excess that this transaction has forced
CALL campus();
SELECT take('ann', hours(1, 4), 'cpu=1, gpu=2'), take('bob', hours(1, 4), 'cpu=1');
SELECT force($$INSERT INTO quotas (owner, amount, hours, models, max_duration) VALUES
    ('cs', 'cpu=8, gpu=1', NULL, NULL, NULL), ('cs', 'gpu=1', 'gpu=1', '{H100}', NULL), ('ann', NULL, NULL, NULL, '2h')$$);
SELECT accepts(command, what) FROM (VALUES
    ($$SELECT take('ann', hours(1, 2), 'cpu=1')$$, 'a booking that takes none of what is exceeded is accepted'),
    ($$SELECT book(hours(1, 2), 'cpu=1', owner => 'cy')$$, 'also by book'),
    ($$SELECT take('cy', hours(5, 6), 'gpu=1', 'small')$$, 'as is one on other cards than the budget counts'),
    ($$SELECT reschedule(2, hours(0, 5), 'cpu=2')$$, 'such a booking can grow'),
    ($$SELECT reschedule(1, demand => 'cpu=2, gpu=2')$$, 'one that has part in the excess can grow in something else'),
    ($$SELECT reschedule(1, hours(2, 4))$$, 'give up its first hours'),
    ($$SELECT reschedule(1, instance => 'small')$$, 'and go where it takes no more')) c (command, what);
SELECT refuses(command, fragment, what) FROM (VALUES
    ($$SELECT take('cy', hours(1, 2), 'gpu=1', 'small')$$, 'gpu has 0 of 1 free; 1 was asked', 'what adds to the excess is refused'),
    ($$SELECT take('cy', hours(1, 2), 'cpu=7')$$, 'cpu has 6 of 8 free', 'and so is what exceeds something else'),
    ($$SELECT reschedule(1, demand => 'cpu=1, gpu=3')$$, 'exceeds the quota', 'the booking cannot grow in the excess')) c (command, fragment, what);
SELECT is((refusal($$SELECT take('cy', hours(1, 2), 'cpu=7')$$)).hint, 'The earliest window that fits starts at 2130-03-01 04:00:00+00.', 'a hint passes over it too');

-- A deferred check of a version that has been replaced
CALL campus();
INSERT INTO quotas (owner, amount, models) VALUES ('cs', 'gpu=1', '{H100}');
SELECT refuses(format($$SET CONSTRAINTS within_capacity DEFERRED; SELECT take('ann', hours(1, 4), 'gpu=2', %L); %s;
                        SET CONSTRAINTS within_capacity IMMEDIATE$$, place, change), 'H100', change || ' hides no excess') FROM (VALUES
    ('big', $$UPDATE bookings SET demand = 'cpu=1, gpu=2'$$), ('big', 'UPDATE bookings SET id = DEFAULT'),
    ('big', 'UPDATE bookings SET during = hours(2, 3)'), ('small', $$UPDATE bookings SET instance = 'big'$$),
    ('big', $$UPDATE instances SET name = 'large' WHERE name = 'big'$$)) c (place, change);

SELECT * FROM finish();
ROLLBACK;
