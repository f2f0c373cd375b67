-- A small invented fleet: two clusters, three machines.
\set ON_ERROR_STOP on
SET client_min_messages = warning;

CREATE EXTENSION resched CASCADE;

DO $$
BEGIN
    PERFORM resched.setup();

    INSERT INTO resched.clusters (name, cpu_core_hours, card_hours)
    VALUES ('coast', 9000, '{"A100": 120}'),
           ('hills', 4000, '{"H100": 800}');

    PERFORM resched.add_instance('kestrel', 'cpu=64, ram=512Gi, gpu=8', cluster => 'coast', gpu_model => 'A100');
    PERFORM resched.add_instance('merlin', 'cpu=24, ram=128Gi, gpu=2', cluster => 'hills', gpu_model => 'H100',
                                 numa_nodes => 2);
    PERFORM resched.add_instance('osprey', 'cpu=48, ram=256Gi, gpu=4', cluster => 'hills', gpu_model => 'H100',
                                 numa_nodes => 2);
END
$$;
