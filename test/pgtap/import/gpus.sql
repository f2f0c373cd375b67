-- An import never makes more capacity than there is.
\ir ../bookings.psql
SELECT no_plan();

CREATE FUNCTION capacity_of(place text) RETURNS resources
RETURN (SELECT resched.sum(amount) FROM capacities WHERE instance = place AND during @> now());

CREATE FUNCTION node(offered jsonb, labels jsonb, taint jsonb DEFAULT NULL) RETURNS text
RETURN jsonb_build_object('metadata', jsonb_build_object('name', md5(concat(offered, labels, taint)), 'labels', labels),
                          'spec', jsonb_build_object('taints', jsonb_build_array(taint || '{"effect": "NoSchedule"}')),
                          'status', jsonb_build_object('allocatable', offered));

CREATE TABLE imported AS
SELECT description, expected::resources, i.* FROM (VALUES
    ('GKE''s time sharing', '{"nvidia.com/gpu": 6}', '{"cloud.google.com/gke-max-shared-clients-per-gpu": "3"}', 'gpu=2'),
    ('more allocatable than counted', '{"nvidia.com/gpu": 10}', '{"nvidia.com/gpu.count": "1", "nvidia.com/gpu.memory": "1024"}', 'gpu=1, gpu_mem=1Gi'),
    ('fewer allocatable than counted', '{"nvidia.com/gpu": 3}', '{"nvidia.com/gpu.count": "4"}', 'gpu=3'),
    ('shared in an unknown number of ways', '{"cpu": 1, "nvidia.com/gpu": 8}', '{"nvidia.com/gpu.sharing-strategy": "time-slicing"}', 'cpu=1'),
    ('MIG, single', '{"nvidia.com/gpu": 7}', '{"nvidia.com/gpu.product": "A100-SXM4-40GB-MIG-1g.5gb", "nvidia.com/gpu.memory": "4864"}', 'nvidia.com/mig-1g.5gb=7'),
    ('MIG, single and shared', '{"nvidia.com/gpu": 28}', '{"nvidia.com/gpu.product": "A100-MIG-1g.5gb-SHARED", "nvidia.com/gpu.replicas": "4"}', 'nvidia.com/mig-1g.5gb=7'),
    ('MIG by its configuration', '{"nvidia.com/gpu": 3}', '{"nvidia.com/mig.strategy": "single", "nvidia.com/mig.config": "all-2g.10gb"}', 'nvidia.com/mig-2g.10gb=3'),
    ('MIG, mixed and shared', '{"nvidia.com/gpu": 1, "nvidia.com/mig-1g.5gb": 28}', '{"nvidia.com/mig-1g.5gb.replicas": "4"}', 'gpu=1, nvidia.com/mig-1g.5gb=7'),
    ('MIG, mixed and renamed', '{"nvidia.com/mig-1g.5gb.shared": 14}', '{"nvidia.com/mig-1g.5gb.replicas": "2"}', 'nvidia.com/mig-1g.5gb=7'),
    ('MIG on GKE, shared', '{"nvidia.com/gpu": 21}',
     '{"cloud.google.com/gke-gpu-partition-size": "1g.5gb", "cloud.google.com/gke-max-shared-clients-per-gpu": "3"}', 'nvidia.com/mig-1g.5gb=7'),
    ('AMD beside no NVIDIA', '{"amd.com/gpu": 2, "nvidia.com/gpu": 0}', '{"amd.com/gpu.product-name": "MI300X", "amd.com/gpu.vram": "192G"}', 'gpu=2, gpu_mem=384Gi'),
    ('AMD, mixed', '{"amd.com/spx_nps1": 5, "amd.com/cpx_nps1": 24}', '{}', 'gpu=5, amd.com/cpx_nps1=24'),
    ('AMD, all cut up', '{"amd.com/gpu": 64}', '{"amd.com/compute-memory-partition": "cpx_nps4", "amd.com/gpu.vram": "24G"}', 'amd.com/cpx_nps4=64')
) v (description, offered, labels, expected), import_kubernetes(node(offered::jsonb, labels::jsonb)) i;
SELECT is(capacity_of(instance), expected, description) FROM imported;
SELECT matches(note, '10 time slices of 1 device', 'the note says so') FROM imported WHERE description LIKE 'more %';
SELECT is(count(*), 2::bigint, 'AMD''s cards have their model') FROM devices WHERE model = 'MI300X';

