-- Bookings that were pinned before the memory of their GPUs was known.
\ir ../bookings.psql
SELECT no_plan();

SELECT add_instance('kestrel', 'gpu=4');
INSERT INTO bookings (instance, during, demand) VALUES ('kestrel', hours(2, 3), 'gpu=2');
UPDATE devices SET memory = 20 * 2 ^ 30;
SELECT set_capacity('kestrel', 'gpu=4, gpu_mem=80Gi');
CREATE VIEW peak_memory AS SELECT format_bytes(peak) FROM utilization(hours(0, 24)) WHERE dimension = 'gpu_mem';

SELECT is((TABLE peak_memory), '40Gi', 'a booking of two GPUs takes the memory of both');
SELECT reschedule(id, demand => 'gpu_mem=20Gi') FROM block('kestrel', hours(13, 14));
SELECT is((TABLE peak_memory), '40Gi', 'and no more if something on the instance has no pins');

SELECT * FROM finish();
ROLLBACK;
