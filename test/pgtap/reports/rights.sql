-- Reports name only what the caller can see, and count all that is booked on it.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'cpu=8'), add_instance('secret', 'cpu=8');
INSERT INTO bookings (instance, during, demand, owner, state, expires_at)
SELECT 'kestrel', during, demand, owner, state, expires_at
FROM (VALUES ('tenant'), ('other')) o (owner),
     (VALUES (hours(0, 1), 'cpu=1', 'held', timestamptz '2129-01-01'), ('(,)', 'cpu=2', 'confirmed', NULL)) b (during, demand, state, expires_at);

CREATE ROLE tenant;
CREATE ROLE outsider;
SELECT grant_access('tenant', 'read', own_only => true);
ALTER TABLE instances ENABLE ROW LEVEL SECURITY;
CREATE POLICY open ON instances USING (name <> 'secret');

SET ROLE tenant;
SELECT results_eq('SELECT owner FROM ' || source, ARRAY['tenant'], source || ' names only the tenant''s own booking')
FROM (VALUES ('running'), ('upcoming'), ('lapsing'), ('usage(hours(0, 1))')) v (source);
SELECT results_eq('SELECT instance, used_hours FROM utilization(hours(0, 1))', $$VALUES ('kestrel', 6.0)$$,
                  'utilization counts hidden bookings, and leaves out a hidden instance');
SELECT alike(chart_svg(hours(0, 1)), '%>75\%<%', 'the picture counts them too');
SELECT unalike(chart_svg(hours(0, 1)), '%secret%', 'and leaves it out too');

SET ROLE outsider;
SELECT throws_ok('SELECT * FROM resched.' || source, '42501', NULL, 'an outsider cannot read ' || source)
FROM (VALUES ('running'), ('upcoming'), ('lapsing'), ('usage(hours(0, 1))'),
             ('utilization(hours(0, 1))'), ('chart(hours(0, 1))'), ('chart_svg(hours(0, 1))')) v (source);
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
