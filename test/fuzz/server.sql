-- What the statements of fuzz_server.c work on.

CREATE EXTENSION resched CASCADE;
SELECT resched.setup();
SELECT resched.add_instance('a', 'cpu=4, ram=16Gi, gpu=2, cpu_epyc=64, gpu_mem_a100=80G',
                            gpu_model => 'H100', gpu_memory => '80Gi', numa_nodes => 2);

CREATE TABLE rooms (id integer PRIMARY KEY, beds integer);
CREATE TABLE stays (room integer REFERENCES rooms, "Check in" date, leaves date, status text);
