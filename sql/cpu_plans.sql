SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS resched CASCADE;
\set three '{"capacity": {"0": 100, "1": 100, "2": 100}}'

-- whole cores, and a fragment of one more
SELECT * FROM resched.plan_cpus(:'three', 1.5);
SELECT * FROM resched.plan_cpus(:'three', 2);
SELECT * FROM resched.plan_cpus(:'three', 4);

-- pieces are counted in decimal, and rounded down
SELECT cpu, cores
FROM unnest('{1.15, 0.29, 0.57, 0.019, 0.9999999}'::numeric[]) cpu, resched.plan_cpus(:'three', cpu)
WHERE plan = 1;

-- ids are strings, so 10 comes before 2
SELECT * FROM resched.plan_cpus('{"capacity": {"2": 100, "10": 100, "a \"b\"": 100}}', 1);

-- within each node first, then across them
\set numa '{"capacity": {"0": 100, "1": 100, "2": 100, "3": 100}, "numa": {"0": "a", "1": "a", "2": 7, "3": 7},'
\set numa :numa ' "memory": 100, "memory_used": 25, "numa_memory": {"a": 50, "7": 50}, "numa_memory_used": {"7": 25}}'
SELECT * FROM resched.plan_cpus(:'numa', 1);
SELECT * FROM resched.plan_cpus(:'numa', 1, memory => 30);

-- the origin's node and cores go first
SELECT * FROM resched.plan_cpus(:'numa', 1, origin => '{"1": 100}');

-- fragments that exist are used even beyond the limit, but no more are made
SELECT * FROM resched.plan_cpus('{"capacity": {"0": 4, "1": 4, "2": 4}, "used": {"0": 2, "1": 1}}', 0.5,
                                share_base => 4, max_fragment_cores => 1);

-- overdrawn cores and memory give no plans
SELECT * FROM resched.plan_cpus('{"capacity": {"0": 100}, "used": {"0": 300}}', 1);
SELECT * FROM resched.plan_cpus('{"capacity": {"0": 100}, "memory": 100, "memory_used": 200}', 1, 100);

-- refusals say what to do
SELECT * FROM resched.plan_cpus(:'three', 0.005);
SELECT * FROM resched.plan_cpus('{"capacty": {"0": 100}}', 1);
SELECT * FROM resched.plan_cpus('{"capacity": {"0": "100"}}', 1);
SELECT * FROM resched.plan_cpus('{"capacity": {"0": 2000000}}', 0.01);

-- pins, as a container runtime wants them
SELECT pins, resched.cpuset(pins), resched.gpus(pins)
FROM unnest(ARRAY['cpu/0=1, cpu/1=1, cpu/2=0.5, cpu/10=1', 'gpu/10=1, gpu/2=1, gpu/3/mem=1Gi',
                  'cpu/1=0, cpu=4, numa/0/ram=1Gi']::resched.resources[]) pins;