SELECT is(note NOT LIKE '%not schedulable%', is_open, format('taint %s on %s', taint, offered))
FROM (VALUES
    ('{"nvidia.com/gpu": 1}', '{"key": "sku", "value": "gpu"}', true),
    ('{"nvidia.com/mig-1g.5gb": 7}', '{"key": "nvidia.com/gpu", "value": "present"}', true),
    ('{"cpu": 1}', '{"key": "sku", "value": "gpu"}', false),
    ('{"nvidia.com/gpu": 1}', '{"key": "maintenance", "value": "gpu"}', false),
    ('{"nvidia.com/gpu": 1}', '{"key": "gpu", "value": "broken"}', false),
    ('{"cpu": 1}', '{"key": "spot"}', true),
    ('{"cpu": 1}', '{"key": "team", "value": "vision"}', true),
    ('{"cpu": 1}', '{"key": "team", "value": "speech"}', false)
) v (offered, taint, is_open), import_kubernetes(node(offered::jsonb, '{}', taint::jsonb), tolerate => '{spot, team=vision}');

SELECT import_slurm($$NodeName=mig CPUs=8 Gres=gpu:a100:2,gpu:3g.40gb:2,gpu:nvidia_a100_1g.10gb:3,gpu:1g.10gb:4
                      NodeName=shared CPUs=8 Gres=gpu:l40s:4,shard:32,mps:400
                      PartitionName=long Nodes=mig$$);
SELECT is(capacity_of('mig'), 'cpu=8, gpu=2, nvidia.com/mig-3g.40gb=2, nvidia.com/mig-1g.10gb=7', 'Slurm''s slices have the same names');
SELECT is(capacity_of('shared'), 'cpu=8, gpu=4', 'shards and MPS do not sell a card twice');
SELECT results_eq($$SELECT instance FROM candidates(hours(0, 1), 'cpu=1', labels => '{"slurm/partitions": ["long"]}')$$, ARRAY['mig'], 'partitions are labels');
SELECT import_slurm('NodeName=mig CPUs=8 Gres=gpu:a100:4');
SELECT is(capacity_of('mig'), 'cpu=8, gpu=4', 'slices go when their cards are whole again');

SELECT id FROM book(hours(0, 1), 'gpu=1', instance => 'mig') \gset
SELECT results_eq(format('SELECT action, note ~ %L FROM import_slurm(%L)', 'booking ' || :id, 'NodeName=mig Gres=' || gres), $$VALUES ('kept', true)$$,
                  gres || ' under a booking is kept')
FROM unnest('{gpu:1g.10gb:28, gpu:h100:4}'::text[]) gres;
SELECT import_slurm(E'NodeName=mig\n CPUAlloc=0 CPUTot=8\n Gres=(null)\n State=UNKNOWN\n SlurmdStartTime=None');
SELECT is(capacity_of('mig'), 'cpu=8, gpu=4', 'a node that has not registered keeps its cards');

SELECT import_slurm('NodeName=two Gres=gpu:a40:2,gpu:l4:1');
SELECT book(hours(0, 1), 'gpu=1', instance => 'two', models => '{l4}');
SELECT matches(note, 'lost gpu 1', 'the card that goes is one of the model that there is less of') FROM import_slurm('NodeName=two Gres=gpu:a40:1,gpu:l4:1');

