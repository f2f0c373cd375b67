-- The example that hands a booking to Kubernetes asks for what was booked, by the node's own names.
\ir samples.psql
SELECT no_plan();

\ir ../../../examples/runtime/kubernetes_pod.sql

CREATE FUNCTION odd_name() RETURNS text RETURN E'a,b; \\n\n"\u00FC" BEGIN:VEVENT ''); --' || repeat('x', 80);
CREATE FUNCTION taint() RETURNS jsonb RETURN '{"key": "sku", "value": "gpu", "effect": "NoSchedule"}'::jsonb;

CREATE FUNCTION pod(offered jsonb, labels jsonb, demand resources) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    taints CONSTANT jsonb := jsonb_build_array(taint(), '{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}'::jsonb);
    booking bigint;
BEGIN
    CALL start_over();
    PERFORM import_kubernetes(jsonb_set(node(offered, name => odd_name(), spec => jsonb_build_object('taints', taints)), '{metadata, labels}', labels)::text);
    INSERT INTO bookings (instance, during, demand) VALUES (odd_name(), hours(0, 1), demand) RETURNING id INTO booking;
    RETURN pod_of_booking(booking);
END
$$;

SELECT is(pod(offered::jsonb, labels::jsonb, demand::resources),
          jsonb_build_object('nodeSelector', jsonb_build_object('kubernetes.io/hostname', odd_name()), 'tolerations', jsonb_build_array(taint()),
                             'resources', jsonb_build_object('requests', limits::jsonb, 'limits', limits::jsonb)),
          description) FROM (VALUES
    ('CPUs, memory and whole cards', '{"nvidia.com/gpu": 2}', '{}',
     'cpu=1.5, ram=1Gi, gpu=2', '{"cpu": "1.5", "memory": "1073741824", "nvidia.com/gpu": "2"}'),
    ('a card of AMD''s', '{"amd.com/gpu": 2}', '{"amd.com/gpu.vram": "192G"}',
     'gpu=1, gpu_mem=1Gi', '{"amd.com/gpu": "1"}'),
    ('a share is a time slice', '{"nvidia.com/gpu": 4}', '{"nvidia.com/gpu.replicas": "4", "nvidia.com/gpu.product": "T4-SHARED"}',
     'gpu=0.25', '{"nvidia.com/gpu": "1"}'),
    ('so is memory alone', '{"nvidia.com/gpu": 4}', '{"nvidia.com/gpu.replicas": "4", "nvidia.com/gpu.product": "T4-SHARED", "nvidia.com/gpu.memory": "16384"}',
     'gpu_mem=1Gi', '{"nvidia.com/gpu": "1"}'),
    ('a card that AMD names by its partition', '{"amd.com/spx_nps1": 2}', '{}',
     'gpu=1', '{"amd.com/spx_nps1": "1"}'),
    ('a slice beside a card', '{"nvidia.com/gpu": 1, "nvidia.com/mig-1g.5gb": 7}', '{}',
     'nvidia.com/mig-1g.5gb=1', '{"nvidia.com/mig-1g.5gb": "1"}'),
    ('a slice that is shared', '{"nvidia.com/mig-1g.5gb.shared": 14}', '{"nvidia.com/mig-1g.5gb.replicas": "2"}',
     'nvidia.com/mig-1g.5gb=1', '{"nvidia.com/mig-1g.5gb.shared": "1"}'),
    ('slices under the single strategy', '{"nvidia.com/gpu": 7}', '{"nvidia.com/gpu.product": "A100-MIG-1g.5gb"}',
     'nvidia.com/mig-1g.5gb=2', '{"nvidia.com/gpu": "2"}'),
    ('slices under the mixed strategy', '{"nvidia.com/mig-1g.5gb": 7}', '{"nvidia.com/mig.strategy": "mixed"}',
     'nvidia.com/mig-1g.5gb=2', '{"nvidia.com/mig-1g.5gb": "2"}')
) v (description, offered, labels, demand, limits);

SELECT throws_saying($$SELECT pod('{"nvidia.com/gpu": 1}', '{}', 'gpu=0.5')$$, '0A000', 'cannot share', 'a pod cannot have part of a card that is not shared');

SELECT * FROM finish();
ROLLBACK;