CREATE FUNCTION gpus(place text) RETURNS text
RETURN (SELECT string_agg(concat(model, CASE WHEN NOT healthy THEN '!' END), ',' ORDER BY ordinal) FROM devices WHERE instance = place);
SELECT import_nvidia_smi('named', E'index, uuid, name\n0, GPU-aaaaaaaa-0000-0000-0000-000000000000, NVIDIA A100\n1, GPU-bbbbbbbb-0000-0000-0000-000000000000, NVIDIA A100\n2, GPU-cccccccc-0000-0000-0000-000000000000, Tesla T4')
FROM add_instance('named', 'cpu=1');
SELECT import_slurm('NodeName=named Gres=gpu:a100:1,gpu:t4:1');
SELECT is(gpus('named'), 'NVIDIA A100,NVIDIA A100!,Tesla T4', 'whichever tool named the model');
SELECT import_slurm('NodeName=back Gres=' || gres) FROM unnest('{"gpu:a100:2,gpu:t4:2", "gpu:a100:1,gpu:t4:1", "gpu:a100:1,gpu:t4:2"}'::text[]) gres;
SELECT is(gpus('back'), 'a100,a100!,t4,t4', 'and so is the card that comes back');
UPDATE devices SET healthy = false WHERE instance = 'back' AND ordinal = 3;
SELECT import_slurm('NodeName=back Gres=gpu:a100:3,gpu:t4:2');
SELECT is(gpus('back'), 'a100,a100,t4,t4!,a100', 'a failed card stays failed when another model grows');
SELECT is(action, 'changed', 'another spelling is not another model') FROM import_slurm('NodeName=two Gres=gpu:a40:1,gpu:NVIDIA_L4:1');

SELECT import_kubernetes(jsonb_set(node('{"nvidia.com/gpu": 2}', labels::jsonb)::jsonb, '{metadata,name}', '"swapped"')::text)
FROM unnest(ARRAY['{"nvidia.com/gpu.product": "A100", "nvidia.com/gpu.memory": "81920"}', '{"cloud.google.com/gke-accelerator": "nvidia-t4"}']) labels;
SELECT is(capacity_of('swapped'), 'gpu=2', 'a new model does not have the old one''s memory');
SELECT is(count(memory), 0::bigint, 'nor do its cards') FROM devices WHERE instance = 'swapped';

SELECT import_slurm('NodeName=spelt Gres=gpu:1g_5gb:1,gpu:a100-1g5gb:2,gpu:a100.1g.5gb:4');
SELECT is(capacity_of('spelt'), 'nvidia.com/mig-1g.5gb=7', 'a profile is a slice however it is spelt');

-- Pins follow their cards, so new numbers need every booking.
SELECT book(hours(0, 1), 'gpu=1', instance => 'named', owner => 'other');
CREATE ROLE importer;
SELECT grant_access('importer', 'admin');
ALTER TABLE bookings ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON bookings USING (owner = current_user);
SET ROLE importer;
SELECT throws_ok($$SELECT import_nvidia_smi('named', E'index, uuid\n0, GPU-cccccccc-0000-0000-0000-000000000000\n1, GPU-bbbbbbbb-0000-0000-0000-000000000000\n2, GPU-aaaaaaaa-0000-0000-0000-000000000000')$$, '42501', NULL, 'hidden bookings stop a renumbering');
RESET ROLE;
CREATE POLICY looks ON bookings FOR SELECT USING (true);
SET ROLE importer;
SELECT throws_ok($$SELECT import_nvidia_smi('named', E'index, uuid\n0, GPU-cccccccc-0000-0000-0000-000000000000\n1, GPU-bbbbbbbb-0000-0000-0000-000000000000\n2, GPU-aaaaaaaa-0000-0000-0000-000000000000')$$, '42501', NULL, 'so do ones that cannot be updated');
RESET ROLE;
CREATE POLICY writes ON bookings USING (true);
SET ROLE importer;
SELECT lives_ok($$SELECT import_nvidia_smi('named', E'index, uuid\n0, GPU-cccccccc-0000-0000-0000-000000000000\n1, GPU-bbbbbbbb-0000-0000-0000-000000000000\n2, GPU-aaaaaaaa-0000-0000-0000-000000000000')$$, 'row security that hides nothing does not');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
